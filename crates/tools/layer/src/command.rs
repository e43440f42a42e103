//! An enqueued command as plain data: what the arguments of any `clEnqueue` call say about its
//! order and the bytes that it touches. Sluice's OpenCL loader layer makes one for each such call,
//! and gives it to the checker (`sluice check`) or the tracer (`sluice trace`). A `Region` is a
//! strided set of bytes, as in a rectangular transfer.

use std::cell::Cell;

use sluice_record::trace::CommandKind;

use crate::handles::Handle;
use crate::region::Region;

pub struct Command<'a> {
    pub queue: Handle,
    pub kind: CommandKind,
    pub is_blocking: bool,
    pub wait_list: &'a [Handle],
    pub work: Work<'a>,
}

/// What a command does to memory.
pub enum Work<'a> {
    /// It touches no bytes that the layer knows of.
    Nothing,
    /// A read, write, copy or fill.
    Transfer {
        from: Option<Bytes>,
        to: Bytes,
    },
    /// Once the driver has returned, `pointer` says where the program may see the bytes.
    Map {
        bytes: Bytes,
        flags: u64,
        pointer: &'a Cell<u64>,
    },
    Unmap {
        pointer: u64,
    },
    Launch {
        kernel: Handle,
        range: NdRange,
    },
    /// A native kernel, or the freeing of SVM. It may run a function of the program's, which may
    /// touch any bytes of these buffers.
    HostFunction {
        callback_id: Option<CallbackId>,
        buffers: &'a [Handle],
    },
}

/// The number by which the checker knows a function of the program's that the driver is to run.
#[derive(Clone, Copy)]
pub struct CallbackId(pub u64);

/// A row pitch and a slice pitch that are enough for any image.
pub const IMAGE_PITCHES: [u64; 2] = [1 << 32, 1 << 48];

/// Some bytes that a command touches.
#[derive(Clone, Copy)]
pub enum Bytes {
    /// Host memory or SVM, by its addresses.
    Host(Region),
    Buffer(Handle, Region),
    /// The image's real layout is unknown, so its pixels are numbered as if it had
    /// [`IMAGE_PITCHES`].
    Image(Handle, Region),
}

impl Bytes {
    pub fn region(&self) -> Region {
        let (Self::Host(region) | Self::Buffer(_, region) | Self::Image(_, region)) = *self;
        region
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    pub offset: [u64; 3],
    pub global: [u64; 3],
    /// `None` where the driver chooses.
    pub local: Option<[u64; 3]>,
}

impl Command<'_> {
    /// The bytes that it moves, or a kernel's work-items.
    pub fn size(&self) -> u64 {
        match &self.work {
            Work::Nothing | Work::Unmap { .. } | Work::HostFunction { .. } => 0,
            Work::Transfer { to: bytes, .. } | Work::Map { bytes, .. } => bytes.region().bytes(),
            Work::Launch { range, .. } => range.global.into_iter().fold(1, u64::saturating_mul),
        }
    }
}

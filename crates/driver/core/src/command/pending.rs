//! A command between its enqueueing and its device.
//!
//! When its dependencies have ended, it *claims* each range of a memory object that it accesses:
//! stale bytes start to migrate to the memory where it will run, and it follows them.
//!
//! Invariant: every address in a command stays valid until the command ends.
//!
//! An address is of one of three kinds. It may be the application's, which must keep it valid. It
//! may be in the copy that a small write takes of its source. Or it was checked to lie in a memory
//! object that the command accesses. The last two travel with the command to the end, and a memory
//! object frees no copy while it lives.
//!
//! An `Access` is a range of a memory object (`Mem`) that a command uses. Its `Mode` says whether
//! the command only reads the bytes, may modify them, or overwrites them and so needs no old ones.
//! `Uses` are the references that keep a command's addresses valid, and its `Completion` ends its
//! event. The scheduler calls `Work::start` when the command's dependencies allow. It is then
//! `Ready`, and waits only for the migrations. A `Job` is a command as a device (`Backend`) is
//! given it.

use std::sync::Arc;

use sluice_device::{Command, Job};
use sluice_sched::{Completion, Event, Work};
use smallvec::SmallVec;

use crate::context::memory::{Access, Accesses, Mode};
use crate::device::Backend;
use crate::index::MemoryIndex;
use crate::ready::{HostFunction, Ready, Uses, WaitingLaunch};
use crate::{Context, Mem};

/// [`Accesses`] in less room, since a million commands may be pending.
pub(super) enum Packed {
    /// Any ranges of objects.
    Parts(SmallVec<[Access; 2]>),
    /// Whole objects, as a kernel has them, with a bit set for each that it only reads.
    Wholes(SmallVec<[Arc<Mem>; 7]>, u64),
}

impl From<Accesses> for Packed {
    #[inline]
    fn from(mut accesses: Accesses) -> Self {
        let is_whole = |it: &Access| it.mode != Mode::Overwrite && it.range == it.mem.range();
        if accesses.len() > u64::BITS as usize || !accesses.iter().all(is_whole) {
            return Self::Parts(accesses.drain(..).collect());
        }
        let (mut objects, mut reads) = (SmallVec::with_capacity(accesses.len()), 0);
        for (index, Access { mem, mode, .. }) in accesses.drain(..).enumerate() {
            reads |= u64::from(mode == Mode::Read) << index;
            objects.push(mem);
        }
        Self::Wholes(objects, reads)
    }
}

impl Packed {
    /// Makes each access current in `memory`, and adds to `waits` what must end first. The objects
    /// move to `uses`.
    #[inline]
    fn claim(self, memory: MemoryIndex, waits: &mut Vec<Event>, uses: &mut Uses) {
        let mut claim = |Access { mem, range, mode }| {
            mem.claim(&range, memory, mode, waits, uses);
            uses.push(mem);
        };
        match self {
            Self::Parts(parts) => parts.into_iter().for_each(claim),
            Self::Wholes(objects, reads) => {
                let whole = |(index, mem): (usize, Arc<Mem>)| {
                    let mode = if reads >> index & 1 == 1 { Mode::Read } else { Mode::Modify };
                    claim(Access { range: mem.range(), mem, mode })
                };
                objects.into_iter().enumerate().for_each(whole);
            }
        }
    }
}

/// A command that waits for its predecessors.
pub(super) struct Pending {
    /// The memory in which it needs `accesses`.
    pub memory: MemoryIndex,
    pub accesses: Packed,
    pub action: Action,
}

/// What a command does once its bytes are in place.
#[expect(clippy::large_enum_variant, reason = "a launch must cost one allocation, its event's")]
pub(super) enum Action {
    None,
    /// Goes to a device. A failure is reported to the context.
    Run {
        backend: Backend,
        command: Command,
        reporter: Arc<Context>,
    },
    /// The same, for a launch whose code was not compiled when it was enqueued.
    Launch(Box<WaitingLaunch>),
    /// Calls a function of the application's, such as a native kernel.
    Call(HostFunction),
}

impl Work for Pending {
    fn start(self, completion: Completion) {
        self.start_holding(Uses::new(), completion);
    }
}

impl Pending {
    /// Starts it, and keeps `uses` until it ends.
    #[inline]
    pub fn start_holding(self, mut uses: Uses, completion: Completion) {
        let mut waits = Vec::new();
        self.accesses.claim(self.memory, &mut waits, &mut uses);
        let ready = match self.action {
            Action::None => Ready::Done(uses, completion),
            Action::Run { backend, command, reporter } => {
                Ready::Job(backend, Job { command, uses, reporter, completion })
            }
            Action::Launch(launch) => {
                waits.push(launch.compilation.event().clone());
                Ready::Launch(launch, uses, completion)
            }
            Action::Call(function) => Ready::Call(function, uses, completion),
        };
        ready.run_after(&waits);
    }
}

//! Pipe objects: `clCreatePipe`.
//!
//! A pipe is a header followed by room for its packets. The host only writes the header. Kernels do
//! all else through the built-in library, so here a pipe is like a buffer that every kernel which
//! is given it may change.
//!
//! Like any memory object (`Mem`), it has a `Storage`, with a copy of the bytes in the host's
//! memory (`HOST`) and in each device's own. Only bytes that some copy is marked as holding are
//! ever moved.

use std::sync::Arc;

use opencl_sys::{CL_MEM_HOST_NO_ACCESS, CL_MEM_READ_WRITE};
use sluice_abi::pipe::{PIPE_HEADER_BYTES, Pipe};

use super::{Mem, MemKind, Mode, Storage};
use crate::index::HOST;
use crate::{Context, Error, Result, require};

/// The only flags that a pipe may have, and the default.
const FLAGS: u64 = CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS;

impl Mem {
    /// Makes an empty pipe.
    pub fn pipe(
        context: Arc<Context>,
        properties: Vec<u64>,
        flags: u64,
        packet_bytes: u32,
        capacity: u32,
    ) -> Result<Arc<Self>> {
        // No property is defined, so the list is empty or holds only its terminating 0.
        require(flags & !FLAGS == 0 && properties.len() <= 1, Error::InvalidValue)?;
        // Neither a packet nor the pipe is empty.
        require(packet_bytes != 0 && capacity != 0, Error::InvalidPipeSize)?;
        // Some device allows packets of this size.
        let fits = context.some_device_allows(|limits| packet_bytes <= limits.pipe_packet_bytes);
        require(fits, Error::InvalidPipeSize)?;
        let header_bytes = u64::from(PIPE_HEADER_BYTES);
        let size = header_bytes + u64::from(packet_bytes) * u64::from(capacity);
        require(context.can_allocate(size), Error::MemObjectAllocationFailure)?;

        let storage = Storage::new(context, size);
        let start = std::ptr::with_exposed_provenance_mut::<Pipe>(storage.address(HOST)? as usize);
        // SAFETY: the host's copy is new, aligned and large enough.
        unsafe { start.write(Pipe { packet_bytes, capacity, ..Pipe::default() }) };
        let kind = MemKind::Pipe { packet_bytes, capacity };
        let flags = if flags == 0 { FLAGS } else { flags };
        let pipe = Self::new(kind, Arc::new(storage), 0..size, flags, properties);
        // Mark the header as current on the host. The rest is undefined, so it is never copied to a
        // device.
        pipe.claim(
            &(0..header_bytes),
            HOST,
            Mode::Overwrite,
            &mut Vec::new(),
            &mut Default::default(),
        );
        Ok(pipe)
    }
}

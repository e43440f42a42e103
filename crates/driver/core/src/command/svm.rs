//! The `clEnqueueSVM*` commands, on shared virtual memory (SVM).
//!
//! Each coarse-grained allocation is backed by a buffer that the application never sees, so a
//! command on one becomes the corresponding command on that buffer. Any other address is host
//! memory, which never migrates.
//!
//! A `Request` is a queue and a wait list that are about to be given a command, and `Enqueued` is
//! that command once it is in the queue. `HostBytes` is an address and a length that the
//! application gave. An `SvmLocation` is the hidden buffer that holds an address, and the offset in
//! it. `nothing` enqueues a command that only has an event, and `fetch` one that only brings the
//! latest bytes of some ranges (`Accesses`) to one memory.

use std::sync::Arc;

use opencl_sys::CL_MIGRATE_MEM_OBJECT_HOST;
use sluice_device::{Command, Memory, Region, Transfer};
use sluice_sched::{Completion, Work};

use super::mapping::{check_map_flags, migration_mode};
use super::pending::{Action, Pending};
use super::transfer::linear_fill;
use super::{Access, Accesses, Enqueued, Request};
use crate::context::memory::SvmLocation;
use crate::index::HOST;
use crate::{Context, Error, HostBytes, Result, require};

impl Request<'_> {
    /// Begins any of the commands below. It declares that the command may write any host memory, so
    /// a later write command that depends on it does not copy its source early.
    pub fn on_svm(self) -> Self {
        self.writing_anywhere()
    }

    /// Copies between ranges of one length. Both are in use until the command ends.
    pub fn copy_svm(self, from: HostBytes, to: HostBytes) -> Result<Enqueued> {
        let size = from.length();
        require(to.length() == size, Error::InvalidValue)?;
        let context = self.queue.context();
        let ends = (
            context.coarse_svm_range(from.address(), size)?,
            context.coarse_svm_range(to.address(), size)?,
        );
        // The source and the target do not overlap.
        require(from.address().abs_diff(to.address()) >= size, Error::MemCopyOverlap)?;
        match ends {
            _ if size == 0 => Ok(self.nothing()),
            (Some(from), Some(to)) => self.copy((from.mem, from.offset), (to.mem, to.offset), size),
            (Some(from), None) => self.read(from.mem, from.offset, to),
            (None, Some(to)) => self.write(to.mem, to.offset, from),
            (None, None) => {
                let [source, target] =
                    [from, to].map(|it| Region::linear(Memory::Host, it.address()));
                let transfer = Transfer { source, target, extent: [size, 1, 1] };
                Ok(self.run(Command::Transfer(transfer), Accesses::new()))
            }
        }
    }

    /// Repeats `pattern` over `to`, which is in use until the command ends.
    pub fn fill_svm(self, to: HostBytes, pattern: &[u8]) -> Result<Enqueued> {
        let size = to.length();
        if let Some(SvmLocation { mem, offset }) = self.reachable(to.address(), size)? {
            return self.fill(mem, pattern, offset, size);
        }
        let fill =
            linear_fill(Region::linear(Memory::Host, to.address()), to.address(), pattern, size)?;
        Ok(if size == 0 { self.nothing() } else { self.run(Command::Fill(fill), Accesses::new()) })
    }

    /// Lets the host use `size` bytes.
    pub fn map_svm(self, flags: u64, address: u64, size: u64) -> Result<Enqueued> {
        check_map_flags(flags)?;
        // The pointer is not null, and the size is not 0.
        require(address != 0 && size != 0, Error::InvalidValue)?;
        match self.queue.context().coarse_svm_range(address, size)? {
            Some(SvmLocation { mem, offset }) => Ok(self.map(mem, flags, offset, size)?.0),
            None => Ok(self.nothing()),
        }
    }

    /// Closes the mapping at `address`. That there is none is no error.
    pub fn unmap_svm(self, address: u64) -> Result<Enqueued> {
        // The pointer is not null.
        require(address != 0, Error::InvalidValue)?;
        let location = self.queue.context().coarse_svm_at(address);
        let unmapped = location.and_then(|location| self.unmap(location.mem, address).ok());
        Ok(unmapped.unwrap_or_else(|| self.nothing()))
    }

    /// Moves ranges to the queue's device, or to the host. Each is an address and a size, which is
    /// 0 for the whole of that allocation.
    pub fn migrate_svm(self, ranges: &[(u64, u64)], flags: u64) -> Result<Enqueued> {
        let mode = migration_mode(flags)?;
        // There is at least one range.
        require(!ranges.is_empty(), Error::InvalidValue)?;
        let mut accesses = Accesses::new();
        for &(address, size) in ranges {
            // The pointer is not null.
            require(address != 0, Error::InvalidValue)?;
            if let Some(SvmLocation { mem, offset }) = self.reachable(address, size)? {
                let range = if size == 0 { mem.range() } else { offset..offset + size };
                accesses.push(Access { mem, range, mode });
            }
        }
        let memory = if flags & CL_MIGRATE_MEM_OBJECT_HOST == 0 { self.queue.memory } else { HOST };
        Ok(self.fetch(memory, accesses))
    }

    /// Frees the allocations that start at `addresses`.
    pub fn free_svm(self, addresses: Vec<u64>) -> Enqueued {
        self.push(Free(self.queue.context().clone(), addresses), self.queue.placement())
    }

    /// Calls the application's own function for freeing.
    pub fn free_svm_with(self, function: impl FnOnce() + Send + 'static) -> Enqueued {
        let (accesses, action) = (Accesses::new(), Action::Call(Box::new(function)));
        self.push(
            Pending { memory: HOST, accesses: accesses.into(), action },
            self.queue.placement(),
        )
    }

    /// The coarse-grained allocation that holds a range. A range in none is an error, unless the
    /// device works in the host's memory.
    fn reachable(self, address: u64, size: u64) -> Result<Option<SvmLocation>> {
        let location = self.queue.context().coarse_svm_range(address, size)?;
        require(location.is_some() || self.queue.memory == HOST, Error::InvalidValue)?;
        Ok(location)
    }
}

/// The work of `clEnqueueSVMFree`: the addresses to free.
struct Free(Arc<Context>, Vec<u64>);

impl Work for Free {
    fn start(self, completion: Completion) {
        let Self(context, addresses) = self;
        addresses.into_iter().for_each(|address| context.free_svm(address));
        drop(context);
        completion.finish(Ok(()));
    }
}

//! Maps, unmaps and migrations.
//!
//! A memory object has a copy in the host's memory and in each device's own. These commands give a
//! device no work of their own. They only say which copy must be current, and the coherence
//! protocol moves whatever is stale there.
//!
//! A `Request` is a queue and a wait list that are about to be given a command, and `Enqueued` is
//! that command once it is in the queue. An `Access` is a range of a memory object (`Mem`) that a
//! command uses. Its `Mode` says whether the command only reads the bytes, may modify them, or
//! overwrites them and so needs no old ones. `fetch` enqueues a command that only makes its
//! accesses current in one memory. `writing` and its variants declare which host memory a command
//! may change, so that a later write command knows whether it can copy its source at the call.

use std::sync::Arc;

use opencl_sys::{
    CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION,
    CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, CL_MIGRATE_MEM_OBJECT_HOST,
};
use smallvec::smallvec;

use super::layout::Area;
use super::{Access, Accesses, Enqueued, Request};
use crate::context::memory::{Mapping, Mode};
use crate::index::{HOST, MemoryIndex};
use crate::{Error, Mem, Result, require};

impl Request<'_> {
    /// Makes `size` bytes current in the host's copy, and returns their address there.
    pub fn map(self, mem: Arc<Mem>, flags: u64, offset: u64, size: u64) -> Result<(Enqueued, u64)> {
        self.map_area(mem.into_buffer()?, flags, Area::linear(offset, size))
    }

    pub(super) fn map_area(self, mem: Arc<Mem>, flags: u64, area: Area) -> Result<(Enqueued, u64)> {
        self.require_own(&mem)?;
        check_map_flags(flags)?;
        // The region is not empty, and lies within the object.
        require(area.span != 0, Error::InvalidValue)?;
        let range = mem.locate(area.offset, area.span)?;
        mem.require_host_access(flags & CL_MAP_READ != 0, flags & !CL_MAP_READ != 0)?;

        let address = mem.storage.address(HOST)? + range.start;
        // Other drivers take no flags to mean both reading and writing.
        let is_written = flags != CL_MAP_READ;
        mem.add_mapping(address, Mapping { range: range.clone(), is_written });
        // The gaps between rows are not discarded.
        let is_discarded = flags == CL_MAP_WRITE_INVALIDATE_REGION && area.is_dense();
        let mode = if is_discarded { Mode::Overwrite } else { Mode::Read };
        let request = self.writing(address, area.span);
        Ok((request.fetch(HOST, smallvec![Access { mem, range, mode }]), address))
    }

    /// Closes a mapping. What the host wrote moves only when a device needs it.
    pub fn unmap(self, mem: Arc<Mem>, address: u64) -> Result<Enqueued> {
        self.require_own(&mem)?;
        let Mapping { range, is_written } = mem.take_mapping(address)?;
        let range = if is_written { range } else { 0..0 };
        Ok(self.fetch(HOST, smallvec![Access { mem, range, mode: Mode::Overwrite }]))
    }

    /// Moves whole objects to the queue's device, or to the host.
    pub fn migrate(self, objects: &[Arc<Mem>], flags: u64) -> Result<Enqueued> {
        let mode = migration_mode(flags)?;
        // There is at least one object.
        require(!objects.is_empty(), Error::InvalidValue)?;
        let memory = if flags & CL_MIGRATE_MEM_OBJECT_HOST == 0 { self.queue.memory } else { HOST };
        let fills_host = memory == HOST && objects.iter().any(|mem| mem.host_address().is_some());
        let request = if fills_host { self.writing_anywhere() } else { self };
        Ok(request.fetch(memory, self.whole(objects, memory, mode)?))
    }

    /// Accesses to all of each of `objects`, which are allocated in `memory`.
    pub(super) fn whole(
        self,
        objects: &[Arc<Mem>],
        memory: MemoryIndex,
        mode: Mode,
    ) -> Result<Accesses> {
        let access = |mem: &Arc<Mem>| {
            self.require_own(mem)?;
            mem.storage.address(memory)?;
            Ok(Access { mem: mem.clone(), range: mem.range(), mode })
        };
        objects.iter().map(access).collect()
    }
}

pub(super) fn check_map_flags(flags: u64) -> Result<()> {
    // To invalidate the region excludes the flags for reading and for writing.
    let is_discarded = flags == CL_MAP_WRITE_INVALIDATE_REGION;
    require(is_discarded || flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0, Error::InvalidValue)
}

/// Checks a migration's flags, and says what it does with the bytes.
pub(super) fn migration_mode(flags: u64) -> Result<Mode> {
    match flags & !CL_MIGRATE_MEM_OBJECT_HOST {
        0 => Ok(Mode::Read),
        CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED => Ok(Mode::Overwrite),
        _ => Err(Error::InvalidValue),
    }
}

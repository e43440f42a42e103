//! Reads, writes, copies and fills of buffers.
//!
//! Each is reduced to one or two [`Area`]s, which are checked rectangular regions (*boxes*) of
//! bytes. It becomes a command on addresses in the device's memory, with the [`Access`]es that say
//! which bytes must be current there before it runs.
//!
//! A `Request` is a queue and a wait list that are about to be given a command, and `Enqueued` is
//! that command once it is in the queue. A memory object (`Mem`) has a copy in the host's memory
//! and in each device's own, and bytes are *current* where their latest values are. `fetch`
//! enqueues a command that only makes bytes current. `writing` and its variants declare which host
//! memory a command may change, so that a later write command knows whether it can copy its source
//! at the call.

use std::sync::Arc;

use sluice_device::{Command, Fill, Memory, Region, Transfer};
use smallvec::{SmallVec, smallvec};

use super::layout::{Area, overlap};
use super::{Access, Accesses, Enqueued, Layout, Request};
use crate::context::memory::Mode;
use crate::{Error, HostAddress, HostBytes, Mem, Result, require};

/// The size of the largest OpenCL type.
const MAX_PATTERN_BYTES: usize = 128;

impl Request<'_> {
    /// Fills `host`, which is in use until the command ends, with the bytes from `offset` on.
    pub fn read(self, mem: Arc<Mem>, offset: u64, host: HostBytes) -> Result<Enqueued> {
        let size = host.length();
        self.read_area(mem.into_buffer()?, Area::linear(offset, size), host, Area::linear(0, size))
    }

    /// Copies a box to `host`, which is in use until the command ends.
    ///
    /// # Safety
    /// `host` must have the bytes of its box, as [`HostAddress::bytes`] requires.
    pub unsafe fn read_rect(
        self,
        (mem, from): (Arc<Mem>, Layout),
        (host, to): (HostAddress, Layout),
        extent: [u64; 3],
    ) -> Result<Enqueued> {
        let (mem, from, to) = (mem.into_buffer()?, from.resolve(extent)?, to.resolve(extent)?);
        // SAFETY: the caller vouches for the bytes up to the end of the box.
        let host = unsafe { host.bytes(to.end()) };
        self.read_area(mem, from, host, to)
    }

    /// Copies `host`, which is in use until the command ends, to the bytes from `offset` on.
    pub fn write(self, mem: Arc<Mem>, offset: u64, host: HostBytes) -> Result<Enqueued> {
        let size = host.length();
        self.write_area(host, Area::linear(0, size), mem.into_buffer()?, Area::linear(offset, size))
    }

    /// Copies a box from `host`, which is in use until the command ends.
    ///
    /// # Safety
    /// `host` must have the bytes of its box, as [`HostAddress::bytes`] requires.
    pub unsafe fn write_rect(
        self,
        (host, from): (HostAddress, Layout),
        (mem, to): (Arc<Mem>, Layout),
        extent: [u64; 3],
    ) -> Result<Enqueued> {
        let from = from.resolve(extent)?;
        // SAFETY: the caller vouches for the bytes up to the end of the box.
        let host = unsafe { host.bytes(from.end()) };
        self.write_area(host, from, mem.into_buffer()?, to.resolve(extent)?)
    }

    /// Copies `size` bytes between buffers, each given with an offset.
    pub fn copy(
        self,
        (source, from): (Arc<Mem>, u64),
        (target, to): (Arc<Mem>, u64),
        size: u64,
    ) -> Result<Enqueued> {
        let (source, target) = (source.into_buffer()?, target.into_buffer()?);
        self.copy_area(source, Area::linear(from, size), target, Area::linear(to, size))
    }

    /// Copies a box between buffers.
    pub fn copy_rect(
        self,
        (source, from): (Arc<Mem>, Layout),
        (target, to): (Arc<Mem>, Layout),
        extent: [u64; 3],
    ) -> Result<Enqueued> {
        let (from, to) = (from.resolve(extent)?, to.resolve(extent)?);
        // Within one buffer, the two boxes may not differ in both pitches.
        let is_alike = from.row_pitch == to.row_pitch || from.slice_pitch == to.slice_pitch;
        require(is_alike || !Arc::ptr_eq(&source, &target), Error::InvalidValue)?;
        self.copy_area(source.into_buffer()?, from, target.into_buffer()?, to)
    }

    /// Repeats `pattern` over `size` bytes.
    pub fn fill(self, mem: Arc<Mem>, pattern: &[u8], offset: u64, size: u64) -> Result<Enqueued> {
        let (target, access) = self.target(mem.into_buffer()?, &Area::linear(offset, size))?;
        let fill = Command::Fill(linear_fill(target, offset, pattern, size)?);
        let request = self.writing_to(&target, &access);
        Ok(if size == 0 { self.nothing() } else { request.run(fill, smallvec![access]) })
    }

    pub(super) fn read_area(
        self,
        mem: Arc<Mem>,
        from: Area,
        host: HostBytes,
        to: Area,
    ) -> Result<Enqueued> {
        let (source, access) = self.locate(mem, &from, Mode::Read)?;
        access.mem.require_host_access(true, false)?;
        let target = in_host(host, &to)?;
        Ok(self.writing(target.address, to.span).transfer(
            source,
            target,
            from.extent,
            smallvec![access],
        ))
    }

    pub(super) fn write_area(
        self,
        host: HostBytes,
        from: Area,
        mem: Arc<Mem>,
        to: Area,
    ) -> Result<Enqueued> {
        let (target, access) = self.target(mem, &to)?;
        access.mem.require_host_access(false, true)?;
        let transfer = Transfer { source: in_host(host, &from)?, target, extent: to.extent };
        if moves_nothing(&transfer) {
            return Ok(self.fetch(self.queue.memory, smallvec![access]));
        }
        let start = transfer.source.address;
        Ok(self.write_from(transfer, start..start + from.span, access))
    }

    pub(super) fn copy_area(
        self,
        source: Arc<Mem>,
        from: Area,
        target: Arc<Mem>,
        to: Area,
    ) -> Result<Enqueued> {
        let is_one_storage = Arc::ptr_eq(&source.storage, &target.storage);
        let (source, read) = self.locate(source, &from, Mode::Read)?;
        let (target, written) = self.target(target, &to)?;
        // The regions do not overlap, even as parts of two views of one buffer.
        require(!(is_one_storage && overlap(&source, &target, to.extent)), Error::MemCopyOverlap)?;
        Ok(self.writing_to(&target, &written).transfer(
            source,
            target,
            to.extent,
            smallvec![read, written],
        ))
    }

    fn transfer(
        self,
        source: Region,
        target: Region,
        extent: [u64; 3],
        accesses: Accesses,
    ) -> Enqueued {
        let transfer = Transfer { source, target, extent };
        if moves_nothing(&transfer) {
            return self.fetch(self.queue.memory, accesses);
        }
        self.run(Command::Transfer(transfer), accesses)
    }

    /// Locates an area that is to be written. Any gaps between its rows keep their bytes, so its
    /// old contents are needed unless it has none.
    pub(super) fn target(self, mem: Arc<Mem>, area: &Area) -> Result<(Region, Access)> {
        self.locate(mem, area, if area.is_dense() { Mode::Overwrite } else { Mode::Modify })
    }

    /// Where an area of `mem` lies in the device's memory, and the access that covers it.
    fn locate(self, mem: Arc<Mem>, area: &Area, mode: Mode) -> Result<(Region, Access)> {
        self.require_own(&mem)?;
        let range = mem.locate(area.offset, area.span)?;
        let region = area.starting_at(mem.storage.region(self.queue.memory, range.start)?);
        Ok((region, Access { mem, range, mode }))
    }
}

/// Checks a fill of `size` bytes at `target`, which the application gave as `offset`.
pub(super) fn linear_fill(target: Region, offset: u64, pattern: &[u8], size: u64) -> Result<Fill> {
    // The pattern has the size of an OpenCL type.
    let length = pattern.len();
    require(length.is_power_of_two() && length <= MAX_PATTERN_BYTES, Error::InvalidValue)?;
    // The offset and the size are multiples of it.
    require((offset | size).is_multiple_of(length as u64), Error::InvalidValue)?;
    Ok(Fill { target, extent: [size, 1, 1], pattern: SmallVec::from_slice(pattern) })
}

/// Whether a transfer is empty, or has its source for its target. The latter happens when a
/// `CL_MEM_USE_HOST_PTR` buffer is read to, or written from, its own host memory.
fn moves_nothing(transfer: &Transfer) -> bool {
    transfer.source == transfer.target || transfer.extent[0] == 0
}

fn in_host(host: HostBytes, area: &Area) -> Result<Region> {
    // The area lies within the bytes, which do not wrap around the address space.
    require(area.end() <= host.length(), Error::InvalidValue)?;
    let end = host.address().checked_add(area.end()).ok_or(Error::InvalidValue)?;
    Ok(area.starting_at(Region::linear(Memory::Host, end - area.span)))
}

//! Commands on images. An image is stored row by row, so each command turns its *box* (rectangular
//! region) of pixels into one of bytes, and is then the same as a command on buffers.
//!
//! A `Request` is a queue and a wait list that are about to be given a command, and `Enqueued` is
//! that command once it is in the queue. An `Area` is a checked box of bytes, and a `Mem` is a
//! memory object. An image has a copy in the host's memory and in each device's own, and a copy is
//! *current* where it holds the latest bytes.

use std::sync::Arc;

use sluice_device::{Command, Fill};
use smallvec::smallvec;

use super::layout::Area;
use super::{Enqueued, Request};
use crate::context::memory::strides;
use crate::{Error, HostAddress, Mem, Result, require};

/// A box of pixels in an image.
pub struct Pixels {
    image: Arc<Mem>,
    area: Area,
}

impl Pixels {
    /// Checks that the box lies in the image. An array's index is its last coordinate.
    pub fn new(mem: Arc<Mem>, origin: [u64; 3], region: [u64; 3]) -> Result<Self> {
        let image = mem.as_image()?;
        // The region is not empty, and lies within the image.
        let fits = |dim: usize| {
            region[dim] != 0 && origin[dim].saturating_add(region[dim]) <= image.extent[dim]
        };
        require((0..3).all(fits), Error::InvalidValue)?;
        let in_bytes = |[x, y, z]: [u64; 3]| [x * image.format.pixel_bytes(), y, z];
        let area = Area::new(in_bytes(origin), in_bytes(region), image.strides);
        Ok(Self { area: area.ok_or(Error::InvalidValue)?, image: mem })
    }

    /// The same pixels in other memory, from `offset` on, with the application's pitches.
    fn laid_out(&self, offset: u64, pitches: [u64; 2]) -> Result<Area> {
        let strides = strides(self.image.as_image()?.shape, self.area.extent, pitches);
        let area = strides.and_then(|strides| Area::new([offset, 0, 0], self.area.extent, strides));
        area.ok_or(Error::InvalidValue)
    }
}

impl Request<'_> {
    /// Copies pixels to `host`, which is in use until the command ends.
    ///
    /// # Safety
    /// `host` must have the bytes of those pixels at `pitches`, as [`HostAddress::bytes`] requires.
    pub unsafe fn read_image(
        self,
        from: Pixels,
        host: HostAddress,
        pitches: [u64; 2],
    ) -> Result<Enqueued> {
        let to = from.laid_out(0, pitches)?;
        // SAFETY: the caller vouches for the bytes up to the end of the pixels.
        let host = unsafe { host.bytes(to.end()) };
        self.read_area(from.image, from.area, host, to)
    }

    /// Copies pixels from `host`, which is in use until the command ends.
    ///
    /// # Safety
    /// `host` must have the bytes of those pixels at `pitches`, as [`HostAddress::bytes`] requires.
    pub unsafe fn write_image(
        self,
        host: HostAddress,
        pitches: [u64; 2],
        to: Pixels,
    ) -> Result<Enqueued> {
        let from = to.laid_out(0, pitches)?;
        // SAFETY: the caller vouches for the bytes up to the end of the pixels.
        let host = unsafe { host.bytes(from.end()) };
        self.write_area(host, from, to.image, to.area)
    }

    /// Copies `region` between images of one format, each given with an origin.
    pub fn copy_image(
        self,
        (source, from): (Arc<Mem>, [u64; 3]),
        (target, to): (Arc<Mem>, [u64; 3]),
        region: [u64; 3],
    ) -> Result<Enqueued> {
        // Both images have the same format.
        let is_alike = source.as_image()?.format == target.as_image()?.format;
        require(is_alike, Error::ImageFormatMismatch)?;
        let (from, to) = (Pixels::new(source, from, region)?, Pixels::new(target, to, region)?);
        self.copy_area(from.image, from.area, to.image, to.area)
    }

    /// Packs pixels into a buffer, from `offset` on.
    pub fn copy_image_to_buffer(
        self,
        from: Pixels,
        buffer: Arc<Mem>,
        offset: u64,
    ) -> Result<Enqueued> {
        let to = from.laid_out(offset, [0; 2])?;
        self.copy_area(from.image, from.area, buffer.into_buffer()?, to)
    }

    /// Unpacks pixels from a buffer, from `offset` on.
    pub fn copy_buffer_to_image(
        self,
        buffer: Arc<Mem>,
        offset: u64,
        to: Pixels,
    ) -> Result<Enqueued> {
        self.copy_area(buffer.into_buffer()?, to.laid_out(offset, [0; 2])?, to.image, to.area)
    }

    /// Sets pixels to a colour, whose components are the bits of floats or integers.
    pub fn fill_image(self, pixels: Pixels, colour: [u32; 4]) -> Result<Enqueued> {
        let pattern = pixels.image.as_image()?.format.encode(colour).collect();
        // `target` is where the pixels lie in the device's memory, and `access` says which bytes
        // the command writes.
        let (target, access) = self.target(pixels.image, &pixels.area)?;
        let fill = Fill { target, extent: pixels.area.extent, pattern };
        Ok(self.writing_to(&target, &access).run(Command::Fill(fill), smallvec![access]))
    }

    /// Makes pixels current in the host's copy, and returns the address of the first there.
    pub fn map_image(self, pixels: Pixels, flags: u64) -> Result<(Enqueued, u64)> {
        self.map_area(pixels.image, flags, pixels.area)
    }
}

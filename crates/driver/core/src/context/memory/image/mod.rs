//! Images: memory objects whose bytes are rows of pixels.
//!
//! They are in linear memory. An image argument is the address of a
//! *descriptor*, a small hidden buffer that gives the address, size and format of the pixels.
//!
//! A memory object (`Mem`) is a range of bytes in a `Storage`, which its *views* share. A storage
//! has a copy in each of the context's *memories*: the host's, and each device's own.

mod descriptor;
mod format;
mod geometry;

use std::sync::{Arc, OnceLock};

use opencl_sys::{CL_MEM_KERNEL_READ_AND_WRITE, CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY};
use sluice_abi::image::{Access, ImageType, Shape};

use super::{Mem, MemKind, Storage, flags};
use crate::index::PerMemory;
use crate::{Context, Error, HostAddress, Result, require};
pub(crate) use descriptor::Descriptor;
pub use format::Format;
pub use geometry::Dimensions;
pub(crate) use geometry::{pitch, strides};

/// What an image has that a buffer does not.
pub struct Image {
    /// What its coordinates mean.
    pub shape: Shape,
    /// What its pixels are.
    pub format: Format,
    /// How many values each coordinate has, an array's index included. Unused ones have 1.
    pub extent: [u64; 3],
    /// The buffer or image that it is a view of.
    pub parent: Option<Arc<Mem>>,
    /// The bytes from one value to the next of the second and third coordinates.
    pub(crate) strides: [u64; 2],
    /// The row pitch that the application is told. It differs from the first stride only in a 1D
    /// array, whose second coordinate is the layer.
    row_pitch: u64,
    /// For each of the context's memories, what describes the copy there to kernels: first to those
    /// that do not filter it, then to those that may.
    descriptors: PerMemory<[OnceLock<Descriptor>; 2]>,
}

impl Image {
    /// The formats for images of this `cl_mem_object_type` that allow all that `flags` do.
    pub fn formats(flags: u64, shape: u32) -> Result<Vec<Format>> {
        let shape = Shape::from_code(shape).ok_or(Error::InvalidValue)?;
        flags::of_buffer(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
        let is_written = flags & CL_MEM_READ_ONLY == 0;
        Ok(Format::all().filter(|&format| is_supported(format, shape, is_written)).collect())
    }

    /// Its row pitch and slice pitch, as the application is told them.
    pub fn pitches(&self) -> [u64; 2] {
        let slice_pitch = match self.shape {
            Shape::Image1d | Shape::Image1dBuffer | Shape::Image2d => 0,
            Shape::Image1dArray => self.strides[0],
            Shape::Image2dArray | Shape::Image3d => self.strides[1],
        };
        [self.row_pitch, slice_pitch]
    }

    fn new(
        context: &Context,
        format: Format,
        dimensions: Dimensions,
        parent: Option<Arc<Mem>>,
    ) -> Result<Self> {
        let (Dimensions { shape, pitches, .. }, pixel) = (dimensions, format.pixel_bytes());
        let extent @ [width, rows, slices] = dimensions.extent(context)?;
        // A device may need each pixel to be aligned.
        let strides = strides(shape, [width * pixel, rows, slices], pitches)
            .filter(|strides| strides.iter().all(|stride| stride.is_multiple_of(pixel)))
            .ok_or(Error::InvalidImageDescriptor)?;
        let row_pitch = pitches[0].max(width * pixel);
        let descriptors = context.memories.iter().map(|_| Default::default()).collect();
        Ok(Self { shape, format, extent, parent, strides, row_pitch, descriptors })
    }

    fn bytes(&self) -> Result<u64> {
        self.strides[1].checked_mul(self.extent[2]).ok_or(Error::InvalidImageSize)
    }

    /// Checks that the format suits a new image with these `flags`. Flags that allow both reading
    /// and writing are usual even where kernels only read. So a format that cannot be written is
    /// refused only when the image is given to a kernel for that.
    fn require_supported(&self, flags: u64) -> Result<()> {
        let is_written = flags & CL_MEM_WRITE_ONLY != 0;
        require(is_supported(self.format, self.shape, is_written), Error::ImageFormatNotSupported)
    }
}

fn is_supported(format: Format, shape: Shape, is_written: bool) -> bool {
    (!format.is_depth() || matches!(shape, Shape::Image2d | Shape::Image2dArray))
        && !(format.is_srgb() && is_written)
}

impl Mem {
    /// Makes an image, which is a view of `parent` if that is given. Otherwise the pixels at `host`
    /// are read now, or used until the image is destroyed, as `flags` say.
    ///
    /// # Safety
    /// `host` must have the pixels that `format` and `dimensions` describe, as
    /// [`HostAddress::bytes`] requires.
    pub unsafe fn image(
        context: Arc<Context>,
        properties: Vec<u64>,
        flags: u64,
        format: Format,
        (dimensions, parent): (Dimensions, Option<Arc<Self>>),
        host: Option<HostAddress>,
    ) -> Result<Arc<Self>> {
        // No property is defined, so the list is empty or holds only its terminating 0.
        require(properties.len() <= 1, Error::InvalidProperty)?;
        if let Some(parent) = parent {
            // The parent is of the same context.
            require(Arc::ptr_eq(parent.context(), &context), Error::InvalidImageDescriptor)?;
            let flags = flags::of_view(flags, parent.flags)?;
            // A view has its parent's pixels, so it takes no host pointer.
            require(host.is_none(), Error::InvalidHostPtr)?;
            return parent.view_as_image(properties, flags, format, dimensions);
        }
        let flags = flags::of_buffer(flags)?;
        // Pitches describe the application's memory, so without that they are 0.
        require(host.is_some() || dimensions.pitches == [0; 2], Error::InvalidImageDescriptor)?;
        // A 1D buffer image needs a buffer.
        require(dimensions.shape != Shape::Image1dBuffer, Error::InvalidImageDescriptor)?;
        let image = Image::new(&context, format, dimensions, None)?;
        image.require_supported(flags)?;
        let size = image.bytes()?;
        // Some device allows an object of this size.
        require(context.can_allocate(size), Error::InvalidImageSize)?;
        // SAFETY: the caller vouches for the pixels, which take `size` bytes.
        let host = host.map(|host| unsafe { host.bytes(size) });
        let storage = Arc::new(Storage::from_flags(context, flags, size, host)?);
        // A write may still be under way when a launch first filters the pixels.
        storage.version();
        Ok(Self::new(MemKind::Image(Box::new(image)), storage, 0..size, flags, properties))
    }

    fn view_as_image(
        self: Arc<Self>,
        properties: Vec<u64>,
        flags: u64,
        format: Format,
        mut dimensions: Dimensions,
    ) -> Result<Arc<Self>> {
        if let Ok(other) = self.as_image() {
            // Only the order of channels may differ.
            let is_alike = [other.shape, dimensions.shape] == [Shape::Image2d; 2]
                && other.extent == dimensions.extent(self.context())?
                && [0, other.row_pitch].contains(&dimensions.pitches[0]);
            require(is_alike, Error::InvalidImageDescriptor)?;
            require(format.can_view(other.format), Error::InvalidImageFormatDescriptor)?;
            dimensions.pitches = other.pitches();
        } else {
            // Only a 1D buffer image or a 2D image can be a view of a buffer.
            let fits = matches!(dimensions.shape, Shape::Image1dBuffer | Shape::Image2d);
            require(fits && self.is_buffer(), Error::InvalidImageDescriptor)?;
        }
        let image = Image::new(self.context(), format, dimensions, Some(self.clone()))?;
        image.require_supported(flags)?;
        let range = self.locate(0, image.bytes()?).map_err(|_| Error::InvalidImageSize)?;
        let kind = MemKind::Image(Box::new(image));
        self.storage.version();
        Ok(Self::new(kind, self.storage.clone(), range, flags, properties))
    }

    /// Its details as an image, or an error if it is no image.
    pub fn as_image(&self) -> Result<&Image> {
        match &self.kind {
            MemKind::Image(image) => Ok(image),
            _ => Err(Error::InvalidMemObject),
        }
    }

    /// Fails unless it is an image that a kernel's parameter of this type can take.
    pub(crate) fn require_image_of(&self, wanted: ImageType) -> Result<()> {
        let Image { shape, format, .. } = *self.as_image()?;
        // The image has the parameter's shape, and is a depth image if the parameter is.
        let fits = shape == wanted.shape && (format.is_depth() || !wanted.is_depth);
        require(fits, Error::InvalidMemObject)?;
        let forbidden = match wanted.access {
            Access::Read => CL_MEM_WRITE_ONLY,
            Access::Write => CL_MEM_READ_ONLY,
            Access::ReadWrite => CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY,
        };
        // Its flags and its format both allow the parameter's access qualifier.
        let is_possible = is_supported(format, shape, wanted.access != Access::Read);
        require(self.flags & forbidden == 0 && is_possible, Error::InvalidArgValue)
    }
}

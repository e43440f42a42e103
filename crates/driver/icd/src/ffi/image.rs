//! C arguments of the calls on images, and their conversion through [`FromC`] into checked values.
//!
//! `Raw` is the tuple of consecutive C arguments that a value is made from. `array` views a C array
//! as a slice, which is empty for null.

use std::ffi::c_void;
use std::sync::Arc;

use opencl_sys::{cl_image_desc, cl_image_format};
use sluice_abi::image::Shape;
use sluice_core::{Dimensions, Error, Format, Mem, Result, require};

use super::{FromC, Handle, array};

impl FromC for Format {
    type Raw = (*const cl_image_format,);

    unsafe fn from_c((format,): Self::Raw) -> Result<Self> {
        // SAFETY: the application passed null or a format.
        let format = unsafe { format.as_ref() }.ok_or(Error::InvalidImageFormatDescriptor)?;
        Self::new(format.image_channel_order, format.image_channel_data_type)
    }
}

/// A new image's dimensions, and the object that it is a view of.
pub struct Description(pub Dimensions, pub Option<Arc<Mem>>);

impl FromC for Description {
    type Raw = (*const cl_image_desc,);

    unsafe fn from_c((given,): Self::Raw) -> Result<Self> {
        const INVALID: Error = Error::InvalidImageDescriptor;
        // SAFETY: the application passed null or a description.
        let given = unsafe { given.as_ref() }.ok_or(INVALID)?;
        // No device has mipmaps or multisampling.
        require(given.num_mip_levels == 0 && given.num_samples == 0, INVALID)?;
        let dimensions = Dimensions {
            shape: Shape::from_code(given.image_type).ok_or(INVALID)?,
            size: [given.image_width, given.image_height, given.image_depth].map(|it| it as u64),
            layers: given.image_array_size as u64,
            pitches: [given.image_row_pitch as u64, given.image_slice_pitch as u64],
        };
        // SAFETY: it is the application's handle.
        Ok(Self(dimensions, unsafe { Option::from_handle(given.buffer) }.map_err(|_| INVALID)?))
    }
}

/// An origin or a region.
pub struct Triple(pub [u64; 3]);

impl FromC for Triple {
    type Raw = (*const usize,);

    unsafe fn from_c((sizes,): Self::Raw) -> Result<Self> {
        // SAFETY: the application passed null or three sizes.
        let sizes = unsafe { array(sizes, 3) }.first_chunk().ok_or(Error::InvalidValue)?;
        Ok(Self(sizes.map(|size| size as u64)))
    }
}

/// The origin and the region of a read or write of an image, and the row and slice pitches of the
/// host's memory.
pub struct ImageRegion {
    pub origin: [u64; 3],
    pub region: [u64; 3],
    pub pitches: [u64; 2],
}

impl FromC for ImageRegion {
    type Raw = (*const usize, *const usize, usize, usize);

    unsafe fn from_c((origin, region, row_pitch, slice_pitch): Self::Raw) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        let (Triple(origin), Triple(region)) =
            unsafe { (Triple::from_c((origin,))?, Triple::from_c((region,))?) };
        Ok(Self { origin, region, pitches: [row_pitch as u64, slice_pitch as u64] })
    }
}

/// What an image is filled with. Its size depends on the image.
pub struct Colour(*const u32);

impl Colour {
    /// The bits of its components.
    ///
    /// # Safety
    /// `format` must be that of the image in the same call.
    pub unsafe fn components(&self, format: Format) -> [u32; 4] {
        let last = if format.is_depth() { 0 } else { 3 };
        // SAFETY: the application passed one component for a depth image, and otherwise four.
        std::array::from_fn(|index| unsafe { self.0.add(index.min(last)).read_unaligned() })
    }
}

impl FromC for Colour {
    type Raw = (*const c_void,);

    unsafe fn from_c((colour,): Self::Raw) -> Result<Self> {
        require(!colour.is_null(), Error::InvalidValue)?;
        Ok(Self(colour.cast()))
    }
}

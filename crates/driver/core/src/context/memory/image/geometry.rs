//! The sizes and pitches of images.
//!
//! An array's index is its last coordinate, as it is in kernels and commands. So the layers of a 1D
//! array are rows here, although the application gives their pitch as that of slices.

use sluice_abi::image::Shape;
use sluice_device::Limits;

use crate::{Context, Error, Result, require};

/// A new image's dimensions, as the application gives them.
#[derive(Clone, Copy, Debug)]
pub struct Dimensions {
    /// What its coordinates mean.
    pub shape: Shape,
    /// Its width, height and depth, of which the shape may ignore some.
    pub size: [u64; 3],
    /// Its number of layers, if it is an array.
    pub layers: u64,
    /// From one row to the next and from one slice to the next. 0 means tightly packed.
    pub pitches: [u64; 2],
}

impl Dimensions {
    /// How many values each coordinate has, in an image of `context`.
    pub(super) fn extent(&self, context: &Context) -> Result<[u64; 3]> {
        let Self { size: size @ [width, height, _], layers, .. } = *self;
        let extent = match self.shape {
            Shape::Image1d | Shape::Image1dBuffer => [width, 1, 1],
            Shape::Image1dArray => [width, layers, 1],
            Shape::Image2d => [width, height, 1],
            Shape::Image2dArray => [width, height, layers],
            Shape::Image3d => size,
        };
        // No dimension is empty.
        require(!extent.contains(&0), Error::InvalidImageDescriptor)?;
        // Some device allows an image this large.
        let fits = |limits: &Limits| {
            let largest = largest_extent(self.shape, limits);
            (0..3).all(|dim| extent[dim] <= largest[dim])
        };
        require(context.some_device_allows(fits), Error::InvalidImageSize)?;
        Ok(extent)
    }
}

fn largest_extent(shape: Shape, limits: &Limits) -> [u64; 3] {
    let (side, layers) = (limits.image_side, limits.image_layers);
    match shape {
        Shape::Image1d | Shape::Image2d => [side; 3],
        Shape::Image1dBuffer => [limits.image_buffer_pixels; 3],
        Shape::Image1dArray => [side, layers, 1],
        Shape::Image2dArray => [side, side, layers],
        Shape::Image3d => [limits.image_3d_side; 3],
    }
}

/// The pitch that the application has `given`, where 0 means the `least` possible. `None` if it is
/// less than that.
pub(crate) fn pitch(given: u64, least: u64) -> Option<u64> {
    match given {
        0 => Some(least),
        _ if given >= least => Some(given),
        _ => None,
    }
}

/// The bytes from one value to the next of the second and third coordinates, for a region of `rows`
/// rows of `row_bytes` whose pitches the application gives. `None` if those leave too little room.
pub(crate) fn strides(
    shape: Shape,
    [row_bytes, rows, _]: [u64; 3],
    [row_pitch, slice_pitch]: [u64; 2],
) -> Option<[u64; 2]> {
    let row = pitch(row_pitch, row_bytes)?;
    let row = if shape == Shape::Image1dArray { pitch(slice_pitch, row)? } else { row };
    let slice = row.checked_mul(rows)?;
    let has_slices = matches!(shape, Shape::Image3d | Shape::Image2dArray);
    Some([row, if has_slices { pitch(slice_pitch, slice)? } else { slice }])
}

//! Tests of images and samplers, and the helpers that they share.

mod commands;
mod formats;
mod kernels;
mod refusals;
mod sampling;

use std::ffi::c_void;
use std::ptr::null_mut;

use sluice_tests::sys::*;
use sluice_tests::{Buffer, Cl, Pod, create, enqueue, try_create};

/// Any memory object will do to hold an image's handle.
type Image = Buffer<u8>;
/// A channel order and a channel type.
type Format = [u32; 2];

const WORDS: Format = [CL_R, CL_UNSIGNED_INT32];
const FLOATS: Format = [CL_R, CL_FLOAT];
const ORIGIN: [usize; 3] = [0; 3];

/// Describes an image by the region that covers it, whose last coordinate is an array's index.
fn describe(shape: u32, [width, second, third]: [usize; 3]) -> cl_image_desc {
    cl_image_desc {
        image_type: shape,
        image_width: width,
        image_height: second,
        image_depth: third,
        image_array_size: if shape == CL_MEM_OBJECT_IMAGE1D_ARRAY { second } else { third },
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: null_mut(),
    }
}

pub fn plane(width: usize, height: usize) -> cl_image_desc {
    describe(CL_MEM_OBJECT_IMAGE2D, [width, height, 1])
}

fn try_image(
    cl: &Cl,
    flags: u64,
    [image_channel_order, image_channel_data_type]: Format,
    description: cl_image_desc,
    host: *mut c_void,
) -> Result<Image, cl_int> {
    let format = cl_image_format { image_channel_order, image_channel_data_type };
    try_create!(clCreateImage(cl.context, flags, &format, &description, host)).map(Image::from_raw)
}

/// An image with undefined pixels, or one that shares the memory of the object that `description`
/// names.
#[track_caller]
fn blank(cl: &Cl, format: Format, description: cl_image_desc) -> Image {
    try_image(cl, 0, format, description, null_mut()).unwrap()
}

/// An image that starts as a copy of `values`.
#[track_caller]
pub fn image<T: Pod>(cl: &Cl, format: Format, description: cl_image_desc, values: &[T]) -> Image {
    let host = values.as_ptr().cast_mut().cast();
    try_image(cl, CL_MEM_COPY_HOST_PTR, format, description, host).unwrap()
}

/// The pixels in `region` from the first, tightly packed, after all earlier commands.
#[track_caller]
pub fn pixels<T: Pod>(cl: &Cl, image: &Image, region: [usize; 3]) -> Vec<T> {
    let pixel = sluice_tests::info!(usize, clGetImageInfo(image.raw(), CL_IMAGE_ELEMENT_SIZE));
    let mut values = vec![T::zeroed(); region.iter().product::<usize>() * pixel / size_of::<T>()];
    let (from, region, to) = (ORIGIN.as_ptr(), region.as_ptr(), values.as_mut_ptr().cast());
    enqueue!(clEnqueueReadImage(cl.queue.0, image.raw(), CL_TRUE, from, region, 0, 0, to), &[]);
    values
}

#[track_caller]
fn fill<T: Pod>(cl: &Cl, image: &Image, colour: [T; 4], origin: [usize; 3], region: [usize; 3]) {
    let (colour, origin, region) = (colour.as_ptr().cast(), origin.as_ptr(), region.as_ptr());
    enqueue!(clEnqueueFillImage(cl.queue.0, image.raw(), colour, origin, region), &[]);
}

/// A sampler's handle, which is never released, as a kernel's argument.
#[expect(deprecated, reason = "most programs still call it")]
fn sampler(cl: &Cl, is_normalised: bool, addressing: u32, filter: u32) -> usize {
    create!(clCreateSampler(cl.context, is_normalised.into(), addressing, filter)) as usize
}

fn counting(count: usize) -> Vec<u32> {
    (0..count as u32).collect()
}

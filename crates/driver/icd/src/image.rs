//! Entry points for images, and the commands on them.
//!
//! `#[entry(clName)]` generates the C function. It checks handles, and converts the C arguments
//! into the types of the parameters, some of which stand for several arguments.
//!
//! A `Schedule` is a call's wait list and the place for its event. Its `enqueue` gives the closure
//! a request on the queue, `it`, whose methods check and enqueue one command. `Pixels` is a box of
//! pixels in an image.

use std::sync::Arc;

use opencl_sys as cl;
use sluice_abi::image::Shape;
use sluice_core::{
    Context, Dimensions, Error, Format, HostAddress, Image, Mem, Pixels, Queue, Result, require,
};
use sluice_icd_macros::entry;

use crate::ffi::{
    Colour, Description, ImageRegion, Out, OutList, Pointer, Properties, Query, Readable, Schedule,
    Triple, Writable,
};

/// # Safety
/// `host` must have the bytes that the other arguments describe, as the specification requires.
#[entry(clCreateImage)]
unsafe fn create(
    context: Arc<Context>,
    flags: u64,
    format: Format,
    description: Description,
    host: Option<HostAddress>,
) -> Result<Arc<Mem>> {
    // SAFETY: the caller vouches for `host`.
    unsafe {
        create_with_properties(context, Properties(Vec::new()), flags, format, description, host)
    }
}

/// # Safety
/// `host` must have the bytes that the other arguments describe, as the specification requires.
#[entry(clCreateImageWithProperties)]
unsafe fn create_with_properties(
    context: Arc<Context>,
    Properties(properties): Properties<u64>,
    flags: u64,
    format: Format,
    Description(dimensions, parent): Description,
    host: Option<HostAddress>,
) -> Result<Arc<Mem>> {
    // SAFETY: the caller vouches for `host`.
    unsafe { Mem::image(context, properties, flags, format, (dimensions, parent), host) }
}

/// # Safety
/// `host` must have the bytes that the other arguments describe, as the specification requires.
#[entry(clCreateImage2D)]
unsafe fn create_2d(
    context: Arc<Context>,
    flags: u64,
    format: Format,
    width: usize,
    height: usize,
    row_pitch: usize,
    host: Option<HostAddress>,
) -> Result<Arc<Mem>> {
    let description = describe(Shape::Image2d, [width, height, 1], [row_pitch, 0]);
    // SAFETY: the caller vouches for `host`.
    unsafe { create(context, flags, format, description, host) }.map_err(without_descriptor)
}

/// # Safety
/// `host` must have the bytes that the other arguments describe, as the specification requires.
#[entry(clCreateImage3D)]
unsafe fn create_3d(
    context: Arc<Context>,
    flags: u64,
    format: Format,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: Option<HostAddress>,
) -> Result<Arc<Mem>> {
    let description = describe(Shape::Image3d, [width, height, depth], [row_pitch, slice_pitch]);
    // SAFETY: the caller vouches for `host`.
    unsafe { create(context, flags, format, description, host) }.map_err(without_descriptor)
}

fn describe(shape: Shape, size: [usize; 3], pitches: [usize; 2]) -> Description {
    let (size, pitches) = (size.map(|it| it as u64), pitches.map(|it| it as u64));
    Description(Dimensions { shape, size, layers: 0, pitches }, None)
}

/// The calls of OpenCL 1.1 take no `cl_image_desc`, so they have another error for a bad size.
fn without_descriptor(error: Error) -> Error {
    if error == Error::InvalidImageDescriptor { Error::InvalidImageSize } else { error }
}

#[entry(clGetSupportedImageFormats)]
fn formats(
    _: Arc<Context>,
    flags: u64,
    shape: u32,
    out: OutList<cl::cl_image_format>,
) -> Result<()> {
    if out.wants_items() {
        out.require_request()?;
    }
    out.store(Image::formats(flags, shape)?.into_iter().map(|format| {
        let [image_channel_order, image_channel_data_type] = format.codes();
        cl::cl_image_format { image_channel_order, image_channel_data_type }
    }));
    Ok(())
}

#[entry(clGetImageInfo)]
fn info(mem: Arc<Mem>, query: Query) -> Result<()> {
    let image = mem.as_image()?;
    let [width, second, third] = image.extent;
    let [height, depth, layers] = match image.shape {
        Shape::Image1d | Shape::Image1dBuffer => [0; 3],
        Shape::Image1dArray => [0, 0, second],
        Shape::Image2d => [second, 0, 0],
        Shape::Image2dArray => [second, 0, third],
        Shape::Image3d => [second, third, 0],
    };
    match query.name {
        cl::CL_IMAGE_FORMAT => query.array(&image.format.codes()),
        cl::CL_IMAGE_ELEMENT_SIZE => query.size(image.format.pixel_bytes()),
        cl::CL_IMAGE_ROW_PITCH => query.size(image.pitches()[0]),
        cl::CL_IMAGE_SLICE_PITCH => query.size(image.pitches()[1]),
        cl::CL_IMAGE_WIDTH => query.size(width),
        cl::CL_IMAGE_HEIGHT => query.size(height),
        cl::CL_IMAGE_DEPTH => query.size(depth),
        cl::CL_IMAGE_ARRAY_SIZE => query.size(layers),
        cl::CL_IMAGE_BUFFER => query.handle_or_null(image.parent.as_deref()),
        cl::CL_IMAGE_NUM_MIP_LEVELS | cl::CL_IMAGE_NUM_SAMPLES => query.uint(0),
        _ => Err(Error::InvalidValue),
    }
}

/// # Safety
/// `host` must have the bytes that the other arguments describe, as the specification requires.
#[entry(clEnqueueReadImage)]
unsafe fn read(
    queue: Arc<Queue>,
    image: Arc<Mem>,
    is_blocking: bool,
    ImageRegion { origin, region, pitches }: ImageRegion,
    Writable(host): Writable,
    when: Schedule,
) -> Result<()> {
    when.blocking(is_blocking).enqueue(queue, cl::CL_COMMAND_READ_IMAGE, |it| {
        // SAFETY: the caller vouches for `host`.
        unsafe { it.read_image(Pixels::new(image, origin, region)?, host, pitches) }
    })
}

/// # Safety
/// `host` must have the bytes that the other arguments describe, as the specification requires.
#[entry(clEnqueueWriteImage)]
unsafe fn write(
    queue: Arc<Queue>,
    image: Arc<Mem>,
    is_blocking: bool,
    ImageRegion { origin, region, pitches }: ImageRegion,
    Readable(host): Readable,
    when: Schedule,
) -> Result<()> {
    when.blocking(is_blocking).enqueue(queue, cl::CL_COMMAND_WRITE_IMAGE, |it| {
        // SAFETY: the caller vouches for `host`.
        unsafe { it.write_image(host, pitches, Pixels::new(image, origin, region)?) }
    })
}

#[entry(clEnqueueCopyImage)]
fn copy(
    queue: Arc<Queue>,
    source: Arc<Mem>,
    target: Arc<Mem>,
    Triple(from): Triple,
    Triple(to): Triple,
    Triple(region): Triple,
    when: Schedule,
) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_COPY_IMAGE, |it| {
        it.copy_image((source, from), (target, to), region)
    })
}

#[entry(clEnqueueCopyImageToBuffer)]
fn copy_to_buffer(
    queue: Arc<Queue>,
    image: Arc<Mem>,
    buffer: Arc<Mem>,
    Triple(origin): Triple,
    Triple(region): Triple,
    offset: usize,
    when: Schedule,
) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_COPY_IMAGE_TO_BUFFER, |it| {
        it.copy_image_to_buffer(Pixels::new(image, origin, region)?, buffer, offset as u64)
    })
}

#[entry(clEnqueueCopyBufferToImage)]
fn copy_from_buffer(
    queue: Arc<Queue>,
    buffer: Arc<Mem>,
    image: Arc<Mem>,
    offset: usize,
    Triple(origin): Triple,
    Triple(region): Triple,
    when: Schedule,
) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_COPY_BUFFER_TO_IMAGE, |it| {
        it.copy_buffer_to_image(buffer, offset as u64, Pixels::new(image, origin, region)?)
    })
}

#[entry(clEnqueueFillImage)]
fn fill(
    queue: Arc<Queue>,
    image: Arc<Mem>,
    colour: Colour,
    Triple(origin): Triple,
    Triple(region): Triple,
    when: Schedule,
) -> Result<()> {
    // SAFETY: this is the image that the colour came with.
    let colour = unsafe { colour.components(image.as_image()?.format) };
    when.enqueue(queue, cl::CL_COMMAND_FILL_IMAGE, |it| {
        it.fill_image(Pixels::new(image, origin, region)?, colour)
    })
}

#[entry(clEnqueueMapImage)]
fn map(
    queue: Arc<Queue>,
    image: Arc<Mem>,
    is_blocking: bool,
    flags: u64,
    Triple(origin): Triple,
    Triple(region): Triple,
    row_pitch: Out<usize>,
    slice_pitch: Out<usize>,
    when: Schedule,
) -> Result<Pointer> {
    let [row, slice] = image.as_image()?.pitches();
    // The application must ask for each pitch that the image has.
    require(row_pitch.is_wanted() && (slice == 0 || slice_pitch.is_wanted()), Error::InvalidValue)?;
    row_pitch.set(row as usize);
    slice_pitch.set(slice as usize);
    when.blocking(is_blocking).map(queue, cl::CL_COMMAND_MAP_IMAGE, &image, |it| {
        it.map_image(Pixels::new(image.clone(), origin, region)?, flags)
    })
}

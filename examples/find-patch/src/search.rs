//! The OpenCL calls that run `search.cl`, which finds where a small image, the *patch*, differs
//! least from a picture. The host launches one work-item, and that enqueues the rest as child
//! kernels.

use std::ptr;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, ensure};
use image::RgbaImage;
use opencl3::command_queue::{
    CL_QUEUE_ON_DEVICE, CL_QUEUE_ON_DEVICE_DEFAULT, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
    CommandQueue,
};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

/// As in `search.cl`: the side of a square of candidate places, for which the kernels make one
/// first guess.
const TILE: u32 = 32;

/// The best place for the patch, and how it was found.
pub struct Match {
    pub x: u32,
    pub y: u32,
    /// The mean difference in a colour, from 0 to 255.
    pub difference: f64,
    pub device: String,
    pub children: usize,
    pub time: Duration,
}

/// Searches `picture` for `patch`, which is no larger. Of equal places, the first wins.
pub fn search(picture: &RgbaImage, patch: &RgbaImage) -> Result<Match> {
    let device = choose_device()?;
    let context = Context::from_device(&device)?;
    let program =
        Program::create_and_build_from_source(&context, include_str!("search.cl"), "-cl-std=CL2.0")
            .map_err(|log| anyhow!("cannot build the kernel: {log}"))?;
    let kernel = Kernel::create(&program, "search")?;

    let queue = CommandQueue::create_default_with_properties(&context, 0, 0)?;
    // Kernels enqueue their children here.
    let on_device =
        CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let _device_queue = CommandQueue::create_default_with_properties(&context, on_device, 0)?;

    let tiles_along = |whole: u32, part: u32| (whole - part + 1).div_ceil(TILE) as usize;
    let tiles =
        tiles_along(picture.width(), patch.width()) * tiles_along(picture.height(), patch.height());
    let (picture_pixels, patch_pixels) = (upload(&context, picture)?, upload(&context, patch)?);
    let (guesses, best) = (scores(&context, tiles)?, scores(&context, 1)?);

    let start = Instant::now();
    let mut score = [0];
    // SAFETY: the arguments have the types and sizes that `search.cl` expects, and the read blocks
    // until the kernel and all its descendants have ended.
    unsafe {
        ExecuteKernel::new(&kernel)
            .set_arg(&picture_pixels)
            .set_arg(&[picture.width(), picture.height()])
            .set_arg(&patch_pixels)
            .set_arg(&[patch.width(), patch.height()])
            .set_arg(&guesses)
            .set_arg(&best)
            .set_global_work_size(1)
            .enqueue_nd_range(&queue)?;
        queue.enqueue_read_buffer(&best, CL_BLOCKING, 0, &mut score, &[])?;
    }
    let time = start.elapsed();
    ensure!(score != [u64::MAX], "the device ran no child kernel");

    // A score is the total difference times the picture's pixel count, plus the index of the
    // place's top left pixel.
    let pixel_count = picture.pixels().len() as u64;
    let (total, corner) = (score[0] / pixel_count, (score[0] % pixel_count) as u32);
    let colours = 3 * patch.pixels().filter(|pixel| pixel[3] != 0).count();
    Ok(Match {
        x: corner % picture.width(),
        y: corner / picture.width(),
        difference: total as f64 / colours as f64,
        device: device.name()?,
        // The launch enqueues two kernels, and each tile two more.
        children: 2 + 2 * tiles,
        time,
    })
}

/// A GPU if there is one, or else any device.
fn choose_device() -> Result<Device> {
    let first = |kind| get_all_devices(kind).ok()?.first().copied();
    let id = first(CL_DEVICE_TYPE_GPU).or_else(|| first(CL_DEVICE_TYPE_ALL));
    Ok(Device::new(id.context("there is no OpenCL device; run this under `sluice run`")?))
}

fn upload(context: &Context, image: &RgbaImage) -> Result<Buffer<u8>> {
    let flags = CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR;
    // SAFETY: the call only reads the image's bytes, and does not keep the pointer.
    Ok(unsafe { Buffer::create(context, flags, image.len(), image.as_ptr().cast_mut().cast()) }?)
}

fn scores(context: &Context, count: usize) -> Result<Buffer<u64>> {
    // SAFETY: no host memory is involved.
    Ok(unsafe { Buffer::create(context, CL_MEM_READ_WRITE, count, ptr::null_mut()) }?)
}

//! Tests of the host's commands on images, and of *views*: images that share the memory of a buffer
//! or of another image.

use std::ptr::{null, null_mut};

use sluice_tests::sys::*;
use sluice_tests::{Cl, Host, create, enqueue, info, test};

use super::{ORIGIN, WORDS, blank, counting, describe, fill, image, pixels, plane, try_image};

/// Adds 100 to each pixel.
pub const RAISE: &str = "
    kernel void run(read_write image2d_t pixels) {
      int2 at = (int2)(get_global_id(0), get_global_id(1));
      write_imageui(pixels, at, read_imageui(pixels, at) + 100);
    }";

test!(a_write_follows_the_hosts_pitches);
fn a_write_follows_the_hosts_pitches(cl: &Cl) {
    let host = Host::new(counting(32));
    let write =
        |shape, extent, origin: [usize; 3], region: [usize; 3], [row, slice]: [usize; 2]| {
            let to = image(cl, WORDS, describe(shape, extent), &[99u32; 12]);
            let (origin, region, from) = (origin.as_ptr(), region.as_ptr(), host.pointer());
            let (queue, raw) = (cl.queue.0, to.raw());
            enqueue!(clEnqueueWriteImage(queue, raw, 0, origin, region, row, slice, from), &[]);
            pixels::<u32>(cl, &to, extent)
        };
    // A slice need not be a whole number of rows.
    let volume = write(CL_MEM_OBJECT_IMAGE3D, [3, 2, 2], [1, 0, 0], [2, 2, 2], [12, 28]);
    assert_eq!(volume, [99, 0, 1, 99, 3, 4, 99, 7, 8, 99, 10, 11]);
    // The layers of a 1D array are slices.
    let lines = write(CL_MEM_OBJECT_IMAGE1D_ARRAY, [2, 3, 1], [0, 1, 0], [2, 2, 1], [0, 20]);
    assert_eq!(lines, [99, 99, 0, 1, 5, 6]);
}

test!(copies_and_fills_touch_only_their_boxes);
fn copies_and_fills_touch_only_their_boxes(cl: &Cl) {
    let extent = [3, 2, 2];
    let volume = image(cl, WORDS, describe(CL_MEM_OBJECT_IMAGE3D, extent), &counting(12));
    let (flat, buffer) = (image(cl, WORDS, plane(3, 2), &[99u32; 6]), cl.zeroed::<u32>(5));
    let (queue, from, to, region) = (cl.queue.0, [1, 0, 1], ORIGIN, [2, 2, 1]);
    let [from, to, region] = [&from, &to, &region].map(|sizes| sizes.as_ptr());

    enqueue!(clEnqueueCopyImage(queue, volume.raw(), flat.raw(), from, to, region), &[]);
    assert_eq!(pixels::<u32>(cl, &flat, [3, 2, 1]), [7, 8, 99, 10, 11, 99]);
    enqueue!(clEnqueueCopyImageToBuffer(queue, flat.raw(), buffer.raw(), to, region, 4), &[]);
    assert_eq!(cl.read(&buffer), [0, 7, 8, 10, 11]);
    enqueue!(clEnqueueCopyBufferToImage(queue, buffer.raw(), volume.raw(), 0, from, region), &[]);
    fill(cl, &volume, [50u32; 4], [0, 1, 0], [1, 1, 2]);
    assert_eq!(pixels::<u32>(cl, &volume, extent), [0, 1, 2, 50, 4, 5, 6, 0, 7, 50, 8, 10]);
}

test!(a_mapping_is_the_applications_own_memory);
fn a_mapping_is_the_applications_own_memory(cl: &Cl) {
    let (host, raise) = (Host::new(counting(8)), cl.kernel(RAISE));
    let padded = cl_image_desc { image_row_pitch: 16, ..plane(3, 2) };
    let image = try_image(cl, CL_MEM_USE_HOST_PTR, WORDS, padded, host.pointer()).unwrap();
    assert_eq!(info!(usize, clGetImageInfo(image.raw(), CL_IMAGE_ROW_PITCH)), 16);
    cl.run(raise.args(&[&image]), [3, 2]);

    let (origin, region, mut pitches) = ([1, 0, 0], [1, 2, 1], [1; 2]);
    let [row_pitch, slice_pitch] = pitches.each_mut();
    let mapped = create!(clEnqueueMapImage(
        cl.queue.0,
        image.raw(),
        CL_TRUE,
        CL_MAP_WRITE_INVALIDATE_REGION,
        origin.as_ptr(),
        region.as_ptr(),
        row_pitch,
        slice_pitch,
        0,
        null(),
        null_mut(),
    ));
    assert_eq!((mapped.addr() - host.pointer().addr(), pitches), (4, [16, 0]));
    let mut values = host.get();
    (values[1], values[5]) = (21, 25);
    host.set(&values);
    enqueue!(clEnqueueUnmapMemObject(cl.queue.0, image.raw(), mapped), &[]);
    cl.run(&raise, [3, 2]);
    assert_eq!(pixels::<u32>(cl, &image, [3, 2, 1]), [200, 121, 202, 204, 125, 206]);
}

test!(a_view_shares_its_parents_bytes);
fn a_view_shares_its_parents_bytes(cl: &Cl) {
    let whole = cl.buffer(&counting(38));
    let part = whole.part(32..38);
    let view = cl_image_desc { image_row_pitch: 12, buffer: part.raw(), ..plane(2, 2) };
    let view = blank(cl, WORDS, view);
    let parent = info!(usize, clGetMemObjectInfo(view.raw(), CL_MEM_ASSOCIATED_MEMOBJECT));
    assert_eq!(parent, part.raw().addr());
    assert_eq!(info!(usize, clGetMemObjectInfo(view.raw(), CL_MEM_OFFSET)), 0);
    drop(part);
    cl.run(cl.kernel(RAISE).args(&[&view]), [2, 2]);
    assert_eq!(cl.read(&whole)[31..], [31, 132, 133, 34, 135, 136, 37]);

    let line = describe(CL_MEM_OBJECT_IMAGE1D_BUFFER, [38, 1, 1]);
    let line = blank(cl, WORDS, cl_image_desc { buffer: whole.raw(), ..line });
    let copy = "kernel void run(read_write image1d_buffer_t line) {
                  write_imageui(line, 0, read_imageui(line, get_image_width(line) - 2));
                }";
    cl.run(cl.kernel(copy).args(&[&line]), 1);
    assert_eq!(cl.read(&whole)[..2], [136, 1]);
}

test!(an_image_can_be_viewed_as_srgb);
fn an_image_can_be_viewed_as_srgb(cl: &Cl) {
    let plain = image(cl, [CL_RGBA, CL_UNORM_INT8], plane(1, 1), &[0u8, 188, 255, 255]);
    let view = cl_image_desc { buffer: plain.raw(), ..plane(1, 1) };
    let (view, out) = (blank(cl, [CL_sRGBA, CL_UNORM_INT8], view), cl.zeroed::<f32>(4));
    let read = "kernel void run(image2d_t a, global float4 *o) { *o = read_imagef(a, (int2)0); }";
    cl.run(cl.kernel(read).args(&[&view, &out]), 1);
    assert_eq!(cl.read(&out), [0.0, 0.502_886_5, 1.0, 1.0]);
}

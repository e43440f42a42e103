//! Tests of images and samplers as the arguments of kernels, and as what their children capture.

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, info, test};

use super::{FLOATS, WORDS, blank, counting, describe, image, pixels, plane, sampler};

test!(a_write_outside_an_image_does_nothing);
fn a_write_outside_an_image_does_nothing(cl: &Cl) {
    let kernel = cl.program(
        "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
         kernel void run(write_only image3d_t to) {
           int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0) - 2;
           write_imageui(to, at, (uint4)((at.z * 2 + at.y) * 19 + at.x));
         }",
        "-Werror",
    );
    let extent = [19, 2, 3];
    let to = blank(cl, WORDS, describe(CL_MEM_OBJECT_IMAGE3D, extent));
    cl.run(kernel.kernel("run").args(&[&to]), [40, 6, 7]);
    assert_eq!(pixels::<u32>(cl, &to, extent), counting(19 * 2 * 3));
}

test!(a_kernel_can_ask_about_its_images);
fn a_kernel_can_ask_about_its_images(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(image3d_t a, write_only image1d_array_t b,
                         read_write image2d_array_depth_t c, sampler_t s, global int4 *out) {
           out[0] = get_image_dim(a);
           out[1] = (int4)(get_image_width(b), get_image_array_size(b), get_image_dim(c));
           out[2] = (int4)(get_image_array_size(c), get_image_depth(a), get_image_channel_order(c),
                           get_image_channel_data_type(a));
           write_imagef(c, (int4)(1, 2, 3, 0), 0.25f);
           atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
           out[3] = (int)(100 * read_imagef(c, (int4)(1, 2, 3, 0)));
         }",
    );
    let a = blank(cl, WORDS, describe(CL_MEM_OBJECT_IMAGE3D, [2, 3, 4]));
    let b = blank(cl, WORDS, describe(CL_MEM_OBJECT_IMAGE1D_ARRAY, [5, 6, 1]));
    let c = blank(cl, [CL_DEPTH, CL_UNORM_INT16], describe(CL_MEM_OBJECT_IMAGE2D_ARRAY, [7, 8, 9]));
    let (s, out) = (sampler(cl, false, CL_ADDRESS_NONE, CL_FILTER_NEAREST), cl.zeroed(4));
    cl.run(kernel.args(&[&a, &b, &c, &s, &out]), 1);
    let found: Vec<[u32; 4]> = cl.read(&out);
    assert_eq!(found, [[2, 3, 4, 0], [5, 6, 7, 8], [9, 4, CL_DEPTH, CL_UNSIGNED_INT32], [25; 4]]);

    let access =
        |index| info!(u32, clGetKernelArgInfo(kernel.0, index, CL_KERNEL_ARG_ACCESS_QUALIFIER));
    let expected = [
        CL_KERNEL_ARG_ACCESS_READ_ONLY,
        CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
        CL_KERNEL_ARG_ACCESS_READ_WRITE,
        CL_KERNEL_ARG_ACCESS_NONE,
    ];
    assert_eq!([0, 1, 2, 3].map(access), expected);
}

test!(halves_are_read_and_written);
fn halves_are_read_and_written(cl: &Cl) {
    let kernel = cl.kernel(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
         kernel void run(image2d_t from, write_only image2d_t to) {
           int2 at = (int2)(get_global_id(0), 0);
           write_imageh(to, at, read_imageh(from, at) * 2.0h);
         }",
    );
    let from = image(cl, [CL_R, CL_HALF_FLOAT], plane(3, 1), &[0x3c00u16, 0xb800, 1]);
    let to = blank(cl, [CL_R, CL_HALF_FLOAT], plane(3, 1));
    cl.run(kernel.args(&[&from, &to]), 3);
    assert_eq!(pixels::<u16>(cl, &to, [3, 1, 1]), [0x4000, 0xbc00, 2]);
}

test!(a_grandchild_uses_captured_images_and_samplers);
fn a_grandchild_uses_captured_images_and_samplers(cl: &Cl) {
    let _queue = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let kernel = cl.kernel(
        "#define SPAWN(items, ...) \\
           enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(items), __VA_ARGS__)
         kernel void run(image2d_t from, sampler_t given, write_only image2d_t to) {
           const sampler_t own = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
           SPAWN(1, ^{
             SPAWN(get_image_width(to), ^{
               int x = get_global_id(0);
               float4 sum = read_imagef(from, given, (float2)(x, 0.5f)) +
                            read_imagef(from, own, (int2)(x, 0));
               write_imagef(to, (int2)(x, 0), sum);
             });
           });
         }",
    );
    let (from, to) = (image(cl, FLOATS, plane(2, 1), &[2f32, 4.0]), blank(cl, FLOATS, plane(3, 1)));
    let given = sampler(cl, false, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR);
    cl.run(kernel.args(&[&from, &given, &to]), 1);
    assert_eq!(pixels::<f32>(cl, &to, [3, 1, 1]), [4.0, 7.0, 4.0]);
}

test!(an_image_moves_between_devices.only(Devices::Both));
fn an_image_moves_between_devices(cl: &Cl) {
    let kernel = cl.kernel(super::commands::RAISE);
    let shared = image(cl, WORDS, plane(2, 1), &counting(2));
    for &device in cl.devices[..2].iter().cycle().take(4) {
        cl.queue_on(device, 0).launch(kernel.args(&[&shared]), 2, &[]).wait();
    }
    assert_eq!(pixels::<u32>(cl, &shared, [2, 1, 1]), [400, 401]);
}

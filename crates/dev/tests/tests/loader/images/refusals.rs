//! Tests that bad images and samplers, and bad uses of good ones, get the right errors.

use std::ptr::{null, null_mut};

use sluice_tests::sys::*;
use sluice_tests::{Argument, Cl, call, check, info, test, try_create};

use super::{FLOATS, Image, ORIGIN, WORDS, blank, describe, plane, try_image};

test!(a_bad_image_is_not_made);
fn a_bad_image_is_not_made(cl: &Cl) {
    let (buffer, mut host) = (cl.zeroed::<u32>(4), [0u32; 8]);
    let error = |flags, format, shape| try_image(cl, flags, format, shape, null_mut()).unwrap_err();
    let (small, line) = (plane(2, 2), describe(CL_MEM_OBJECT_IMAGE1D_BUFFER, [5, 1, 1]));
    let over_buffer = cl_image_desc { buffer: buffer.raw(), ..line };
    let pitched = |image_row_pitch| cl_image_desc { image_row_pitch, ..small };
    let srgb = [CL_sRGBA, CL_UNORM_INT8];

    assert_eq!(error(0, [0, CL_FLOAT], small), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    assert_eq!(error(0, [CL_RGB, CL_UNORM_SHORT_565], small), CL_IMAGE_FORMAT_NOT_SUPPORTED);
    assert_eq!(error(CL_MEM_WRITE_ONLY, srgb, small), CL_IMAGE_FORMAT_NOT_SUPPORTED);
    assert_eq!(error(CL_MEM_COPY_HOST_PTR, WORDS, small), CL_INVALID_HOST_PTR);
    for shape in [plane(0, 2), describe(CL_MEM_OBJECT_BUFFER, [1; 3]), line, pitched(8)] {
        assert_eq!(error(0, WORDS, shape), CL_INVALID_IMAGE_DESCRIPTOR, "{shape:?}");
    }
    for shape in [plane(2, usize::MAX), over_buffer] {
        assert_eq!(error(0, WORDS, shape), CL_INVALID_IMAGE_SIZE, "{shape:?}");
    }
    for pitch in [4, 10, usize::MAX - 3] {
        let made =
            try_image(cl, CL_MEM_USE_HOST_PTR, WORDS, pitched(pitch), (&raw mut host).cast());
        assert_eq!(made.unwrap_err(), CL_INVALID_IMAGE_DESCRIPTOR, "{pitch}");
    }
}

test!(a_bad_command_on_an_image_is_refused);
fn a_bad_command_on_an_image_is_refused(cl: &Cl) {
    let [words, floats] = [WORDS, FLOATS].map(|format| blank(cl, format, plane(4, 4)));
    let buffer = cl.zeroed::<u8>(64);
    let copy = |source: &Image, to: [usize; 3], region: [usize; 3]| {
        let (queue, source, target) = (cl.queue.0, source.raw(), words.raw());
        let [from, to, region] = [&ORIGIN, &to, &region].map(|sizes| sizes.as_ptr());
        call!(clEnqueueCopyImage(queue, source, target, from, to, region, 0, null(), null_mut()))
    };
    assert_eq!(copy(&words, [2, 0, 0], [2, 4, 1]), CL_SUCCESS);
    assert_eq!(copy(&words, [1, 1, 0], [2, 2, 1]), CL_MEM_COPY_OVERLAP);
    assert_eq!(copy(&floats, ORIGIN, [1; 3]), CL_IMAGE_FORMAT_MISMATCH);
    assert_eq!(copy(&buffer, ORIGIN, [1; 3]), CL_INVALID_MEM_OBJECT);
    for (to, region) in [([3, 0, 0], [2, 1, 1]), ([0, 0, 1], [1; 3]), ([2, 2, 0], [1, 1, 0])] {
        assert_eq!(copy(&words, to, region), CL_INVALID_VALUE, "{to:?} {region:?}");
    }
    assert_eq!(cl.queue.fetch(&words), Err(CL_INVALID_MEM_OBJECT));
}

test!(an_argument_must_suit_its_parameter);
fn an_argument_must_suit_its_parameter(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(write_only image2d_t a, image2d_depth_t b, image3d_t c, global int *d,
                         sampler_t e) {}",
    );
    let readable = try_image(cl, CL_MEM_READ_ONLY, FLOATS, plane(1, 1), null_mut()).unwrap();
    let errors = [0, 1, 2, 3, 4].map(|index| readable.set(&kernel, index));
    let wrong = CL_INVALID_MEM_OBJECT;
    assert_eq!(errors, [CL_INVALID_ARG_VALUE, wrong, wrong, wrong, CL_INVALID_SAMPLER]);
    let srgb = blank(cl, [CL_sRGBA, CL_UNORM_INT8], plane(1, 1));
    assert_eq!(srgb.set(&kernel, 0), CL_INVALID_ARG_VALUE);
}

test!(a_sampler_has_defaults_and_refuses_other_properties);
fn a_sampler_has_defaults_and_refuses_other_properties(cl: &Cl) {
    let make = |list: &[u32]| {
        let list: Vec<u64> = list.iter().map(|&word| word.into()).collect();
        try_create!(clCreateSamplerWithProperties(cl.context, list.as_ptr()))
    };
    let (filter, linear) = (CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR);
    let made = make(&[filter, linear, 0]).unwrap();
    let names = [CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE, filter];
    let settings = names.map(|name| info!(u32, clGetSamplerInfo(made, name)));
    assert_eq!(settings, [CL_TRUE, CL_ADDRESS_CLAMP, linear]);
    check!(clReleaseSampler(made));
    for list in [&[filter, 7, 0][..], &[7, 0, 0], &[filter, linear, filter, linear, 0]] {
        assert_eq!(make(list), Err(CL_INVALID_VALUE), "{list:?}");
    }
}

//! Tests of every sampler on every type of image, against the specification's formulas for
//! addressing and for nearest and linear filtering.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, test};

use super::{FLOATS, describe, image, plane, sampler};

/// Each shape's type in OpenCL C, the swizzle of its coordinates, its extent, and how many of its
/// coordinates are in space.
const SHAPES: [(u32, &str, &str, [usize; 3], usize); 5] = [
    (CL_MEM_OBJECT_IMAGE1D, "image1d_t", "x", [5, 1, 1], 1),
    (CL_MEM_OBJECT_IMAGE1D_ARRAY, "image1d_array_t", "xy", [5, 3, 1], 1),
    (CL_MEM_OBJECT_IMAGE2D, "image2d_t", "xy", [5, 3, 1], 2),
    (CL_MEM_OBJECT_IMAGE2D_ARRAY, "image2d_array_t", "xyzw", [5, 3, 4], 2),
    (CL_MEM_OBJECT_IMAGE3D, "image3d_t", "xyzw", [5, 3, 4], 3),
];

#[derive(Clone, Copy, Debug)]
struct Sampler {
    is_normalised: bool,
    addressing: u32,
    filter: u32,
}

impl Sampler {
    /// Those whose results are defined for any coordinates.
    fn all() -> impl Iterator<Item = Self> {
        let modes = [
            (false, CL_ADDRESS_CLAMP_TO_EDGE),
            (false, CL_ADDRESS_CLAMP),
            (true, CL_ADDRESS_CLAMP_TO_EDGE),
            (true, CL_ADDRESS_CLAMP),
            (true, CL_ADDRESS_REPEAT),
            (true, CL_ADDRESS_MIRRORED_REPEAT),
        ];
        modes.into_iter().flat_map(|(is_normalised, addressing)| {
            [CL_FILTER_NEAREST, CL_FILTER_LINEAR].map(|filter| Self {
                is_normalised,
                addressing,
                filter,
            })
        })
    }

    /// The pixels along one axis that a sample at coordinate `at` reads, and their weights. Those
    /// in the border are left out, since they add 0.
    fn taps(self, at: f32, size: usize) -> Vec<(usize, f32)> {
        let at = match self.addressing {
            CL_ADDRESS_REPEAT => at - at.floor(),
            CL_ADDRESS_MIRRORED_REPEAT => (at - 2.0 * (at / 2.0).round_ties_even()).abs(),
            _ => at,
        };
        let at = if self.is_normalised { at * size as f32 } else { at };
        let (low, weight) = match self.filter {
            CL_FILTER_LINEAR => ((at - 0.5).floor(), (at - 0.5).rem_euclid(1.0)),
            _ => (at.floor(), 0.0),
        };
        let last = size as f32 - 1.0;
        let place = |(index, weight): (f32, f32)| match self.addressing {
            CL_ADDRESS_REPEAT => Some((index.rem_euclid(last + 1.0) as usize, weight)),
            CL_ADDRESS_CLAMP if !(0.0..=last).contains(&index) => None,
            _ => Some((index.clamp(0.0, last) as usize, weight)),
        };
        [(low, 1.0 - weight), (low + 1.0, weight)].into_iter().filter_map(place).collect()
    }

    fn sample(self, values: &[f32], extent: [usize; 3], axes: usize, at: [f32; 4]) -> f32 {
        let [xs, ys, zs] = std::array::from_fn(|dim| {
            let layer = (at[dim].round_ties_even() as usize).min(extent[dim] - 1);
            if dim < axes { self.taps(at[dim], extent[dim]) } else { vec![(layer, 1.0)] }
        });
        let row = |start: usize| xs.iter().map(|(x, w)| w * values[start + x]).sum::<f32>();
        let slice =
            |z| ys.iter().map(|(y, w)| w * row((z * extent[1] + y) * extent[0])).sum::<f32>();
        zs.iter().map(|(z, w)| w * slice(z)).sum()
    }
}

test!(each_sampler_follows_the_formulas);
fn each_sampler_follows_the_formulas(cl: &Cl) {
    let mut random = StdRng::seed_from_u64(1);
    // These numbers have so few significant bits that the arithmetic is exact in any order.
    let mut coordinate = || f32::from(random.random_range(-40i16..100)) / 16.0;
    let places: Vec<[f32; 4]> = (0..301).map(|_| [(); 4].map(|()| coordinate())).collect();
    let (at, out) = (cl.buffer(&places), cl.zeroed::<f32>(places.len()));
    for (shape, name, swizzle, extent, axes) in SHAPES {
        let kernel = cl.kernel(&format!(
            "kernel void run({name} from, sampler_t how, global float4 *at, global float *out) {{
               out[get_global_id(0)] = read_imagef(from, how, at[get_global_id(0)].{swizzle}).x;
             }}"
        ));
        let values: Vec<_> =
            (0..extent.iter().product()).map(|i| (i * 7 % 61 + 1) as f32).collect();
        let from = image(cl, FLOATS, describe(shape, extent), &values);
        for how in Sampler::all() {
            let handle = sampler(cl, how.is_normalised, how.addressing, how.filter);
            cl.run(kernel.args(&[&from, &handle, &at, &out]), places.len());
            for (found, &place) in cl.read(&out).into_iter().zip(&places) {
                let expected = how.sample(&values, extent, axes, place);
                // A texture unit's weights have 8 bits, and the pixels differ by up to 60.
                let is_by_hardware = cl.kind == Devices::Gpu && how.filter == CL_FILTER_LINEAR;
                let allowed =
                    if is_by_hardware && axes > 1 { axes as f32 * 61.0 / 256.0 } else { 0.0 };
                assert!(
                    (found - expected).abs() <= allowed,
                    "{name} at {place:?} with {how:?}: {found}, not {expected}"
                );
            }
        }
    }
}

test!(the_border_is_opaque_only_without_alpha);
fn the_border_is_opaque_only_without_alpha(cl: &Cl) {
    let kernel = cl.kernel(
        "constant sampler_t BORDERED = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
         kernel void run(image2d_t from, global int4 *out) {
           out[0] = read_imagei(from, BORDERED, (int2)(-1, 0));
           out[1] = read_imagei(from, BORDERED, (float2)(0.5f, 1.0f));
           out[2] = read_imagei(from, BORDERED, (float2)(0.5f, 0.9f));
         }",
    );
    let out = cl.zeroed::<[i32; 4]>(3);
    for (order, alpha, inside) in [(CL_RG, 1, [-7, 9, 0, 1]), (CL_RA, 0, [-7, 0, 0, 9])] {
        let pixel = image(cl, [order, CL_SIGNED_INT8], plane(1, 1), &[-7i8, 9]);
        cl.run(kernel.args(&[&pixel, &out]), 1);
        assert_eq!(cl.read(&out), [[0, 0, 0, alpha], [0, 0, 0, alpha], inside]);
    }
}

test!(wild_coordinates_stay_within_the_image);
fn wild_coordinates_stay_within_the_image(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(image2d_t from, sampler_t how, global float *at, global float *out) {
           float x = at[get_global_id(0)];
           out[get_global_id(0)] = read_imagef(from, how, (float2)(x, -x)).x +
                                   read_imagef(from, convert_int2_sat((float2)(x, -x))).x;
         }",
    );
    let wild = [f32::NAN, f32::INFINITY, f32::MAX, f32::MIN, 3e9, -3e9, -1e-30];
    let (at, out) = (cl.buffer(&wild), cl.zeroed::<f32>(wild.len()));
    let from = image(cl, FLOATS, plane(2, 2), &[1f32; 4]);
    for addressing in [CL_ADDRESS_NONE, CL_ADDRESS_REPEAT, CL_ADDRESS_MIRRORED_REPEAT] {
        let how = sampler(cl, true, addressing, CL_FILTER_NEAREST);
        cl.run(kernel.args(&[&from, &how, &at, &out]), wild.len());
        assert_eq!(cl.read(&out), [2.0; 7]);
    }
}

// A GPU filters a copy of an image that it cannot read in place.
test!(the_filter_sees_each_change_to_the_pixels);
fn the_filter_sees_each_change_to_the_pixels(cl: &Cl) {
    let aligned = (CL_MEM_OBJECT_IMAGE2D, "image2d_t", "xy", [64, 3, 1], 2);
    for (shape, name, swizzle, extent, _) in SHAPES.into_iter().skip(2).chain([aligned]) {
        let program = cl.program(
            format!(
                "kernel void paint(write_only {name} to, float value) {{
                   write_imagef(to, (int4)(1, 1, 0, 0).{swizzle}, (float4)value);
                 }}
                 kernel void run({name} from, global float *out) {{
                   const sampler_t smooth = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
                   *out = read_imagef(from, smooth, (float4)(2, 1.5f, 0.5f, 0).{swizzle}).x;
                 }}"
            ),
            "-cl-std=CL3.0",
        );
        let pixels =
            image(cl, FLOATS, describe(shape, extent), &vec![8f32; extent.iter().product()]);
        let (other, outs) = (cl.queue_on(cl.devices[0], 0), [0, 1].map(|_| cl.zeroed::<f32>(1)));
        for value in [8f32, 2.0, 20.0] {
            let painted = cl.queue.launch(program.kernel("paint").args(&[&pixels, &value]), 1, &[]);
            for (queue, out) in [&cl.queue, &other].into_iter().zip(&outs) {
                queue.launch(program.kernel("run").args(&[&pixels, out]), 1, &[&painted]);
            }
            other.finish();
            assert_eq!(
                outs.each_ref().map(|out| cl.read(out)[0]),
                [4.0 + value / 2.0; 2],
                "{name}"
            );
        }
    }
}

test!(the_filter_sees_a_layer_that_a_filtering_launch_wrote);
fn the_filter_sees_a_layer_that_a_filtering_launch_wrote(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(image2d_array_t from, write_only image2d_array_t to, int layer) {
           const sampler_t smooth = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
           float4 below = read_imagef(from, smooth, (float4)(0.5f, 0.5f, layer - 1, 0));
           write_imagef(to, (int4)(0, 0, layer, 0), below + 1);
         }",
    );
    let last = cl.kernel(
        "kernel void run(image2d_array_t from, global float *out) {
           *out = read_imagef(from, (int4)(0, 0, 3, 0)).x;
         }",
    );
    let layers = image(cl, FLOATS, describe(CL_MEM_OBJECT_IMAGE2D_ARRAY, [1, 1, 4]), &[5f32; 4]);
    for layer in 1..4 {
        cl.queue.launch(kernel.args(&[&layers, &layers, &layer]), 1, &[]);
    }
    let out = cl.zeroed::<f32>(1);
    cl.run(last.args(&[&layers, &out]), 1);
    assert_eq!(cl.read(&out), [8.0]);
}

//! Tests of every image format, through a fill on the host and through reads and writes in kernels.

use sluice_tests::sys::*;
use sluice_tests::{Cl, bytemuck, check, test};

use super::{Format, ORIGIN, blank, fill, image, pixels, plane};

/// The width of the images. It is more than the CPU runs in one SIMD vector of work-items, and not
/// a multiple of that.
const WIDTH: usize = 37;

const SOURCE: &str = "
    #define X (int2)(get_global_id(0), 0)
    #define BOTH(T, suffix)                                                                     \\
      kernel void write_##suffix(write_only image2d_t to, T c) { write_image##suffix(to, X, c); } \\
      kernel void read_##suffix(read_only image2d_t from, global T *out) {                      \\
        out[get_global_id(0)] = read_image##suffix(from, X);                                    \\
      }
    BOTH(float4, f) BOTH(int4, i) BOTH(uint4, ui)
";

fn supported(cl: &Cl, flags: u64, shape: u32) -> Vec<Format> {
    let (mut formats, mut count) = (vec![[0; 2]; 256], 0);
    let list = formats.as_mut_ptr().cast();
    check!(clGetSupportedImageFormats(cl.context, flags, shape, 256, list, &mut count));
    formats.truncate(count as usize);
    formats
}

/// The suffix of the functions for a type, a colour to write, and what it reads back as.
fn trial(data_type: u32) -> (&'static str, [f64; 4], [f64; 4]) {
    let reals = [0.2, -0.4, 7.0, 0.6];
    let (signed, unsigned) = ([-5.0, 200.0, -70_000.0, 9.0], [5.0, 300.0, 70_000.0, 9.0]);
    let clamped = |suffix, colour: [f64; 4], least, most| {
        (suffix, colour, colour.map(|value| value.clamp(least, most)))
    };
    match data_type {
        CL_UNORM_INT8 | CL_UNORM_INT16 => clamped("f", reals, 0.0, 1.0),
        CL_SNORM_INT8 | CL_SNORM_INT16 => clamped("f", reals, -1.0, 1.0),
        CL_SIGNED_INT8 => clamped("i", signed, -128.0, 127.0),
        CL_SIGNED_INT16 => clamped("i", signed, -32_768.0, 32_767.0),
        CL_SIGNED_INT32 => ("i", signed, signed),
        CL_UNSIGNED_INT8 => clamped("ui", unsigned, 0.0, 255.0),
        CL_UNSIGNED_INT16 => clamped("ui", unsigned, 0.0, 65_535.0),
        CL_UNSIGNED_INT32 => ("ui", unsigned, unsigned),
        _ => ("f", reals, reals),
    }
}

/// What is left of a colour in an image of this order.
fn kept(order: u32, [red, green, blue, alpha]: [f64; 4]) -> [f64; 4] {
    match order {
        CL_R => [red, 0.0, 0.0, 1.0],
        CL_A => [0.0, 0.0, 0.0, alpha],
        CL_RG => [red, green, 0.0, 1.0],
        CL_RA => [red, 0.0, 0.0, alpha],
        CL_INTENSITY => [red; 4],
        CL_LUMINANCE | CL_DEPTH => [red, red, red, 1.0],
        _ => [red, green, blue, alpha],
    }
}

test!(a_colour_survives_each_format);
fn a_colour_survives_each_format(cl: &Cl) {
    let program = cl.program(SOURCE, "");
    let writable = supported(cl, CL_MEM_WRITE_ONLY, CL_MEM_OBJECT_IMAGE2D);
    let readable = supported(cl, CL_MEM_READ_ONLY, CL_MEM_OBJECT_IMAGE2D);
    assert_eq!((readable.len(), writable.len()), (84, 82));
    let (out, row) = (cl.zeroed::<[u32; 4]>(WIDTH), [WIDTH, 1, 1]);
    for format @ [order, data_type] in readable {
        let (suffix, colour, expected) = trial(data_type);
        let to_bits = |value| match suffix {
            "f" => (value as f32).to_bits(),
            _ => (value as i32).cast_unsigned(),
        };
        let from_bits = |bits: u32| match suffix {
            "f" => f32::from_bits(bits).into(),
            _ => f64::from(bits.cast_signed()),
        };
        let [filled, written] = [(); 2].map(|()| blank(cl, format, plane(WIDTH, 1)));
        fill(cl, &filled, colour.map(to_bits), ORIGIN, row);
        if writable.contains(&format) {
            let write = program.kernel(&format!("write_{suffix}"));
            cl.run(write.args(&[&written, &colour.map(to_bits)]), WIDTH);
            assert_eq!(pixels::<u8>(cl, &written, row), pixels(cl, &filled, row), "{format:x?}");
        }
        cl.run(program.kernel(&format!("read_{suffix}")).args(&[&filled, &out]), WIDTH);
        for found in cl.read(&out).into_iter().map(|bits| bits.map(from_bits)) {
            let mut pairs = found.into_iter().zip(kept(order, expected));
            assert!(pairs.all(|(a, b)| (a - b).abs() < 0.004), "{format:x?} gives {found:?}");
        }
    }
}

test!(channels_lie_in_memory_as_their_order_says);
fn channels_lie_in_memory_as_their_order_says(cl: &Cl) {
    let cases: [(Format, &[u8]); 7] = [
        ([CL_RGBA, CL_UNORM_INT8], &[128, 0, 255, 51]),
        ([CL_BGRA, CL_UNORM_INT8], &[255, 0, 128, 51]),
        ([CL_ARGB, CL_SNORM_INT8], &[25, 64, 0x81, 127]),
        ([CL_sBGRA, CL_UNORM_INT8], &[255, 0, 188, 51]),
        ([CL_RA, CL_UNORM_INT16], &[0, 0x80, 0x33, 0x33]),
        ([CL_RG, CL_HALF_FLOAT], &[0, 0x38, 0, 0xc0]),
        ([CL_DEPTH, CL_FLOAT], &[0, 0, 0, 0x3f]),
    ];
    for (format, bytes) in cases {
        let pixel = blank(cl, format, plane(1, 1));
        fill(cl, &pixel, [0.5f32, -2.0, 1.0, 0.2], ORIGIN, [1; 3]);
        assert_eq!(pixels::<u8>(cl, &pixel, [1; 3]), bytes, "{format:x?}");
    }
}

test!(the_ends_of_a_normalised_range_are_exact);
fn the_ends_of_a_normalised_range_are_exact(cl: &Cl) {
    let (read, out) = (cl.program(SOURCE, "").kernel("read_f"), cl.zeroed::<f32>(4));
    let (unsigned, signed) = ([0.0, 1.0, 0.0, 1.0], [0.0, 1.0, -1.0, -1.0]);
    let cases: [(u32, &[u8], [f32; 4]); 4] = [
        (CL_UNORM_INT8, &[0, 255, 0, 255], unsigned),
        (CL_UNORM_INT16, bytemuck::cast_slice(&[0u16, 65_535, 0, 65_535]), unsigned),
        (CL_SNORM_INT8, bytemuck::cast_slice(&[0i8, 127, -127, -128]), signed),
        (CL_SNORM_INT16, bytemuck::cast_slice(&[0i16, 32_767, -32_767, -32_768]), signed),
    ];
    for (data_type, bytes, expected) in cases {
        let pixel = image(cl, [CL_RGBA, data_type], plane(1, 1), bytes);
        cl.run(read.args(&[&pixel, &out]), 1);
        assert_eq!(cl.read(&out), expected, "{data_type:x}");
    }
}

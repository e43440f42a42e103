//! What the standard build options do to a program.

use sluice_tests::sys::*;
use sluice_tests::{Cl, Range, info, test};

/// Each only permits something, or asks for what is there anyway.
const HARMLESS: [&str; 5] = [
    "-cl-opt-disable -g -cl-kernel-arg-info",
    "-cl-denorms-are-zero -cl-mad-enable -cl-no-signed-zeros",
    "-cl-finite-math-only -cl-unsafe-math-optimizations -cl-strict-aliasing",
    "-cl-fast-relaxed-math -cl-single-precision-constant -Werror",
    "-cl-std=CL3.0 -cl-uniform-work-group-size -cl-no-subgroup-ifp -w",
];

test!(exact_results_survive_every_option);
fn exact_results_survive_every_option(cl: &Cl) {
    let source = "
        float neighbour(local float *row, float own) {
            row[get_local_id(0)] = own;
            barrier(CLK_LOCAL_MEM_FENCE);
            return row[get_local_id(0) ^ 1];
        }
        kernel void run(global float *x) {
            local float row[4];
            x += get_global_id(0);
            *x = mad(neighbour(row, *x), 2.0f, floor(*x));
        }";
    for options in HARMLESS {
        let values = cl.buffer(&[1.5f32, 2.5, 3.5, -4.5]);
        let kernel = cl.program(source, options).kernel("run");
        cl.run(kernel.args(&[&values]), Range::grouped([4], [4]));
        assert_eq!(cl.read(&values), [6.0, 5.0, -6.0, 2.0], "{options}");
    }
}

test!(division_and_roots_can_be_correctly_rounded);
fn division_and_roots_can_be_correctly_rounded(cl: &Cl) {
    let config = info!(u64, clGetDeviceInfo(cl.device, CL_DEVICE_SINGLE_FP_CONFIG));
    assert_ne!(config & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 0);
    let source = "kernel void run(global float4 *x) {
        float4 in = x[get_global_id(0)];
        x[get_global_id(0)] = (float4)(in.x / in.y, sqrt(in.y), sqrt(in.zw));
    }";
    let kernel = cl.program(source, "-cl-fp32-correctly-rounded-divide-sqrt").kernel("run");
    // Positive numbers of every size, subnormal ones included.
    let scattered = |n: u32| f32::from_bits(n.wrapping_mul(0x9e37_79b9) % 0x7f7f_ffff + 1);
    let inputs: Vec<[f32; 4]> =
        (0..4096).map(|row| [0, 1, 2, 3].map(|lane| scattered(4 * row + lane))).collect();
    let values = cl.buffer(&inputs);
    cl.run(kernel.args(&[&values]), inputs.len());
    for (got, input @ [x, y, z, w]) in cl.read(&values).into_iter().zip(inputs) {
        assert_eq!(got, [x / y, y.sqrt(), z.sqrt(), w.sqrt()], "of {input:?}");
    }
}

//! Tests of `-cl-denorms-are-zero` on the CPU.
//!
//! `test!` registers a test, which runs in a process of its own. `Cl` is its context and queue.

use std::hint::black_box;

use sluice_tests::{Cl, Devices, test};

const OPTION: &str = "-cl-denorms-are-zero";
const SUBNORMAL: f32 = 1e-40;
const ITEMS: usize = 4099;

/// The bits of `expression`, which all work-items must agree on. `x` is subnormal, `small` has a
/// subnormal square, and `one` is an `int` that the compiler cannot know.
fn bits_of(cl: &Cl, expression: &str, options: &str) -> u32 {
    let source = format!(
        "kernel void run(global const float *in, global float *out) {{
            float x = in[get_global_id(0)], small = in[{ITEMS}];
            int one = in[{ITEMS} + 1];
            out[get_global_id(0)] = {expression};
        }}"
    );
    let input = cl.buffer(&[&[SUBNORMAL; ITEMS][..], &[1e-20, 1.0]].concat());
    let out = cl.zeroed::<u32>(ITEMS);
    cl.run(cl.program(source, options).kernel("run").args(&[&input, &out]), ITEMS);
    let results = cl.read(&out);
    assert!(results.iter().all(|&bits| bits == results[0]), "{expression}");
    results[0]
}

test!(the_option_flushes_operands_and_results_of_its_own_program.only(Devices::Cpu));
fn the_option_flushes_operands_and_results_of_its_own_program(cl: &Cl) {
    for expression in ["small * small", "x * 1e30f", "x > 0", "pown((double)small, 16) * 1e300"] {
        assert_eq!(bits_of(cl, expression, OPTION), 0, "{expression}");
        assert_ne!(black_box(SUBNORMAL) * 2.0, 0.0, "this thread may have run the kernel");
        assert_ne!(bits_of(cl, expression, ""), 0, "{expression}");
    }
}

test!(an_operation_that_the_compiler_folds_flushes_too.only(Devices::Cpu));
fn an_operation_that_the_compiler_folds_flushes_too(cl: &Cl) {
    for expression in ["x * N", "x / N", "x - (N - 1)", "fmin(x, N)", "N * 1e-20f * 1e-20f"] {
        for one in ["one", "(int)get_global_size(1)"] {
            let expression = expression.replace('N', one);
            assert_eq!(bits_of(cl, &expression, OPTION), 0, "{expression}");
        }
    }
}

test!(a_subnormal_that_is_only_moved_keeps_its_bits.only(Devices::Cpu));
fn a_subnormal_that_is_only_moved_keeps_its_bits(cl: &Cl) {
    assert_eq!(bits_of(cl, "one ? x : small", OPTION), SUBNORMAL.to_bits());
}

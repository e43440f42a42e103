//! Tests of short loops that are left early, which a GPU unrolls, and of short-circuit conditions,
//! whose loads it speculates.

use sluice_abi::compile::GPU_TRANSFORMATIONS_VARIABLE;
use sluice_tests::sys::BuildLog;
use sluice_tests::{Cl, Devices, test};

test!(a_short_loop_is_left_at_the_right_iteration);
fn a_short_loop_is_left_at_the_right_iteration(cl: &Cl) {
    const STEP: &str = "v = v * 1664525 + 1013904223";
    let expected = |limit: u32| {
        (0..4096u32).flat_map(move |mut v| {
            let mut i = 0;
            while i < limit && v >> 26 != 63 {
                (v, i) = (v.wrapping_mul(1_664_525).wrapping_add(1_013_904_223), i + 1);
            }
            [v, i]
        })
    };
    let out = cl.zeroed::<u32>(2 * 4096);
    for (bound, limits) in [("64", 64..65), ("51", 51..52), ("limit", 0..10)] {
        for looped in [
            format!("for (; i < {bound} && v >> 26 != 63; i++) {STEP};"),
            format!("for (; v >> 26 != 63 && i != {bound}; i++) {STEP};"),
            format!("for (; i < {bound}; i++) {{ if (v >> 26 == 63) break; {STEP}; }}"),
        ] {
            let kernel = cl.kernel(&format!(
                "kernel void run(global uint2 *out, uint limit) {{
                    uint v = get_global_id(0), i = 0;
                    {looped}
                    out[get_global_id(0)] = (uint2)(v, i);
                }}"
            ));
            for limit in limits.clone() {
                cl.run(kernel.args(&[&out, &limit]), 4096);
                assert!(cl.read(&out).into_iter().eq(expected(limit)), "{looped} to {limit}");
            }
        }
    }
}

test!(a_condition_gives_the_same_whichever_term_decides);
fn a_condition_gives_the_same_whichever_term_decides(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global const uchar *bytes, global uint *out) {
            global const uchar *p = bytes + 3 * get_global_id(0);
            uint found = 0;
            if (p[0] > 200 || p[1] > 150 || p[2] > 100) found += 1;
            out[get_global_id(0)] = found;
            p += 3;
            if (p[0] < 99 && (p[1] < 99 || p[2] < 99)) out[get_global_id(0)] += 2;
        }",
    );
    let bytes = Vec::from_iter((0..3 * 4097u32).map(|i| (i.wrapping_mul(i * 40_503) >> 13) as u8));
    let (input, out) = (cl.buffer(&bytes), cl.zeroed::<u32>(4096));
    cl.run(kernel.args(&[&input, &out]), 4096);
    let expected = bytes.windows(6).step_by(3).map(|p| {
        u32::from(p[0] > 200 || p[1] > 150 || p[2] > 100)
            + 2 * u32::from(p[3] < 99 && (p[4] < 99 || p[5] < 99))
    });
    assert!(cl.read(&out).into_iter().eq(expected));
}

test!(a_condition_may_guard_the_end_of_a_buffer);
fn a_condition_may_guard_the_end_of_a_buffer(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global const uint *x, global uint *out, uint last) {
            global const uint *p = x + last;
            *out = p[0] == 0 || p[7] == 5 ? last : 1;
        }",
    );
    // With no padding, these would end where their mappings do.
    let out = cl.zeroed::<u32>(1);
    for words in [1 << 19, 1 << 23, 1 << 24] {
        let (input, last) = (cl.zeroed::<u32>(words), words as u32 - 1);
        cl.run(kernel.args(&[&input, &out, &last]), 1);
        assert_eq!(cl.read(&out), [last]);
    }
}

test!(
    the_gpu_s_code_for_these_runs_on_the_cpu
        .only(Devices::Cpu)
        .with(&[(GPU_TRANSFORMATIONS_VARIABLE, "1")])
);
fn the_gpu_s_code_for_these_runs_on_the_cpu(cl: &Cl) {
    let source = "kernel void run(global uint *x, uint n) {
        uint v = x[0] > 1 || x[1] > 2 ? n : 3;
        for (uint i = 0; i < n && v != 7; i++) v = v * v + 1;
        x[2] = v;
    }";
    let log = cl.program(source, "").log(cl.device);
    assert!(log.contains("speculated loads") && log.contains("unrolled early exits"), "{log}");
    a_short_loop_is_left_at_the_right_iteration(cl);
    a_condition_gives_the_same_whichever_term_decides(cl);
}

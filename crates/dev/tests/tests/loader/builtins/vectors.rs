//! Tests of the built-in functions' vector overloads, and of those that move data or write through
//! pointers.
//!
//! `test!` registers a test, which runs on the CPU and on a GPU. `Cl` is its context and queue.

use sluice_tests::{Cl, Range, test};

/// Asserts that each condition holds in a kernel. `zero` is 0, but the compiler cannot know.
pub fn holds(cl: &Cl, setup: &str, conditions: &[&str]) {
    let checks: String =
        conditions.iter().map(|condition| format!("*out++ = {condition};")).collect();
    let source = format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void run(global int *out, float zero) {{ {setup} {checks} }}"
    );
    for options in ["-cl-std=CL1.2", "-cl-std=CL3.0"] {
        let out = cl.zeroed::<i32>(conditions.len());
        cl.run(cl.program(&source, options).kernel("run").args(&[&out, &0f32]), 1);
        let results = conditions.iter().zip(cl.read(&out));
        let failed: Vec<_> = results.filter(|&(_, held)| held == 0).collect();
        assert!(failed.is_empty(), "with {options}: {failed:#?}");
    }
}

test!(vector_overloads_work_on_each_element);
fn vector_overloads_work_on_each_element(cl: &Cl) {
    let setup =
        "float16 v = (float16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) + zero;
        float3 whole; int4 bits; local float2 cosines; double8 d = convert_double8(v.hi);";
    holds(
        cl,
        setup,
        &[
            "all(ldexp(v, 2) == 4 * v)",
            "all(exp2(v.s123) == (float3)(2, 4, 8))",
            "all(fmod(d, (double8)5) == (double8)(3, 4, 0, 1, 2, 3, 4, 0))",
            "all(fma(v.s123, v.s456, v.s789) == (float3)(11, 18, 27))",
            "all(fract(v.s567 / 4, &whole) == (float3)(0.25f, 0.5f, 0.75f)) && all(whole == 1)",
            "fract(zero - 1e-20f, (private float *)&whole) < 1",
            "all(remquo(v.s789a, (float4)-4, &bits) == (float4)(-1, 0, 1, 2)) && all(bits == -2)",
            "(remquo(0x1p40f + 0x1p17f, 0x1p15f + zero, (private int *)&bits), bits.x == 4)",
            "(sincos(v.s01, &cosines), cosines.x == 1 && cosines.y == cos(v.s1))",
            "(lgamma_r(v.s0123 - 1.5f, &bits), all(bits == (int4)(1, -1, 1, 1)))",
            "all(as_int2(lgamma(v.s12)) == 0) && fabs(lgamma(zero - 0.5f) - 1.2655121f) < 1e-6f",
            "all(ilogb(v.s148) == (int3)(0, 2, 3)) && ilogb(zero + 0x1p-140f) == -140",
            "nextafter(zero, -1) == -0x1p-149f",
            "all(convert_char3_sat_rtp(v.s1df * 10.05f) == (char3)(11, 127, 127))",
            "all(clamp(v.s159, 2, 8) == (float3)(2, 5, 8)) && fmax(NAN + zero, 1) == 1",
            "all(mad24(convert_int2(v.s23), (int2)-4, (int2)1) == (int2)(-7, -11))",
            "all(shuffle2(v.lo, v.hi, (uint2)(15, 17)) == v.sf1)",
        ],
    );
}

test!(lengths_and_directions_survive_extremes);
fn lengths_and_directions_survive_extremes(cl: &Cl) {
    let setup = "float3 p = (float3)(2, 3, 6) + zero; double2 q = (double2)(3, 4) + zero;";
    holds(
        cl,
        setup,
        &[
            "dot(p, p.zyx) == 33 && all(cross(p, p.yzx) == (float3)(-30, 14, 3))",
            "fabs(distance(p, -p) - 14) < 1e-5f && fabs(fast_length(p) - 7) < 1e-3f",
            "fabs(length(p * 0x1p120f) * 0x1p-120f - 7) < 1e-5f",
            "length(q * 0x1p-1070) == 5 * 0x1p-1070",
            "distance(normalize(p * 0x1p-140f), p / 7) < 1e-6f",
            "distance(normalize(q * 0x1p1000), q / 5) < 1e-15",
            "fabs(normalize(p.xy * (float2)(0x1p65f, 0x1p-55f)).y * 0x1p121f - 3) < 1e-5f",
            "fabs(normalize(q.yx * (double2)(0x1p520, 0x1p-490)).y * 0x1p1012 - 3) < 1e-14",
            "all(normalize(p * zero) == 0) && all(fast_normalize(p * zero) == 0)",
            "distance(normalize((float3)(p.xy, -INFINITY)), (float3)(0, 0, -1)) < 1e-6f",
            "all(isnan(normalize((float3)(p.x, NAN, INFINITY))))",
        ],
    );
}

test!(loads_and_stores_step_by_their_width);
fn loads_and_stores_step_by_their_width(cl: &Cl) {
    let setup = "local ushort bits[32]; local half *h = (local half *)bits; float f[8];
        float4 v = (float4)(1, 2, 3, 4) + zero;
        vstore_half16((float16)(v, v + 4, v + 8, v + 12), 0, h);
        vstore8((float8)(v, -v), 0, f);";
    holds(
        cl,
        setup,
        &[
            "all(vload3(1, f) == (float3)(4, -1, -2))",
            "all(vload_half3(1, h) == v.xyz + 3) && all(vloada_half3(1, h) == v.xyz + 4)",
            "all(vload_half8(1, h) == (float8)(v + 8, v + 12))",
            "(vstore_half3(-v.xyz, 1, h), all(vload_half4(1, h) == (float4)(-2, -3, 7, 8)))",
            "(vstorea_half3_rtz(-v.xyz, 2, h), all(vload_half4(2, h) == (float4)(-v.xyz, 12)))",
        ],
    );
}

test!(a_group_copies_together);
fn a_group_copies_together(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global int *values) {
            local int tile[50];
            global int *part = values + 100 * get_group_id(0);
            prefetch(part, 100);
            event_t copy = async_work_group_strided_copy(tile, part, 50, 2, 0);
            wait_group_events(1, &copy);
            copy = async_work_group_copy(part + 50, tile, 50, 0);
            wait_group_events(1, &copy);
        }",
    );
    let values = cl.buffer(&Vec::from_iter(0..200));
    cl.run(kernel.args(&[&values]), Range::grouped([20], [13]));
    let expected = (0..200).map(|i| if i % 100 < 50 { i } else { i / 100 * 100 + i % 50 * 2 });
    assert_eq!(cl.read(&values), Vec::from_iter(expected));
}

//! Tests that every kind of variant gives the same bits, since timing decides which of them runs.

use std::hash::{DefaultHasher, Hash, Hasher};

use sluice_abi::compile::VARIANT_KIND_VARIABLE;
use sluice_tests::{Cl, Devices, Range, setting, test};

use super::KINDS;

const OPTIONS: &str = "SLUICE_TEST_OPTIONS";
const ITEMS: usize = 1080;

/// Each sets `r`. `x`, `y` and `z` differ between work-items. `zero`, `one`, `three`, `seven` and
/// `many` are integer arguments, and `size` is the group's, so a hot variant has them as constants.
const STATEMENTS: &[&str] = &[
    // A constant divisor has an exact reciprocal, and a constant operand an exact function.
    "r = x / seven;",
    "r = x / size + y / size;",
    "r = (float)three / seven * x;",
    "r = native_divide(x, seven) + native_recip((float)three) + half_divide(one, (float)seven);",
    "r = x * rsqrt((float)seven) + native_rsqrt((float)three) + half_rsqrt((float)many);",
    "r = x / sqrt((float)many) + native_sqrt((float)seven);",
    "r = rsqrt(fabs(x) + one) + y / sqrt(z * z + three);",
    "r = exp((float)three / seven) * x + native_exp((float)three) + exp2(x / many);",
    "r = log((float)many) * x + native_log2((float)seven);",
    "r = sin((float)many) + x * cos((float)three) + native_sin((float)seven);",
    "r = pow(fabs(x), (float)three) + pown(y, three) + native_powr(fabs(z), one + one);",
    "r = ldexp(x, three) + fmod((float)many, 0.3f * seven) + rootn((float)many, three);",
    "r = (float)((double)x / seven + (double)y * three / sqrt((double)many));",
    "r = erf(x / three) + tanh((float)one / three) + powr((float)seven, 0.3f * three) + atan2(y, seven);",
    "r = sin(1e9f * x * three) + cos(1e20f * seven) + (float)exp(-0.1 * many) + (float)log(7.0 * three);",
    // A constant can take away the product, or the branch, that stood in the way of fusing.
    "r = x * y * one + z;",
    "r = (float)three * 0.1f * seven + x;",
    "r = x * y; if (one) r += z;",
    "r = (one ? x * y : z) + (zero ? x : y * z);",
    "r = x * y; r = zero ? r : r + z;",
    "r = mad(x, 0.1f * three, y) + mad(0.1f, (float)seven, -0.7f);",
    "r = mix(x, y, 1.0f / three) + smoothstep(0.0f, (float)seven, z);",
    // Regrouping pays once two of the operands are constants.
    "r = x * three * 0.1f * seven;",
    "r = x + many + 0.1f - many;",
    "r = x * three + y * three + x / seven / three;",
    "r = -fabs(x) * zero + zero * -y;",
    // A known count unrolls a loop, and an unknown one vectorises it.
    "for (int k = 0; k < seven; k++) r += in[i + k] * in[k];",
    "for (int k = 0; k < many; k++) r += in[k] / (k + one);",
    "r = 1; for (int k = 0; k < three; k++) r = r * x + 0.1f;",
    "for (int k = 0; k < many; k++) r += 0.1f * x;",
    "for (int k = -three; k <= three; k++) r += in[i + 3 + k] * exp(-0.5f * k * k / seven);",
    "for (int k = 0; k < size; k++) r = fmax(r, in[i + k] * 0.3f + y);",
    // Vectors in the source, and functions of a whole group.
    "float4 v = (float4)(x, y, z, three); r = dot(v, v / seven) + fast_length(v) + normalize(v).w;",
    "float3 v = (float3)(one, three, seven); r = fast_normalize(v).y + cross(v, (float3)(x, y, z)).x;",
    "r = work_group_reduce_add(x / three) + work_group_scan_inclusive_add(y);",
    "r = sub_group_reduce_add(x / three) + sub_group_scan_exclusive_add(y * size);",
    // Zeros, infinities and the least numbers.
    "r = fmin(-0.0f * one, (float)zero);",
    "r = fmax((float)zero, -0.0f * one);",
    "r = fmin(-0.0f * fabs(x), (float)zero);",
    "r = max(-0.0f * one, (float)zero);",
    "r = fmin(x, (float)one / zero) + (isinf(x / zero) ? 1 : 2);",
    "r = 1e-30f * one * 1e-10f;",
    "r = 1e-30f * three * 1e-10f * 1e30f + as_float(seven) * 1e38f;",
    "r = x * 1e-20f * (1e-20f * one);",
    // Integers whose results OpenCL leaves open.
    "r = i / zero + i % zero + (INT_MIN + zero) / -one;",
    "r = (i << many) + (three >> many) + mul24(many << 20, seven);",
    "r = (many * 0x7654321 + i) / seven;",
    "r = (uchar)(x * 50);",
    "r = (short)(x * 1e4f);",
    "r = (uint)(x * 1e9f) + (uint)(y * 1e9);",
    "r = (int)(x * 1e9f);",
    "r = (ulong)(x * 1e19f) + (long)(y * 1e19);",
    "r = convert_int_sat(1e30f * one) + convert_uchar_sat_rte(2.5f * one);",
];

test!(prints_a_hash_of_each_result.subprocess());
fn prints_a_hash_of_each_result(cl: &Cl) {
    let random = |index: u32| (index.wrapping_mul(2_654_435_761) >> 8) as f32 / 1e6 - 8.0;
    let input = cl.buffer(&Vec::from_iter((1..2 * ITEMS as u32).map(random)));
    let options = format!("-cl-std=CL2.0 -w {}", std::env::var(OPTIONS).unwrap());
    // A few to a kernel, since each kernel's width is planned for all that is in it.
    for statements in STATEMENTS.chunks(8) {
        let each = |it| format!("{{ float r = 0; {it} *out = r; out += {ITEMS}; }}\n");
        let source = format!(
            "kernel void run(global float *out, global const float *in, int zero, int one,
                             int three, int seven, int many) {{
                int i = get_global_id(0), size = get_local_size(0);
                float x = in[i], y = in[i + 1], z = in[i + 5];
                out += i;
                {}
            }}",
            String::from_iter(statements.iter().map(each))
        );
        let (kernel, out) = (
            cl.program(source, &options).kernel("run"),
            cl.zeroed::<f32>(ITEMS * statements.len()),
        );
        cl.run(kernel.args(&[&out, &input, &0, &1, &3, &7, &100]), Range::grouped([ITEMS], [18]));
        for (statement, results) in statements.iter().zip(cl.read(&out).chunks(ITEMS)) {
            let mut hasher = DefaultHasher::new();
            results.iter().for_each(|result| result.to_bits().hash(&mut hasher));
            println!(
                "{statement} starts with {:e}, and has the hash {:x}",
                results[0],
                hasher.finish()
            );
        }
    }
}

/// What `body` prints with this `kind` of variant.
fn printed(cl: &Cl, body: impl Fn(&Cl), kind: &str, settings: &[(&str, &str)]) -> Vec<String> {
    let settings = [settings, &[(VARIANT_KIND_VARIABLE, kind)]].concat();
    let text = String::from_utf8(cl.subprocess(body, &settings).stdout).unwrap();
    text.lines().map(String::from).collect()
}

fn assert_same_bits(cl: &Cl, options: &str, simd: &str) {
    let results = |kind, width| {
        let settings = [(OPTIONS, options), (setting::SIMD, simd), (setting::VECTOR_WIDTH, width)];
        let lines = printed(cl, prints_a_hash_of_each_result, kind, &settings);
        assert_eq!(lines.len(), STATEMENTS.len());
        lines
    };
    let (general, mut differences) = (results("general", ""), String::new());
    // Facts may also make scalar code the faster.
    for (kind, width) in [("exact", ""), ("hot", ""), ("hot", "1")] {
        for (expected, found) in general.iter().zip(results(kind, width)) {
            // The setting, unlike any fact, changes the sub-groups, from which group sums are made.
            if found != *expected && (width.is_empty() || !found.contains("_group_")) {
                differences += &format!("general: {expected}\n{kind:>5} {width:1}: {found}\n");
            }
        }
    }
    assert!(differences.is_empty(), "with `{options}` and {simd}:\n{differences}");
}

test!(by_default.only(Devices::Cpu).limit_seconds(600));
fn by_default(cl: &Cl) {
    assert_same_bits(cl, "", "avx512");
}

test!(with_relaxed_maths.only(Devices::Cpu).limit_seconds(600));
fn with_relaxed_maths(cl: &Cl) {
    for simd in ["avx512", "avx2", "sse"] {
        assert_same_bits(cl, "-cl-fast-relaxed-math", simd);
    }
}

test!(with_fused_products_and_no_subnormals.only(Devices::Cpu).limit_seconds(600));
fn with_fused_products_and_no_subnormals(cl: &Cl) {
    assert_same_bits(cl, "-cl-mad-enable -cl-no-signed-zeros -cl-denorms-are-zero", "avx2");
}

const RANGES: [[usize; 2]; 4] = [[3, 4096], [1000, 7], [1, 9000], [96, 96]];

test!(prints_the_groups_that_the_device_chooses.subprocess());
fn prints_the_groups_that_the_device_chooses(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global uint *out, int rows) {
            out[get_global_id(0) * rows + get_global_id(1)] = get_num_groups(0) << 16 | get_num_groups(1);
        }",
    );
    for range in RANGES {
        let out = cl.zeroed::<u32>(range[0] * range[1]);
        cl.run(kernel.args(&[&out, &(range[1] as i32)]), range);
        println!("{range:?} has {:#x} groups", cl.read(&out)[0]);
    }
}

test!(when_the_device_chooses_the_groups.only(Devices::Cpu));
fn when_the_device_chooses_the_groups(cl: &Cl) {
    let groups =
        KINDS.map(|kind| printed(cl, prints_the_groups_that_the_device_chooses, kind, &[]));
    assert_eq!(groups[0].len(), RANGES.len());
    assert!(groups.iter().all(|it| *it == groups[0]), "{groups:#?}");
}

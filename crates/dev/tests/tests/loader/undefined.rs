//! Tests of kernels that LLVM would take to have undefined behaviour, but that OpenCL C or common
//! practice gives a meaning.

use sluice_tests::{Cl, Range, test};

/// Runs the statements `body`, which may call `helpers`, on one group of 32. They have the local id
/// `me`, and `out` with 64 zeros, which are returned.
#[track_caller]
fn results(cl: &Cl, helpers: &str, body: &str, options: &str) -> Vec<i32> {
    let source = format!(
        "{helpers}\nkernel void run(global int *out) {{ int me = get_local_id(0); {body} }}"
    );
    let kernel = cl.program(source, &format!("-cl-std=CL2.0 {options}")).kernel("run");
    let out = cl.zeroed::<i32>(64);
    cl.run(kernel.args(&[&out]), Range::grouped([32], [32]));
    cl.read(&out)
}

test!(one_item_may_set_what_all_pass_to_a_broadcast);
fn one_item_may_set_what_all_pass_to_a_broadcast(cl: &Cl) {
    let helpers = "int ticket(global int *next, int me) {
            int taken;
            if (me == 0) taken = atomic_inc(next) + 5;
            return taken;
        }
        int share(int value) { return work_group_broadcast(value, 0); }";
    for shared in [
        "work_group_broadcast(base, 0)",
        "share(base)",
        "share(sub_group_broadcast(base, 0))",
        "share(sub_group_shuffle(base, 0))",
    ] {
        for set in ["if (me == 0) base = atomic_inc(out + 32) + 5", "base = ticket(out + 32, me)"] {
            let out = results(cl, helpers, &format!("int base; {set}; out[me] = {shared};"), "");
            assert_eq!((&out[..32], out[32]), (&[5; 32][..], 1), "{set}; {shared}");
        }
    }
}

test!(an_unset_variable_may_be_tested_if_the_answer_is_not_used);
fn an_unset_variable_may_be_tested_if_the_answer_is_not_used(cl: &Cl) {
    for (declaration, last) in [("int last", "last"), ("int last[3]", "last[i % 3]")] {
        let body = format!(
            "{declaration};
            for (int i = 0; i < 3; i++) {{
                if ({last} == out[63]) atomic_inc(out + 62);
                {last} = i + 1;
            }}
            out[me] = 7;"
        );
        assert_eq!(results(cl, "", &body, "")[..32], [7; 32], "{declaration}");
    }
}

test!(a_conversion_out_of_range_gives_some_value);
fn a_conversion_out_of_range_gives_some_value(cl: &Cl) {
    for conversion in [
        "(int)x",
        "convert_int(x)",
        "convert_uchar_rte(x)",
        "convert_long2((float2)x).y",
        "(uint)-x",
    ] {
        for value in ["1e30f", "NAN", "INFINITY", "1e30f * (out[63] + 1)"] {
            let helpers = format!("int cell(float x) {{ return clamp((int){conversion}, 0, 7); }}");
            let body = format!(
                "if (me == 0) {{ out[32 + cell({value})] = 1; if (cell({value})) out[40] = 0; }}
                out[me] = 7;"
            );
            let out = results(cl, &helpers, &body, "");
            assert_eq!(out[..32], [7; 32], "{conversion} of {value}");
            assert_eq!(out[32..].iter().sum::<i32>(), 1, "{conversion} of {value}");
        }
    }
}

test!(a_constant_cast_out_of_range_leaves_the_rest_of_its_expression);
fn a_constant_cast_out_of_range_leaves_the_rest_of_its_expression(cl: &Cl) {
    for cast in ["(int)1e10f", "(uchar)-5.0f", "(long)NAN", "(ulong)1e30", "(short)(1e5f * 2)"] {
        let out = results(cl, "", &format!("if (me == 0) out[32 + ({cast} & 7)] = 1;"), "");
        assert_eq!(out[32..40].iter().sum::<i32>(), 1, "{cast}");
    }
}

test!(a_vector_indexed_past_its_end_gives_some_value);
fn a_vector_indexed_past_its_end_gives_some_value(cl: &Cl) {
    let helpers = "int pick(int4 all, int index) { return all[index]; }";
    let body = "if (pick(vload4(10, out), 4) == 9) atomic_inc(out + 63); out[me] = 7;";
    assert_eq!(results(cl, helpers, body, "")[..32], [7; 32]);
}

test!(memory_may_be_read_as_another_type);
fn memory_may_be_read_as_another_type(cl: &Cl) {
    let helpers = "typedef struct { int bits; } Word;
        int overwritten(global int *whole, global float *real) { *whole = 1, *real = 2; return *whole; }
        int halves(global Word *word, global short *half_) { word->bits = 0, *half_ = 3; return word->bits; }";
    let body = "global int *same = out + me + out[63];
        int seen = overwritten(out + me, (global float *)same);
        out[me] = seen + halves((global Word *)out + me, (global short *)same);";
    for options in ["", "-cl-opt-disable", "-cl-fast-relaxed-math"] {
        assert_eq!(results(cl, helpers, body, options)[..32], [0x4000_0003; 32], "{options}");
    }
}

test!(a_vector_of_three_may_be_read_as_a_number);
fn a_vector_of_three_may_be_read_as_a_number(cl: &Cl) {
    for read in ["*(int *)&colour", "as_int(colour)"] {
        let body = format!(
            "uchar3 colour = (uchar3)(me, 2, 3);
            if (({read} & 0xffffff) == 0x030200 + me) out[me] = 7;"
        );
        assert_eq!(results(cl, "", &body, "")[..32], [7; 32], "{read}");
    }
}

test!(signed_integers_wrap);
fn signed_integers_wrap(cl: &Cl) {
    let hash = |me: i32| (me + 1).wrapping_mul(1_103_515_245).wrapping_add(12345);
    let helpers = "int hash(int me) { return ((me & 31) + 1) * 1103515245 + 12345; }
        bool overflows(int x) { return x + 100 < x; }";
    let cases: [(&str, &dyn Fn(i32) -> i32); 7] = [
        ("hash(me) < 0", &|me| (hash(me) < 0).into()),
        ("({ int h = (me % 2 + 3) * 1000000000; h >= 0 && h < 10 ? out[h] : h < 0; })", &|_| 1),
        ("({ int n = 0; for (int i = INT_MAX - me; i > 0 && n < 99; i++) n++; n; })", &|me| me + 1),
        ("hash(me) % 1000", &|me| hash(me) % 1000),
        ("(long)hash(me) >> 32", &|me| hash(me) >> 31),
        ("overflows(INT_MAX - 110 + me + out[63])", &|me| (me > 10).into()),
        ("({ int n = 0; for (int bit = 1; bit > 0 && n < 99; bit *= 2) n++; n; })", &|_| 31),
    ];
    for (expression, expected) in cases {
        let out = results(cl, helpers, &format!("out[me] = {expression};"), "");
        assert_eq!(out[..32], (0..32).map(expected).collect::<Vec<_>>(), "{expression}");
    }
}

test!(an_unsigned_index_may_stand_for_a_negative_one);
fn an_unsigned_index_may_stand_for_a_negative_one(cl: &Cl) {
    let body = "global int *middle = out + 2 * me + 1;
        size_t before = get_group_id(0) - 1;
        middle[-1] = 1, middle[before] = 2, middle[0] = middle[-1];";
    assert_eq!(results(cl, "", body, ""), [2; 64]);
}

test!(relaxed_maths_may_start_from_infinity);
fn relaxed_maths_may_start_from_infinity(cl: &Cl) {
    let helpers = "bool is_nearer(float distance, float best) { return distance < best; }";
    for step in ["best = fmin(best, distance)", "if (is_nearer(distance, best)) best = distance"] {
        let body = format!(
            "float best = INFINITY;
            for (int i = 0; i < 3; i++) {{ float distance = out[60 + i] + me + 9 - i; {step}; }}
            out[me] = best;"
        );
        let out = results(cl, helpers, &body, "-cl-fast-relaxed-math -w");
        assert_eq!(out[..32], (7..39).collect::<Vec<_>>(), "{step}");
    }
}

test!(a_narrow_index_wraps);
fn a_narrow_index_wraps(cl: &Cl) {
    let table = cl.buffer(&(0..1 << 18).collect::<Vec<i32>>());
    for (ty, top) in [("char", 127), ("uchar", 255), ("short", 32_767), ("ushort", 65_535)] {
        let kernel = cl.kernel(&format!(
            "kernel void run(global const int *table, global int *out) {{
                global const int *middle = table + (1 << 17);
                {ty} at = out[get_global_id(0)] | {top} - 7;
                out[get_global_id(0)] = middle[({ty})(at + 1)] - middle[at];
            }}"
        ));
        let out = cl.buffer(&[5, 6, 7, 0]);
        cl.run(kernel.args(&[&table, &out]), 4);
        let span = if ty.ends_with("char") { 255 } else { 65_535 };
        assert_eq!(cl.read(&out), [1, 1, -span, 1], "{ty}");
    }
}

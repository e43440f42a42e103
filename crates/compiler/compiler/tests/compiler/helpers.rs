//! Tests of the vector forms that the CPU gives *helpers*: functions that are not inlined.

use sluice_abi::compile::Simd;
use sluice_compiler::cpu::generate;

use crate::lowered;

/// The signature and IR of each vector form of `helper`, for eight lanes. `LONG(x)` is enough
/// arithmetic on `x` that a function with it stays out of line if it is called eight times.
fn forms(source: &str) -> Vec<(String, String)> {
    let source = format!(
        "#define FOUR(x) x x x x
        #define EIGHT(x) FOUR(x) FOUR(x)
        #define LONG(x) FOUR(EIGHT(EIGHT(x = x * 5 ^ x >> 3;)))
        {source}"
    );
    let generated = generate(lowered(&source, ""), Simd::Avx2, Some(8)).unwrap();
    assert_eq!(generated.vectorised[0].scalar_reason, None);
    let form = |function: &str| {
        let name = function.lines().next()?.split_once("@helper")?.1.split_once('(')?.0;
        Some((name.split_once(".x8.")?.1.to_owned(), function.to_owned()))
    };
    generated.module.to_string().split("\ndefine ").filter_map(form).collect()
}

#[test]
fn uniform_and_linear_arguments_stay_scalar() {
    let forms = forms(
        "uint helper(global uint *at, uint key, uint x) { x += *at + key; LONG(x) return x; }
        kernel void run(global uint *out, uint key) {
            global uint *own = out + get_global_id(0);
            uint x = *own;
            EIGHT(x = helper(own, key, x);)
            if (x & 1) *own = helper(out, x, x);
        }",
    );
    let signatures: Vec<_> = forms.iter().map(|form| form.0.as_str()).collect();
    assert_eq!(signatures, ["Nl4uv", "Muvv", "Ml4uv"]);
    assert!(forms[0].1.contains("load <8 x i32>") && forms[0].1.contains("mul <8 x i32>"));
}

#[test]
fn a_private_array_stays_interleaved_in_a_helper() {
    let forms = forms(
        "void helper(uint *state, uint at) { uint x = state[at]; LONG(x) state[1] = x; }
        kernel void run(global uint *out, uint at) {
            uint state[8] = {0, 1, 2, get_global_id(0)};
            EIGHT(helper(state + 2, at++);)
            out[get_global_id(0)] = state[3];
        }",
    );
    assert!(forms[0].1.contains("load <8 x i32>") && forms[0].1.contains("store <8 x i32>"));
}

#[test]
fn a_result_with_no_vector_type_does_not_make_the_kernel_scalar() {
    let forms = forms(
        "typedef struct { uint words[2]; } Pair;
        Pair helper(uint x) { LONG(x) return (Pair){{x, x * x}}; }
        kernel void run(global uint *out) {
            uint x = get_global_id(0);
            EIGHT(x += helper(x).words[1];)
            out[x] = 1;
        }",
    );
    assert_eq!(forms, []);
}

#[test]
fn a_pure_call_with_uniform_arguments_is_made_once_for_all_lanes() {
    let forms = forms(
        "uint helper(uint x) { LONG(x) return x; }
        kernel void run(global uint *out, uint x) {
            EIGHT(x = helper(x);)
            out[get_global_id(0)] = x;
        }",
    );
    assert_eq!(forms, []);
}

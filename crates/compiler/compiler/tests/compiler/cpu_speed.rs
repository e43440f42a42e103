//! Tests that arithmetic and images stay in the CPU's vector registers.

use sluice_abi::compile::Simd;

use crate::lowered;

/// The IR of the kernel's code for whole vectors, with AVX2.
fn vector_code(source: &str) -> String {
    let generated = sluice_compiler::cpu::generate(lowered(source, ""), Simd::Avx2, Some(8));
    let ir = generated.unwrap().module.to_string();
    let is_vector_code =
        |it: &&str| it.lines().next().is_some_and(|line| line.contains("@run.x8("));
    ir.split("\ndefine ").find(is_vector_code).expect("there is vector code").into()
}

#[test]
fn a_shared_divisor_has_one_reciprocal() {
    for ty in ["int", "uint", "long", "ulong"] {
        let ir = vector_code(&format!(
            "kernel void run(global {ty} *a, {ty} by) {{ a[get_global_id(0)] %= by; }}"
        ));
        assert!(
            ir.contains("fdiv double") && !ir.contains("fdiv <") && !ir.contains("rem <"),
            "{ir}"
        );
    }
}

#[test]
fn an_id_is_divided_in_32_bits() {
    let ir = vector_code(
        "kernel void run(global ulong *a, ulong by) {
            a[get_global_id(0)] = (get_global_id(0) & 0xffffff) / by;
        }",
    );
    assert!(ir.contains("to <8 x i32>") && !ir.contains("mul <8 x i64>"), "{ir}");
}

//! Tests that integer division and the maths functions get the CPU's fast vector code.

use sluice_abi::compile::{Simd, Target};
use sluice_compiler::ir::Module;
use sluice_compiler::{compile, cpu, lower};

use crate::{bitcode, request};

/// The IR of the kernel's code for whole vectors of `width` work-items, with AVX-512.
fn code(source: &str, width: u32) -> String {
    let (simd, module) = (Simd::Avx512, bitcode(compile(&request(source, ""))));
    let target = Target::Cpu { simd, width: Some(width) };
    let lowered = lower::lower(Module::from_bitcode(&module).unwrap(), &target).unwrap();
    let ir = cpu::generate(lowered, simd, Some(width)).unwrap().module.to_string();
    let name = format!("@run.x{width}(");
    let is_it = |function: &&str| function.lines().next().is_some_and(|line| line.contains(&name));
    ir.split("\ndefine ").find(is_it).expect("there is code of that width").into()
}

fn vector_code(source: &str) -> String {
    code(source, 8)
}

/// The vector code that applies `expression` to each `x` of type `ty`.
fn mapped(ty: &str, expression: &str) -> String {
    vector_code(&format!(
        "kernel void run(global {ty} *a) {{
            {ty} x = a[get_global_id(0)];
            a[get_global_id(0)] = {expression};
        }}"
    ))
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

#[test]
fn maths_functions_use_the_instructions_of_avx512() {
    let cases =
        [("exp(x)", "scalef"), ("log(x)", "getexp"), ("rsqrt(x)", "rsqrt14"), ("erf(x)", "perm")];
    for (expression, instruction) in cases {
        for ty in ["float", "double"] {
            assert!(mapped(ty, expression).contains(instruction), "{expression} of {ty}");
        }
    }
}

#[test]
fn a_small_constant_power_needs_no_logarithm() {
    for expression in ["pow(x, 1.5f)", "pow(x, 4)", "pown(x, 7)"] {
        assert!(!mapped("float", expression).contains("getexp"), "{expression}");
    }
}

#[test]
fn a_work_item_that_runs_alone_has_the_maths_of_its_loop_vectorised() {
    let source = "kernel void run(global double *a, int count) {
        for (int i = 0; i < count; i++) a[i] = exp(a[i]);
    }";
    assert!(code(source, 1).contains("scalef.pd.512"));
}

#[test]
fn both_halves_of_a_product_come_from_narrow_lanes() {
    for (ty, wide) in [("uint", "ulong"), ("int", "long")] {
        let ir = mapped(ty, &format!("mul_hi(x, x + 7) ^ ({ty})(({wide})x * (x + 7))"));
        assert!(ir.contains("<4 x i64>") && !ir.contains("<8 x i64>"), "{ir}");
    }
}

#[test]
fn a_huge_angle_is_reduced_for_all_lanes_at_once() {
    for ty in ["float", "double"] {
        let ir = mapped(ty, "sin(x)");
        assert!(ir.contains(&format!("call <16 x {ty}> @__sluice_rare_vector_")), "{ir}");
    }
}

//! Tests of the CPU's vectoriser, which puts one work-item in each SIMD lane. Each program in
//! `tests/vectoriser` lists, in comments that start with `//>`, the strides, divergent branches and
//! vector widths that `cpu::explain` must report for AVX2. It must also compile for every level of
//! x86-64.

use std::fs;

use sluice_abi::compile::{Request, Simd, Target};
use sluice_compiler::{compile, cpu};

use crate::{bitcode, lower_for_cpu, request};

#[test]
fn each_file_is_vectorised_as_its_comments_say() {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vectoriser")).unwrap();
    let mut report = String::new();
    for path in entries.map(|entry| entry.unwrap().path()) {
        let source = fs::read_to_string(&path).unwrap();
        let expected: Vec<_> =
            source.lines().filter_map(|line| Some(line.split_once("//> ")?.1)).collect();
        let request = request(&source, "-cl-std=CL2.0");
        let lowered = lower_for_cpu(&bitcode(compile(&request))).unwrap();
        let found = cpu::explain(lowered, Simd::Avx2).unwrap();
        if found != expected {
            report += &format!("{}: {found:#?}\n", path.display());
        }
        for simd in [Simd::Sse, Simd::Avx2, Simd::Avx512] {
            let target = Some(Target::Cpu { simd, width: None });
            let response = compile(&Request { target, ..request.clone() });
            assert!(response.output.is_some(), "{}: {}", path.display(), response.log);
        }
    }
    assert!(report.is_empty(), "{report}");
}

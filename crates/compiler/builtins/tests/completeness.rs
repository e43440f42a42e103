//! Tests that Sluice's library of bitcode modules defines every built-in function that Clang's
//! header declares, and calls only what a back end provides.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use sluice_abi::compile::{Simd, Target};
use sluice_abi::language::{EXTENSIONS, FEATURES};
use sluice_builtins::Library;

const SSE: Target = Target::Cpu { simd: Simd::Sse, width: None };
const AVX: Target = Target::Cpu { simd: Simd::Avx2, width: None };
const AVX512: Target = Target::Cpu { simd: Simd::Avx512, width: None };
const GPU: Target = Target::Gpu { capability: 90 };

/// The intrinsics that every target selects without calling the C library.
const INLINE_INTRINSICS: &str = "abs assume bswap ceil copysign ctlz ctpop cttz expect fabs floor \
    fmuladd fshl fshr is lifetime maximumnum maxnum memcpy memset minimumnum minnum rint round \
    sadd smax smin sqrt ssub trunc uadd umax umin umul usub vector";

/// Parts of names that the header declares but no program links to. The compiler renames the
/// functions of device-side enqueue, and gives C11 atomics generic pointers only.
const NEVER_CALLED: &[&str] = &[
    "ndrange",
    "clkevent",
    "create_user_event",
    "get_default_queue",
    "AS1VU7_Atomic",
    "AS3VU7_Atomic",
];

/// The linker names of the overloaded functions in Clang's header.
fn declared(version: &str) -> BTreeSet<String> {
    let mut clang = Command::new("clang-22")
        .args(["-cc1", "-triple", "nvptx64-nvidia-cuda", "-x", "cl", "-fblocks", "-ast-dump=json"])
        .arg(format!("-cl-std={version}"))
        .arg(format!("-cl-ext=-all,+{}", [FEATURES, EXTENSIONS].concat().join(",+")))
        .arg("/usr/lib/llvm-22/lib/clang/22/include/opencl-c.h")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mangled_name = |line: String| {
        let name = line.trim_start().strip_prefix("\"mangledName\": \"_Z")?;
        Some(format!("_Z{}", name.split('"').next()?))
    };
    let lines = BufReader::new(clang.stdout.take().unwrap()).lines();
    let names = lines.map(Result::unwrap).filter_map(mangled_name).collect();
    assert!(clang.wait().unwrap().success());
    names
}

fn disassemble(bitcode: &[u8]) -> String {
    let mut command = Command::new("llvm-dis-22");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(bitcode).unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
}

/// Whether the compiler's back end supplies `symbol`: an LLVM intrinsic that the target has, or one
/// of Sluice's own, which start with `__sluice_`.
fn is_for_back_end(symbol: &str, target: &Target) -> bool {
    match symbol.strip_prefix("llvm.").and_then(|name| name.split('.').next()) {
        Some("fma") => *target != SSE,
        Some("nvvm") => *target == GPU,
        Some(intrinsic) => INLINE_INTRINSICS.split_whitespace().any(|name| name == intrinsic),
        None => symbol.starts_with("__sluice_"),
    }
}

#[test]
fn every_declared_overload_is_defined() {
    for version in ["CL1.2", "CL2.0", "CL3.0"] {
        let mut declared = declared(version);
        assert!(declared.len() > 9000, "{version} declares only {}", declared.len());
        declared.retain(|symbol| !NEVER_CALLED.iter().any(|part| symbol.contains(part)));
        for target in [SSE, AVX, AVX512, GPU] {
            let library = Library::new(&target);
            let missing: Vec<_> =
                declared.iter().filter(|name| library.module_defining(name).is_none()).collect();
            assert!(missing.is_empty(), "{version} on {target:?} lacks {missing:?}");
        }
    }
}

#[test]
fn modules_call_only_each_other_and_the_back_end() {
    for target in [SSE, AVX, AVX512, GPU] {
        let library = Library::new(&target);
        for module in library.modules() {
            let ir = disassemble(module);
            assert!(ir.contains("define linkonce_odr"));
            let foreign: Vec<_> = (ir.lines().filter(|line| line.starts_with("declare")))
                .filter_map(|line| line.split_once('@')?.1.split('(').next())
                .filter(|name| library.module_defining(name).is_none())
                .filter(|name| !is_for_back_end(name, &target))
                .collect();
            assert!(foreign.is_empty(), "a module for {target:?} calls {foreign:?}");
        }
    }
}

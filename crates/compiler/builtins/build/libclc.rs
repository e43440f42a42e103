//! The built-in functions that come from libclc, LLVM's library for OpenCL C. `llvm-extract` cuts
//! them out of its bitcode by patterns on their mangled names, into several small modules.

use std::ffi::OsString;

use crate::Family;
use crate::module::Module;

/// libclc's generic build for NVPTX. Unlike its `nvidiacl` build, it uses no NVIDIA instruction, so
/// it serves the CPU too.
const PATH: &str = "/usr/lib/clc/nvptx64--.bc";

/// Text to replace in the extracted IR.
const EDITS: &[(&str, &str)] = &[
    ("nvptx64-unknown-unknown", "nvptx64-nvidia-cuda"),
    // `llvm-extract` turns what was internal into hidden.
    (" hidden ", " internal "),
    // On SSE the intrinsic would become a call to the C library, so use our own `fma`.
    ("@llvm.fma.f32(", "@_Z3fmafff("),
    ("@llvm.fma.f64(", "@_Z3fmaddd("),
];

/// Ends a pattern for the overloads on integers.
const INTEGERS: &str = "(Dv[0-9]+_)?[chstijlm]";
/// Ends a pattern for the overloads on scalars and generic pointers.
const SCALARS: &str = "[fdi]+(P[fdi])?$";

/// The name of each module, and a pattern for the symbols that it takes.
fn selections() -> Vec<(&'static str, String)> {
    // libclc's saturating conversions from floating point give the wrong answer for NaN on x86, so
    // only those from integers are taken.
    let to_integer = |name| {
        let plain = "(_rt.)?(Dv[0-9]+_)?.$";
        (name, format!("[0-9]+convert_u?{name}[0-9]*({plain}|_sat(_rt.)?{INTEGERS})"))
    };
    let integer = "abs abs_diff add_sat clamp clz ctz hadd mad_hi mad_sat max min mul_hi popcount \
        rhadd rotate sub_sat upsample";
    let simple = "ceil copysign degrees fabs floor mad mix nan radians rint round sign smoothstep \
        sqrt step trunc";
    let relational = "all any bitselect isequal isfinite isgreater isgreaterequal isinf isless \
        islessequal islessgreater isnan isnormal isnotequal isordered isunordered select signbit";
    let maths = "fdim fract ilogb logb maxmag minmag modf nextafter";
    let copies = "async_work_group_copy async_work_group_strided_copy prefetch wait_group_events";
    vec![
        to_integer("char"),
        to_integer("short"),
        to_integer("int"),
        to_integer("long"),
        ("float", "[0-9]+convert_(float|double)".into()),
        ("integer", named(integer) + INTEGERS),
        ("simple", named(simple)),
        ("relational", named(relational)),
        ("maths", named(maths) + SCALARS),
        ("shuffle", named("shuffle shuffle2")),
        ("vector-data", "[0-9]+v(load|store)[0-9]".into()),
        ("copies", named(copies)),
    ]
}

/// A pattern for the mangled names of these functions.
fn named(functions: &str) -> String {
    let mangled = functions.split_whitespace().map(|name| format!("{}{name}", name.len()));
    format!("({})", mangled.collect::<Vec<_>>().join("|"))
}

/// How to build each module. All of them serve every *family* of targets: SSE, AVX, AVX-512 and the
/// GPU.
pub fn modules() -> Vec<Module> {
    println!("cargo::rerun-if-changed={PATH}");
    let module = |(name, pattern)| {
        let functions = format!("--rfunc=^_Z{pattern}");
        let arguments = [&functions, "--recursive", "--rglob=^[A-Z]", "-S", PATH];
        Module {
            name: format!("libclc-{name}"),
            families: Family::ALL.to_vec(),
            program: "llvm-extract-22",
            arguments: arguments.map(OsString::from).to_vec(),
            inputs: vec![PATH.into()],
            edits: EDITS,
            // This drops the tables that the chosen functions do not read.
            passes: "constmerge",
            tuning: &[],
        }
    };
    selections().into_iter().map(module).collect()
}

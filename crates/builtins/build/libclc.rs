//! The built-ins that come from libclc.

use std::ffi::OsString;
use std::path::Path;

use crate::module::{INSTALL, Module};
use crate::{Family, Result};

/// Unlike the `nvidiacl` build, this one uses no NVIDIA instruction.
const PATH: &str = "/usr/lib/clc/nvptx64--.bc";

/// Each module's name, and the functions whose every overload it takes. `*` ends a prefix.
const BORROWED: &[(&str, &str)] = &[
    ("convert", "convert_*"),
    (
        "integer",
        "abs abs_diff add_sat clz ctz hadd mad24 mad_hi mad_sat mul24 mul_hi popcount rhadd \
         rotate sub_sat upsample",
    ),
    ("common", "clamp degrees max min mix radians sign smoothstep step"),
    ("relational", "all any bitselect is* select signbit"),
    ("shuffle", "shuffle shuffle2"),
    ("vector-data", "vload* vstore*"),
    ("geometric", "cross distance dot fast_* length normalize"),
    ("atomic", "atomic_* atom_*"),
    (
        "maths",
        "acos* asin* atan* cbrt ceil copysign cos* erf* exp* fabs fdim floor fma fmax fmin fmod \
         fract frexp hypot ilogb ldexp lgamma* log* mad maxmag minmag modf nan nextafter pow* \
         remainder remquo rint rootn round rsqrt sin* sqrt tan* tgamma trunc",
    ),
];

pub fn modules() -> Result<Vec<Module>> {
    println!("cargo::rerun-if-changed={PATH}");
    if !Path::new(PATH).exists() {
        return Err(format!("`{PATH}` is missing: {INSTALL}").into());
    }
    let module = |&(name, functions): &(&str, &str)| {
        let patterns: Vec<_> = functions.split_whitespace().map(mangled_prefix).collect();
        let functions = format!("--rfunc=^_Z({})", patterns.join("|"));
        let arguments = [&functions, "--recursive", "--rglob=^[A-Z]", "-S", PATH];
        Module {
            name: format!("libclc-{name}"),
            families: Family::ALL.to_vec(),
            program: "llvm-extract-22",
            arguments: arguments.map(OsString::from).to_vec(),
            inputs: vec![PATH.into()],
            // This drops the tables that the chosen functions do not read.
            passes: "constmerge",
        }
    };
    Ok(BORROWED.iter().map(module).collect())
}

fn mangled_prefix(function: &str) -> String {
    match function.strip_suffix('*') {
        Some(prefix) => format!("[0-9]+{prefix}"),
        None => format!("{}{function}", function.len()),
    }
}

//! Says how to compile the OpenCL C built-in functions in `library/`. Each `.cl` file becomes one
//! module of LLVM bitcode.
//!
//! Files in `library/gpu` are for the GPU alone. A file that mentions `SLUICE_FAMILY_`, or includes
//! one that does, is compiled once for each family of targets, with one of `SLUICE_FAMILY_SSE`,
//! `_AVX`, `_AVX512` and `_GPU` defined. Any other is compiled once for all.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use sluice_abi::language::{EXTENSIONS, FEATURES};

use crate::module::Module;
use crate::{Family, Result};

const LIBRARY: &str = "library";
const FAMILY_MACRO: &str = "SLUICE_FAMILY_";
/// Clang's flags. Contraction into fused multiply-adds is off because the maths depends on where it
/// rounds. The built-ins are declared by Clang's default header, because defining one overload
/// hides the others that Clang would declare by itself.
const FLAGS: &str = "-cc1 -triple nvptx64-nvidia-cuda -x cl -cl-std=CL3.0 -fblocks \
    -finclude-default-header -ffp-contract=off -fno-convergent-functions \
    -Wall -Wno-bitwise-instead-of-logical -Wno-parentheses \
    -O1 -disable-llvm-passes -discard-value-names -emit-llvm -o - \
    -internal-isystem /usr/lib/llvm-22/lib/clang/22/include";
/// Lets GPU code use NVIDIA's newer built-ins. The back end chooses the real target. Aliasing is
/// relaxed because the GPU's runtime for child kernels (those that kernels enqueue) reuses memory
/// as different types.
const GPU_FLAGS: &str =
    "-fconvergent-functions -relaxed-aliasing -target-feature +sm_70 -target-feature +ptx78";
/// The pipeline for `opt`. Only helpers are inlined, so that a vector overload stays a few calls.
/// Unrolling turns tables of coefficients into constants.
const PASSES: &str = "always-inline,function(lower-expect,sroa,early-cse,simplifycfg,\
    loop(loop-rotate,loop-unroll-full),instcombine<no-verify-fixpoint>,simplifycfg),constmerge";
/// Aggressive if-conversion. In vector code a select costs less than a branch, unless the branch is
/// marked as rare.
const FEW_BRANCHES: &[&str] =
    &["--phi-node-folding-threshold=60", "--two-entry-phi-node-folding-threshold=60"];

pub fn modules(out: &Path) -> Result<Vec<Module>> {
    println!("cargo::rerun-if-changed={LIBRARY}");
    let (header_path, header) = (out.join("sluice_abi.h"), sluice_abi::c_header());
    let header = format!("#pragma once\n{header}");
    if !fs::read_to_string(&header_path).is_ok_and(|old| old == header) {
        fs::write(header_path, header)?;
    }
    let mut modules = Vec::new();
    for path in files_under(Path::new(LIBRARY))? {
        let mut texts = BTreeMap::new();
        read_with_includes(&path, out, &mut texts)?;
        let variants = if path.starts_with(Path::new(LIBRARY).join("gpu")) {
            vec![Some(Family::Gpu)]
        } else if texts.values().any(|text| text.contains(FAMILY_MACRO)) {
            Family::ALL.iter().copied().map(Some).collect()
        } else {
            vec![None]
        };
        for family in variants {
            modules.push(module(&path, family, texts.keys().cloned().collect(), out));
        }
    }
    Ok(modules)
}

fn files_under(directory: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(files_under(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "cl") {
            files.insert(path);
        }
    }
    Ok(files)
}

fn module(path: &Path, family: Option<Family>, inputs: Vec<PathBuf>, out: &Path) -> Module {
    let mut name = path.with_extension("").to_string_lossy().replace('/', "-");
    let mut arguments: Vec<OsString> = FLAGS.split_whitespace().map(Into::into).collect();
    arguments.push(format!("-cl-ext=-all,+{}", [FEATURES, EXTENSIONS].concat().join(",+")).into());
    if let Some(family) = family {
        name += &format!("-{}", family.name());
        arguments.push(format!("-D{FAMILY_MACRO}{}", family.name()).into());
    }
    if family == Some(Family::Gpu) {
        arguments.extend(GPU_FLAGS.split_whitespace().map(Into::into));
    }
    arguments.extend(["-I".into(), LIBRARY.into(), "-I".into(), out.into(), path.into()]);
    let families = family.map_or(Family::ALL.to_vec(), |family| vec![family]);
    let is_vectorised = path.starts_with("library/maths") && family != Some(Family::Gpu);
    let tuning = if is_vectorised { FEW_BRANCHES } else { &[] };
    Module {
        name,
        families,
        program: "clang-22",
        arguments,
        inputs,
        edits: &[],
        passes: PASSES,
        tuning,
    }
}

fn read_with_includes(
    path: &Path,
    out: &Path,
    texts: &mut BTreeMap<PathBuf, String>,
) -> Result<()> {
    let text = fs::read_to_string(path)?;
    if texts.insert(path.canonicalize()?, text.clone()).is_some() {
        return Ok(());
    }
    for line in text.lines().filter(|line| line.starts_with("#include")) {
        let Some(name) = line.split(['"', '<', '>']).nth(1) else { continue };
        let places = [path.with_file_name(name), Path::new(LIBRARY).join(name), out.join(name)];
        if let Some(header) = places.iter().find(|place| place.exists()) {
            read_with_includes(header, out, texts)?;
        }
    }
    Ok(())
}

//! The built-ins that come from `library/`. Each `.cl` file is one module.
//!
//! Files in `library/gpu` are for the GPU alone. A file that mentions `SLUICE_FAMILY_` is compiled
//! once for each family, with one of `SLUICE_FAMILY_SSE`, `_AVX` and `_GPU` defined. Any other is
//! compiled once for all, so headers must not test those macros.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use sluice_abi::language::{EXTENSIONS, FEATURES};

use crate::module::Module;
use crate::{Family, Result};

const LIBRARY: &str = "library";
const FAMILY_MACRO: &str = "SLUICE_FAMILY_";
/// Contraction is off because the maths depends on where it rounds.
const FLAGS: &str = "-cc1 -triple nvptx64-nvidia-cuda -x cl -cl-std=CL3.0 -fblocks \
    -finclude-default-header -fdeclare-opencl-builtins -ffp-contract=off -fno-convergent-functions -Wall \
    -O1 -disable-llvm-passes -discard-value-names -emit-llvm -o - \
    -internal-isystem /usr/lib/llvm-22/lib/clang/22/include";
/// Lets GPU code use NVIDIA's newer built-ins. The back end chooses the real target.
const GPU_FLAGS: &str = "-fconvergent-functions -target-feature +sm_70 -target-feature +ptx78";
/// Only helpers are inlined, so that a vector overload stays a few calls.
const PASSES: &str = "always-inline,function(sroa,early-cse,simplifycfg)";

pub fn modules(out: &Path) -> Result<Vec<Module>> {
    println!("cargo::rerun-if-changed={LIBRARY}");
    fs::write(out.join("sluice_abi.h"), format!("#pragma once\n{}", sluice_abi::c_header()))?;
    let mut modules = Vec::new();
    for path in files_under(Path::new(LIBRARY))? {
        if path.starts_with(Path::new(LIBRARY).join("gpu")) {
            modules.push(module(&path, Some(Family::Gpu), out)?);
        } else if fs::read_to_string(&path)?.contains(FAMILY_MACRO) {
            for &family in Family::ALL {
                modules.push(module(&path, Some(family), out)?);
            }
        } else {
            modules.push(module(&path, None, out)?);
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

fn module(path: &Path, family: Option<Family>, out: &Path) -> Result<Module> {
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

    let mut inputs = Vec::new();
    add_with_includes(path.to_owned(), out, &mut inputs)?;
    let families = family.map_or(Family::ALL.to_vec(), |family| vec![family]);
    Ok(Module { name, families, program: "clang-22", arguments, inputs, passes: PASSES })
}

fn add_with_includes(path: PathBuf, out: &Path, inputs: &mut Vec<PathBuf>) -> Result<()> {
    let path = path.canonicalize()?;
    if inputs.contains(&path) {
        return Ok(());
    }
    inputs.push(path.clone());
    for line in fs::read_to_string(&path)?.lines().filter(|line| line.starts_with("#include")) {
        let Some(name) = line.split(['"', '<', '>']).nth(1) else { continue };
        let places = [path.with_file_name(name), Path::new(LIBRARY).join(name), out.join(name)];
        if let Some(header) = places.into_iter().find(|place| place.exists()) {
            add_with_includes(header, out, inputs)?;
        }
    }
    Ok(())
}

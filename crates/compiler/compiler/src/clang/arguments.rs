//! Makes the command line of `clang -cc1` from a program's build options and its *dialect*: the
//! version of OpenCL C, with any departures from the standard that the program needs.
//!
//! Clang reads through a virtual file system. `BUILT_IN` is the directory there of Sluice's own
//! headers, and `EMBEDDED` that of the headers given to `clCompileProgram`. `prelude.h` declares
//! the basic types and some built-ins, `generic_atomics.h` lets the atomics of OpenCL C 1.x take
//! generic pointers, `wide_atomics.h` lets them take 64-bit integers, and
//! `integer_queue.h` makes `queue_t` an integer.

use std::ffi::{CString, OsString};

use sluice_abi::compile::Options;
use sluice_abi::language::{EXTENSIONS, FEATURES, NVIDIA_EXTENSIONS};

use super::dialect::{Dialect, Pointers};
use super::files::{BUILT_IN, EMBEDDED, source_path};
use crate::{Error, Result};

/// The arguments of every run. The NVPTX triple serves the CPU too, since it passes vectors and
/// structs as they are written. `-O2` runs no pass here: it only adds the aliasing and lifetime
/// facts that later passes use.
const ALWAYS: &str = "-triple nvptx64-nvidia-cuda -x cl -O2 -fno-builtin -ffp-contract=on \
    -fdeclare-opencl-builtins -cl-kernel-arg-info -nostdsysteminc -nobuiltininc -ferror-limit 50 \
    -U__NVPTX__ -U__PTX__ -D__OPENCL_VERSION__=300 -D__IMAGE_SUPPORT__=1 -D__SLUICE__=1 \
    -Wno-invalid-source-encoding -Wno-null-character -Wno-format-security";

/// Clang declares the sub-group functions before OpenCL C 2.0 only if it sees this.
const SUB_GROUPS: &str = "-D__opencl_c_subgroups=1";

/// The generic address space, and the features of OpenCL C 3.0 that depend on it.
const NEED_GENERIC_POINTERS: [&str; 3] =
    ["__opencl_c_generic_address_space", "__opencl_c_device_enqueue", "__opencl_c_pipes"];

/// Without this Clang folds the cast of a constant that is out of range to poison, and with it the
/// whole of an index such as `100 + ((int)1e10f & 7)`. A later pass, in `lower/undefined`,
/// replaces the saturating casts that remain with ordinary ones.
const SATURATING_CASTS: &str = "-fno-strict-float-cast-overflow";

/// Debug information for lines only. Relative file names stay relative, since a cached program must
/// not depend on the working directory.
const LINE_TABLES: [&str; 3] =
    ["-debug-info-kind=line-tables-only", "-dwarf-version=4", "-fdebug-compilation-dir=."];

/// The diagnostics that recent Clang makes errors, but older OpenCL compilers only warnings.
const ONLY_WARNINGS: [&str; 4] =
    ["implicit-int", "incompatible-pointer-types", "int-conversion", "return-mismatch"];

/// The build options that are passed to Clang as they are. Of the others,
/// [`portable`](crate::portable) records some in the module for later passes, and the rest only
/// permit optimisations that Sluice does not make.
const PASSED_ON: [&str; 9] = [
    "-Werror",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-single-precision-constant",
    "-cl-unsafe-math-optimizations",
    "-w",
];

pub fn arguments(options: &Options, dialect: Dialect) -> Result<Vec<CString>> {
    let (major, minor) = dialect.version;
    let mut words: Vec<String> = ALWAYS.split_whitespace().map(Into::into).collect();
    words.push(format!("-cl-std=CL{major}.{minor}"));
    let mut enabled = [FEATURES, EXTENSIONS].concat();
    if dialect.pointers == Pointers::Private {
        enabled.retain(|name| !NEED_GENERIC_POINTERS.contains(name));
    }
    words.push(format!("-cl-ext=-all,+{}", enabled.join(",+")));
    // Clang defines the macros of only those extensions that it knows.
    words.extend(EXTENSIONS.iter().map(|name| format!("-D{name}=1")));
    if options.nvidia_macros {
        words.push(format!("-D__NV_CL_C_VERSION={major}{minor}0"));
        words.extend(NVIDIA_EXTENSIONS.iter().map(|name| format!("-D{name}=1")));
    }
    words.push(SUB_GROUPS.into());
    words.push(SATURATING_CASTS.into());
    words.extend(PASSED_ON.into_iter().filter(|switch| options.has(switch)).map(Into::into));
    if !options.has("-Werror") {
        words.extend(ONLY_WARNINGS.map(|warning| format!("-Wno-error={warning}")));
    }
    words.extend(["-include".into(), format!("{BUILT_IN}/prelude.h")]);
    if dialect.gnu_keywords {
        words.push("-fgnu-keywords".into());
    }
    if dialect.pointers == Pointers::GenericWithAtomics {
        words.extend(["-include".into(), format!("{BUILT_IN}/generic_atomics.h")]);
    }
    if dialect.wide_atomics {
        words.extend(["-include".into(), format!("{BUILT_IN}/wide_atomics.h")]);
    }
    if dialect.integer_queue {
        words.extend(["-include".into(), format!("{BUILT_IN}/integer_queue.h")]);
    }
    words.push(format!("-I{EMBEDDED}"));

    let mut words: Vec<OsString> = words.into_iter().map(Into::into).collect();
    for (flag, values) in [("-D", &options.defines), ("-I", &options.include_dirs)] {
        words.extend(values.iter().flat_map(|value| [flag.into(), value.clone()]));
    }
    let source = source_path(options);
    words.extend(["-I.".into(), source.clone().into()]);
    if options.line_tables {
        words.extend(LINE_TABLES.map(Into::into));
        words.extend(["-main-file-name".into(), source.file_name().unwrap_or_default().into()]);
        if let Some(path) = &options.debug_source {
            let map = ["-fdebug-prefix-map=".as_ref(), source.as_os_str(), "=".as_ref(), path];
            words.push(map.into_iter().collect());
        }
    }
    let to_c = |word: OsString| CString::new(word.into_encoded_bytes());
    let words: std::result::Result<_, _> = words.into_iter().map(to_c).collect();
    words.map_err(|_| Error::new("an option holds a NUL byte"))
}

//! The messages between the runtime and the compiler program.
//!
//! The runtime starts `sluice-compiler` with one socket as all its standard streams. It writes a
//! line with a length in decimal, then so many bytes: a [`Request`] and its [`BuildLimits`]. The
//! compiler writes a line with [`RESPONSE`] and a length, then a [`Response`] of so many bytes. All
//! are encoded with `postcard`. Any other line from the compiler is a message, which matters only
//! if no response follows. The compiler then takes another request, or else ends with no message.
//!
//! Relative paths start from the working directory that the compiler inherits.

use std::ffi::OsString;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::facts::{Facts, Geometry};
use crate::program::{Executable, Kernel};
use crate::report::KernelReport;

/// The file name of the compiler program.
pub const COMPILER_NAME: &str = "sluice-compiler";

/// Starts the line that comes before a [`Response`].
pub const RESPONSE: &str = "response: ";

/// If the compiler gives up without a [`Response`], as when it exceeds a limit, it writes a line
/// with this prefix to its standard error. This must stay the same in every release.
pub const REFUSAL: &str = "refused: ";

/// Sluice's version. The messages and the generated code suit only a runtime of the same version.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The environment variable that tells the compiler the runtime's [`RELEASE`], since an upgrade may
/// replace the compiler while an application runs. This must stay the same in every release.
pub const RELEASE_VARIABLE: &str = "SLUICE_INTERNAL_RELEASE";

/// If this is set, every build has [`Options::gpu_transformations`]. It is for Sluice's own tests.
pub const GPU_TRANSFORMATIONS_VARIABLE: &str = "SLUICE_INTERNAL_GPU_TRANSFORMATIONS";
/// Names a directory in which the compiler keeps the source and the IR of all that it compiles, for
/// those who work on it.
pub const DUMP_VARIABLE: &str = "SLUICE_INTERNAL_DUMP";
/// Sluice's own tests set this variable to have launches wait for one kind of
/// [variant](crate::facts): `general`, `exact` or `hot`.
pub const VARIANT_KIND_VARIABLE: &str = "SLUICE_INTERNAL_VARIANT_KIND";

/// The most text in one program, with all that it includes.
pub const MAX_SOURCE_BYTES: usize = 64 << 20;

/// The resource limits of one request. They decide when the compiler gives up, and do not affect
/// its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildLimits {
    /// The id of the process that waits for the response. The compiler exits if that process ends.
    pub application: u32,
    /// How long it may take.
    pub seconds: u64,
    /// How much memory it may fill.
    pub memory_bytes: u64,
    /// How long it then waits for another request, before it ends.
    pub idle: Duration,
}

/// One task for the compiler.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// What to start from.
    pub input: Input,
    /// How to compile it.
    pub options: Options,
    /// What to make an executable for. With none, the compiler stops at *portable* bitcode: LLVM IR
    /// that suits every device.
    pub target: Option<Target>,
}

impl Request {
    /// Whether it makes code for a GPU. That sets options for all of LLVM, so a process that has
    /// answered such a request is sent no other kind.
    pub fn is_for_gpu(&self) -> bool {
        matches!(self.target, Some(Target::Gpu { .. }))
    }
}

/// What a compilation starts from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    /// OpenCL C.
    Source {
        /// The program's bytes, in any ASCII-compatible encoding.
        text: ByteBuf,
        /// Files that `#include` finds by these names before it searches any directory.
        headers: Vec<(OsString, ByteBuf)>,
    },
    /// Portable bitcode from earlier runs, to be linked. Each piece remembers its own options.
    Bitcode(Vec<ByteBuf>),
}

/// Parsed build options.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    /// From `-cl-std`, as major and minor version.
    pub language: Option<(u8, u8)>,
    /// From `-D`: `NAME` or `NAME=VALUE`.
    pub defines: Vec<OsString>,
    /// From `-I`.
    pub include_dirs: Vec<OsString>,
    /// The standard options that take no value, as spelt: `-g`, `-w`, `-cl-mad-enable` and so on.
    pub switches: Vec<String>,
    /// From `-cl-nv-maxrregcount`, `-cl-nv-opt-level` and `-cl-nv-verbose`.
    pub assembler: crate::language::AssemblerOptions,
    /// Whether the source sees the macros by which programs recognise an NVIDIA GPU. It may then
    /// choose inline PTX, so this is only for source that is compiled for such a GPU.
    pub nvidia_macros: bool,
    /// Whether instructions get their source lines, as with `-g`.
    pub line_tables: bool,
    /// Whether code for the CPU gets the [checks](crate::checks) for bounds and races that the
    /// command `sluice check` reports on.
    pub checks: bool,
    /// Whether code for the CPU goes through the compiler's optimisations for GPUs first, so that
    /// they can be tested with no GPU. The log then lists them. Such code can run only
    /// [plain](crate::facts::GridFacts) launches, with aligned buffers that do not alias.
    pub gpu_transformations: bool,
    /// What to make for the target.
    pub goal: Goal,
    /// The file in which debuggers find the source, if that is not its name in the log.
    pub debug_source: Option<OsString>,
    /// The file that the source was read from: its name in the log, and where its includes are.
    pub file: Option<OsString>,
    /// What to put in [`Response::shown`].
    pub show: Option<Show>,
}

/// What an executable is to hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Goal {
    /// Code for every kernel, which can run any launch.
    #[default]
    WholeProgram,
    /// The same, but as a launch with this geometry would get it, for people to look at.
    Preview(Geometry),
    /// Every check that can fail and a description of each kernel, but no code, if the program can
    /// be compiled [on demand](crate::program::Program::is_on_demand). Otherwise the whole program.
    Description,
    /// Code for one kernel and the blocks that it enqueues. The input must be the bitcode of a
    /// [`Description`](Self::Description).
    Variant(Variant),
    /// No code, but each kernel's [footprint](crate::footprint): which bytes it may access.
    Footprints,
}

/// One kernel, to be specialised for some launches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    /// The kernel's name.
    pub kernel: String,
    /// What its code may assume.
    pub facts: Facts,
    /// The size of its sub-groups, if the build has fixed that.
    pub sub_group_size: Option<u32>,
}

impl Variant {
    /// The variant for `facts` of a kernel that a build has described.
    pub fn of(kernel: &Kernel, facts: &Facts) -> Self {
        let sub_group_size = kernel.sees_sub_groups.then_some(kernel.width);
        Self { kernel: kernel.name.clone(), facts: facts.clone(), sub_group_size }
    }
}

/// The listings that `sluice build` can print of an executable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Show {
    /// How each kernel was vectorised. Lines are named only with [`Options::line_tables`].
    Report,
    /// The LLVM IR from which code is generated.
    Ir,
    /// x86-64 assembly, or PTX.
    Assembly,
}

impl Options {
    /// Whether `switch` was given.
    pub fn has(&self, switch: &str) -> bool {
        self.switches.iter().any(|given| given == switch)
    }
}

/// What native code is made for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    /// An x86-64 processor.
    Cpu {
        /// The vector instructions to use.
        simd: Simd,
        /// How many work-items to run side by side, or the compiler's choice. 1 is scalar code.
        width: Option<u32>,
    },
    /// An NVIDIA GPU.
    Gpu {
        /// Its compute capability, such as 90 for 9.0.
        capability: u32,
    },
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let cpu = |simd| Ok(Self::Cpu { simd, width: None });
        match (name, name.strip_prefix("sm_").map(str::parse)) {
            ("sse", _) => cpu(Simd::Sse),
            ("avx2", _) => cpu(Simd::Avx2),
            ("avx512", _) => cpu(Simd::Avx512),
            (_, Some(Ok(capability))) => Ok(Self::Gpu { capability }),
            _ => Err("a target is `sse`, `avx2`, `avx512`, or a GPU such as `sm_90`"),
        }
    }
}

/// A level of the x86-64 architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Simd {
    /// `x86-64-v2`: SSE 4.2.
    Sse,
    /// `x86-64-v3`: AVX2 and FMA.
    Avx2,
    /// `x86-64-v4`: AVX-512.
    Avx512,
}

/// The result of one run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Response {
    /// Errors and warnings, for the build log.
    pub log: String,
    /// What [`Options::show`] asked for.
    pub shown: String,
    /// For [`Show::Report`], the same as data.
    pub reports: Vec<KernelReport>,
    /// `None` if the build failed.
    pub output: Option<Output>,
    /// A cached result is valid while these files are unchanged. `None` if it cannot be reused, as
    /// when the source mentions `__TIME__`.
    pub dependencies: Option<Vec<Dependency>>,
}

/// What a successful run makes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// The program before anything particular to a target or a release is added.
    /// It is left out of a variant.
    pub bitcode: ByteBuf,
    /// Present if the request named a target.
    pub executable: Option<Executable>,
}

/// A file that the compiler read, or looked for and did not find.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependency {
    /// As the compiler spelt it, so perhaps relative.
    pub path: OsString,
    /// The BLAKE3 hash of the bytes that were read, or `None` if there was no such file.
    pub hash: Option<[u8; 32]>,
}

//! Builds, compiles and links programs, for OpenCL's calls of those names.
//!
//! The compiler is a separate program. Each call here becomes one request to it, unless the disk
//! cache has the response, or a program binary already holds native code for the *target*, the
//! processor to compile for. A compiler's `Identity` is a hash that tells one build of it from
//! another.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use blake3::Hash;
use sluice_abi::compile::{
    COMPILER_NAME, Goal, Input, MAX_SOURCE_BYTES, Options, Request, Response, Simd, Target,
};
use sluice_abi::program::{Executable, Kernel};
use sluice_os::library;
use sluice_settings::Settings;

use crate::binary::{Binary, Kind};
use crate::cache::Cache;
use crate::identity::Identity;
use crate::options::{OptionError, Stage, parse_options};
use crate::process::{Compiler, CompilerError};

/// Builds programs. Any number of threads and processes may do so at once.
///
/// The methods for OpenCL's calls take options as the application gave them, and return an error
/// only for those. Anything else that goes wrong, a missing or crashed compiler included, is told
/// in the build log.
pub struct Builder {
    compiler: Compiler,
    cache: Option<Cache>,
    /// Whether code is instrumented for `sluice check`, the tool that finds a program's mistakes as
    /// it runs.
    checks: AtomicBool,
}

/// The outcome of a build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Built {
    /// The build log.
    pub log: String,
    /// `None` if the build failed.
    pub product: Option<Product>,
}

/// What a successful build makes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Product {
    /// What the application can store, or link with.
    pub binary: Binary,
    /// What a device loads. Present exactly if the binary's kind is [`Kind::Executable`].
    pub executable: Option<Executable>,
}

impl Builder {
    /// Uses the compiler program at `compiler`, with the cache and the limits that `settings` give.
    pub fn new(compiler: PathBuf, settings: &Settings) -> Self {
        let (compiler, cache) = (Compiler::new(compiler, settings), Cache::new(settings));
        Self { compiler, cache, checks: AtomicBool::new(false) }
    }

    /// Uses the compiler beside the library that holds this code. Call it soon after loading,
    /// since the library's path may be relative to the working directory.
    pub fn installed(settings: &Settings) -> Self {
        let mut builder = Self::new(library::own_path().with_file_name(COMPILER_NAME), settings);
        builder.compiler.hold_open();
        builder
    }

    /// The same, but it neither reads nor fills the cache.
    pub fn without_cache(self) -> Self {
        Self { cache: None, ..self }
    }

    /// The path of the compiler program.
    pub fn compiler(&self) -> &Path {
        &self.compiler.path
    }

    /// From now on, code for the CPU gets the checks of `sluice check`. Such code has cache entries
    /// of its own, and native code is then neither taken from a program binary nor stored in one.
    pub fn start_checking(&self) {
        self.checks.store(true, Relaxed);
    }

    /// `clBuildProgram` from source: makes an executable.
    pub fn build(
        &self,
        source: &[u8],
        options: &[u8],
        target: &Target,
    ) -> Result<Built, OptionError> {
        self.run_source(source, &[], options, Kind::Executable, Some(target))
    }

    /// `clBuildProgram` from a binary of any kind: makes an executable. A binary that is already an
    /// executable keeps its own options, and its native code if that fits.
    pub fn build_binary(
        &self,
        binary: &Binary,
        options: &[u8],
        target: &Target,
    ) -> Result<Built, OptionError> {
        parse_options(options, Stage::Compile)?;
        if !self.checks.load(Relaxed)
            && let Ok(identity) = self.identity()
            && let Some(executable) = binary.native_code(&identity.0, target)
        {
            log::info!("found {} in the program binary", product_name(Some(target)));
            let executable = Some(self.with_file(executable, target));
            let product = Product { binary: binary.clone(), executable };
            return Ok(Built { log: String::new(), product: Some(product) });
        }
        let options = if binary.kind == Kind::Executable { &binary.options } else { options };
        // Options that an earlier release stored may not parse. That is no error, since the bitcode
        // holds their effects.
        let switches = parse_options(options, Stage::Compile).unwrap_or_default().options.switches;
        Ok(self.run(link_request(&[binary], switches, Some(target)), Kind::Executable, options))
    }

    /// `clCompileProgram`: makes an object. `#include` finds each of `headers` by its name. The source
    /// sees the macros of the `device` that the object is for, if one is given.
    pub fn compile(
        &self,
        source: &[u8],
        headers: &[(OsString, &[u8])],
        options: &[u8],
        device: Option<&Target>,
    ) -> Result<Built, OptionError> {
        self.run_source(source, headers, options, Kind::Object, device)
    }

    /// `clLinkProgram`: makes a library if the options say `-create-library`, or else an
    /// executable.
    pub fn link(
        &self,
        inputs: &[&Binary],
        options: &[u8],
        target: &Target,
    ) -> Result<Built, OptionError> {
        let parsed = parse_options(options, Stage::Link)?;
        let (kind, target) = if parsed.create_library {
            (Kind::Library, None)
        } else {
            (Kind::Executable, Some(target))
        };
        Ok(self.run(link_request(inputs, parsed.options.switches, target), kind, options))
    }

    /// The compiler's whole response, for `sluice build` and `sluice trace`, which show what became
    /// of a kernel.
    pub fn inspect(&self, request: &Request) -> Result<Response, CompilerError> {
        Ok(self.respond(request)?.1)
    }

    /// `sluice check`: links `inputs`, and gives each kernel with its footprint, which says where
    /// it may touch its buffers.
    pub fn footprints(&self, inputs: &[&Binary]) -> Option<Vec<Kernel>> {
        let any_target = Target::Cpu { simd: Simd::Sse, width: None };
        let mut request = link_request(inputs, Vec::new(), Some(&any_target));
        request.options.goal = Goal::Footprints;
        Some(self.respond(&request).ok()?.1.output?.executable?.program.kernels)
    }

    /// Makes an executable or an object.
    fn run_source(
        &self,
        source: &[u8],
        headers: &[(OsString, &[u8])],
        given: &[u8],
        kind: Kind,
        target: Option<&Target>,
    ) -> Result<Built, OptionError> {
        let mut options = parse_options(given, Stage::Compile)?.options;
        // The compiler would refuse it too, but only after several copies had been made.
        let header_bytes: usize = headers.iter().map(|(_, text)| text.len()).sum();
        if source.len() + header_bytes > MAX_SOURCE_BYTES {
            return Ok(failure(&CompilerError::LargeSource));
        }
        // Checks report source lines. With line tables, a copy of the source goes in the cache,
        // where debuggers can find it.
        options.line_tables |= self.checks.load(Relaxed);
        if options.line_tables && options.debug_source.is_none() {
            let copy = self.cache.as_ref().and_then(|cache| cache.source_file(source));
            options.debug_source = copy.map(Into::into);
        }
        let headers = headers.iter().map(|(name, text)| (name.clone(), text.to_vec().into()));
        let input = Input::Source { text: source.to_vec().into(), headers: headers.collect() };
        options.nvidia_macros = matches!(target, Some(Target::Gpu { .. }));
        let target = target.filter(|_| kind == Kind::Executable);
        Ok(self.run(Request { input, options, target: target.cloned() }, kind, given))
    }

    /// Gives code for the CPU a file in the cache to be loaded from, where profilers can find it.
    pub(crate) fn with_file(&self, executable: Executable, target: &Target) -> Executable {
        let is_cpu_code = matches!(target, Target::Cpu { .. }) && !executable.code.is_empty();
        let cache = self.cache.as_ref().filter(|_| is_cpu_code);
        Executable { file: cache.and_then(|cache| cache.code_file(&executable.code)), ..executable }
    }

    /// Carries out `request`, and packs the result as a binary of this `kind`.
    fn run(&self, mut request: Request, kind: Kind, options: &[u8]) -> Built {
        request.options.goal = Goal::Description;
        request.options.checks = self.checks.load(Relaxed);
        // Sluice's own tests set this, to try the transformations meant for GPUs with no GPU.
        request.options.gpu_transformations =
            std::env::var_os(sluice_abi::compile::GPU_TRANSFORMATIONS_VARIABLE).is_some();
        let (compiler, Response { log, output, .. }) = match self.respond(&request) {
            Ok(answer) => answer,
            Err(error) => return failure(&error),
        };
        let product = output.map(|output| {
            let native = match (&request.target, &output.executable) {
                (Some(target), Some(code)) if !request.options.checks => {
                    Binary::native_section(&compiler.0, target, code)
                }
                _ => Vec::new(),
            };
            let bitcode = output.bitcode.into_vec();
            let binary = Binary { kind, options: options.to_vec(), bitcode, native };
            let made = output.executable.zip(request.target.as_ref());
            Product { binary, executable: made.map(|(code, target)| self.with_file(code, target)) }
        });
        Built { log, product }
    }

    /// The compiler's response, from the cache if it is there, and which compiler that is.
    fn respond(&self, request: &Request) -> Result<(Identity, Response), CompilerError> {
        let (identity, product) = (self.identity()?, product_name(request.target.as_ref()));
        let encoded = postcard::to_stdvec(request)?;
        let key = Some(identity.key(&encoded));
        Ok((identity, self.load_or_compile(key, &encoded, request.is_for_gpu(), product)?))
    }

    /// The response to an encoded request, which the cache may hold and is to keep under `key`. The
    /// log calls its output `product`.
    pub(crate) fn load_or_compile(
        &self,
        key: Option<Hash>,
        request: &[u8],
        is_for_gpu: bool,
        product: &str,
    ) -> Result<Response, CompilerError> {
        let mut compile_time = None;
        let mut compile = || {
            let started = Instant::now();
            let response = self.compiler.run(request, is_for_gpu);
            log::info!("compiling {product} took {} ms", started.elapsed().as_millis());
            compile_time = Some(started.elapsed());
            response
        };
        let response = match self.cache().zip(key) {
            Some((cache, key)) => {
                cache.load_or_make(key, Duration::from_secs(self.compiler.seconds), compile)
            }
            None => compile(),
        };
        if compile_time.is_none() {
            log::info!("found {product} in the cache");
        }
        let mut response = response?;
        if let Some(executable) = response.output.as_mut().and_then(|it| it.executable.as_mut()) {
            executable.compile_time = compile_time;
        }
        Ok(response)
    }

    pub(crate) fn cache(&self) -> Option<&Cache> {
        self.cache.as_ref()
    }

    pub(crate) fn identity(&self) -> Result<Identity, CompilerError> {
        self.compiler.identity()
    }
}

/// What the log calls the product of a build for `target`.
fn product_name(target: Option<&Target>) -> &'static str {
    match target {
        Some(Target::Cpu { .. }) => "code for the CPU",
        Some(Target::Gpu { .. }) => "code for a GPU",
        None => "bitcode",
    }
}

fn failure(error: &CompilerError) -> Built {
    Built { log: format!("error: {error}\n"), product: None }
}

pub(crate) fn link_request(
    inputs: &[&Binary],
    switches: Vec<String>,
    target: Option<&Target>,
) -> Request {
    Request {
        input: Input::Bitcode(inputs.iter().map(|input| input.bitcode.clone().into()).collect()),
        options: Options { switches, ..Options::default() },
        target: target.cloned(),
    }
}

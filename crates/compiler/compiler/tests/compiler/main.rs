//! Tests of the front end, lowering and linking. `crates/dev/tests` runs what the compiler makes.

mod children;
mod cpu_shapes;
mod cpu_speed;
mod description;
mod enqueue;
mod files;
mod growth;
mod helpers;
mod inputs;
mod linking;
mod nvidia;
mod program;
mod ptx;
mod ptx_branches;
mod ptx_parallel_loops;
mod ptx_speed;
mod suspension;
mod vectoriser;
mod waits;

use sluice_abi::compile::{Input, Request, Response, Simd, Target};
use sluice_compiler::ir::Module;
use sluice_compiler::{Lowered, Result, compile, lower};
use sluice_program_cache::{Stage, parse_options};

const CPU: Target = Target::Cpu { simd: Simd::Avx2, width: None };
const GPU: Target = Target::Gpu { capability: 90 };

/// A request with no target, which stops at LLVM bitcode.
fn request(source: impl AsRef<[u8]>, options: &str) -> Request {
    Request {
        input: Input::Source { text: source.as_ref().to_vec().into(), headers: Vec::new() },
        options: parse_options(options.as_bytes(), Stage::Compile).unwrap().options,
        target: None,
    }
}

fn bitcode(response: Response) -> Vec<u8> {
    response.output.unwrap_or_else(|| panic!("{}", response.log)).bitcode.into_vec()
}

/// *Lowers* bitcode to what the CPU's back end receives: a function for one work-item of each
/// kernel, with the built-in functions inlined.
fn lower_for_cpu(bitcode: &[u8]) -> Result<Lowered> {
    lower::lower(Module::from_bitcode(bitcode)?, &CPU)
}

fn lowered(source: &str, options: &str) -> Lowered {
    lower_for_cpu(&bitcode(compile(&request(source, options)))).unwrap()
}

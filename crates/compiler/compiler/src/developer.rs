//! The command line for those who work on the compiler. It compiles one file, times each stage, and
//! can write out the IR after each.

use std::fs;
use std::path::PathBuf;

use clap::Parser;
use sluice_abi::compile::{Goal, Input, Request, Target};
use sluice_abi::facts::Geometry;
use sluice_compiler::stage;
use sluice_program_cache::{Stage, parse_options};

use crate::Outcome;

/// Prints when each stage of compiling a file ends; `sluice build` shows the results
#[derive(Parser)]
#[command(name = "sluice-compiler")]
struct Arguments {
    /// The source
    file: PathBuf,
    /// `sse`, `avx2`, `avx512`, or a GPU such as `sm_90`
    #[arg(long, default_value = "avx2")]
    target: Target,
    /// How many work-items the CPU runs side by side
    #[arg(long)]
    width: Option<u32>,
    /// Compile for large launches in groups of this size, or with 0,0,0 of the device's choosing
    #[arg(long, value_name = "X,Y,Z", value_delimiter = ',')]
    group: Vec<u32>,
    /// Stop at the description of the kernels, as a build for the CPU does
    #[arg(long, conflicts_with = "group")]
    describe: bool,
    /// Add the checks of `sluice check`
    #[arg(long)]
    check: bool,
    /// Write the IR after each stage, and then the code, into this directory
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Build options, as for `clBuildProgram`
    #[arg(last = true)]
    options: Vec<String>,
}

pub fn run() -> Outcome {
    let Arguments { file, target, width, group, describe, check, dump, options } =
        Arguments::parse();
    let text =
        fs::read(&file).map_err(|cause| format!("cannot read `{}`: {cause}", file.display()))?;
    let mut request = Request {
        input: Input::Source { text: text.into(), headers: Vec::new() },
        options: parse_options(options.join(" ").as_bytes(), Stage::Compile)?.options,
        target: Some(match target {
            Target::Cpu { simd, .. } => Target::Cpu { simd, width },
            gpu => gpu,
        }),
    };
    if describe {
        request.options.goal = Goal::Description;
    } else if !group.is_empty() {
        let size = [0, 1, 2].map(|dim| group.get(dim).copied().unwrap_or(1));
        request.options.goal = Goal::Preview(Geometry::typical(size));
    }
    request.options.checks = check;
    request.options.line_tables |= check;
    dump.iter().try_for_each(fs::create_dir_all)?;
    stage::trace(dump.clone());

    let response = sluice_compiler::compile(&request);
    eprint!("{}", response.log);
    let executable = response.output.and_then(|output| output.executable);
    let executable = executable.ok_or("the build failed")?;
    Ok(dump.iter().try_for_each(|directory| fs::write(directory.join("code"), &executable.code))?)
}

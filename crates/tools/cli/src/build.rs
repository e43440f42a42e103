//! `sluice build`: compiles a file of OpenCL C with no host program, and prints a report on how its
//! kernels were vectorised, or their code.
//!
//! A `Builder` runs the compiler, a separate program that lies beside the driver's library
//! (`driver::find`). Its response has the build log, and in `shown` the report or the code. A
//! `Failure` is a message with an exit status: `misuse` is for a wrong command line, and `found`
//! for a fault in the source. `terminal::say` writes to standard error.

use std::ffi::OsString;
use std::path::PathBuf;

use sluice_abi::compile::{COMPILER_NAME, Input, Options, Request, Show, Target};
use sluice_program_cache::{Builder, Stage, parse_words};
use sluice_settings::Width;

use crate::failure::Failure;
use crate::{driver, settings, terminal};

/// What PTX is made for on a machine with no GPU.
const USUAL_GPU: Target = Target::Gpu { capability: 90 };

#[derive(clap::Args)]
pub struct Arguments {
    /// Build for this machine's device; with no GPU, `gpu` means sm_90 [default: cpu]
    #[arg(long, value_parser = ["cpu", "gpu"], ignore_case = true, conflicts_with = "target")]
    device: Option<String>,

    /// Build for `sse`, `avx2`, `avx512`, or a GPU such as `sm_80`
    #[arg(long)]
    target: Option<Target>,

    /// Print the code instead of the report; `ptx` builds for a GPU
    #[arg(long, value_name = "FORM")]
    emit: Option<Form>,

    /// The OpenCL C source
    file: PathBuf,

    /// Build options, as for clBuildProgram: -DN=4 -I headers -cl-std=CL2.0
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "BUILD OPTION")]
    options: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Form {
    Ir,
    Asm,
    Ptx,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let (file, options, target) = (&arguments.file, arguments.options()?, arguments.target()?);
    let source = std::fs::read(file)
        .map_err(|cause| Failure::misuse(format!("cannot read `{}`: {cause}", file.display())))?;
    let settings = settings::read(&[])?;
    let builder =
        Builder::new(driver::find()?.with_file_name(COMPILER_NAME), &settings).without_cache();
    let input = Input::Source { text: source.into(), headers: Vec::new() };
    let request = Request { input, options, target: Some(target) };
    let response = builder.inspect(&request).map_err(Failure::new)?;
    terminal::say(&response.log);
    let Some(executable) = response.output.and_then(|output| output.executable) else {
        return Err(Failure::found(format!("`{}` does not build", file.display())));
    };
    if executable.program.kernels.is_empty() {
        terminal::say(&format!("warning: `{}` has no kernel\n", file.display()));
    }
    terminal::print(&response.shown)
}

impl Arguments {
    fn options(&self) -> Result<Options, Failure> {
        let words = self.options.iter().map(|word| word.as_encoded_bytes());
        if let Some(late) = self.options.iter().find(|it| it.as_encoded_bytes().starts_with(b"--"))
        {
            return Err(Failure::misuse(format!(
                "`{}` is not a build option; the command's own flags go before those",
                late.display()
            )));
        }
        let parsed = parse_words(words.map(<[u8]>::to_vec).collect(), Stage::Compile);
        let options = parsed.map_err(Failure::misuse)?.options;
        let show = match self.emit {
            None => Show::Report,
            Some(Form::Ir) => Show::Ir,
            Some(Form::Asm | Form::Ptx) => Show::Assembly,
        };
        Ok(Options {
            line_tables: options.line_tables || show == Show::Report,
            file: Some(self.file.clone().into()),
            show: Some(show),
            ..options
        })
    }

    fn target(&self) -> Result<Target, Failure> {
        let settings = settings::read(&[])?;
        let wants_ptx = self.emit == Some(Form::Ptx);
        let on_gpu = self.device.as_ref().map_or(wants_ptx, |it| it.eq_ignore_ascii_case("gpu"));
        let width = settings.vector_width.map(|Width(lanes)| lanes);
        let target = match &self.target {
            Some(Target::Cpu { simd, .. }) => Target::Cpu { simd: *simd, width },
            Some(gpu) => gpu.clone(),
            None if on_gpu => {
                let gpus = sluice_backends::gpus().map(|gpus| gpus.usable).unwrap_or_default();
                gpus.first().map_or(USUAL_GPU, |gpu| gpu.target().clone())
            }
            None => sluice_backends::cpu(&settings).target().clone(),
        };
        if wants_ptx && matches!(target, Target::Cpu { .. }) {
            return Err(Failure::misuse("`--emit ptx` is for a GPU; a CPU has `--emit asm`"));
        }
        Ok(target)
    }
}

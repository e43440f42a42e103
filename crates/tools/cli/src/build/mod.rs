//! `sluice build`: compiles a file of OpenCL C with no host program, and prints a report on how its
//! kernels were vectorised, or their code.
//!
//! A `Builder` runs the compiler, a separate program. Its response has the build log, and in
//! `shown` the report or the code. A `Failure` is a message with an exit status: `misuse` is for a
//! wrong command line, and `found` for a fault in the source. `terminal::say` writes to standard
//! error.

mod group;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use sluice_abi::compile::{Goal, Input, Options, Request, Show, Target};
use sluice_program_cache::{OptionError, Stage, parse_words, split_words};
use sluice_settings::Width;

use self::group::Group;
use crate::failure::Failure;
use crate::{compiler, settings, terminal};

/// The build options of `NAME.cl` may be kept in `NAME.options`.
pub const OPTIONS_EXTENSION: &str = "options";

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

    /// Show the code for a launch in groups of this size, such as 256 or 16,16; zeros leave it to
    /// the device
    #[arg(long, value_name = "X[,Y[,Z]]")]
    group: Option<Group>,

    /// The OpenCL C source; for NAME.cl, build options are first read from NAME.options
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
    arguments.group.map_or(Ok(()), Group::check)?;
    let source = std::fs::read(file).map_err(|cause| cannot_read(file, &cause))?;
    let builder = compiler::builder()?.without_cache();
    let input = Input::Source { text: source.into(), headers: Vec::new() };
    let request = Request { input, options, target: Some(target.clone()) };
    let response = builder.inspect(&request).map_err(Failure::new)?;
    terminal::say(&response.log);
    let Some(executable) = response.output.as_ref().and_then(|output| output.executable.as_ref())
    else {
        return Err(Failure::found(format!("`{}` does not build", file.display())));
    };
    if executable.program.kernels.is_empty() {
        terminal::say(&format!("warning: `{}` has no kernel\n", file.display()));
    }
    match arguments.group {
        Some(group) => terminal::print(&group.show(&builder, &request, &target, &response)?),
        None => terminal::print(&response.shown),
    }
}

/// The options that are kept beside `file`, if any, and how many of them are `-I`.
fn stored_options(file: &Path) -> Result<(Vec<Vec<u8>>, usize), Failure> {
    let path = file.with_extension(OPTIONS_EXTENSION);
    let text = match std::fs::read(&path) {
        Ok(text) if path != file => text,
        Err(cause) if cause.kind() != ErrorKind::NotFound => {
            return Err(cannot_read(&path, &cause));
        }
        _ => return Ok(Default::default()),
    };
    let unusable = |cause| Failure::misuse(format!("in `{}`: {cause}", path.display()));
    let words = split_words(&text).ok_or(OptionError::OpenQuote).map_err(unusable)?;
    let parsed = parse_words(words.clone(), Stage::Compile).map_err(unusable)?;
    if !words.is_empty() {
        terminal::say(&format!("note: using the options in `{}`\n", path.display()));
    }
    Ok((words, parsed.options.include_dirs.len()))
}

fn cannot_read(path: &Path, cause: &io::Error) -> Failure {
    Failure::misuse(format!("cannot read `{}`: {cause}", path.display()))
}

impl Arguments {
    fn options(&self) -> Result<Options, Failure> {
        if let Some(late) = self.options.iter().find(|it| it.as_encoded_bytes().starts_with(b"--"))
        {
            return Err(Failure::misuse(format!(
                "`{}` is not a build option; the command's own flags go before those",
                late.display()
            )));
        }
        let (mut words, stored_dirs) = stored_options(&self.file)?;
        words.extend(self.options.iter().map(|word| word.as_encoded_bytes().to_vec()));
        let mut options = parse_words(words, Stage::Compile).map_err(Failure::misuse)?.options;
        // Stored paths start from the file's folder, so that the folder can be moved.
        for directory in &mut options.include_dirs[..stored_dirs] {
            *directory = self.file.parent().unwrap_or(Path::new("")).join(&directory).into();
        }
        let show = match self.emit {
            None => Show::Report,
            Some(Form::Ir) => Show::Ir,
            Some(Form::Asm | Form::Ptx) => Show::Assembly,
        };
        Ok(Options {
            line_tables: options.line_tables || show == Show::Report,
            file: Some(self.file.clone().into()),
            show: Some(show),
            goal: if self.group.is_some() { Goal::Description } else { Goal::WholeProgram },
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

//! Gets the vectoriser's remarks on each *variant* that ran, which is a kernel's code for some
//! facts of its launch.
//!
//! Remarks need line tables, which the application's builds lack. Adding them there would change
//! what is traced: every kernel would miss the cache, and take longer to compile. So once the
//! application has ended, its sources are compiled again, with line tables and for the same facts.

use std::collections::HashMap;
use std::num::NonZero;
use std::path::Path;
use std::sync::{Mutex, Once, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use sluice_abi::compile::{
    Goal, Input, MAX_SOURCE_BYTES, Options, Request, Response, Show, Target,
};
use sluice_abi::observe::LoadedCode;
use sluice_abi::report::{self, KernelReport};
use sluice_os::lock;
use sluice_program_cache::{Binary, Builder, Stage, parse_options};
use sluice_timeline::{Kernel, Program, Remark, Source};

use crate::compiler;
use crate::terminal::say;

/// No variant is begun after this long. The slowest kernels come first, and the cache keeps what
/// has been done for the next trace.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// After this long, the user is told what the wait is for.
const PATIENCE: Duration = Duration::from_secs(2);

/// Why a variant gets no remarks.
type Reason = String;

/// Gives each variant of `kernels` its outcome and its remarks, on a thread for each core.
pub fn add(builder: &Builder, kernels: &mut [Kernel]) {
    // The variants of one program share its build.
    let (mut indices, mut tasks) = (HashMap::new(), Vec::new());
    for Kernel { name, program, variants, .. } in kernels {
        for variant in variants {
            let Some(code) = variant.code.clone() else { continue };
            let Some(program) = program.as_deref() else {
                variant.outcome = "no remarks: its program was not recorded".into();
                continue;
            };
            let next = indices.len();
            let build = *indices.entry((&raw const *program, code.target.clone())).or_insert(next);
            tasks.push((&*name, program, build, code, variant));
        }
    }
    let builds = Vec::from_iter(indices.values().map(|_| OnceLock::new()));

    let (thread_count, started, notice) = (tasks.len(), Instant::now(), Once::new());
    let tasks = Mutex::new(tasks.into_iter());
    let next_task = || lock(&tasks).next();
    let work = || {
        while let Some((name, program, build, code, variant)) = next_task() {
            if started.elapsed() > PATIENCE {
                notice.call_once(|| say("sluice: compiling for the vectoriser's remarks\n"));
            }
            let report = if started.elapsed() < TIME_LIMIT {
                let built = builds[build].get_or_init(|| rebuild(builder, program, &code.target));
                built.as_ref().map_err(Clone::clone).and_then(|it| report(builder, it, name, code))
            } else {
                Err("time ran out; another trace will get further".into())
            };
            (variant.outcome, variant.remarks) = match report {
                Ok(report) => explain(program, report),
                Err(reason) => (format!("no remarks: {reason}"), Vec::new()),
            };
        }
    };
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| {
        for _ in 1..cores.min(thread_count) {
            // This thread does all the work if no other can be started.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
}

/// Builds `program` as the driver did, but with line tables.
fn rebuild(builder: &Builder, program: &Program, target: &Target) -> Result<Response, Reason> {
    let mut request = match program {
        Program::Source(source) => compile_request(source, 0)?,
        _ => {
            let pieces = program.pieces().into_iter().enumerate();
            let objects = pieces.map(|(index, piece)| Ok(bitcode(builder, piece, index)?.into()));
            let input = Input::Bitcode(objects.collect::<Result<_, Reason>>()?);
            Request { input, options: Options::default(), target: None }
        }
    };
    request.target = Some(target.clone());
    (request.options.goal, request.options.show) = (Goal::Description, Some(Show::Report));
    succeeded(builder.inspect(&request))
}

/// The bitcode of the piece at `index` in a program.
fn bitcode(builder: &Builder, piece: &Program, index: usize) -> Result<Vec<u8>, Reason> {
    match piece {
        Program::Source(source) => {
            let compiled = succeeded(builder.inspect(&compile_request(source, index)?))?;
            Ok(compiled.output.map(|output| output.bitcode.into_vec()).unwrap_or_default())
        }
        Program::Binary(bytes) => {
            Ok(Binary::decode(bytes).map_err(|cause| cause.to_string())?.bitcode().to_vec())
        }
        Program::Linked(_) => unreachable!("a piece is not linked from others"),
    }
}

fn compile_request(source: &Source, index: usize) -> Result<Request, Reason> {
    let Source { text, options, headers, directory } = source;
    let given = parse_options(options, Stage::Compile).map_err(|cause| cause.to_string())?.options;
    // The compiler also looks in the working directory, which may not be the application's now.
    let searched =
        given.include_dirs.iter().map(|it| directory.join(it)).chain([directory.clone()]);
    let options = Options {
        include_dirs: searched.map(Into::into).collect(),
        line_tables: true,
        debug_source: None,
        file: Some(directory.join(piece_name(index)).into()),
        ..given
    };
    let headers = headers.iter().map(|(name, text)| (name.clone(), text.to_vec().into()));
    let input = Input::Source { text: text.to_vec().into(), headers: headers.collect() };
    Ok(Request { input, options, target: None })
}

/// What the compiler is to call the piece at `index`, so that its remarks can be told apart.
fn piece_name(index: usize) -> String {
    format!("<source {}>", index + 1)
}

fn succeeded(result: Result<Response, impl ToString>) -> Result<Response, Reason> {
    let response = result.map_err(|cause| cause.to_string())?;
    if response.output.is_some() {
        return Ok(response);
    }
    let error = response.log.lines().find_map(|line| Some(line.split_once("error: ")?.1));
    Err(format!("it no longer builds: {}", error.unwrap_or(&response.log)))
}

/// The compiler's report on the kernel of this `name`, in `code` that is made from `built`.
fn report(
    builder: &Builder,
    built: &Response,
    name: &str,
    code: LoadedCode,
) -> Result<KernelReport, Reason> {
    let reports = match compiler::on_demand(built).zip(code.variant) {
        Some(((bitcode, _), variant)) => {
            let show = Some(Show::Report);
            succeeded(compiler::variant(builder, bitcode, &code.target, variant, show))?.reports
        }
        None => built.reports.clone(),
    };
    let found = reports.into_iter().find(|report| report.kernel == name);
    found.ok_or_else(|| "its source has changed since it was built".into())
}

/// The outcome and the remarks, with their lines quoted.
fn explain(program: &Program, report: KernelReport) -> (String, Vec<Remark>) {
    let KernelReport { mut outcome, remarks, .. } = report;
    let pieces = program.pieces();
    if remarks.is_empty() && pieces.iter().all(|piece| piece.source().is_none()) {
        outcome += "; a program from a binary has no lines to remark on";
    }
    let mut quoted = Vec::new();
    for same_file in remarks.chunk_by(|one, next| one.file == next.file) {
        let (file, text) = find_file(&pieces, &same_file[0].file);
        let text = String::from_utf8_lossy(&text);
        let lines = if renumbers_lines(&text) { Vec::new() } else { text.lines().collect() };
        quoted.extend(same_file.iter().map(|report::Remark { line, message, .. }| {
            let text = lines.get((*line as usize).wrapping_sub(1)).unwrap_or(&"");
            let text = text.trim().replace('\t', " ");
            Remark { file: file.clone(), line: *line, message: message.clone(), text }
        }));
    }
    (outcome, quoted)
}

/// What to call the file that the compiler spelt as `path`, and its text if that can be had.
fn find_file(pieces: &[&Program], path: &str) -> (Option<String>, Vec<u8>) {
    for (index, piece) in pieces.iter().enumerate() {
        let Some(Source { text, headers, .. }) = piece.source() else { continue };
        if Path::new(path).ends_with(piece_name(index)) {
            return ((pieces.len() > 1).then(|| piece_name(index)), text.to_vec());
        }
        if let Some((name, text)) = headers.iter().find(|(name, _)| Path::new(path).ends_with(name))
        {
            return (Some(name.display().to_string()), text.to_vec());
        }
    }
    // A `#line` directive may name anything, such as a pipe.
    let is_source =
        |file: std::fs::Metadata| file.is_file() && file.len() <= MAX_SOURCE_BYTES as u64;
    let text = std::fs::metadata(path).is_ok_and(is_source).then(|| std::fs::read(path));
    (Some(path.into()), text.and_then(Result::ok).unwrap_or_default())
}

/// Whether `text` has a `#line` directive that names no file, after which the compiler's numbers
/// are not those of its lines.
fn renumbers_lines(text: &str) -> bool {
    let directives = text.lines().filter_map(|line| line.trim_start().strip_prefix('#'));
    directives
        .map(|it| it.trim().trim_start_matches("line").trim())
        .any(|it| it.parse::<u32>().is_ok())
}

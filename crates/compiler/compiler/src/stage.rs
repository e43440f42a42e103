//! The hook that runs after each stage of the compiler. It verifies the IR in a debug build, and on
//! request notes the time and writes out the IR.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use sluice_abi::compile::{DUMP_VARIABLE, Goal, Input, Request};
use sluice_os::lock;

use crate::ir::Module;

struct Trace {
    directory: Option<PathBuf>,
    times: Box<dyn Write + Send>,
    start: Instant,
    count: u32,
}

static TRACE: Mutex<Option<Trace>> = Mutex::new(None);

/// Prints the time at which each later stage ends, and writes its IR under `directory`.
pub fn trace(directory: Option<PathBuf>) {
    start(directory, io::stderr());
}

/// If [`DUMP_VARIABLE`] is set, traces the stages of `request` into a new directory under that one.
pub fn dump(request: &Request) -> io::Result<()> {
    let Some(parent) = std::env::var_os(DUMP_VARIABLE) else { return Ok(()) };
    let name = match &request.options.goal {
        Goal::Variant(variant) => &variant.kernel,
        _ => "program",
    };
    fs::create_dir_all(&parent)?;
    let directory = Path::new(&parent).join(format!("{name}-{}", sluice_os::now()));
    fs::create_dir(&directory)?;
    fs::write(directory.join("options"), format!("{:#?}\n", request.options))?;
    if let Input::Source { text, .. } = &request.input {
        fs::write(directory.join("source.cl"), text.as_slice())?;
    }
    let times = File::create(directory.join("times"))?;
    start(Some(directory), times);
    Ok(())
}

fn start(directory: Option<PathBuf>, times: impl Write + Send + 'static) {
    let (times, start) = (Box::new(times), Instant::now());
    *lock(&TRACE) = Some(Trace { directory, times, start, count: 0 });
}

/// Marks the end of the stage `name`, which leaves no IR.
pub fn done_without_ir(name: &str) {
    if let Some(Trace { times, start, .. }) = &mut *lock(&TRACE) {
        // A lost line of a developer's trace is no reason to fail a build.
        _ = writeln!(times, "{:8.1} ms  {name}", start.elapsed().as_secs_f64() * 1e3);
    }
}

/// Marks the end of the stage `name`.
///
/// # Panics
/// In a debug build, if the stage left invalid IR.
pub fn done(name: &str, module: &Module) {
    done_without_ir(name);
    if let Some(Trace { directory: Some(directory), count, start, .. }) = &mut *lock(&TRACE) {
        let (path, writing) = (directory.join(format!("{count:02}-{name}.ll")), Instant::now());
        if let Err(error) = fs::write(&path, module.to_string()) {
            eprintln!("cannot write `{}`: {error}", path.display());
        }
        *count += 1;
        // The times are those of compiling alone.
        *start += writing.elapsed();
    }
    if cfg!(debug_assertions)
        && let Err(error) = module.verify()
    {
        panic!("invalid IR after the stage `{name}`: {error}");
    }
}

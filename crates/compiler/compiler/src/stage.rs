//! The hook that runs after each stage of the compiler. It verifies the IR in a debug build, and on
//! request prints the time and writes out the IR.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use crate::ir::Module;

struct Trace {
    directory: Option<PathBuf>,
    start: Instant,
    count: AtomicU32,
}

static TRACE: OnceLock<Trace> = OnceLock::new();

/// Prints the time at which each later stage ends, and writes its IR under `directory`.
pub fn trace(directory: Option<PathBuf>) {
    TRACE.get_or_init(|| Trace { directory, start: Instant::now(), count: AtomicU32::new(0) });
}

/// Marks the end of the stage `name`, which leaves no IR.
pub fn done_without_ir(name: &str) {
    if let Some(trace) = TRACE.get() {
        eprintln!("{:8.1} ms  {name}", trace.start.elapsed().as_secs_f64() * 1e3);
    }
}

/// Marks the end of the stage `name`.
///
/// # Panics
/// In a debug build, if the stage left invalid IR.
pub fn done(name: &str, module: &Module) {
    done_without_ir(name);
    if let Some(Trace { directory: Some(directory), count, .. }) = TRACE.get() {
        let number = count.fetch_add(1, Ordering::Relaxed);
        let path = directory.join(format!("{number:02}-{name}.ll"));
        if let Err(error) = std::fs::write(&path, module.to_string()) {
            eprintln!("cannot write `{}`: {error}", path.display());
        }
    }
    if cfg!(debug_assertions)
        && let Err(error) = module.verify()
    {
        panic!("invalid IR after the stage `{name}`: {error}");
    }
}

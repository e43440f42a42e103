//! The compiler's program, `sluice-compiler`, which the runtime starts for each build.
//!
//! With no arguments it reads one serialised request from standard input, and writes the response
//! to standard output; `sluice_abi::compile` defines both. A panic or a fatal error of LLVM ends it
//! with a message on standard error, which the runtime puts in the build log.
//!
//! With arguments it is a tool for Sluice's developers, which [`developer`] implements.

mod developer;
mod watchdog;

use std::error::Error;
use std::io::{self, Read, Write};
use std::process::ExitCode;

use sluice_abi::compile::{BuildLimits, RELEASE, RELEASE_VARIABLE, Request};
use sluice_compiler::limits::give_up;
use sluice_os::{memory, process};

/// How much more than it needs the allocator takes at a time. By default it makes hundreds of
/// system calls in a small build.
const HEAP_STEP: i32 = 32 << 20;

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

fn main() -> ExitCode {
    // SAFETY: there is no other thread yet.
    unsafe { memory::grow_heap_in_steps_of(HEAP_STEP) };
    let outcome = if std::env::args_os().len() > 1 {
        watchdog::run(None, developer::run).unwrap_or_else(|error| Err(error.into()))
    } else {
        serve()
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// Answers the request on standard input, within the limits of time and memory that come with it.
fn serve() -> Outcome {
    // The runtime passes its version number, which differs from the compiler's if Sluice was
    // upgraded while the application was running. `give_up` prints the message and exits.
    if let Ok(other) = std::env::var(RELEASE_VARIABLE)
        && other != RELEASE
    {
        give_up(format_args!(
            "the program has loaded Sluice {other}, but the compiler is now that of {RELEASE}; \
             restart the program"
        ));
    }
    let mut request = Vec::new();
    io::stdin().read_to_end(&mut request)?;
    let (request, limits): (Request, BuildLimits) = postcard::from_bytes(&request)
        .map_err(|_| "standard input holds no request; see `sluice-compiler --help`")?;
    watchdog::run(Some(limits), move || respond(&request))?
}

fn respond(request: &Request) -> Outcome {
    let mut output = io::stdout().lock();
    output.write_all(&postcard::to_stdvec(&sluice_compiler::compile(request))?)?;
    output.flush()?;
    // This spares the time that LLVM's destructors would take.
    process::exit_at_once(0)
}

//! The compiler's program, `sluice-compiler`, which the runtime starts when it needs code.
//!
//! With no arguments it is a [`server`] for the runtime's requests. A panic or a fatal error of
//! LLVM ends it with a message on standard error, which the runtime passes on to the application.
//!
//! With arguments it is a tool for Sluice's developers, which [`developer`] implements.

mod developer;
mod server;
mod watchdog;

use std::error::Error;
use std::process::ExitCode;

use sluice_os::{helper, memory};

/// How much more than it needs the allocator takes at a time. By default it makes hundreds of
/// system calls in a small build.
const HEAP_STEP: i32 = 32 << 20;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> ExitCode {
    // SAFETY: there is no other thread yet.
    unsafe { memory::grow_heap_in_steps_of(HEAP_STEP) };
    let outcome = if std::env::args_os().len() > 1 {
        watchdog::run(None, developer::run).unwrap_or_else(|error| Err(error.into()))
    } else {
        // SAFETY: nothing has opened a file yet.
        unsafe { helper::settle_in() };
        server::run()
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

//! A watchdog, which ends the compiler's process when it passes its limit of time or memory,
//! overflows its stack, or outlives the application that asked for the build.
//!
//! LLVM cannot be interrupted. So the work is done on a second thread, while the first polls the
//! limits and, if one is passed, calls `give_up`, which prints the reason and exits.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};
use std::{io, thread};

use sluice_abi::compile::BuildLimits;
use sluice_compiler::STACK_BYTES;
use sluice_compiler::limits::give_up;
use sluice_os::{crash, helper, process, resident};
use sluice_settings::name::{BUILD_MEMORY, BUILD_SECONDS};

/// How often the limits are polled.
const TICK: Duration = Duration::from_millis(20);
/// A tick counts as at most this. If it took longer, the process was stopped, as by Ctrl-Z.
const LONGEST_TICK: Duration = Duration::from_secs(1);

/// Runs `job` on a thread with a large stack, and returns its result. `limits`, if there are
/// any, give the limits and the application's process id.
pub fn run<T: Send + 'static>(
    limits: Option<BuildLimits>,
    job: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    // SAFETY: the handler calls only `give_up`, which allocates nothing.
    unsafe { crash::catch(refuse_deep_nesting) };
    // What earlier requests have left does not count.
    let kept_bytes = resident::anonymous_bytes().unwrap_or(0);
    let (sender, result) = channel();
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || _ = sender.send(job()))?;
    let mut spent = Duration::ZERO;
    loop {
        let start = Instant::now();
        match result.recv_timeout(TICK) {
            Ok(value) => return Ok(value),
            Err(RecvTimeoutError::Timeout) => spent += start.elapsed().min(LONGEST_TICK),
            // The job has panicked, and the panic's message has been printed.
            Err(RecvTimeoutError::Disconnected) => {
                return Err(io::Error::other("this is a fault in Sluice"));
            }
        }
        if let Some(limits) = &limits {
            enforce(limits, spent, kept_bytes);
        }
    }
}

fn enforce(limits: &BuildLimits, spent: Duration, kept_bytes: u64) {
    let &BuildLimits { application, seconds, memory_bytes, .. } = limits;
    // The application's forked children keep the socket open, and a zombie still exists.
    if helper::is_abandoned() || !process::exists(application) {
        give_up(format_args!("the application has ended"));
    }
    if spent.as_secs() >= seconds {
        give_up(format_args!(
            "the compiler passed its limit of {seconds} s; `{BUILD_SECONDS}` sets another"
        ));
    }
    // A limit on address space would count each thread's whole stack, used or not.
    if resident::anonymous_bytes()
        .is_some_and(|bytes| bytes.saturating_sub(kept_bytes) > memory_bytes)
    {
        let mebibytes = memory_bytes >> 20;
        give_up(format_args!(
            "the compiler passed its limit of {mebibytes} MiB; `{BUILD_MEMORY}` sets another"
        ));
    }
}

/// Clang and LLVM recurse on a program's structure in too many places to count its depth, so the
/// overflow itself is caught.
fn refuse_deep_nesting() -> ! {
    give_up(format_args!(
        "an expression, statement or type is nested too deeply for the compiler's stack of {} MiB",
        STACK_BYTES >> 20
    ))
}

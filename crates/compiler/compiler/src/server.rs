//! Answers the runtime's requests, one after another. `sluice_abi::compile` defines the protocol.
//!
//! Invariant: a response does not depend on the requests before it.
//!
//! Each request gets a new thread, and so a new LLVM context. The process ends rather than take a
//! request that an earlier one could affect, or once it holds much memory, since contexts are never
//! freed. The runtime then starts another.

use std::io::{self, BufRead, Read, Write};
use std::time::{Duration, Instant};

use sluice_abi::compile::{BuildLimits, RELEASE, RELEASE_VARIABLE, RESPONSE, Request};
use sluice_compiler::limits::give_up;
use sluice_os::{helper, process, resident};

use crate::{Outcome, watchdog};

/// A process that holds more than this between requests ends.
const MOST_KEPT_BYTES: u64 = 128 << 20;
/// How often an idle process looks whether the application is still there. The socket alone does
/// not tell, since the application's forked children keep it open.
const IDLE_TICK: Duration = Duration::from_millis(100);

const NO_REQUEST: &str = "standard input holds no request; see `sluice-compiler --help`";

/// Serves the requests on standard input, each within the limits that come with it.
pub fn run() -> Outcome {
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
    let mut next = Some(receive()?.ok_or(NO_REQUEST)?);
    while let Some((request, limits)) = next {
        let is_for_gpu = request.is_for_gpu();
        watchdog::run(Some(limits), move || respond(&request))??;
        next =
            if is_fit_for_more(is_for_gpu) && await_request(&limits) { receive()? } else { None };
    }
    // This spares the time that LLVM's destructors would take.
    process::exit_at_once(0)
}

/// The next request, or `None` if the input has ended.
fn receive() -> Outcome<Option<(Request, BuildLimits)>> {
    let (mut input, mut length, mut bytes) = (io::stdin().lock(), String::new(), Vec::new());
    if input.read_line(&mut length).map_err(|_| NO_REQUEST)? == 0 {
        return Ok(None);
    }
    input.take(length.trim_end().parse().map_err(|_| NO_REQUEST)?).read_to_end(&mut bytes)?;
    Ok(Some(postcard::from_bytes(&bytes).map_err(|_| NO_REQUEST)?))
}

fn respond(request: &Request) -> Outcome {
    let response = postcard::to_stdvec(&sluice_compiler::compile(request))?;
    let heading = format!("\n{RESPONSE}{}\n", response.len());
    let mut output = io::stdout().lock();
    output.write_all(&[heading.as_bytes(), &response].concat())?;
    Ok(output.flush()?)
}

/// The runtime sends requests for a GPU, which all tune LLVM alike, to servers of their own.
fn is_fit_for_more(is_for_gpu: bool) -> bool {
    (is_for_gpu || !sluice_compiler::has_tuned_llvm())
        && resident::anonymous_bytes().is_some_and(|bytes| bytes <= MOST_KEPT_BYTES)
}

/// Returns whether there is input, or false once the process has been idle for long enough.
fn await_request(&BuildLimits { application, idle, .. }: &BuildLimits) -> bool {
    let start = Instant::now();
    while start.elapsed() < idle && process::exists(application) {
        if helper::await_input(IDLE_TICK) {
            return true;
        }
    }
    false
}

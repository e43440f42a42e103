//! Speculative compilation: makes code for a kernel before its first launch, on a spare core.
//!
//! Many applications set up all their kernels, and then launch them one after another. A kernel
//! that has been given an argument is *expected*, as is a GPU's large one whose groups have been asked
//! about. While a launch waits for the compiler,
//! the kernels that are still expected are compiled in the background too. So an application that
//! sets arguments just before each launch, or whose code is all in the cache, pays nothing.
//!
//! Only kernels whose launch can be foreseen take part: those that would get much the same code for
//! any large launch. A wrong guess wastes one compilation, and the launch then gets its own.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use sluice_os::{PerProcess, lock};

use super::OnDemand;
use crate::compile_threads::{self, Urgency, spare_cores};

/// Beyond this many expected kernels one is forgotten, which bounds the list.
const MOST_EXPECTED: usize = 64;

#[derive(Default)]
struct Expected {
    kernels: Vec<Candidate>,
    /// Whether a task to start the next of them is queued or running.
    is_compiling: bool,
}

struct Candidate {
    code: Weak<OnDemand>,
    /// Its index in that program.
    kernel: usize,
    instructions: u32,
}

/// Notes that the kernel at this index of `code` has been given an argument.
#[cold]
pub(super) fn expect(code: &Arc<OnDemand>, kernel: usize) {
    let kernels = &mut expected().kernels;
    if kernels.len() == MOST_EXPECTED {
        kernels.remove(0);
    }
    let instructions = code.source.program.kernels[kernel].instructions;
    kernels.push(Candidate { code: Arc::downgrade(code), kernel, instructions });
}

/// Starts to compile the expected kernels, for as long as a launch is waiting for the compiler.
/// After that, they would take a core from the kernels that run.
pub(super) fn compile_expected() {
    if spare_cores() > 0 && !std::mem::replace(&mut expected().is_compiling, true) {
        queue_next();
    }
}

/// Queues a task that starts the next guess once a thread is free for it.
fn queue_next() {
    compile_threads::run(Urgency::Speculative, |thread| {
        let goes_on = thread.is_ok() && compile_threads::is_awaited();
        let mut expected = expected();
        // With the shortest job first, the most are ready in time.
        expected.kernels.sort_by_key(|it| Reverse(it.instructions));
        let next = expected.kernels.pop_if(|_| goes_on);
        expected.is_compiling = next.is_some();
        drop(expected);
        let Candidate { code, kernel, .. } = next?;
        code.upgrade().inspect(|code| code.variants[kernel].compile_ahead());
        queue_next();
        None
    });
}

fn expected() -> MutexGuard<'static, Expected> {
    static EXPECTED: PerProcess<Mutex<Expected>> = PerProcess::empty();
    lock(EXPECTED.get(Mutex::default))
}

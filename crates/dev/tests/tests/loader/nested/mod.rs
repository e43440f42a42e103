//! Tests of device-side enqueue, in which a *parent* kernel enqueues *child* kernels, and the
//! helpers that they share.

mod batches;
mod blocks;
mod events;
mod limits;
mod polls;
mod queues;
mod random_trees;
mod refusals;
mod tight_trees;
mod waiting_groups;
mod waits;

use sluice_tests::sys::*;
use sluice_tests::{Buffer, Cl, Event, Range};

/// Short names, for every kernel in these tests.
const PRELUDE: &str = "
    #define Q get_default_queue()
    #define NOW CLK_ENQUEUE_FLAGS_NO_WAIT
    #define LATER CLK_ENQUEUE_FLAGS_WAIT_KERNEL
    #define ONE ndrange_1D(1)
    #line 0
";

/// Launches `run(global int *out)` from `source`, with a default queue and `count` zeros.
fn launch(cl: &Cl, source: &str, range: impl Into<Range>, count: usize) -> (Event, Buffer<i32>) {
    std::mem::forget(cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT));
    let kernel = cl.program([PRELUDE, source].concat(), "-cl-std=CL2.0 -g").kernel("run");
    let out = cl.zeroed(count);
    (cl.queue.launch(kernel.args(&[&out]), range, &[]), out)
}

/// The same, for a launch that must succeed. Returns what it leaves in `out`.
#[track_caller]
fn run(cl: &Cl, source: &str, range: impl Into<Range>, count: usize) -> Vec<i32> {
    let (event, out) = launch(cl, source, range, count);
    event.wait();
    cl.read(&out)
}

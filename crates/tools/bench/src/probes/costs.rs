//! Benchmarks of an OpenCL runtime's own overheads, in microseconds: launches, callbacks, transfers
//! and start-up. Most launch a kernel that only counts, so that nothing else takes time.
//!
//! `median_time` repeats a timing, and gives the median after a warm-up. The counting kernel's
//! `verified` passes a figure on only if every launch has run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::{Result, ensure};
use opencl_sys::CL_TRUE;

use super::programs::{self, CountingKernel, MATHS_WORDS};
use crate::cl::{Context, HostArray};
use crate::device::DeviceLocation;
use crate::statistics::{median_time, microseconds, timed};

/// The median time of each of the `operations` that `step` does.
fn time_each(
    context: &Context,
    operations: u32,
    mut step: impl FnMut(&CountingKernel) -> Result<()>,
) -> Result<f64> {
    let counter = CountingKernel::new(context)?;
    let time = median_time(|| timed(|| step(&counter)))?;
    counter.verified(time / f64::from(operations), &context.queue)
}

pub fn launch_then_finish(context: &Context) -> Result<f64> {
    time_each(context, 1, |counter| {
        counter.launch(&context.queue)?;
        Ok(context.queue.try_finish()?)
    })
}

pub fn launch_then_callback(context: &Context) -> Result<f64> {
    // The thread sleeps at once. A channel would spin first, so a callback that came just after the
    // spinning would seem far slower than one just before its end.
    static HAS_FIRED: AtomicBool = AtomicBool::new(false);
    let waiter = thread::current();
    let callback = &*Box::leak(Box::new(move || {
        HAS_FIRED.store(true, Ordering::Release);
        waiter.unpark();
    }));
    time_each(context, 1, |counter| {
        let event = counter.launch_with_event(&context.queue, &[])?;
        event.on_completion(callback)?;
        context.queue.flush()?;
        while !HAS_FIRED.swap(false, Ordering::Acquire) {
            thread::park();
        }
        Ok(())
    })
}

pub fn launch_in_a_stream(context: &Context) -> Result<f64> {
    const LAUNCHES: u32 = 10_000;
    time_each(context, LAUNCHES, |counter| {
        (0..LAUNCHES).try_for_each(|_| counter.launch(&context.queue))?;
        Ok(context.queue.try_finish()?)
    })
}

pub fn chain_across_queues(context: &Context) -> Result<f64> {
    const LINKS: u32 = 2_000;
    let other = context.new_queue()?;
    time_each(context, LINKS, |counter| {
        let (mut previous, mut next) = (&context.queue, &other);
        let mut event = counter.launch_with_event(previous, &[])?;
        for _ in 1..LINKS {
            previous.flush()?;
            event = counter.launch_with_event(next, &[&event])?;
            (previous, next) = (next, previous);
        }
        Ok(event.try_wait()?)
    })
}

/// A non-blocking write, a launch and a blocking read.
pub fn exchange(context: &Context, bytes: usize) -> Result<f64> {
    let (queue, words) = (&context.queue, bytes / 4);
    let buffer = context.zeroed(words)?;
    let source = HostArray::new(0..words as u32);
    let target = HostArray::new(std::iter::repeat_n(u32::MAX, words));
    let time = time_each(context, 1, |counter| {
        queue.try_write((&buffer, 0), source, &[], None)?;
        counter.launch(queue)?;
        Ok(queue.try_read((&buffer, 0), target, CL_TRUE, &[], None)?)
    })?;
    let is_intact = (0..words).all(|index| target.get(index) == index as u32);
    ensure!(is_intact, "wrong result: what was read is not what was written");
    Ok(time)
}

/// From before the loader is opened, until a kernel's result is on the host. Unless `cached`, the
/// kernel's source is new, so no driver's cache has it.
pub fn first_result(place: DeviceLocation, cached: bool) -> Result<f64> {
    let start = || {
        let context = Context::open(place)?;
        programs::build_and_run(&context, &context.queue, &context.zeroed(MATHS_WORDS)?, cached)
    };
    timed(start).map(microseconds)
}

//! Benchmarks of whether a driver overlaps the work of several queues, and whether one thread's
//! calls hold up another's.
//!
//! Results are in microseconds. An `XorshiftKernel` applies some xorshift steps to each word of a
//! buffer. A `LongKernel` is one work-item in a loop that lasts a given time. A `CountingKernel`
//! only counts its launches, and its `verified` passes a figure on if all have run. `build_and_run`
//! builds and runs a small program that no cache has, on a buffer of `MATHS_WORDS` zeroes.

use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use opencl_sys::{CL_COMPLETE, CL_FALSE};

use super::Disturbance;
use super::programs::{self, CountingKernel, LongKernel, MATHS_WORDS, XorshiftKernel};
use crate::cl::{Context, Event, HostArray, Range};
use crate::device::Kind;
use crate::statistics::{median_time, microseconds, timed};

/// The time to upload, process and download eight chunks of 8 MiB, on one queue or with a
/// queue for each of those stages.
pub fn pipeline(context: &Context, kind: Kind, queues: usize) -> Result<f64> {
    const CHUNKS: u32 = 8;
    const WORDS: u32 = 2 << 20;
    // These make a kernel about as long as a transfer.
    let steps = if kind == Kind::Gpu { 512 } else { 4 };

    let queues = (0..queues).map(|_| context.new_queue()).collect::<Result<Vec<_>>>()?;
    let [up, work, down] = [0, 1, 2].map(|stage| &queues[stage % queues.len()]);
    let mut xorshift = XorshiftKernel::new(context)?;
    let chunk = |index| {
        let source = HostArray::new(index * WORDS..(index + 1) * WORDS);
        let target = HostArray::new(std::iter::repeat_n(1, WORDS as usize));
        Ok((source, context.zeroed(WORDS as usize)?, target))
    };
    let chunks = (0..CHUNKS).map(chunk).collect::<Result<Vec<_>>>()?;

    let mut pass = || {
        for (source, buffer, target) in &chunks {
            let written = Event::of(|done| up.try_write((buffer, 0), *source, &[], done))?;
            up.flush()?;
            let (kernel, range) =
                (xorshift.with_arguments(buffer, steps)?, Range::from(WORDS as usize));
            let processed = Event::of(|done| work.try_launch(kernel, &range, &[&written], done))?;
            work.flush()?;
            down.try_read((buffer, 0), *target, CL_FALSE, &[&processed], None)?;
            down.flush()?;
        }
        Ok(down.try_finish()?)
    };
    let time = median_time(|| timed(&mut pass))?;

    // Check a sample of the words. The step is prime, so it does not follow any group's size.
    for (source, _, target) in &chunks {
        for index in (0..WORDS as usize).step_by(1021) {
            XorshiftKernel::check(target.get(index), source.get(index), steps)?;
        }
    }
    Ok(time)
}

/// The longest of the non-blocking launches made, one a millisecond, during a long kernel and
/// another thread's `disturbance`: releasing a large buffer, or building and running a program.
pub fn longest_call(context: &Context, disturbance: Disturbance) -> Result<f64> {
    let (ours, theirs) = (context.new_queue()?, context.new_queue()?);
    let counter = CountingKernel::new(context)?;
    counter.launch(&ours)?;
    ours.try_finish()?;
    let buffer = context.zeroed(match disturbance {
        Disturbance::Release => 16 << 20,
        Disturbance::Build => MATHS_WORDS,
    })?;
    let mut long_kernel = LongKernel::lasting(context, Duration::from_millis(500))?;

    let running = long_kernel.start(&context.queue)?;
    let mut longest = Duration::ZERO;
    thread::scope(|scope| {
        let other = scope.spawn(move || {
            // This lets the long kernel start first.
            thread::sleep(Duration::from_millis(20));
            if disturbance == Disturbance::Build {
                // `false` asks for a program that is not cached.
                programs::build_and_run(context, &theirs, &buffer, false)?;
            }
            drop(buffer);
            anyhow::Ok(())
        });
        loop {
            longest = longest.max(timed(|| counter.launch(&ours))?);
            if running.try_status()? <= CL_COMPLETE {
                break other.join().map_err(|_| anyhow!("the other thread panicked"))?;
            }
            thread::sleep(Duration::from_millis(1));
        }
    })?;
    long_kernel.check(&context.queue)?;
    counter.verified(microseconds(longest), &ours)
}

//! Benchmarks of a driver's memory and time with very many pending commands or *children* (kernels
//! enqueued on the device), and of the CPU time that a waiting thread uses.
//!
//! A `CountingKernel` only counts its launches, and its `verified` passes a figure on if all have
//! run. A `LongKernel` is one work-item in a loop that lasts a given time. `build_nested` builds a
//! kernel that uses device-side enqueue. `NoFigure::NotRun` says that the device cannot run a
//! benchmark.

use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use opencl_sys::CL_COMPLETE;

use super::process::{cpu_time, peak_bytes_of, resident_bytes};
use super::programs::{CountingKernel, LongKernel};
use crate::cl::{Buffer, Context, Kernel};
use crate::device::Kind;
use crate::no_figure::NoFigure;
use crate::statistics::{median_time, microseconds, timed};

/// The cap, in bytes, on the memory of Sluice's pending children during [`pending_child`].
pub const CHILD_MEMORY: u32 = 256 << 20;

/// How many commands or children are pending when their memory is measured.
const PENDING: usize = 100_000;

const WAIT: Duration = Duration::from_secs(1);

/// Holds `count` launches back behind a user event, then lets them run.
fn backlog(context: &Context, counter: &CountingKernel, count: usize) -> Result<()> {
    let (queue, gate) = (&context.queue, context.user_event()?);
    counter.launch_with_event(queue, &[&gate])?;
    (1..count).try_for_each(|_| counter.launch(queue))?;
    gate.try_set(CL_COMPLETE)?;
    Ok(queue.try_finish()?)
}

/// Bytes for each pending launch.
pub fn pending_command(context: &Context) -> Result<f64> {
    let counter = CountingKernel::new(context)?;
    backlog(context, &counter, 1)?;
    let bytes = peak_bytes_of(|| backlog(context, &counter, PENDING))?;
    counter.verified(bytes / PENDING as f64, &context.queue)
}

/// Microseconds for each launch, when `count` are pending at once.
pub fn commands(context: &Context, count: usize) -> Result<f64> {
    let counter = CountingKernel::new(context)?;
    backlog(context, &counter, 1)?;
    let time = timed(|| backlog(context, &counter, count))?;
    counter.verified(microseconds(time) / count as f64, &context.queue)
}

/// Bytes that the process gains over `launches`, each with an event, once it has warmed up.
pub fn growth(context: &Context, launches: usize) -> Result<f64> {
    const BATCH: usize = 1_000;
    let (queue, counter) = (&context.queue, CountingKernel::new(context)?);
    let launch = |count| {
        (0..count / BATCH).try_for_each(|_| {
            (0..BATCH).try_for_each(|_| counter.launch_with_event(queue, &[]).map(drop))?;
            anyhow::Ok(queue.try_finish()?)
        })
    };
    launch(launches / 100)?;
    let before = resident_bytes()?;
    launch(launches)?;
    counter.verified(resident_bytes()? - before, queue)
}

/// A kernel whose work-items each leave one child pending until all have ended.
struct ParentKernel {
    kernel: Kernel,
    /// How many times each child has run.
    marks: Buffer,
    length: usize,
}

impl ParentKernel {
    /// The parent reads memory, so its children must stay pending until all of it has ended.
    const SOURCE: &str = "
        kernel void run(global int *marks) {
          if (marks[get_global_id(0)] >= 0)
            enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL,
                           ndrange_1D(get_global_id(0), 1, 1), ^{ marks[get_global_id(0)]++; });
        }";

    fn new(context: &Context, count: usize) -> Result<Self> {
        let (kernel, marks) = (context.build_nested(Self::SOURCE)?, context.zeroed(count)?);
        kernel.set_arg(0, &marks)?;
        Ok(Self { kernel, marks, length: count })
    }

    /// Runs `count` children under `meter`, and checks that each ran once.
    fn run<T>(
        &self,
        context: &Context,
        count: usize,
        meter: impl FnOnce(&mut dyn FnMut() -> Result<()>) -> Result<T>,
    ) -> Result<T> {
        let queue = &context.queue;
        context.clear(&self.marks, self.length)?;
        let reading = meter(&mut || {
            queue.try_launch(&self.kernel, &count.into(), &[], None)?;
            Ok(queue.try_finish()?)
        })?;
        let ran = queue.try_fetch(&self.marks)?.iter().filter(|&&mark| mark == 1).count();
        ensure!(ran == count, "wrong result: {ran} of {count} children ran once");
        Ok(reading)
    }
}

/// Microseconds for each child, when `count` are pending at once.
pub fn children(context: &Context, count: usize) -> Result<f64> {
    let parent = ParentKernel::new(context, count)?;
    Ok(median_time(|| parent.run(context, count, |launch| timed(launch)))? / count as f64)
}

/// Bytes for each pending child that captures one pointer.
pub fn pending_child(context: &Context, kind: Kind) -> Result<f64> {
    if kind == Kind::Gpu {
        return pending_child_on_gpu(context);
    }
    let parent = ParentKernel::new(context, PENDING)?;
    parent.run(context, 1, |launch| launch())?;
    Ok(parent.run(context, PENDING, |launch| peak_bytes_of(launch))? / PENDING as f64)
}

/// OpenCL does not show how much of a GPU's memory is in use, but Sluice tells a kernel how much of
/// the cap on children is left.
fn pending_child_on_gpu(context: &Context) -> Result<f64> {
    const SOURCE: &str = "
        kernel void run(global uint *out, uint count) {
          out[0] = get_child_room_sluice();
          for (uint i = 0; i < count; i++)
            enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1),
                           ^{ atomic_inc(out + 2); });
          out[1] = get_child_room_sluice();
        }";
    if !context.has_extension("cl_sluice_child_counts")? {
        bail!(NoFigure::NotRun("the driver does not show its use of the GPU's memory".into()));
    }
    let (kernel, out) = (context.build_nested(SOURCE)?, context.zeroed(3)?);
    kernel.set_arg(0, &out)?;
    kernel.set_arg(1, &(PENDING as u32))?;
    context.queue.try_launch(&kernel, &1.into(), &[], None)?;
    let out = context.queue.try_fetch(&out)?;
    let [before, after, ran] = [0, 1, 2].map(|index| f64::from(out[index]));
    ensure!(ran == PENDING as f64, "wrong result: {ran} of {PENDING} children ran");
    ensure!(after < before, "wrong result: the children took no room");
    // Room is counted in children with no captures, and `before` of those fill the whole cap.
    Ok(f64::from(CHILD_MEMORY) * (before - after) / before / ran)
}

/// What all threads together use during `wait`, in percent of one core.
fn share_of_a_core(wait: impl FnOnce() -> Result<()>) -> Result<f64> {
    let before = cpu_time();
    let waited = timed(wait)?;
    Ok(100.0 * (cpu_time() - before).div_duration_f64(waited))
}

pub fn wait_for_user_event(context: &Context) -> Result<f64> {
    let (queue, counter) = (&context.queue, CountingKernel::new(context)?);
    backlog(context, &counter, 1)?;
    let gate = context.user_event()?;
    let held = counter.launch_with_event(queue, &[&gate])?;
    let share = thread::scope(|scope| {
        let opener = scope.spawn(|| {
            thread::sleep(WAIT);
            gate.try_set(CL_COMPLETE)
        });
        let share = share_of_a_core(|| Ok(held.try_wait()?));
        opener.join().map_err(|_| anyhow!("the other thread panicked"))??;
        share
    })?;
    counter.verified(share, queue)
}

pub fn wait_for_kernel(context: &Context) -> Result<f64> {
    let mut long_kernel = LongKernel::lasting(context, WAIT)?;
    long_kernel.start(&context.queue)?;
    let share = share_of_a_core(|| Ok(context.queue.try_finish()?))?;
    long_kernel.check(&context.queue)?;
    Ok(share)
}

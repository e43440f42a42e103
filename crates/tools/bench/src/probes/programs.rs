//! Small kernels that several benchmarks run, each with the means to check its work.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::cl::{Buffer, Context, Event, Kernel, Queue};
use crate::statistics::timed;

/// A kernel that does nothing but count its launches.
pub struct CountingKernel {
    kernel: Kernel,
    counter: Buffer,
    launched: AtomicU32,
}

impl CountingKernel {
    const SOURCE: &str =
        "kernel void run(global int *count) { if (get_global_id(0) == 0) atomic_inc(count); }";

    pub fn new(context: &Context) -> Result<Self> {
        let (kernel, counter) = (context.build(Self::SOURCE)?, context.zeroed(1)?);
        kernel.set_arg(0, &counter)?;
        Ok(Self { kernel, counter, launched: AtomicU32::new(0) })
    }

    pub fn launch(&self, queue: &Queue) -> Result<()> {
        Ok(self.enqueue(queue, &[], None)?)
    }

    pub fn launch_with_event(&self, queue: &Queue, after: &[&Event]) -> Result<Event> {
        Ok(Event::of(|done| self.enqueue(queue, after, done))?)
    }

    fn enqueue(
        &self,
        queue: &Queue,
        after: &[&Event],
        done: Option<&mut Option<Event>>,
    ) -> sluice_opencl::Result<()> {
        self.launched.fetch_add(1, Relaxed);
        queue.try_launch(&self.kernel, &64.into(), after, done)
    }

    /// Passes `figure` on if every launch has run. Other queues must have finished.
    pub fn verified(&self, figure: f64, queue: &Queue) -> Result<f64> {
        let (ran, launched) = (queue.try_fetch(&self.counter)?[0], self.launched.load(Relaxed));
        ensure!(ran == launched, "wrong result: {ran} of {launched} launches ran");
        Ok(figure)
    }
}

/// A kernel that applies a given number of xorshift steps to each word of a buffer.
pub struct XorshiftKernel(Kernel);

impl XorshiftKernel {
    const SOURCE: &str = "
        kernel void run(global uint *words, uint steps) {
          uint x = words[get_global_id(0)];
          for (uint i = 0; i < steps; i++) {
            x ^= x << 13;
            x ^= x >> 17;
            x ^= x << 5;
          }
          words[get_global_id(0)] = x;
        }";

    pub fn new(context: &Context) -> Result<Self> {
        context.build(Self::SOURCE).map(Self)
    }

    pub fn with_arguments(&mut self, buffer: &Buffer, steps: u32) -> Result<&Kernel> {
        self.0.set_arg(0, buffer)?;
        self.0.set_arg(1, &steps)?;
        Ok(&self.0)
    }

    pub fn check(got: u32, input: u32, steps: u32) -> Result<()> {
        let expected = (0..steps).fold(input, |mut x, _| {
            x ^= x << 13;
            x ^= x >> 17;
            x ^ x << 5
        });
        ensure!(got == expected, "wrong result: {got:#x}, not {expected:#x}");
        Ok(())
    }
}

/// One work-item in a bounded loop, sized to take a given time.
pub struct LongKernel {
    xorshift: XorshiftKernel,
    word: Buffer,
    steps: u32,
}

impl LongKernel {
    const SEED: u32 = 1;

    pub fn lasting(context: &Context, wanted: Duration) -> Result<Self> {
        let (queue, scratch) = (&context.queue, context.buffer_of(&[Self::SEED])?);
        let mut xorshift = XorshiftKernel::new(context)?;
        let mut time = |steps| {
            let kernel = xorshift.with_arguments(&scratch, steps)?;
            timed(|| {
                queue.try_launch(kernel, &1.into(), &[], None)?;
                Ok(queue.try_finish()?)
            })
        };
        // Some drivers compile on the first launch.
        time(1)?;
        let mut steps = 1_u32 << 16;
        let steps = loop {
            let taken = time(steps)?;
            match steps.checked_mul(4) {
                Some(more) if taken < wanted / 16 => steps = more,
                _ => break (f64::from(steps) * wanted.div_duration_f64(taken)) as u32,
            }
        };
        Ok(Self { xorshift, word: context.buffer_of(&[Self::SEED])?, steps })
    }

    pub fn start(&mut self, queue: &Queue) -> Result<Event> {
        let kernel = self.xorshift.with_arguments(&self.word, self.steps)?;
        let event = Event::of(|done| queue.try_launch(kernel, &1.into(), &[], done))?;
        queue.flush()?;
        Ok(event)
    }

    /// Checks the result of one launch.
    pub fn check(&self, queue: &Queue) -> Result<()> {
        XorshiftKernel::check(queue.try_fetch(&self.word)?[0], Self::SEED, self.steps)
    }
}

/// Builds and launches a little maths, and checks the result. Unless `cached`, the source holds a
/// random number, so that no driver's cache has the program.
pub fn build_and_run(
    context: &Context,
    queue: &Queue,
    buffer: &Buffer,
    cached: bool,
) -> Result<()> {
    let salt = if cached { 3 } else { RandomState::new().hash_one(()) >> 16 };
    let kernel = context.build(&format!(
        "kernel void run(global float *x) {{
           size_t i = get_global_id(0);
           x[i] = exp(x[i]) + sin(x[i]) * {salt};
         }}"
    ))?;
    kernel.set_arg(0, buffer)?;
    queue.try_launch(&kernel, &MATHS_WORDS.into(), &[], None)?;
    let mut results = vec![0; MATHS_WORDS];
    queue.fetch_into(buffer, &mut results)?;
    let is_one = |&bits: &u32| (f32::from_bits(bits) - 1.0).abs() < 1e-3;
    ensure!(results.iter().all(is_one), "wrong result: `exp(0)` is not 1");
    Ok(())
}

/// The zeroes that [`build_and_run`] needs in its buffer.
pub const MATHS_WORDS: usize = 1024;

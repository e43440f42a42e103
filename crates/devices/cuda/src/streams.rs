//! Maps the dependency graph of jobs (submitted OpenCL commands) onto a GPU's CUDA streams.
//!
//! The assignment is greedy: a job follows a predecessor that is last on its stream, and otherwise
//! takes the least busy stream. Each stream numbers its jobs, and stores the number of the last
//! that it has finished in a counter in pinned memory, as a timeline semaphore does. So a [`Fence`]
//! is a stream and a number, and a dependency on another stream is a wait on that stream's counter.
//! A job is *retired* once the host has seen the counter reach it.
//!
//! A *signal* is the stream operation that stores a number in the counter. Not every job gets one.
//! A `CurrentContext` is proof that the CUDA context is current on this thread. A `DriverGuard`
//! keeps NVIDIA's driver from tearing itself down at process exit.

use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::driver::sys::CUstreamWaitValue_flags;
use sluice_device::Error;
use sluice_sched::Fence;

use crate::context::CurrentContext;
use crate::driver::{DriverGuard, cuda};
use crate::in_flight::InFlightJob;
use crate::library::Status;
use crate::pinned;
use crate::stream::{Stream, TIMER_WORDS};

const MAX_STREAMS: usize = 16;
/// Each counter has a cache line to itself.
const COUNTER_STRIDE: u64 = 64;

/// Every stream's counter, followed by every stream's timer words.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counters(u64);

impl Counters {
    pub fn new(current: &CurrentContext) -> Result<Self, Error> {
        let size = Self(0).timer_words(MAX_STREAMS);
        let address = pinned::allocate(current, size)?;
        // SAFETY: the bytes were just allocated.
        unsafe { std::ptr::write_bytes(address as *mut u8, 0, size as usize) };
        Ok(Self(address))
    }

    fn address(self, stream: usize) -> u64 {
        self.0 + stream as u64 * COUNTER_STRIDE
    }

    fn timer_words(self, stream: usize) -> u64 {
        self.address(MAX_STREAMS) + stream as u64 * TIMER_WORDS * size_of::<u64>() as u64
    }

    fn read(self, _: &DriverGuard, stream: usize) -> u32 {
        // SAFETY: the memory is aligned. Sluice forgets its counters before it destroys their
        // context, and the guard keeps the driver from destroying it at exit.
        unsafe { AtomicU32::from_ptr(self.address(stream) as *mut u32) }.load(Ordering::Acquire)
    }

    /// A number that changes whenever any stream's counter does.
    pub fn sum(self, guard: &DriverGuard) -> u64 {
        (0..MAX_STREAMS).map(|stream| u64::from(self.read(guard, stream))).sum()
    }
}

#[derive(Default)]
pub(crate) struct Streams {
    counters: Counters,
    all: Vec<Stream>,
    /// For each stream, the last job of each other that it has been made to wait for.
    awaited: Vec<[u64; MAX_STREAMS]>,
    /// Whether the GPU can overlap a kernel's launch with the end of the one before it.
    can_overlap: bool,
}

/// Which streams are to send all that they hold back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flush {
    All,
    /// Those on which no more launches seem to be coming. The others soon do so anyway.
    AfterBurst,
}

/// The stream's index and the job's number.
fn decode(fence: Fence) -> (usize, u64) {
    (fence.0 as usize % MAX_STREAMS, fence.0 / MAX_STREAMS as u64)
}

impl Streams {
    pub fn new(counters: Counters, capability: u32) -> Self {
        Self { counters, all: Vec::new(), awaited: Vec::new(), can_overlap: capability >= 90 }
    }

    /// The fence of each stream's last job.
    pub fn ends(&self) -> Vec<Fence> {
        (0..self.all.len()).map(|stream| self.last(stream)).collect()
    }

    /// The fence of a stream's last job.
    pub fn last(&self, stream: usize) -> Fence {
        Fence(self.all[stream].issued * MAX_STREAMS as u64 + stream as u64)
    }

    /// The fence that a stream's next job will have.
    pub fn next(&self, stream: usize) -> Fence {
        Fence(self.last(stream).0 + MAX_STREAMS as u64)
    }

    pub fn get(&mut self, stream: usize) -> &mut Stream {
        &mut self.all[stream]
    }

    pub fn has_retired(&self, fence: Fence) -> bool {
        let (stream, number) = decode(fence);
        self.all[stream].retired() >= number
    }

    /// Whether a job that runs after `after` would have only a few others ahead of it.
    pub fn has_short_queue(&self, after: &[Fence]) -> bool {
        const FEW: usize = 4;
        let is_short =
            |fence| self.has_retired(fence) || self.all[decode(fence).0].jobs.len() < FEW;
        let has_idle = self.all.len() < MAX_STREAMS || self.all.iter().any(|it| it.jobs.is_empty());
        has_idle && after.iter().copied().all(is_short)
    }

    /// Whether all the jobs in flight are on `stream`, and are coming in a burst.
    pub fn is_one_burst(&self, stream: usize) -> bool {
        self.all[stream].launcher.is_in_burst()
            && self.all.iter().filter(|it| !it.jobs.is_empty()).count() == 1
    }

    /// Whether the next job on `stream` will follow every job that is now in flight.
    #[inline]
    pub fn is_alone(&self, stream: usize) -> bool {
        let awaited = &self.awaited[stream];
        self.all.iter().zip(awaited).enumerate().all(|(index, (other, &awaited))| {
            index == stream || other.jobs.is_empty() || other.issued <= awaited
        })
    }

    /// Every job in flight.
    pub fn jobs(&self) -> impl Iterator<Item = &InFlightJob> {
        self.all.iter().flat_map(|stream| &stream.jobs)
    }

    /// Picks a stream on which the next job runs after `after`, and after nothing else unless
    /// all streams are busy. A chain stays on one stream, whichever queues its links came from.
    /// Returns the stream, and how many waits were put on it.
    pub fn choose(
        &mut self,
        current: &CurrentContext,
        after: &[Fence],
    ) -> Result<(usize, usize), Error> {
        let mut places = after.iter().copied().map(decode);
        let continued = places.find(|&(stream, number)| self.all[stream].issued == number);
        let chosen = match continued {
            Some((stream, _)) => stream,
            None => self.least_busy(current)?,
        };
        // One wait for each stream, however long the list, or the driver's queue could fill.
        let mut latest = [0; MAX_STREAMS];
        for (stream, number) in after.iter().copied().map(decode) {
            latest[stream] = number.max(latest[stream]);
        }
        let mut waits = 0;
        for (stream, number) in latest.into_iter().enumerate().take(self.all.len()) {
            if stream == chosen || self.all[stream].retired() >= number {
                continue;
            }
            // The signal goes first, so streams that share a hardware queue cannot deadlock.
            if self.all[stream].signalled < number {
                self.all[stream].signal(current)?;
            }
            let at_least = CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_GEQ as u32;
            let (waiter, counter) = (self.all[chosen].flush(current), self.all[stream].counter);
            // SAFETY: streams and counters last as long as the context. The comparison is cyclic,
            // so it holds when a counter wraps.
            unsafe { cuda!(cuStreamWaitValue32_v2(waiter.0, counter, number as u32, at_least))? };
            self.awaited[chosen][stream] = number.max(self.awaited[chosen][stream]);
            waits += 1;
        }
        Ok((chosen, waits))
    }

    fn least_busy(&mut self, current: &CurrentContext) -> Result<usize, Error> {
        let loads = self.all.iter().map(|stream| stream.jobs.len());
        match loads.enumerate().min_by_key(|&(_, load)| load) {
            Some((stream, load)) if load == 0 || self.all.len() == MAX_STREAMS => Ok(stream),
            _ => {
                let index = self.all.len();
                let (counter, words) =
                    (self.counters.address(index), self.counters.timer_words(index));
                self.all.push(Stream::new(current, counter, words, self.can_overlap)?);
                self.awaited.push([0; MAX_STREAMS]);
                Ok(index)
            }
        }
    }

    /// Sends the launches that were being batched on some streams, and makes sure that each of their
    /// counters will reach its last job.
    pub fn signal(&mut self, current: &CurrentContext, flush: Flush) -> Result<(), Error> {
        let is_due = |it: &&mut Stream| flush == Flush::All || it.launcher.is_burst_over();
        self.all.iter_mut().filter(is_due).try_for_each(|stream| {
            stream.launcher.end_burst();
            stream.signal(current)
        })
    }

    /// Drops all that refers to a loaded module.
    pub fn forget_kernels(&mut self, current: &CurrentContext) {
        self.all.iter_mut().for_each(|stream| stream.launcher.forget(current));
    }

    /// Takes the jobs that their streams have finished.
    pub fn retire(&mut self, guard: &DriverGuard) -> impl Iterator<Item = InFlightJob> {
        let counters = self.counters;
        self.all.iter_mut().enumerate().flat_map(move |(index, stream)| {
            let ahead = counters.read(guard, index).wrapping_sub(stream.retired() as u32);
            let count = ahead.cast_signed().max(0);
            stream.jobs.drain(..stream.jobs.len().min(count as usize))
        })
    }

    /// The jobs that may have been running, if the counters have stopped.
    pub fn suspects(&self) -> impl Iterator<Item = &InFlightJob> {
        self.all.iter().flat_map(Stream::suspects)
    }

    /// Takes every job in flight, since none will finish.
    pub fn abandon(&mut self) -> impl Iterator<Item = InFlightJob> {
        self.all.iter_mut().flat_map(Stream::abandon)
    }

    /// An error that may have stopped the streams. After one that has, no signal arrives.
    pub fn fault(&self, current: &CurrentContext) -> Option<Status> {
        let busy = self.all.iter().filter(|stream| !stream.jobs.is_empty());
        busy.map(|stream| stream.query(current)).find(|&status| {
            !matches!(status, Status::SUCCESS | Status::NOT_READY) && !status.is_transient()
        })
    }
}

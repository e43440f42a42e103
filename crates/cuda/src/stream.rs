//! CUDA streams, and how far each has come.
//!
//! The jobs on a stream are numbered from 1. A *signal* is an operation that stores the last
//! number so far in the stream's counter, which is in pinned memory. The host polls it, and other
//! streams wait on it. Signals cost as much as half a launch, so not every job gets its own.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::driver::sys::{self, CUresult, CUstreamWaitValue_flags};
use sluice_device::Error;
use sluice_sched::Fence;

use crate::context::{Current, StreamHandle};
use crate::driver::{Pass, cuda};
use crate::flight::Flight;
use crate::pinned;

const MAX_STREAMS: usize = 16;
/// Each counter has a cache line to itself.
const COUNTER_STRIDE: u64 = 64;

/// Every stream's counter.
#[derive(Clone, Copy)]
pub(crate) struct Counters(u64);

impl Counters {
    pub fn new(current: &Current) -> Result<Self, Error> {
        let size = MAX_STREAMS as u64 * COUNTER_STRIDE;
        let address = pinned::allocate(current, size)?;
        // SAFETY: the bytes were just allocated.
        unsafe { std::ptr::write_bytes(address as *mut u8, 0, size as usize) };
        Ok(Self(address))
    }

    fn address(self, stream: usize) -> u64 {
        self.0 + stream as u64 * COUNTER_STRIDE
    }

    fn read(self, _: &Pass, stream: usize) -> u64 {
        // SAFETY: the memory is aligned, and the pass keeps the driver from freeing it.
        unsafe { AtomicU64::from_ptr(self.address(stream) as *mut u64) }.load(Ordering::Acquire)
    }

    /// A number that grows whenever any stream's counter does.
    pub fn sum(self, pass: &Pass) -> u64 {
        (0..MAX_STREAMS).map(|stream| self.read(pass, stream)).sum()
    }
}

struct Stream {
    handle: StreamHandle,
    /// The number of the last job.
    issued: u64,
    /// The number in the last signal.
    signalled: u64,
    /// The jobs that have not been retired, oldest first.
    flights: VecDeque<Flight>,
}

impl Stream {
    fn retired(&self) -> u64 {
        self.issued - self.flights.len() as u64
    }
}

pub(crate) struct Streams {
    counters: Counters,
    all: Vec<Stream>,
}

fn decode(fence: Fence) -> (usize, u64) {
    (fence.0 as usize % MAX_STREAMS, fence.0 / MAX_STREAMS as u64)
}

impl Streams {
    pub fn new(counters: Counters) -> Self {
        Self { counters, all: Vec::new() }
    }

    pub fn handle(&self, stream: usize) -> StreamHandle {
        self.all[stream].handle
    }

    pub fn has_retired(&self, fence: Fence) -> bool {
        let (stream, number) = decode(fence);
        self.all[stream].retired() >= number
    }

    /// Whether a job that runs after `after` would have only a few others ahead of it.
    pub fn has_short_way(&self, after: &[Fence]) -> bool {
        const FEW: usize = 4;
        let is_short =
            |fence| self.has_retired(fence) || self.all[decode(fence).0].flights.len() < FEW;
        let has_idle =
            self.all.len() < MAX_STREAMS || self.all.iter().any(|it| it.flights.is_empty());
        has_idle && after.iter().copied().all(is_short)
    }

    /// Picks a stream on which the next job runs after `after`, and after nothing else unless
    /// all streams are busy. A chain stays on one stream, whichever queues its links came from.
    /// Returns the stream, and how many waits were put on it.
    pub fn behind(&mut self, current: &Current, after: &[Fence]) -> Result<(usize, usize), Error> {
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
                self.signal(current, stream)?;
            }
            let at_least = CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_GEQ as u32;
            let (waiter, counter) = (self.handle(chosen), self.counters.address(stream));
            // SAFETY: streams and counters live for ever.
            unsafe { cuda!(cuStreamWaitValue64_v2(waiter.0, counter, number, at_least))? };
            waits += 1;
        }
        Ok((chosen, waits))
    }

    fn least_busy(&mut self, current: &Current) -> Result<usize, Error> {
        let loads = self.all.iter().map(|stream| stream.flights.len());
        match loads.enumerate().min_by_key(|&(_, load)| load) {
            Some((stream, load)) if load == 0 || self.all.len() == MAX_STREAMS => Ok(stream),
            _ => {
                let handle = current.new_stream()?;
                self.all.push(Stream { handle, issued: 0, signalled: 0, flights: VecDeque::new() });
                Ok(self.all.len() - 1)
            }
        }
    }

    /// Gives the next number to a job whose operations are on the stream.
    pub fn push(&mut self, stream: usize, flight: Flight) -> Fence {
        let target = &mut self.all[stream];
        target.issued += 1;
        target.flights.push_back(flight);
        Fence(target.issued * MAX_STREAMS as u64 + stream as u64)
    }

    /// How many of the stream's last jobs no signal follows.
    pub fn unsignalled(&self, stream: usize) -> u64 {
        self.all[stream].issued - self.all[stream].signalled
    }

    pub fn signal(&mut self, _: &Current, stream: usize) -> Result<(), Error> {
        let counter = self.counters.address(stream);
        let Stream { handle, issued, signalled, .. } = &mut self.all[stream];
        if signalled < issued {
            // SAFETY: streams and counters live for ever. With no flags, the stream's earlier
            // writes are visible before this one.
            unsafe { cuda!(cuStreamWriteValue64_v2(handle.0, counter, *issued, 0))? };
            *signalled = *issued;
        }
        Ok(())
    }

    pub fn signal_all(&mut self, current: &Current) -> Result<(), Error> {
        (0..self.all.len()).try_for_each(|stream| self.signal(current, stream))
    }

    /// Moves to `passed` the jobs that their streams have passed.
    pub fn retire(&mut self, pass: &Pass, passed: &mut Vec<Flight>) {
        for (index, stream) in self.all.iter_mut().enumerate() {
            let count = self.counters.read(pass, index).saturating_sub(stream.retired());
            let count = stream.flights.len().min(count as usize);
            passed.extend(stream.flights.drain(..count));
        }
    }

    pub fn flights(&mut self) -> impl Iterator<Item = &mut Flight> {
        self.all.iter_mut().flat_map(|stream| &mut stream.flights)
    }

    /// Takes every job in flight, since none will be passed.
    pub fn abandon(&mut self) -> impl Iterator<Item = Flight> {
        self.all.iter_mut().flat_map(|stream| stream.flights.drain(..))
    }

    /// The error that has stopped the streams, if any. After one, no signal arrives.
    pub fn fault(&self, _: &Current) -> Option<CUresult> {
        let busy = self.all.iter().filter(|stream| !stream.flights.is_empty());
        // SAFETY: streams live for ever.
        busy.map(|stream| unsafe { sys::cuStreamQuery(stream.handle.0) }).find(|status| {
            !matches!(status, CUresult::CUDA_SUCCESS | CUresult::CUDA_ERROR_NOT_READY)
        })
    }
}

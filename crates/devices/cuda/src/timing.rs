//! Profiling: takes times on the GPU, and converts them to the host's clock.
//!
//! A time is taken by a CUDA event, or far more cheaply by a kernel that stores the GPU's *global
//! timer* as it starts. The driver gives only the time between two of its events, as a float. So
//! each is measured from an *anchor*, an event whose host time is known, and the anchor is kept
//! recent. The timer is related to the host's clock by watching for a kernel's store. A job's times
//! all come from events or all from the timer, so that the error of neither is in its duration.
//!
//! A `CurrentContext` is proof that the CUDA context is current on this thread.

use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::driver::sys;
use sluice_device::Error;
use sluice_os::now;

use crate::context::{CurrentContext, Handle, StreamHandle};
use crate::driver::{cuda, cuda_get};
use crate::launch::Grid;

/// A float of milliseconds is still good to 64 ns after this many nanoseconds.
const ANCHOR_LIFETIME: u64 = 1_000_000_000;
/// How often the timer is read in a calibration, and for how long the host watches for each store.
const READINGS: usize = 3;
const LONGEST_WATCH_NANOS: u64 = 1_000_000;

type Event = Handle<sys::CUevent_st>;

/// A time that a stream is to take.
pub(crate) enum Timestamp {
    /// A recorded driver event.
    Event(Event),
    /// A kernel stores it here.
    Timer(TimerWord),
}

/// The address of a word of pinned memory, which lasts as long as the CUDA context.
#[derive(Clone, Copy)]
pub(crate) struct TimerWord(pub u64);

impl TimerWord {
    /// Marks it as not yet written.
    pub fn clear(self, current: &CurrentContext) -> Self {
        self.atomic(current).store(0, Ordering::Relaxed);
        self
    }

    fn atomic(self, _: &CurrentContext) -> &AtomicU64 {
        // SAFETY: the word is aligned, and its context is current.
        unsafe { AtomicU64::from_ptr(self.0 as *mut u64) }
    }
}

#[derive(Default)]
pub(crate) struct Clock {
    anchor: Option<(Event, u64)>,
    /// The host's time less the global timer, if the last calibration has read that.
    timer_offset: Option<i64>,
    spare: Vec<Event>,
}

impl Clock {
    /// Notes the time at which `stream` reaches this point.
    pub fn stamp(
        &mut self,
        current: &CurrentContext,
        stream: StreamHandle,
    ) -> Result<Timestamp, Error> {
        self.record(current, stream).map(Timestamp::Event)
    }

    /// Whether it can convert what kernels store.
    pub fn knows_timer(&self) -> bool {
        self.timer_offset.is_some()
    }

    /// Whether a [calibration](Self::calibrate) is due, if one could read the timer or not.
    pub fn is_stale(&self, can_read_timer: bool) -> bool {
        can_read_timer && !self.knows_timer()
            || self.anchor.is_none_or(|(_, time)| now() > time + ANCHOR_LIFETIME)
    }

    /// Takes a new anchor. If given a `reader`, which is any grid and a word for it to write, it also
    /// reads the timer. This waits for `stream`, so the GPU must be idle.
    pub fn calibrate(
        &mut self,
        current: &CurrentContext,
        stream: StreamHandle,
        reader: Option<(Grid, TimerWord)>,
    ) -> Result<(), Error> {
        self.timer_offset = None;
        if let Some((grid, word)) = reader {
            // The host can only be late in seeing a store, so the least offset is the best.
            let mut least = i64::MAX;
            for _ in 0..READINGS {
                least = least.min(Self::read_timer(current, stream, grid, word)?);
            }
            self.timer_offset = Some(least);
        }
        let event = self.record(current, stream)?;
        // SAFETY: the event was just recorded.
        unsafe { cuda!(cuEventSynchronize(event.0))? };
        self.move_anchor(event, now());
        Ok(())
    }

    /// Has `grid` store the timer in `word`, and gives the host's time of seeing that, less the timer.
    fn read_timer(
        current: &CurrentContext,
        stream: StreamHandle,
        grid: Grid,
        word: TimerWord,
    ) -> Result<i64, Error> {
        let stored = word.clear(current).atomic(current);
        // SAFETY: the grid's one thread writes only the word, which lasts as long as the context.
        unsafe { grid.report_only(word.0, 0, 0).on_stream(current, stream)? };
        let deadline = now() + LONGEST_WATCH_NANOS;
        while stored.load(Ordering::Acquire) == 0 {
            if now() > deadline {
                // Another process may have the GPU, or it may have stopped.
                // SAFETY: the stream lasts as long as the context.
                unsafe { cuda!(cuStreamSynchronize(stream.0))? };
                break;
            }
        }
        Ok(now().wrapping_sub(stored.load(Ordering::Acquire)).cast_signed())
    }

    /// The host time of a stamp that its stream has reached.
    pub fn read(&mut self, current: &CurrentContext, stamp: Timestamp) -> Result<u64, Error> {
        let time = match stamp {
            Timestamp::Event(event) => self.time_of(current, event)?,
            Timestamp::Timer(word) => {
                // The store may arrive just after the signal that the same thread has stored.
                let timer =
                    Some(word.atomic(current).load(Ordering::Acquire)).filter(|&it| it != 0);
                timer
                    .zip(self.timer_offset)
                    .map_or(u64::MAX, |(timer, offset)| timer.wrapping_add_signed(offset))
            }
        };
        // An anchor's host time is read just after its event, so results are a little late. They
        // are capped at the present, so that what the host does next does not seem to come earlier.
        Ok(time.min(now()))
    }

    fn record(&mut self, _: &CurrentContext, stream: StreamHandle) -> Result<Event, Error> {
        // SAFETY: a context is current, and its events and streams last as long as it does.
        unsafe {
            let event = match self.spare.pop() {
                Some(event) => event,
                None => Handle(cuda_get!(cuEventCreate(0))?),
            };
            cuda!(cuEventRecord(event.0, stream.0)).map(|()| event)
        }
    }

    fn time_of(&mut self, _: &CurrentContext, event: Event) -> Result<u64, Error> {
        let Some((anchor, anchor_time)) = self.anchor else {
            let time = now();
            self.move_anchor(event, time);
            return Ok(time);
        };
        // SAFETY: both events were recorded.
        let milliseconds: f32 = unsafe { cuda_get!(cuEventElapsedTime(anchor.0, event.0))? };
        let time = anchor_time.saturating_add_signed((f64::from(milliseconds) * 1e6) as i64);
        if time > anchor_time + 2 * ANCHOR_LIFETIME {
            self.move_anchor(event, time);
        } else {
            self.spare.push(event);
        }
        Ok(time)
    }

    fn move_anchor(&mut self, event: Event, time: u64) {
        self.spare.extend(self.anchor.replace((event, time)).map(|(old, _)| old));
    }
}

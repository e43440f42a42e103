//! Profiling: takes times on the GPU with CUDA events, and converts them to the host's clock.
//!
//! The driver gives only the time between two of its events, as a float. So each time is measured
//! from an anchor, an event whose host time is known, and the anchor is kept recent.
//!
//! A `CurrentContext` is proof that the CUDA context is current on this thread.

use cudarc::driver::sys;
use sluice_device::Error;
use sluice_os::now;

use crate::context::{CurrentContext, Handle, StreamHandle};
use crate::driver::{cuda, cuda_get};

/// A float of milliseconds is still good to 64 ns after this many nanoseconds.
const ANCHOR_LIFETIME: u64 = 1_000_000_000;

/// A recorded driver event.
pub(crate) struct Timestamp(Handle<sys::CUevent_st>);

#[derive(Default)]
pub(crate) struct Clock {
    anchor: Option<(Timestamp, u64)>,
    spare: Vec<Timestamp>,
}

impl Clock {
    /// Notes the time at which `stream` reaches this point.
    pub fn stamp(&mut self, _: &CurrentContext, stream: StreamHandle) -> Result<Timestamp, Error> {
        // SAFETY: a context is current, and its events and streams last as long as it does.
        unsafe {
            let stamp = match self.spare.pop() {
                Some(stamp) => stamp,
                None => Timestamp(Handle(cuda_get!(cuEventCreate(0))?)),
            };
            cuda!(cuEventRecord(stamp.0.0, stream.0))?;
            Ok(stamp)
        }
    }

    /// Takes a new anchor if one is due. This waits for `stream`, so the GPU must be idle.
    pub fn calibrate(
        &mut self,
        current: &CurrentContext,
        stream: StreamHandle,
    ) -> Result<(), Error> {
        if self.anchor.as_ref().is_none_or(|(_, time)| now() > time + ANCHOR_LIFETIME) {
            let stamp = self.stamp(current, stream)?;
            // SAFETY: the event was just recorded.
            unsafe { cuda!(cuEventSynchronize(stamp.0.0))? };
            self.move_anchor(stamp, now());
        }
        Ok(())
    }

    /// The host time of a stamp that its stream has reached.
    pub fn read(&mut self, _: &CurrentContext, stamp: Timestamp) -> Result<u64, Error> {
        let Some((anchor, anchor_time)) = &self.anchor else {
            let time = now();
            self.move_anchor(stamp, time);
            return Ok(time);
        };
        // SAFETY: both events were recorded.
        let milliseconds: f32 = unsafe { cuda_get!(cuEventElapsedTime(anchor.0.0, stamp.0.0))? };
        let time = anchor_time.saturating_add_signed((f64::from(milliseconds) * 1e6) as i64);
        if time > anchor_time + 2 * ANCHOR_LIFETIME {
            self.move_anchor(stamp, time);
        } else {
            self.spare.push(stamp);
        }
        // An anchor's host time is read just after its event, so results are a little late. They
        // are capped at the present, so that what the host does next does not seem to come earlier.
        Ok(time.min(now()))
    }

    fn move_anchor(&mut self, stamp: Timestamp, time: u64) {
        self.spare.extend(self.anchor.replace((stamp, time)).map(|(old, _)| old));
    }
}

//! What every `clEnqueue*` call has: a wait list, and a place for the new event.
//!
//! A `Request` is a queue with a checked wait list. Each of its methods enqueues one command, and
//! returns that as `Enqueued`. `FromC` makes an entry point's parameter from `Raw`, a tuple of the
//! C arguments that it stands for. `publish` gives the application a reference to an object, and
//! returns the handle.

use std::ffi::c_void;
use std::sync::Arc;

use sluice_core::{Enqueued, Error, Event, Mem, Queue, Request, Result};

use super::handle::publish;
use super::{FromC, List, Out, Pointer};
use crate::heap;

/// The last three parameters of a call that enqueues a command.
pub struct Schedule {
    wait_list: List<Arc<Event>>,
    event: Out<*mut c_void>,
    is_blocking: bool,
}

impl Schedule {
    /// For the calls that have no wait list, or return no event.
    pub fn new(wait_list: List<Arc<Event>>, event: Out<*mut c_void>) -> Self {
        Self { wait_list, event, is_blocking: false }
    }

    /// Says whether the call waits for its command.
    pub fn blocking(self, is_blocking: bool) -> Self {
        Self { is_blocking, ..self }
    }

    /// Enqueues a command, whose `cl_command_type` is `kind`.
    #[inline]
    pub fn enqueue(
        self,
        queue: Arc<Queue>,
        kind: u32,
        command: impl FnOnce(Request) -> Result<Enqueued>,
    ) -> Result<()> {
        // This refuses new commands once the heap has run out.
        heap::require_reserve()?;
        // A device may delay reporting the end of a command that nobody watches.
        let is_watched = self.is_blocking || self.event.is_wanted();
        let command =
            command(queue.after(&self.wait_list, is_watched)?.blocking(self.is_blocking))?;
        if self.is_blocking {
            queue.wait(&command)?;
        }
        if self.event.is_wanted() {
            self.event.set(publish(Event::of_command(command, queue, kind)));
        }
        Ok(())
    }

    /// Enqueues a command that maps `mem`, and returns the mapping's address.
    pub fn map(
        self,
        queue: Arc<Queue>,
        kind: u32,
        mem: &Mem,
        command: impl FnOnce(Request) -> Result<(Enqueued, u64)>,
    ) -> Result<Pointer> {
        let mut address = 0;
        let result = self.enqueue(queue, kind, |request| {
            let enqueued;
            (enqueued, address) = command(request)?;
            Ok(enqueued)
        });
        // After a failed wait the application has no pointer, so it could never unmap.
        if result.is_err() {
            mem.forget_mapping(address);
        }
        result.map(|()| Pointer(address))
    }
}

impl FromC for Schedule {
    type Raw = (u32, *const *mut c_void, *mut *mut c_void);

    #[inline]
    unsafe fn from_c((count, events, event): Self::Raw) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        let (wait_list, event) = unsafe { (List::from_c((count, events)), Out::from_c((event,))?) };
        let as_wait_list_error = |error| {
            if error == Error::OutOfHostMemory { error } else { Error::InvalidEventWaitList }
        };
        Ok(Self::new(wait_list.map_err(as_wait_list_error)?, event))
    }
}

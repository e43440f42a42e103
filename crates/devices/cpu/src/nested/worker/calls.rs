//! The device's half of `enqueue_kernel`, `enqueue_marker` and the event functions: a table of C
//! functions that compiled kernels call, each with the address of the worker thread's state.
//!
//! Once the launch has failed, any call that a kernel might retry or poll does not return: it jumps
//! out of the kernel, as `longjmp` would. That ends a work-item that would otherwise loop for ever.
//!
//! The *launch* (`nested`) is the host's kernel and all its descendants, and `Stopped` is the error
//! which says that it has failed. It has a cap on the memory for pending children and events, and a
//! `Delta` is an amount that counts against that. An event's `Phase` says whether a kernel will set
//! it (`User`), or it ends with its child or marker (`Command`).

use std::slice;
use std::sync::atomic::Ordering::Relaxed;

use sluice_abi::cpu::{NestedCalls, Services, Worker};
use sluice_abi::early_exit;
use sluice_abi::launch::Range;
use sluice_abi::nested::{
    ChildRequest, INVALID_EVENT_WAIT_LIST, INVALID_QUEUE, NO_WAIT, OWN_QUEUE, YIELDS,
};
use sluice_device::{Error, Module};

use super::{NestedWorker, cost};
use crate::nested::child::{ChildSpec, Kind, NewChild};
use crate::nested::events::{EVENT_BYTES, Phase, SetEvent};
use crate::nested::task::Task;
use crate::nested::usage::Delta;
use crate::nested::{EventId, Stopped};

/// Makes an entry of [`CALLS`] or [`SERVICES`] from a method of [`NestedWorker`].
macro_rules! call {
    ($method:ident($($argument:ident: $type:ty),*) -> $result:ty) => {{
        unsafe extern "C" fn call(worker: *mut Worker, $($argument: $type),*) -> $result {
            // SAFETY: kernels are given these calls only by a worker, with its own address. The
            // pointers that they pass are as `NestedCalls` says. When the method has returned,
            // nothing between here and the kernel's start has anything to drop.
            unsafe {
                let worker = &mut *worker.cast::<NestedWorker>();
                match worker.$method($($argument),*) {
                    Ok(result) => result,
                    Err(Stopped) => early_exit::leave(worker.exit),
                }
            }
        }
        call
    }};
}

pub static CALLS: NestedCalls = NestedCalls {
    enqueue: call!(enqueue(request: *const ChildRequest) -> i32),
    marker: call!(marker(queue: u64, count: u32, list: *const u64, event_out: *mut u64) -> i32),
    create_user_event: call!(create_user_event() -> u64),
    set_user_event_status: call!(set_user_event_status(event: u64, status: i32) -> ()),
    retain_event: call!(retain_event(event: u64) -> ()),
    release_event: call!(release_event(event: u64) -> ()),
    is_valid_event: call!(is_valid_event(event: u64) -> i32),
    capture_profiling: call!(capture_profiling(event: u64, into: *mut u64) -> ()),
    children_pending: call!(children_pending() -> u64),
    children_room: call!(children_room() -> u64),
};

pub static SERVICES: Services = Services {
    ignored_refusal: call!(ignored_refusal(code: i32) -> ()),
    stash: call!(stash(from: *const u64, words: u32) -> u64),
    unstash: call!(unstash(stash: u64, to: *mut u64, words: u32) -> ()),
    event_status: call!(event_status(event: u64) -> i32),
    wait_status: call!(wait_status() -> i32),
    local_argument_bytes: call!(local_argument_bytes() -> u32),
};

impl NestedWorker<'_> {
    /// # Safety
    /// `request` and the addresses in it must be valid.
    unsafe fn enqueue(&mut self, request: *const ChildRequest) -> Result<i32, Stopped> {
        self.nested.check()?;
        // SAFETY: the caller vouches for the request.
        let result = unsafe {
            let kind = match *request {
                ChildRequest { role: 0, event_out: 0, .. } => Kind::Kernel,
                ChildRequest { role: 0, .. } => Kind::KernelWithEvent,
                ChildRequest { role, .. } if role & YIELDS != 0 => Kind::Yielding,
                _ => Kind::Continuation,
            };
            self.add(kind, &*request)
        };
        if !matches!(result, Ok(0)) {
            self.nested.usage.count_refusal();
        }
        result
    }

    fn ignored_refusal(&mut self, code: i32) -> Result<(), Stopped> {
        let first = &self.nested.config.counts.ignored_refusal;
        if first.load(Relaxed) == 0 {
            first.store(code, Relaxed);
        }
        Ok(())
    }

    /// # Safety
    /// `wait_list` must have `wait_count` events, and `event_out` be null or writable.
    unsafe fn marker(
        &mut self,
        queue: u64,
        wait_count: u32,
        wait_list: *const u64,
        event_out: *mut u64,
    ) -> Result<i32, Stopped> {
        self.nested.check()?;
        let range = Range { local_size: [1; 3], ..Range::default() };
        let (wait_list, event_out) = (wait_list as u64, event_out as u64);
        let request =
            ChildRequest { range, queue, wait_list, wait_count, event_out, ..Default::default() };
        let kind = if event_out == 0 { Kind::Marker } else { Kind::MarkerWithEvent };
        // SAFETY: the caller vouches for both addresses.
        unsafe { self.add(kind, &request) }
    }

    /// Enqueues a child or a marker, by making a *record* of it that holds its arguments. Once it
    /// has nothing to wait for, that goes on a worker's deque. Returns 0 or a `CLK_` code.
    ///
    /// # Safety
    /// The addresses in `request` must be valid.
    #[inline(always)]
    unsafe fn add(&mut self, kind: Kind, request: &ChildRequest) -> Result<i32, Stopped> {
        let nested = self.nested;
        // SAFETY: the caller vouches for both lists.
        let (arguments, wait_list) = unsafe {
            let arguments = borrow::<u64>(request.arguments, request.argument_bytes / 8);
            (arguments, borrow::<u64>(request.wait_list, request.wait_count))
        };
        let is_default = request.queue == nested.root.launch.default_queue && request.queue != 0;
        if !is_default
            && request.queue != OWN_QUEUE
            && !nested.config.queues.contains(&request.queue)
        {
            return Ok(INVALID_QUEUE);
        }
        if !wait_list.iter().all(|&event| nested.events.find(event).is_some()) {
            return Ok(INVALID_EVENT_WAIT_LIST);
        }

        // The innermost event that waits for the running kernel waits for its children too, but not
        // for its markers.
        let outer = if kind.is_kernel() { self.count_in_scope(kind, request.join) } else { None };
        let own =
            if kind.has_event() { Some(self.create_event(Phase::Command, outer)?) } else { None };
        // The record takes a chunk of memory, of the size class that fits both lists.
        let gate = self.scope.event.filter(|_| self.scope.is_gate && request.flags != NO_WAIT);
        let events = wait_list.len() + usize::from(gate.is_some());
        let class = self.class(arguments.len(), events)?;
        let chunk = self.allocate(class)?;
        self.add_usage(cost(kind, class))?;
        if kind.is_continuation() {
            self.counter.correct_total(-1);
        }

        let ChildRequest { mut range, kernel, local_bytes, flags, .. } = *request;
        // A local size of 0 means that the kernel gave none.
        if range.local_size[0] == 0 {
            let size = range.global_size.map(|size| size.max(1));
            range.local_size = nested.module.choose_local_size(kernel as usize, size);
        }
        let spec = ChildSpec { range, kernel, local_bytes, scope: own.map(|(id, _)| id).or(outer) };
        // SAFETY: the class was chosen for these lists, and records stay within their launch.
        let mut child = unsafe { NewChild::new((chunk, class), kind, spec, arguments, events) };
        for &handle in wait_list {
            if let Some((_, event)) = nested.events.find(handle) {
                event.add_waiter(handle, &mut child);
            }
        }
        if let Some(gate) = gate {
            nested.events.get(gate).add_waiter_while_held(&mut child);
        }
        // This comes after the wait list is read, since they may be one variable.
        if let Some((_, handle)) = own {
            // SAFETY: the caller vouches for the address.
            unsafe { (request.event_out as *mut u64).write(handle) };
        }
        let siblings =
            if flags == NO_WAIT || gate.is_some() { None } else { Some(&mut self.waiting) };
        if let Some(ready) = child.finish(siblings) {
            self.push(Task::Start(ready));
        }
        Ok(0)
    }

    /// Counts a new child or event against the launch's cap on memory.
    #[inline(always)]
    pub(super) fn add_usage(&mut self, delta: Delta) -> Result<(), Stopped> {
        if !self.counter.has_room(delta.bytes) {
            self.make_room(delta.bytes)?;
        }
        self.counter.add(delta);
        Ok(())
    }

    /// Checks exactly whether `bytes` more fit under the cap and in the system's memory, once the
    /// approximate count has failed to show that they do.
    #[cold]
    fn make_room(&self, bytes: i64) -> Result<(), Stopped> {
        let nested = self.nested;
        if nested.usage.room(&nested.exact_usage()) < bytes {
            return Err(nested.stop(Error::child_cap(nested.name(), nested.config.memory_cap)));
        }
        if self.counter.may_grow(bytes) { Ok(()) } else { Err(self.out_of_memory()) }
    }

    pub(super) fn create_event(
        &mut self,
        phase: Phase,
        outer: Option<EventId>,
    ) -> Result<(EventId, u64), Stopped> {
        self.add_usage(Delta { children: 0, bytes: EVENT_BYTES })?;
        let is_profiled = self.nested.config.profiled && phase == Phase::Command;
        let made =
            self.nested.events.create(&mut self.state.free_events, phase, outer, is_profiled);
        made.ok_or_else(|| self.out_of_memory())
    }

    fn create_user_event(&mut self) -> Result<u64, Stopped> {
        self.nested.check()?;
        Ok(self.create_event(Phase::User, None)?.1)
    }

    fn set_user_event_status(&mut self, handle: u64, status: i32) -> Result<(), Stopped> {
        // Only `CL_COMPLETE`, which is 0, or a negative error code ends an event.
        if status <= 0
            && let Some((id, event)) = self.nested.events.find(handle)
            && let Some(set) = event.set_status(handle, status < 0)
        {
            match set {
                SetEvent::Ended(ended) => self.notify_waiters(id, ended),
                SetEvent::Join => self.count_down(Some(id), 1),
            }
            // The running kernel goes on, so a child that this made ready goes on the deque for
            // others to steal.
            self.push_successor();
        }
        Ok(())
    }

    fn retain_event(&mut self, handle: u64) -> Result<(), Stopped> {
        if let Some((_, event)) = self.nested.events.find(handle) {
            event.retain(handle);
        }
        Ok(())
    }

    fn release_event(&mut self, handle: u64) -> Result<(), Stopped> {
        if let Some((id, event)) = self.nested.events.find(handle)
            && event.release(handle)
        {
            self.recycle_event(id);
        }
        Ok(())
    }

    fn is_valid_event(&mut self, handle: u64) -> Result<i32, Stopped> {
        self.nested.check()?;
        Ok(self.nested.events.find(handle).is_some().into())
    }

    /// # Safety
    /// `into` must be null, or have room for two values until the launch ends.
    unsafe fn capture_profiling(&mut self, handle: u64, into: *mut u64) -> Result<(), Stopped> {
        if !into.is_null()
            && let Some((_, event)) = self.nested.events.find(handle)
        {
            // SAFETY: the caller vouches for the address.
            unsafe { event.capture(handle, into) };
        }
        Ok(())
    }

    /// How many children of the launch are enqueued and have not ended.
    fn children_pending(&mut self) -> Result<u64, Stopped> {
        self.nested.check()?;
        Ok(self.nested.exact_usage().pending.max(0) as u64)
    }

    /// How many more children that capture nothing would fit under the cap.
    fn children_room(&mut self) -> Result<u64, Stopped> {
        self.nested.check()?;
        let each = cost(Kind::Kernel, self.class(0, 0)?).bytes;
        Ok((self.nested.usage.room(&self.nested.exact_usage()) / each) as u64)
    }
}

/// # Safety
/// Unless `count` is 0, `address` must be that of so many values, which do not change meanwhile.
#[inline]
unsafe fn borrow<'a, T>(address: u64, count: u32) -> &'a [T] {
    // SAFETY: the caller vouches for the values.
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(address as _, count as usize) } }
}

//! Finds the mistakes that the host program makes, for `sluice check`.
//!
//! The checker sees every OpenCL call, and keeps the happens-before order of commands, and which of
//! them the program *knows* to be complete. From that, `races` finds missing dependencies, `flush`
//! finds missing flushes, and `deadlock` finds waits for user events that nobody can set. The host
//! memory of each non-blocking transfer goes to `watch`, which traps uses that come too soon. To
//! expose mistakes that lucky timing would hide, the checker *holds* some callbacks back from the
//! driver for a while, and delays some waits.
//!
//! A [`Node`] is a command or a user event in that order. It is *placed* there once it waits for no
//! unset user event. The *layer* is the library between the program and the driver. The checker is
//! one of its two [`Observer`]s, the other being the tracer of `sluice trace`. A *site* is the call
//! stack of an OpenCL call, and `pass_on` is always the closure that makes the program's call on
//! the driver.
//!
//! Invariant: the program learns that a command is complete only after `State::learn` has recorded
//! that, under the state's lock. So no thread can use memory, or enqueue, on knowledge that the
//! checker lacks.
//!
//! The driver is never called with that lock held, since it may call back.

mod cases;
mod deadlock;
pub mod delays;
mod extent;
mod flush;
mod kernels;
mod liveness;
mod memory;
mod objects;
mod programs;
mod races;
mod state;
mod strided_set;
mod watchdog;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Once};
use std::time::Duration;

use opencl_sys::{self as cl, cl_event};
use sluice_abi::observe;
use sluice_os::{PerProcess, clock, lock};
use sluice_record::trace::CommandKind;

use deadlock::{Callback, Waiter};
use delays::Delay;
use flush::HeldCallback;
use objects::{ObjectInfo, Objects};
use state::State;

use crate::MILLISECOND;
use crate::callback::{self, EventCallback};
use crate::command::{CallbackId, Command, Work};
use crate::driver::{self, OwnedEvent, ask, next};
use crate::handles::{Handle, Reference};
use crate::observer::{Call, Change, NO_HOOKS, Object, ObjectType, Observer, Wait};
use crate::order::{Node, Nodes};
use crate::thread::{Side, registry};
use crate::{findings, watch};

/// The longest that a wait is kept from returning, for callbacks that the checker had held to
/// start.
const CALLBACK_START_LIMIT: u64 = 150 * MILLISECOND;

static CHECKER: PerProcess<Checker> = PerProcess::for_preloaded_code();
/// Whether the driver is Sluice, which checks kernels as they run.
static CHECKS_KERNELS: AtomicBool = AtomicBool::new(false);

pub struct Checker {
    state: Mutex<State>,
    /// It is never held together with the other lock.
    objects: Mutex<Objects>,
    watchdog: Once,
}

impl Checker {
    /// This process's checker. A forked child gets a new one.
    pub fn get() -> &'static Self {
        CHECKER.get_or_inherit(|parent| {
            findings::open();
            // A child may go on with its parent's objects, though not with its commands.
            let inherited = parent.and_then(|parent| parent.objects.try_lock().ok());
            let objects = inherited.map(|mut objects| std::mem::take(&mut *objects));
            Self {
                state: Mutex::default(),
                objects: objects.unwrap_or_default().into(),
                watchdog: Once::new(),
            }
        })
    }

    /// Says what the process leaves unchecked, and then that it has come to its end.
    pub fn exiting() {
        if let Some(checker) = CHECKER.existing() {
            let unfinished = checker.state().unfinished_kernel();
            if let Some(kernel) = unfinished.filter(|_| CHECKS_KERNELS.load(Ordering::Relaxed)) {
                let text = "the program ended without waiting for a kernel, which may not have \
                            been checked to its end";
                findings::notice(text, Some(&kernel.site));
            }
            watch::finish();
        }
        findings::close();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Locks the state for one of the program's calls, and notes the time of that call.
    fn state_in(&self, call: &Call) -> MutexGuard<'_, State> {
        let mut state = self.state();
        if call.caller == Side::Program {
            state.flushes.program_calls(call.start);
        }
        state
    }

    /// Gives a callback to the driver. Before it runs, the checker learns what its status shows.
    /// `serial` is the checker's number for it.
    ///
    /// # Safety
    /// As for [`callback::register`].
    unsafe fn register(
        &self,
        callback: EventCallback,
        node: Option<Arc<Node>>,
        serial: u64,
    ) -> i32 {
        let around = move |status, run: &dyn Fn()| {
            let checker = Self::get();
            // A late callback for an early status may be given a later one, but cannot count on it.
            let status = if status < cl::CL_COMPLETE { status } else { callback.status };
            checker.state().callback_runs(serial, node.as_ref(), status);
            run();
            checker.state().waits.callbacks.remove(&serial);
        };
        // SAFETY: the caller vouches for it.
        let result = unsafe { callback::register(callback, around) };
        if result != cl::CL_SUCCESS {
            self.state().waits.callbacks.remove(&serial);
        }
        result
    }

    /// Gives the driver callbacks that were held back.
    fn release_callbacks(&self, held: Vec<HeldCallback>) {
        for held in held {
            // SAFETY: `hold` required a fit function, and `held` keeps the event alive.
            unsafe { self.register(held.callback, Some(held.node.clone()), held.serial) };
        }
    }

    /// Makes the program's blocking call, which returns once the commands in `awaited` have ended,
    /// and then records them as complete. Their queues must already count as flushed.
    fn block(&self, call: &Call, awaited: &Nodes, pass_on: impl FnOnce() -> i32) -> i32 {
        // A transfer's host memory may be a local variable of a function that has since returned.
        let stacks = &call.thread.stacks;
        watch::check_scopes(
            |at| stacks.is_out_of_scope(at, stacks.entered_at()),
            || call.thread.site(),
        );
        // A wait for a command behind an unset user event could be part of a deadlock.
        let is_gated = !awaited.iter().all(|node| node.is_placed());
        let site = is_gated.then(|| call.thread.site());
        let mut state = self.state();
        if let Some(site) = site {
            let waiter = Waiter { function: call.function, site, awaited: awaited.clone() };
            state.waits.threads.insert(call.thread.id(), waiter);
        }
        let due = state.due_callbacks(true);
        drop(state);
        // The callbacks that were held until now, and so run later than they would have.
        let mut late: Vec<_> = due.iter().map(|held| (held.serial, held.node.clone())).collect();
        self.release_callbacks(due);

        let result = pass_on();
        let mut state = self.state();
        state.waits.threads.remove(&call.thread.id());
        let is_delayed = awaited.iter().any(|node| !state.order.is_known_complete(node))
            && delays::should_delay_wait();
        drop(state);
        if is_delayed {
            delays::delay_this_thread();
        }
        // Such a callback may not assume that the awaited commands are complete. So it is given
        // time to run before they are recorded as complete, or its mistakes would be missed.
        late.retain(|(_, node)| awaited.iter().any(|it| node.happens_before(it)));
        if !late.is_empty() {
            self.await_callbacks(late.iter().map(|(serial, _)| *serial));
        }
        let mut state = self.state();
        awaited.iter().for_each(|node| state.learn(node, true));
        result
    }

    /// Gives callbacks the time to start, and then to return or block.
    fn await_callbacks(&self, serials: impl Iterator<Item = u64> + Clone) {
        let any = |test: fn(&Callback) -> bool| {
            let state = self.state();
            serials.clone().filter_map(|serial| state.waits.callbacks.get(&serial)).any(test)
        };
        let (pause, limit) = (Duration::from_micros(20), clock::monotonic() + CALLBACK_START_LIMIT);
        while any(|callback| !callback.has_started) && clock::monotonic() < limit {
            std::thread::sleep(pause);
        }
        let delay = Delay::begin();
        while any(|callback| callback.has_started) && !delay.is_over() {
            std::thread::sleep(pause);
        }
    }

    /// The status to show a program that polls `event`. A command that was never flushed is shown
    /// as queued, as it would be by a driver that starts nothing until a flush. `may_give_up` says
    /// that the program could take one such answer for an error, and not poll again.
    fn status_to_show(&self, call: &Call, event: Handle, status: i32, may_give_up: bool) -> i32 {
        let mut state = self.state_in(call);
        let node = state.events.get(event).cloned();
        if let Some(node) = &node
            && let Some(queue) = state.order.unflushed(node).filter(|_| status >= cl::CL_COMPLETE)
        {
            drop(state);
            let site = call.thread.site();
            state = self.state();
            let State { flushes, order, .. } = &mut *state;
            if !flushes.poll(order, node, queue, site, may_give_up) {
                return cl::CL_QUEUED;
            }
        }
        state.learn_status(node.as_ref(), status);
        status
    }
}

impl Observer for Checker {
    fn kernel_hooks(&self) -> observe::Observer {
        /// Takes a message from the checks inside kernels, which Sluice's CPU device runs.
        unsafe extern "C" fn tell(message: *const u8, length: usize) {
            // SAFETY: the driver lends the bytes for the call.
            let bytes = unsafe { std::slice::from_raw_parts(message, length) };
            if let Ok(message) = postcard::from_bytes(bytes) {
                findings::relay(message);
            }
        }
        observe::Observer { tell: Some(tell), ..NO_HOOKS }
    }

    fn hooks_accepted(&self) {
        CHECKS_KERNELS.store(true, Ordering::Relaxed);
    }

    unsafe fn enqueue(
        &self,
        call: &Call,
        command: &Command<'_>,
        event: *mut cl_event,
        pass_on: &dyn Fn(*mut cl_event) -> i32,
    ) -> i32 {
        let site = call.thread.site();
        if command.kind == CommandKind::Kernel {
            // Sluice's CPU device refers to the launch by this id in what it reports.
            call.thread.launch.set(findings::name_launch(&site));
        }
        let callback_id = match command.work {
            Work::HostFunction { callback_id, .. } => callback_id,
            _ => None,
        };
        // Most commands are recorded only once the driver has accepted them. But other threads must
        // see a blocking one while it waits, and one that runs the program's code may start before
        // the call returns.
        let is_recorded_first = command.is_blocking || callback_id.is_some();
        if !is_recorded_first {
            let result = pass_on(event);
            if result < cl::CL_SUCCESS {
                return result;
            }
        }
        // SAFETY: the caller vouches for the queue.
        let is_in_order = unsafe { driver::is_in_order(command.queue) };
        // The memory that the command reads and writes. Its host memory is to be watched.
        let effects = lock(&self.objects).effects(command);
        let has_watches = !effects.host.is_empty();
        if has_watches {
            // Watched pages get a protection key, which Linux closes in every signal handler. So
            // the layer's handler, which opens it, must first be put in front of the program's.
            call.thread.attach();
        }
        let (node, races) = self.state_in(call).enqueue(command, is_in_order, site, effects);
        if has_watches {
            // The other threads must start trapping too. If this one is not running the program's
            // code, its accesses are not trapped, and the user is told so.
            registry::announce_watch(call.thread.id());
            if !call.caller.is_programs() {
                watch::report_gap(watch::THREAD_UNWATCHED);
            }
        }
        let result = if command.is_blocking {
            self.block(call, &Nodes::from_elem(node.clone(), 1), || pass_on(event))
        } else if let Some(callback_id) = callback_id {
            self.state().assign_function(callback_id, &node);
            pass_on(event)
        } else {
            cl::CL_SUCCESS
        };
        if result != cl::CL_SUCCESS {
            self.state().refused(&node);
            if let Some(callback_id) = callback_id {
                self.forget_function(callback_id);
            }
            return result;
        }
        races.iter().for_each(races::Race::report);
        if let Work::Map { bytes, flags, pointer } = command.work {
            lock(&self.objects).map(bytes, flags, pointer.get());
        }
        // SAFETY: the driver has just stored an event there, unless it is null.
        if let Some(event) = unsafe { event.as_ref() } {
            self.state().events.insert(event.addr(), node);
        }
        result
    }

    fn wait(&self, call: &Call, wait: Wait<'_>, pass_on: &dyn Fn() -> i32) -> i32 {
        let awaited = self.state_in(call).begin_wait(wait);
        self.block(call, &awaited, pass_on)
    }

    fn flushing(&self, call: &Call, queue: Handle, is_release: bool) {
        let mut state = self.state_in(call);
        if let Some(queue) = state.order.known_queue(queue) {
            state.flush(queue, is_release);
        }
        let due = state.due_callbacks(is_release);
        drop(state);
        self.release_callbacks(due);
    }

    fn polled(&self, call: &Call, event: Handle, status: i32) -> i32 {
        self.status_to_show(call, event, status, false)
    }

    fn profiled(&self, call: &Call, event: Handle, has_times: bool) -> bool {
        let status = if has_times { cl::CL_COMPLETE } else { cl::CL_QUEUED };
        self.status_to_show(call, event, status, has_times) == cl::CL_COMPLETE
    }

    unsafe fn set_callback(&self, call: &Call, callback: EventCallback) -> i32 {
        registry::expect_concurrency();
        let node = self.state_in(call).events.get(callback.event).cloned();
        let serial = self.state().new_callback(node.clone());
        // Only the callbacks of unfinished commands are held, and not those of user events.
        if let Some(node) = &node
            && node.queue.is_some()
            && !self.state().order.is_known_complete(node)
        {
            self.start_watchdog();
            // SAFETY: the caller vouches for the event.
            let (site, event) = (call.thread.site(), unsafe { OwnedEvent::retain(callback.event) });
            let mut state = self.state();
            let State { flushes, order, .. } = &mut *state;
            if flushes.should_hold(order, node, &site) {
                // SAFETY: `event` is the callback's, and the caller vouches for the function.
                let excess = unsafe { flushes.hold(callback, event, node.clone(), serial, site) };
                drop(state);
                self.release_callbacks(excess);
                return cl::CL_SUCCESS;
            }
        }
        // SAFETY: the caller vouches for it.
        unsafe { self.register(callback, node, serial) }
    }

    fn set_destructor(&self, memory: Handle) -> Option<Box<dyn FnOnce() + Send>> {
        let storage = lock(&self.objects).memory(memory)?.storage;
        Some(Box::new(move || Self::get().state().learn_unused(storage)))
    }

    fn set_context_destructor(&self, context: Handle) -> Option<Box<dyn FnOnce() + Send>> {
        Some(Box::new(move || Self::get().state().learn_destroyed(context)))
    }

    fn expect_function(&self) -> Option<CallbackId> {
        Some(CallbackId(self.state().new_callback(None)))
    }

    fn forget_function(&self, CallbackId(serial): CallbackId) {
        self.state().waits.callbacks.remove(&serial);
    }

    fn run_function(&self, callback_id: CallbackId, run: &dyn Fn()) {
        let started = self.state().start_function(callback_id);
        match started {
            // The function is the work of a command, as a native kernel is. It may use the memory
            // of the transfers that are ordered after that command.
            Some((node, is_late)) => {
                if is_late {
                    delays::delay_this_thread();
                }
                self.state().learn(&node, false);
                watch::run_command(&node, run);
            }
            None => run(),
        }
        self.forget_function(callback_id);
    }

    fn setting_user_event(&self, call: &Call, event: Handle, status: i32) {
        self.state_in(call).set_user_event(event, status < cl::CL_COMPLETE);
    }

    unsafe fn created(&self, call: &Call, handle: Handle, object: Object<'_>) {
        match object {
            Object::Queue => {
                // SAFETY: the caller vouches for it.
                let context =
                    unsafe { ask(next().clGetCommandQueueInfo, handle, cl::CL_QUEUE_CONTEXT) };
                // SAFETY: the caller vouches for it.
                let is_in_order = unsafe { driver::is_in_order(handle) };
                self.state().add_queue(handle, is_in_order, context.unwrap_or(0));
            }
            Object::UserEvent => {
                self.start_watchdog();
                let node = Node::new(CommandKind::Other, None, call.thread.site(), None);
                self.state_in(call).events.insert(handle, node);
            }
            _ => {
                // SAFETY: the caller vouches for it.
                let info = unsafe { ObjectInfo::of(handle, object) };
                lock(&self.objects).create(handle, object, info);
            }
        }
    }

    unsafe fn changing_reference(
        &self,
        object_type: ObjectType,
        handle: Handle,
        reference: Reference,
    ) {
        match object_type {
            ObjectType::Event => {
                // Sluice fails what waits for a user event that is destroyed unset. Other drivers
                // hang, so the event is kept for good, to let that deadlock show.
                if self.state().count_event(handle, reference) {
                    // SAFETY: the caller vouches for it.
                    std::mem::forget(unsafe { OwnedEvent::retain(handle) });
                }
            }
            _ => lock(&self.objects).count(object_type, handle, reference),
        }
    }

    fn copied(&self, call: &Call, bytes: Range<u64>) {
        // The driver has read these bytes, which is a mistake if a transfer may yet fill them.
        watch::copied(&bytes, || call.thread.site());
    }

    fn changed(&self, handle: Handle, change: Change<'_>) {
        lock(&self.objects).change(handle, change);
    }
}

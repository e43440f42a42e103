//! Records calls, commands and their times for `sluice trace`, in a *journal*: a file that the
//! command turns into a timeline once the program has ended.
//!
//! Sluice's own driver is *hooked*: it calls the tracer as each command ends. On any other driver
//! the times come from the command's event, which the tracer retains and polls, since a callback on
//! each would cost more than the command. It *scans* those events whenever the program learns that
//! something has ended, so a crash loses nothing that the program knew. A background thread scans
//! in between. The driver is never called with a lock held.
//!
//! A *child* is a kernel that another kernel enqueued on the device. The tracer is an `Observer`:
//! the loader layer calls its methods within the program's OpenCL calls, and `pass_on` makes such a
//! call on the driver. `ask(next().clGet…)` queries the driver.

mod definitions;
mod hooks;
mod in_flight;
mod preemption;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, Once};
use std::time::Duration;

use opencl_sys::{self as cl, cl_event};
use sluice_abi::observe;
use sluice_os::{PerProcess, clock, lock, this_process};
use sluice_record::trace::{self, CommandId, Launch, NameId, Record, Sizes};
use smallvec::SmallVec;

use self::in_flight::{InFlight, Queue, Scan};
use crate::callback::{self, EventCallback};
use crate::command::{Command, Work};
use crate::driver::{self, OwnedEvent, SLOTS, ask, ask_text, next};
use crate::handles::{Handle, Handles, Reference};
use crate::observer::{Call, Change, Object, ObjectType, Observer, Wait};
use crate::output::Output;
use crate::thread::Thread;
use crate::{Map, background};

/// A forked child gets a tracer, and so a journal, of its own.
static TRACER: PerProcess<Tracer> = PerProcess::for_preloaded_code();
/// Whether the driver is Sluice, and has taken the tracer's hooks. A forked child inherits them.
static IS_HOOKED: AtomicBool = AtomicBool::new(false);

/// How often the background thread scans for commands that have ended.
const PERIOD: Duration = Duration::from_millis(20);
/// How many unfinished commands of an out-of-order queue a scan on the program's thread skips,
/// before it goes on to the next queue.
const MOST_SKIPPED: usize = 64;
/// A thread that enqueues scans after this many commands, while their events are in its cache.
const SCAN_INTERVAL: CommandId = 32;

pub struct Tracer {
    state: Mutex<State>,
    last_id: AtomicU64,
    /// Starts the background thread, at the first command whose event must be polled.
    scanner: Once,
    ends: Ends,
}

/// The journal's second writer, for the ends of commands. The driver's threads use it, so it shares
/// no cache line with what the program's threads use.
#[repr(align(128))]
struct Ends(Mutex<Output>);

struct State {
    output: Output,
    /// The strings that have been interned.
    names: Map<Box<str>, NameId>,
    /// The name of each function that has been called, or 0, by its index in the dispatch table.
    functions: [NameId; SLOTS],
    /// The name and the program of each kernel that has been launched.
    kernels: Map<Handle, (NameId, Handle)>,
    events: Handles<CommandId>,
    queues: Map<Handle, Queue>,
    in_flight: InFlight,
    queue_count: u32,
}

impl Default for Tracer {
    fn default() -> Self {
        let mut output = Output::default();
        let path = std::env::current_exe().unwrap_or_default();
        let program = &path.file_name().unwrap_or_default().to_string_lossy();
        output.append(&Record::Process { program, parent: this_process::parent_id() });
        if let Some(record) = definitions::inherited() {
            output.append(&record);
        }
        let (names, kernels, events, queues, in_flight) = Default::default();
        let (functions, ends) = ([0; SLOTS], Ends(Mutex::new(output.annex())));
        let state =
            State { output, names, functions, kernels, events, queues, in_flight, queue_count: 0 };
        Self { state: Mutex::new(state), last_id: AtomicU64::new(0), scanner: Once::new(), ends }
    }
}

impl State {
    /// Interns `text`, and defines it in the journal if it is new.
    fn name(&mut self, text: &str) -> NameId {
        if let Some(&id) = self.names.get(text) {
            return id;
        }
        let id = self.names.len() as NameId + 1;
        self.names.insert(text.into(), id);
        self.output.append(&Record::Name { id, text });
        id
    }

    fn function(&mut self, call: &Call) -> NameId {
        if self.functions[call.slot] == 0 {
            self.functions[call.slot] = self.name(call.function);
        }
        self.functions[call.slot]
    }
}

impl Tracer {
    /// This process's.
    pub fn get() -> &'static Self {
        TRACER.get_or_default()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn new_id(&self) -> CommandId {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Records that a blocking call has begun, so that it shows even if it never returns.
    fn begin_wait(&self, call: &Call) {
        call.waits.set(true);
        let mut state = self.state();
        let function = state.function(call);
        state.output.append(&Record::Waiting {
            thread: call.thread.id(),
            function,
            start: call.start,
        });
    }

    /// What is known of a queue, or `None` if the driver does not know the handle.
    ///
    /// # Safety
    /// `handle` must be a valid queue.
    unsafe fn queue(&self, handle: Handle) -> Option<Queue> {
        if let Some(&queue) = self.state().queues.get(&handle) {
            return Some(queue);
        }
        // SAFETY: the caller vouches for it.
        let device = unsafe { ask(next().clGetCommandQueueInfo, handle, cl::CL_QUEUE_DEVICE) }?;
        // SAFETY: the driver has just named the device.
        let text =
            |name| unsafe { ask_text(next().clGetDeviceInfo, device, name) }.unwrap_or_default();
        // Only Sluice's own devices have this extension.
        let is_hooked = IS_HOOKED.load(Ordering::Relaxed)
            && text(cl::CL_DEVICE_EXTENSIONS).contains("cl_sluice_child_counts");
        // SAFETY: the caller vouches for the queue.
        let (device, is_in_order) =
            (&text(cl::CL_DEVICE_NAME), unsafe { driver::is_in_order(handle) });
        let State { queues, queue_count, output, .. } = &mut *self.state();
        Some(*queues.entry(handle).or_insert_with(|| {
            *queue_count += 1;
            output.append(&Record::Queue { id: *queue_count, device, in_order: is_in_order });
            Queue { id: *queue_count, is_in_order, is_hooked }
        }))
    }

    /// Locks the state, once it knows the command's kernel.
    ///
    /// # Safety
    /// That kernel must be valid.
    unsafe fn state_for(&self, command: &Command<'_>) -> MutexGuard<'_, State> {
        let mut state = self.state();
        if let Work::Launch { kernel, .. } = command.work
            && !state.kernels.contains_key(&kernel)
        {
            drop(state);
            // SAFETY: the caller vouches for it.
            let (name, program) = unsafe {
                let program = ask(next().clGetKernelInfo, kernel, cl::CL_KERNEL_PROGRAM);
                (driver::kernel_name(kernel), program.unwrap_or(0))
            };
            state = self.state();
            let name = state.name(&name);
            state.kernels.insert(kernel, (name, program));
        }
        state
    }

    /// Scans the events, and records the times of commands that have ended.
    fn collect(&self, most_skipped: usize) {
        let mut scan = Scan::new(most_skipped);
        while self.scanner.is_completed() && self.state().in_flight.begin_batch(&mut scan) {
            // SAFETY: the batch has just begun, and ends below.
            unsafe { scan.ask_driver() };
            let _released_after_the_lock = {
                let State { in_flight, output, .. } = &mut *self.state();
                in_flight.end_batch(&mut scan, output)
            };
        }
    }
}

impl Observer for Tracer {
    fn kernel_hooks(&self) -> observe::Observer {
        hooks::HOOKS
    }

    fn hooks_accepted(&self) {
        IS_HOOKED.store(true, Ordering::Relaxed);
    }

    fn needs_profiling(&self) -> bool {
        true
    }

    fn call_ended(&self, call: &Call) {
        let (start, duration) = (call.start, clock::monotonic() - call.start);
        let (thread, waits, command) = (call.thread.id(), call.waits.get(), call.command.get());
        let was_preempted = preemption::was_preempted(start, start + duration);
        let mut state = self.state();
        let function = state.function(call);
        let record =
            trace::Call { thread, function, start, duration, waits, was_preempted, command };
        state.output.append(&Record::Call(record));
        drop(state);
        if waits || command.is_some_and(|id| id.is_multiple_of(SCAN_INTERVAL)) {
            self.collect(MOST_SKIPPED);
        }
    }

    unsafe fn enqueue(
        &self,
        call: &Call,
        command: &Command<'_>,
        event: *mut cl_event,
        pass_on: &dyn Fn(*mut cl_event) -> i32,
    ) -> i32 {
        // SAFETY: the caller vouches for the queue.
        let queue = unsafe { self.queue(command.queue) };
        let Some(queue) = queue else { return pass_on(event) };
        if !queue.is_hooked {
            self.scanner
                .call_once(|| background::repeat(PERIOD, || Tracer::get().collect(usize::MAX)));
        }
        if command.is_blocking {
            self.begin_wait(call);
        }
        let id = self.new_id();
        // Sluice's driver reads this id through a hook, and names the command by it in later
        // reports.
        call.thread.launch.set(id);
        let mut made = std::ptr::null_mut();
        let result = pass_on(if queue.is_hooked && event.is_null() { event } else { &mut made });
        if result != cl::CL_SUCCESS {
            return result;
        }
        call.command.set(Some(id));
        // SAFETY: the caller vouches for it.
        let (wanted, handle) = (unsafe { event.as_mut() }, made.addr());
        // The tracer needs a reference of its own to an event that it is going to poll.
        let own = (handle != 0 && !queue.is_hooked).then(|| match wanted {
            // SAFETY: the driver has just made the event, and the program does not have it yet.
            Some(_) => unsafe { OwnedEvent::retain(handle) },
            // SAFETY: the program wants no event, so the one reference is the tracer's.
            None => unsafe { OwnedEvent::adopt(handle) },
        });

        // SAFETY: the caller vouches for the kernel.
        let mut state = unsafe { self.state_for(command) };
        let (name, launch) = match command.work {
            Work::Launch { kernel, range } => {
                let (name, program) = state.kernels[&kernel];
                let sizes = Sizes { global: range.global, local: range.local };
                (name, Some(Launch { program: program as u64, sizes }))
            }
            _ => (state.function(call), None),
        };
        let known = command.wait_list.iter().filter_map(|&event| state.events.get(event).copied());
        let wait_list = known.collect::<SmallVec<[_; 8]>>();
        let (kind, size) = (command.kind, command.size());
        let record = trace::Command {
            id,
            queue: queue.id,
            kind,
            name,
            size,
            wait_list: wait_list[..].into(),
            launch,
        };
        state.output.append(&Record::Command(record));
        if let Some(event) = own {
            state.in_flight.add(queue, id, event);
        }
        if let Some(wanted) = wanted {
            *wanted = made;
            state.events.insert(handle, id);
        }
        result
    }

    fn wait(&self, call: &Call, wait: Wait<'_>, pass_on: &dyn Fn() -> i32) -> i32 {
        self.begin_wait(call);
        if let Wait::Events([.., last]) = wait {
            call.command.set(self.state().events.get(*last).copied());
        }
        pass_on()
    }

    fn polled(&self, _: &Call, _: Handle, status: i32) -> i32 {
        if status <= cl::CL_COMPLETE {
            self.collect(MOST_SKIPPED);
        }
        status
    }

    unsafe fn set_callback(&self, _: &Call, callback: EventCallback) -> i32 {
        let command = self.state().events.get(callback.event).copied().unwrap_or(0);
        let around = move |status, run: &dyn Fn()| {
            let tracer = Tracer::get();
            tracer.collect(MOST_SKIPPED);
            let (thread, start) = (Thread::current().id(), clock::monotonic());
            run();
            let record =
                Record::Callback { command, status, thread, start, end: clock::monotonic() };
            tracer.state().output.append(&record);
        };
        // SAFETY: the caller vouches for it.
        unsafe { callback::register(callback, around) }
    }

    fn setting_user_event(&self, call: &Call, event: Handle, status: i32) {
        let mut state = self.state();
        if let Some(&id) = state.events.get(event) {
            let (thread, time) = (call.thread.id(), call.start);
            state.output.append(&Record::UserEventSet { id, thread, time, status });
        }
    }

    unsafe fn created(&self, call: &Call, handle: Handle, object: Object<'_>) {
        let mut state = self.state();
        match object {
            // The driver may have reused the handle of a released object, whose entry is stale.
            Object::Queue => drop(state.queues.remove(&handle)),
            Object::Kernel | Object::ClonedKernel { .. } => drop(state.kernels.remove(&handle)),
            Object::UserEvent => {
                let (id, thread, time) = (self.new_id(), call.thread.id(), call.start);
                state.events.insert(handle, id);
                state.output.append(&Record::UserEvent { id, thread, time });
            }
            _ => {
                let is_on_sluice = IS_HOOKED.load(Ordering::Relaxed);
                definitions::created(&mut state.output, handle, object, is_on_sluice);
            }
        }
    }

    fn changed(&self, handle: Handle, change: Change<'_>) {
        if let Some(definition) = definitions::of_change(handle, change) {
            definitions::record(&mut self.state().output, definition);
        }
    }

    unsafe fn changing_reference(
        &self,
        object_type: ObjectType,
        handle: Handle,
        reference: Reference,
    ) {
        if object_type == ObjectType::Event {
            self.state().events.count(handle, reference);
        }
    }
}

//! The wrapper that stands in for the entry point of a kernel that `sluice check` or `sluice trace`
//! observes. An *invocation* is one call of it, for some of the kernel's work-groups.
//!
//! The kernel's argument block starts with a [`Tag`], which says which kernel it is and points to
//! the [`Monitor`] that checks or traces its launch. The wrapper strips the tag and calls the real
//! entry point. It also stands between the kernel and the device's `enqueue_kernel` and
//! `enqueue_marker`, to tell the monitor of each, and to tag each child.
//!
//! When a launch has failed, the device's calls jump out of the kernel without returning, and so
//! out of these frames too. None of them holds a lock or anything to drop while such a call is
//! made.
//!
//! *Checked code* is a kernel compiled with the instrumentation of `sluice check`. It calls the
//! checks through a `Context`, and each of its pointer arguments comes with an *extent*: its offset
//! in the object that it points into, and that object's size.

mod calls;

use std::ptr::{self, null_mut};
use std::slice;
use std::sync::atomic::Ordering::Relaxed;

use sluice_abi::checks::{Caller, Context};
use sluice_abi::cpu::{NestedCalls, Worker};
use sluice_abi::early_exit::{self, Exit};
use sluice_abi::launch::Launch;
use sluice_abi::nested::ChildRequest;
use sluice_os::lock;

use super::check::{self, Checker, ThreadState};
use super::{Monitor, Progress, TAG_WORDS, Tag};

/// What an observed kernel is given in place of the device's [`Worker`], the per-thread state
/// through which kernels call the device.
#[repr(C)]
pub struct Invocation {
    /// First, so that its address is the invocation's.
    pub context: Context,
    /// What the checks have noted and not yet shared.
    pub thread: ThreadState,
    /// How to jump out of the kernel.
    pub exit: Exit,
    /// The device's own worker.
    pub device_worker: *mut Worker,
    tag: Tag,
    /// The argument block of checked code.
    arguments: Vec<u64>,
    /// The argument block of the child that is being enqueued.
    child: Vec<u64>,
}

// SAFETY: its addresses are used only during the call that stored them, on that call's thread.
unsafe impl Send for Invocation {}

/// The [`Entry`](sluice_abi::cpu::Entry) of every observed kernel. It runs the work-groups from
/// `first` up to `end`.
///
/// # Safety
/// As for the real entry, and `tagged` must be laid out as [`Tag`] says.
pub unsafe extern "C" fn enter(
    tagged: *const u8,
    launch: *const Launch,
    worker: *mut Worker,
    first: u64,
    end: u64,
) {
    // SAFETY: the caller vouches for both, and the monitor outlives its kernels.
    let (tag, monitor, launch) = unsafe {
        let tag = tagged.cast::<Tag>().read();
        (tag, &*ptr::with_exposed_provenance::<Monitor>(tag.monitor), &*launch)
    };
    let started = monitor.tracer.as_ref().map_or(0, |tracer| tracer.start(&tag));
    monitor.running.fetch_add(1, Relaxed);
    // A jump out of the kernel leaks this, which is small.
    let invocation =
        Box::into_raw(lock(&monitor.spare_invocations).pop().unwrap_or_else(Invocation::new));
    // SAFETY: the invocation is this call's alone, and is borrowed only while the kernel is not
    // running. The real entry gets the arguments that it was compiled for, and the device's own
    // memory.
    let mut invocation = unsafe {
        let arguments = (*invocation).begin(tag, tagged.cast::<u64>().add(TAG_WORDS), worker);
        let (exit, entry) = (&raw mut (*invocation).exit, monitor.original(&tag).entry);
        if monitor.checker.is_some() {
            // The checked code's own pointer to the invocation must be the one that it is called
            // with.
            arguments
                .add(monitor.original(&tag).argument_words)
                .write(invocation.expose_provenance() as u64);
        }
        let run = move |first, end| {
            early_exit::call_with_exit(
                arguments.cast(),
                launch,
                invocation.cast(),
                first,
                end,
                exit,
                entry,
            )
        };
        let (thread, local_memory) =
            (&raw mut (*invocation).thread, (*worker).local_memory.addr() as u64);
        match &monitor.checker {
            Some(checker) if checker.follows_groups(&mut *thread, &tag, local_memory) => {
                _ = (first..end).try_for_each(|group| {
                    checker.begin_group(&mut *thread, launch, group);
                    (*invocation).context.settled_end = local_memory;
                    run(group, group + 1);
                    checker.end_group(&mut *thread, launch)
                });
            }
            _ => run(first, end),
        }
        Box::from_raw(invocation)
    };
    if let Some(checker) = &monitor.checker {
        checker.after_groups(&mut invocation.thread);
    }
    lock(&monitor.spare_invocations).push(invocation);
    monitor.running.fetch_sub(1, Relaxed);
    let done = Progress { groups: end - first, started };
    if let Some(started) = monitor.finish_groups(&tag, done, launch.groups())
        && let Some(tracer) = &monitor.tracer
    {
        tracer.ended(&tag, &monitor.original(&tag).name, &launch.range, started);
    }
}

impl Tag {
    /// # Safety
    /// The tag's kernel must be running for as long as the result is used.
    unsafe fn monitor(&self) -> &Monitor {
        // SAFETY: the monitor outlives its kernels.
        unsafe { &*ptr::with_exposed_provenance(self.monitor) }
    }

    /// Present if the code is checked.
    ///
    /// # Safety
    /// As for [`monitor`](Self::monitor).
    unsafe fn checker(&self) -> Option<&Checker> {
        // SAFETY: the caller vouches for it.
        unsafe { self.monitor() }.checker.as_ref()
    }
}

impl Invocation {
    fn new() -> Box<Self> {
        // SAFETY: a worker is only addresses, numbers and flags.
        let worker = unsafe { std::mem::zeroed() };
        Box::new(Self {
            context: Context {
                worker,
                calls: calls::checks(),
                caller: Caller::default(),
                settled_end: 0,
            },
            thread: ThreadState::default(),
            exit: Exit::default(),
            device_worker: null_mut(),
            tag: Tag::default(),
            arguments: Vec::new(),
            child: Vec::new(),
        })
    }

    /// Returns the argument block for the real entry. That of checked code has the kernel's own
    /// arguments, then a word for the address of the context, and then the bounds of each pointer.
    ///
    /// # Safety
    /// `worker` must be valid, `tag` be that of a running kernel, and `arguments` what follows it.
    unsafe fn begin(&mut self, tag: Tag, arguments: *const u64, worker: *mut Worker) -> *mut u64 {
        (self.tag, self.device_worker) = (tag, worker);
        // SAFETY: the caller vouches for the worker, which is plain data.
        self.context.worker = Worker { calls: &calls::NESTED, ..unsafe { worker.read() } };
        // SAFETY: the caller vouches that the kernel is running.
        let monitor = unsafe { tag.monitor() };
        let Some(checker) = &monitor.checker else { return arguments.cast_mut() };
        let own = monitor.original(&tag).argument_words;
        let extents = checker.pointer_count(tag.kernel) * check::EXTENT_WORDS;
        // SAFETY: the caller vouches for the arguments and their extents.
        let words = unsafe { slice::from_raw_parts(arguments, own + extents) };
        self.arguments.clear();
        self.arguments.extend_from_slice(words);
        self.arguments.insert(own, 0);
        checker.before_groups(&mut self.thread, &tag);
        self.arguments.as_mut_ptr()
    }

    /// The device's own calls.
    pub fn device(&self) -> &'static NestedCalls {
        // SAFETY: a kernel that makes nested calls has a worker with the device's static table.
        unsafe { &*(*self.device_worker).calls }
    }

    /// Carries out `enqueue_kernel`: puts a tag in front of the child's arguments, and passes it to
    /// the device.
    ///
    /// # Safety
    /// The kernel must be running, and `request` and the addresses in it must be valid.
    pub unsafe fn enqueue(&mut self, request: &ChildRequest) -> i32 {
        // SAFETY: the caller vouches that the kernel is running.
        let (monitor, caller) = (unsafe { self.tag.monitor() }, self.context.caller);
        // SAFETY: the caller vouches for both lists.
        let (arguments, wait_list) = unsafe {
            let arguments = words(request.arguments as *const u64, request.argument_bytes / 8);
            (arguments, words(request.wait_list as *const u64, request.wait_count))
        };
        let id = monitor.children.fetch_add(1, Relaxed) + 1;
        let mut tag = Tag { id, parent: self.tag.id, kernel: request.kernel, ..self.tag };
        monitor.unfinished.fetch_add(1, Relaxed);
        if let Some(tracer) = &monitor.tracer {
            tracer.before_enqueue(&mut tag);
        }
        if let Some(checker) = &monitor.checker {
            checker.before_enqueue(&mut self.thread, caller, request, wait_list, &mut tag);
        }
        self.child.clear();
        self.child.extend(tag.words().iter().chain(arguments));
        if let Some(checker) = &monitor.checker {
            checker.add_extents(&mut self.thread, request.kernel, arguments, &mut self.child);
        }

        // The event goes to a local variable first, so that no other thread can see it before the
        // checker has recorded it.
        let mut event = 0;
        let tagged = ChildRequest {
            arguments: self.child.as_ptr().expose_provenance() as u64,
            argument_bytes: size_of_val(&self.child[..]) as u32,
            event_out: if request.event_out == 0 { 0 } else { &raw mut event as u64 },
            ..*request
        };
        // SAFETY: the request is the caller's but for two addresses that outlive the call.
        let code = unsafe { (self.device().enqueue)(self.device_worker, &tagged) };
        if code == 0 {
            let event = (request.event_out != 0).then_some(event);
            if let Some(checker) = &monitor.checker {
                checker.after_enqueue(caller, request.queue, &self.tag, &tag, event);
            }
            if let Some(event) = event {
                // SAFETY: the caller vouches for the address.
                unsafe { (request.event_out as *mut u64).write(event) };
            }
        }
        // The device does not call the entry of a child with no work-items.
        if code != 0 || request.range.global_size.contains(&0) {
            monitor.unfinished.fetch_sub(1, Relaxed);
            match &monitor.tracer {
                Some(tracer) if code != 0 => tracer.refused(),
                Some(tracer) => {
                    tracer.ended(&tag, &monitor.original(&tag).name, &request.range, tag.enqueued);
                }
                None => {}
            }
        }
        code
    }

    /// Carries out `enqueue_marker`.
    ///
    /// # Safety
    /// The kernel must be running, `wait_list` have `count` events, and `event_out` be null or
    /// writable.
    pub unsafe fn marker(
        &mut self,
        queue: u64,
        count: u32,
        wait_list: *const u64,
        event_out: *mut u64,
    ) -> i32 {
        // SAFETY: the caller vouches that the kernel is running.
        let (checker, caller, mut event) = (unsafe { self.tag.checker() }, self.context.caller, 0);
        // SAFETY: the caller vouches for the list.
        let events = unsafe { words(wait_list, count) };
        let node = checker.map(|checker| checker.before_marker(&mut self.thread, caller, events));
        let own = if event_out.is_null() { event_out } else { &raw mut event };
        // SAFETY: the call is the caller's but for an address that outlives it.
        let code =
            unsafe { (self.device().marker)(self.device_worker, queue, count, wait_list, own) };
        if code == 0 && !event_out.is_null() {
            if let (Some(checker), Some(node)) = (checker, node) {
                checker.after_marker(caller, event, node);
            }
            // SAFETY: the caller vouches for the address.
            unsafe { event_out.write(event) };
        }
        code
    }
}

/// # Safety
/// Unless `count` is 0, `start` must be the address of so many words.
unsafe fn words<'a>(start: *const u64, count: u32) -> &'a [u64] {
    // SAFETY: the caller vouches for the words.
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(start, count as usize) } }
}

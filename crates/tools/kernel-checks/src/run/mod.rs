//! One call of an observed kernel's entry, for some of its groups.
//!
//! When a launch has failed, the device's calls leave the kernel without returning, and so leave
//! these frames too. None of them holds a lock or anything to drop while such a call is made.

mod calls;

use std::ptr::{self, null_mut};
use std::slice;
use std::sync::atomic::Ordering::Relaxed;

use sluice_abi::checks::{Caller, Context};
use sluice_abi::cpu::{NestedCalls, Worker};
use sluice_abi::early_exit::{self, Exit};
use sluice_abi::launch::Launch;
use sluice_abi::nested::ChildRequest;
use sluice_sched::lock;

use super::check::{self, Checker, Notes};
use super::{Progress, TAG_WORDS, Tag, Watch};

/// What an observed kernel is lent in place of the device's [`Worker`].
#[repr(C)]
pub struct Run {
    /// First, so that its address is the run's.
    pub context: Context,
    pub notes: Notes,
    pub exit: Exit,
    /// The device's own worker.
    pub inner: *mut Worker,
    tag: Tag,
    /// The argument block of checked code.
    arguments: Vec<u64>,
    /// That of the child that is being enqueued.
    child: Vec<u64>,
}

// SAFETY: its addresses are used only during the call that stored them, on that call's thread.
unsafe impl Send for Run {}

/// The [`Entry`](sluice_abi::cpu::Entry) of every observed kernel.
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
    // SAFETY: the caller vouches for both, and the watch outlives its kernels.
    let (tag, watch, launch) = unsafe {
        let tag = tagged.cast::<Tag>().read();
        (tag, &*ptr::with_exposed_provenance::<Watch>(tag.watch), &*launch)
    };
    let started = watch.tracer.as_ref().map_or(0, |tracer| tracer.start(&tag));
    watch.running.fetch_add(1, Relaxed);
    // A kernel that is left leaks this, which is small.
    let run = Box::into_raw(lock(&watch.spare_runs).pop().unwrap_or_else(Run::new));
    // SAFETY: the run is this call's alone, and is borrowed only before and after the kernel. The
    // real entry gets the arguments that it was compiled for, and the device's own memory.
    let mut run = unsafe {
        let arguments = (*run).begin(tag, tagged.cast::<u64>().add(TAG_WORDS), worker);
        let (exit, entry) = (&raw mut (*run).exit, watch.original(&tag).entry);
        if watch.checker.is_some() {
            // The checked code's own pointer to the run must be the one that it is called with.
            arguments
                .add(watch.original(&tag).argument_words)
                .write(run.expose_provenance() as u64);
        }
        early_exit::call_with_exit(arguments.cast(), launch, run.cast(), first, end, exit, entry);
        Box::from_raw(run)
    };
    watch.checker.as_ref().inspect(|checker| checker.ended(&mut run.notes));
    lock(&watch.spare_runs).push(run);
    watch.running.fetch_sub(1, Relaxed);
    let done = Progress { groups: end - first, started };
    if let Some(started) = watch.count_off(&tag, done, launch.groups())
        && let Some(tracer) = &watch.tracer
    {
        tracer.ended(&tag, &watch.original(&tag).name, &launch.range, started);
    }
}

impl Run {
    fn new() -> Box<Self> {
        // SAFETY: a worker is only addresses, numbers and flags.
        let worker = unsafe { std::mem::zeroed() };
        Box::new(Self {
            context: Context { worker, calls: &calls::CHECKS, caller: Caller::default() },
            notes: Notes::default(),
            exit: Exit::default(),
            inner: null_mut(),
            tag: Tag::default(),
            arguments: Vec::new(),
            child: Vec::new(),
        })
    }

    /// Returns the argument block for the real entry. A checked one has a gap for the context.
    ///
    /// # Safety
    /// `worker` must be valid, and `arguments` be what follows `tag`.
    unsafe fn begin(&mut self, tag: Tag, arguments: *const u64, worker: *mut Worker) -> *mut u64 {
        (self.tag, self.inner) = (tag, worker);
        // SAFETY: the caller vouches for the worker, which is plain data.
        self.context.worker = Worker { calls: &calls::NESTED, ..unsafe { worker.read() } };
        let watch = self.watch();
        let Some(checker) = &watch.checker else { return arguments.cast_mut() };
        let own = watch.original(&tag).argument_words;
        let extents = checker.pointer_count(tag.kernel) * check::EXTENT_WORDS;
        // SAFETY: the caller vouches for the arguments and their extents.
        let words = unsafe { slice::from_raw_parts(arguments, own + extents) };
        self.arguments.clear();
        self.arguments.extend_from_slice(words);
        self.arguments.insert(own, 0);
        checker.starting(&mut self.notes, &tag);
        self.arguments.as_mut_ptr()
    }

    fn watch<'a>(&self) -> &'a Watch {
        // SAFETY: a run is used only while its kernel runs, when the watch is alive.
        unsafe { &*ptr::with_exposed_provenance(self.tag.watch) }
    }

    /// Present if the code is checked.
    pub fn checker<'a>(&self) -> Option<&'a Checker> {
        self.watch().checker.as_ref()
    }

    /// The device's own calls.
    pub fn device(&self) -> &'static NestedCalls {
        // SAFETY: a kernel that makes nested calls has a worker with the device's static table.
        unsafe { &*(*self.inner).calls }
    }

    /// # Safety
    /// `request` and the addresses in it must be valid.
    pub unsafe fn enqueue(&mut self, request: &ChildRequest) -> i32 {
        let (watch, caller) = (self.watch(), self.context.caller);
        // SAFETY: the caller vouches for both lists.
        let (arguments, wait_list) = unsafe {
            let arguments = words(request.arguments as *const u64, request.argument_bytes / 8);
            (arguments, words(request.wait_list as *const u64, request.wait_count))
        };
        let id = watch.children.fetch_add(1, Relaxed) + 1;
        let mut tag = Tag { id, parent: self.tag.id, kernel: request.kernel, ..self.tag };
        watch.unfinished.fetch_add(1, Relaxed);
        watch.tracer.as_ref().inspect(|tracer| tracer.enqueueing(&mut tag));
        if let Some(checker) = &watch.checker {
            checker.enqueueing(&mut self.notes, caller, request.flags, wait_list, &mut tag);
        }
        self.child.clear();
        self.child.extend(tag.words().iter().chain(arguments));
        if let Some(checker) = &watch.checker {
            checker.add_extents(&mut self.notes, request.kernel, arguments, &mut self.child);
        }

        // Another thread may get the event only once it is known here.
        let mut event = 0;
        let tagged = ChildRequest {
            arguments: self.child.as_ptr().expose_provenance() as u64,
            argument_bytes: size_of_val(&self.child[..]) as u32,
            event_out: if request.event_out == 0 { 0 } else { &raw mut event as u64 },
            ..*request
        };
        // SAFETY: the request is the caller's but for two addresses that outlive the call.
        let code = unsafe { (self.device().enqueue)(self.inner, &tagged) };
        if code == 0 {
            let event = (request.event_out != 0).then_some(event);
            self.checker().inspect(|it| it.enqueued(caller, request.queue, &self.tag, &tag, event));
            // SAFETY: the caller vouches for the address.
            event.inspect(|&event| unsafe { (request.event_out as *mut u64).write(event) });
        }
        // The device does not call the entry of a child with no work-items.
        if code != 0 || request.range.global_size.contains(&0) {
            watch.unfinished.fetch_sub(1, Relaxed);
            match &watch.tracer {
                Some(tracer) if code != 0 => tracer.refused(),
                Some(tracer) => {
                    tracer.ended(&tag, &watch.original(&tag).name, &request.range, tag.enqueued);
                }
                None => {}
            }
        }
        code
    }

    /// # Safety
    /// `wait_list` must have `count` events, and `event_out` be null or writable.
    pub unsafe fn marker(
        &mut self,
        queue: u64,
        count: u32,
        wait_list: *const u64,
        event_out: *mut u64,
    ) -> i32 {
        let (checker, caller, mut event) = (self.checker(), self.context.caller, 0);
        // SAFETY: the caller vouches for the list.
        let events = unsafe { words(wait_list, count) };
        let node = checker.map(|checker| checker.marking(&mut self.notes, caller, events));
        let own = if event_out.is_null() { event_out } else { &raw mut event };
        // SAFETY: the call is the caller's but for an address that outlives it.
        let code = unsafe { (self.device().marker)(self.inner, queue, count, wait_list, own) };
        if code == 0 && !event_out.is_null() {
            checker.zip(node).inspect(|&(checker, node)| checker.marked(caller, event, node));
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

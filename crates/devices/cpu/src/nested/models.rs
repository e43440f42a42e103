//! Models of device-side enqueue, with Rust functions for kernels. `cargo xtask models` has the
//! model checker `loom` run each in every interleaving, up to the number of preemptions that is
//! given to `check`. A `Probe` is a counter that is not atomic, so that `loom` reports any data
//! race on it.
//!
//! A kernel's `Worker` is the state of the thread that runs it, whose `calls` serve
//! `enqueue_kernel` and the event functions. `Event::manual` makes a host event and the handle that
//! ends it.

use std::ptr::NonNull;
use std::sync::{Arc, LazyLock};

use sluice_abi::cpu::{NestedCalls, Worker};
use sluice_abi::launch::{Launch, Range};
use sluice_abi::nested::{ChildRequest, NO_WAIT, WAIT_KERNEL};
use sluice_device::{ArgumentBlock, Command, KernelLaunch, Nested};
use sluice_os::spawn;
use sluice_os::sync::{Probe, check};
use sluice_sched::Event;

use super::NestedLaunch;
use super::deque::Deque;
use crate::module::CpuModule;
use crate::pool::models::{job, pool};
use crate::pool::{Length, ThreadContext};

#[test]
fn each_task_is_taken_once_as_a_deque_wraps_and_grows() {
    fn take(task: NonNull<Probe>) {
        // SAFETY: the model keeps the probes until both threads are done.
        unsafe { task.as_ref() }.add();
    }
    check(3, || {
        let (deque, probes) = (Arc::new(Deque::default()), <[Probe; 4]>::default());
        let (theirs, (done, completion)) = (deque.clone(), Event::manual());
        let steal = move || {
            theirs.steal(2, take);
            completion.finish(Ok(()));
        };
        spawn("thief", steal).unwrap();
        let mut owner = deque.own();
        for probe in &probes {
            probe.add();
            owner.push(probe.into());
        }
        while let Some(task) = owner.pop(|_, _, _| false) {
            take(task);
        }
        done.wait(|_| ()).unwrap();
        assert!(probes.iter().all(|probe| probe.get() == 2));
    });
}

/// The handle of the default device queue.
const QUEUE: u64 = 1;

/// A kernel's argument block.
#[derive(Clone, Copy)]
#[repr(C)]
struct Block {
    body: fn(&Item),
    probes: *const [Probe; 2],
    /// A captured event.
    event: u64,
}

impl Block {
    fn words(&self) -> &[u64; 3] {
        // SAFETY: a block is three words.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

/// A running work-item, which is a group of its own.
struct Item<'a> {
    block: Block,
    id: usize,
    probes: &'a [Probe; 2],
    worker: *mut Worker,
    calls: &'a NestedCalls,
}

unsafe extern "C" fn entry(
    arguments: *const u8,
    _: *const Launch,
    worker: *mut Worker,
    first: u64,
    end: u64,
) {
    // SAFETY: every launch here has a `Block`, whose probes outlive it, and a worker that can
    // enqueue.
    let (block, probes, calls) = unsafe {
        let block = *arguments.cast::<Block>();
        (block, &*block.probes, &*(*worker).calls)
    };
    (first..end).for_each(|id| (block.body)(&Item { block, id: id as _, probes, worker, calls }));
}

/// Calls the device, as compiled code does.
macro_rules! call {
    ($item:expr, $name:ident($($argument:expr),*)) => {
        // SAFETY: the worker is the item's own, and each address is of a live variable.
        unsafe { ($item.calls.$name)($item.worker, $($argument),*) }
    };
}

impl Item<'_> {
    /// Enqueues one work-item, which captures `self.block.event`.
    fn enqueue(&self, flags: u32, after: &[u64], event: Option<&mut u64>, body: fn(&Item)) {
        let block = Block { body, ..self.block };
        let request = ChildRequest {
            range: range(1),
            queue: QUEUE,
            arguments: block.words().as_ptr() as u64,
            argument_bytes: size_of::<Block>() as u32,
            wait_list: after.as_ptr() as u64,
            wait_count: after.len() as u32,
            event_out: event.map_or(0, |event| std::ptr::from_mut(event) as u64),
            flags,
            ..ChildRequest::default()
        };
        assert_eq!(call!(self, enqueue(&request)), 0);
    }

    fn counts(&self) -> [u32; 2] {
        self.probes.each_ref().map(Probe::get)
    }
}

fn range(items: u64) -> Range {
    Range { global_offset: [0; 3], global_size: [items, 1, 1], local_size: [1; 3], work_dim: 1 }
}

/// Runs a launch on this thread, with one thread of the pool to help. Returns whether it went well,
/// its count of children, and the probes' counts.
fn launch(items: u64, body: fn(&Item)) -> (bool, u64, [u32; 2]) {
    static MODULE: LazyLock<Arc<CpuModule>> = LazyLock::new(|| CpuModule::around(entry, 2).into());
    let (pool, probes) =
        (pool(1, |pool| pool.serve(|_, _| unreachable!())), <[Probe; 2]>::default());
    let config = Arc::new(Nested { memory_cap: 1 << 20, ..Nested::default() });
    let launch = KernelLaunch {
        module: MODULE.clone(),
        kernel: 0,
        launch: Launch::new(range(items), QUEUE),
        arguments: ArgumentBlock::from_slice(Block { body, probes: &probes, event: 0 }.words()),
        local_bytes: 0,
        textures: None,
        nested: None,
        printed: None,
        observed: None,
    };
    // SAFETY: the probes outlive the launch.
    let nested = unsafe { NestedLaunch::new(pool, &launch, config.clone()) };
    // `loom` does not see how `boxcar` hands a new worker slot to another thread.
    (0..2).for_each(|_| _ = nested.slots.push(Box::default()));

    let (event, completion) = Event::manual();
    let mut context = ThreadContext {
        job: Some(job(Command::Launch(launch), completion)),
        ..ThreadContext::default()
    };
    if let Some(outcome) = pool.lead(&mut context, nested, Length::Long) {
        context.job.unwrap().finish(outcome);
    }
    let is_well = event.wait(|_| ()).is_ok();
    let children = config.counts.total.load(std::sync::atomic::Ordering::Relaxed);
    (is_well, children, probes.each_ref().map(Probe::get))
}

#[test]
fn a_child_that_waits_for_its_parent_sees_what_every_group_wrote() {
    fn root(item: &Item) {
        item.probes[item.id].add();
        item.enqueue(WAIT_KERNEL, &[], None, |child| assert_eq!(child.counts(), [1, 1]));
    }
    check(2, || assert_eq!(launch(2, root), (true, 2, [1, 1])));
}

#[test]
fn an_event_ends_only_after_every_descendant() {
    fn root(item: &Item) {
        let mut event = 0;
        item.enqueue(NO_WAIT, &[], Some(&mut event), |child| {
            child.enqueue(NO_WAIT, &[], None, |grandchild| grandchild.probes[0].add());
            child.probes[1].add();
        });
        item.enqueue(NO_WAIT, &[event], None, |child| child.probes.iter().for_each(Probe::add));
        call!(item, release_event(event));
    }
    check(2, || assert_eq!(launch(1, root), (true, 3, [2, 2])));
}

/// One child sets a user event as its parent makes another wait for it, and both release it.
fn gate<const STATUS: i32>(item: &Item) {
    let event = call!(item, create_user_event());
    call!(item, retain_event(event));
    let item = Item { block: Block { event, ..item.block }, ..*item };
    item.enqueue(NO_WAIT, &[], None, |child| {
        child.probes[0].add();
        call!(child, set_user_event_status(child.block.event, STATUS));
        call!(child, release_event(child.block.event));
    });
    item.probes[1].add();
    item.enqueue(NO_WAIT, &[event], None, |child| child.probes.iter().for_each(Probe::add));
    call!(item, release_event(event));
}

#[test]
fn a_user_event_starts_its_waiter_once() {
    check(2, || assert_eq!(launch(1, gate::<0>), (true, 2, [2, 2])));
}

#[test]
fn a_user_event_that_fails_cancels_its_waiter() {
    check(2, || assert_eq!(launch(1, gate::<-1>), (false, 2, [1, 1])));
}

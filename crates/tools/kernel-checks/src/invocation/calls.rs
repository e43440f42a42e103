//! The two tables of C functions that a kernel calls while `sluice check` or `sluice trace`
//! observes it.
//!
//! [`NESTED`] wraps the device's `enqueue_kernel`, `enqueue_marker` and event functions, and tells
//! the [`Checker`] of each call. [`CHECKS`] has the hooks that the compiler's instrumentation
//! calls, for accesses that are out of bounds or may race. Each function's first argument is really
//! the address of the [`Invocation`]: the state of the current call of the kernel's entry point.
//!
//! A *site* is the compiler's number for a place in the source. An [`Extent`] is a pointer's offset
//! in the object that it was made from, with that object's size and number. An *epoch* counts the
//! barriers that a work-item has passed.
//!
//! The kernel takes that address for a `Worker`, the device's state for one thread, or for a
//! `Context`, which is a worker with the hooks and the site and work-item of the current call. The
//! `Tag` says which kernel of which launch is running, and leads to the launch's checker, if it has
//! one.

use std::slice;

use sluice_abi::checks::{CheckCalls, Context, Extent};
use sluice_abi::cpu::{NestedCalls, Worker};
use sluice_abi::early_exit;
use sluice_abi::nested::{ChildRequest, EVENT_PENDING};

use super::Invocation;
use crate::Tag;
use crate::check::{Access, Checker, Digests, EventCall, Fault, Lanes, Spin};

/// Makes an entry of a table, whose body has the caller's [`Invocation`].
macro_rules! call {
    (|$invocation:ident: $lent:ty $(, $argument:ident: $type:ty)*| -> $result:ty $body:block) => {{
        unsafe extern "C" fn call(lent: *mut $lent, $($argument: $type),*) -> $result {
            // SAFETY: kernels are given these calls only with the address of an invocation that is
            // theirs alone. What they pass is as the table's type says, and so suits the device's
            // calls.
            unsafe {
                let $invocation = &mut *lent.cast::<Invocation>();
                $body
            }
        }
        call
    }};
}

pub static NESTED: NestedCalls = NestedCalls {
    enqueue: call!(|invocation: Worker, request: *const ChildRequest| -> i32 {
        invocation.enqueue(&*request)
    }),
    marker: call!(|invocation: Worker,
                   queue: u64,
                   count: u32,
                   list: *const u64,
                   out: *mut u64|
     -> i32 { invocation.marker(queue, count, list, out) }),
    create_user_event: call!(|invocation: Worker| -> u64 {
        let event = (invocation.device().create_user_event)(invocation.device_worker);
        if let Some(checker) = invocation.tag.checker() {
            checker.created_user_event(&mut invocation.thread, invocation.context.caller, event);
        }
        event
    }),
    set_user_event_status: call!(|invocation: Worker, event: u64, status: i32| -> () {
        invocation.note_event_call(EventCall::SetStatus, event);
        (invocation.device().set_user_event_status)(invocation.device_worker, event, status);
    }),
    retain_event: call!(|invocation: Worker, event: u64| -> () {
        invocation.note_event_call(EventCall::Retain, event);
        (invocation.device().retain_event)(invocation.device_worker, event);
    }),
    release_event: call!(|invocation: Worker, event: u64| -> () {
        invocation.note_event_call(EventCall::Release, event);
        (invocation.device().release_event)(invocation.device_worker, event);
    }),
    is_valid_event: call!(|invocation: Worker, event: u64| -> i32 {
        (invocation.device().is_valid_event)(invocation.device_worker, event)
    }),
    capture_profiling: call!(|invocation: Worker, event: u64, into: *mut u64| -> () {
        invocation.note_event_call(EventCall::Profile, event);
        (invocation.device().capture_profiling)(invocation.device_worker, event, into);
    }),
    children_pending: call!(|invocation: Worker| -> u64 {
        (invocation.device().children_pending)(invocation.device_worker)
    }),
    children_room: call!(|invocation: Worker| -> u64 {
        (invocation.device().children_room)(invocation.device_worker)
    }),
};

/// The hooks, with the form of the busiest one that suits the processor.
pub fn checks() -> &'static CheckCalls {
    static WITH_AVX2: CheckCalls = CheckCalls { share: share_with_avx2, ..CHECKS };
    if is_x86_feature_detected!("avx2") { &WITH_AVX2 } else { &CHECKS }
}

/// # Safety
/// `context` must be the address of an invocation that is the caller's alone, and `digests` be null
/// or have a value for each lane up to the last in `mask`.
#[inline(always)]
unsafe extern "C" fn share(
    context: *mut Context,
    number: u32,
    mask: u32,
    item: u32,
    first: u64,
    stride: u64,
    digest: u32,
    digests: *const u32,
) -> u32 {
    // SAFETY: the caller vouches for both pointers.
    let (invocation, each) = unsafe {
        let count = mask.ilog2() as usize + 1;
        let each = if digests.is_null() { &[] } else { slice::from_raw_parts(digests, count) };
        (&mut *context.cast::<Invocation>(), each)
    };
    let digests = Digests { each, common: digest.into() };
    invocation.thread.group.access(number, Lanes { mask, item, first, stride }, digests)
}

/// # Safety
/// As for [`share`], and the processor must have AVX2.
#[target_feature(enable = "avx2")]
unsafe extern "C" fn share_with_avx2(
    context: *mut Context,
    number: u32,
    mask: u32,
    item: u32,
    first: u64,
    stride: u64,
    digest: u32,
    digests: *const u32,
) -> u32 {
    // SAFETY: the caller vouches for the same.
    unsafe { share(context, number, mask, item, first, stride, digest, digests) }
}

const CHECKS: CheckCalls = CheckCalls {
    // An access was out of bounds, and has been skipped.
    fault: call!(|invocation: Context,
                  site: u64,
                  offset: u64,
                  size: u64,
                  object: u64,
                  bytes: u64,
                  x: u64,
                  y: u64,
                  z: u64|
     -> () {
        let extent = Extent { offset, size, object };
        let fault = Fault { site: site as u32, extent, bytes, global_id: [x, y, z] };
        if checker(&invocation.tag).fault(&mut invocation.thread, fault).is_break() {
            // This jumps out of the kernel, as `longjmp` would. None of the frames that it skips
            // has anything to drop.
            early_exit::leave(invocation.exit);
        }
    }),
    // The bounds of a pointer that was loaded from memory.
    find: call!(|invocation: Context, address: u64, is_global: u64| -> *const Extent {
        checker(&invocation.tag).find(address, is_global != 0)
    }),
    // An access that could take part in a race.
    touch: call!(|invocation: Context,
                  site: u64,
                  item: u64,
                  epoch: u64,
                  start: u64,
                  bytes: u64,
                  object: u64|
     -> () {
        let (site, object, end) = (site as u32, object as u32, start + bytes);
        checker(&invocation.tag)
            .access(&mut invocation.thread, Access { site, object, item, epoch, start, end });
    }),
    // Atomic operations with release order, and with acquire order.
    release: call!(|invocation: Context, item: u64, epoch: u64, address: u64| -> () {
        checker(&invocation.tag).release(&mut invocation.thread, item, epoch, address);
    }),
    acquire: call!(|invocation: Context, address: u64| -> () {
        checker(&invocation.tag).acquire(&mut invocation.thread, address);
    }),
    // A suspended work-item has asked about its event.
    awaited: call!(|invocation: Context, event: u64, status: u64| -> () {
        if status as i32 != EVENT_PENDING {
            checker(&invocation.tag).awaited(&mut invocation.thread, event);
        }
    }),
    // A block captures a pointer, whose bounds must go with it to the child.
    pass: call!(|invocation: Context, address: u64, offset: u64, size: u64, object: u64| -> () {
        invocation.thread.capture_extent(address, Extent { offset, size, object });
    }),
    // A child's local size exceeds its global size.
    suspect_range: call!(|invocation: Context,
                          site: u64,
                          dimension: u64,
                          global: u64,
                          local: u64|
     -> () {
        checker(&invocation.tag).suspect_range(site as u32, dimension, global, local);
    }),
    // `enqueue_kernel` has failed unnoticed.
    refused: call!(|invocation: Context, site: u64, code: u64| -> () {
        checker(&invocation.tag).refused(site as u32, code as i32);
    }),
    // Work-items access memory that they share, or reach a barrier.
    share,
    arrive: call!(|invocation: Context,
                   site: u32,
                   mask: u32,
                   item: u32,
                   first: u64,
                   stride: u64,
                   _digest: u32,
                   _digests: *const u32|
     -> u32 {
        invocation.thread.group.arrive(
            site,
            Lanes { mask, item, first, stride },
            &mut invocation.context.settled_end,
        );
        0
    }),
    // A value from uninitialised local memory is used.
    use_uninitialised: call!(|invocation: Context,
                              site: u64,
                              read: u64,
                              item: u64,
                              address: u64,
                              bytes: u64|
     -> () {
        let [site, read, item, bytes] = [site, read, item, bytes].map(|it| it as u32);
        invocation.thread.group.use_uninitialised(site, read, item, address, bytes);
    }),
    // A loop has gone on for long.
    spin: call!(|invocation: Context,
                 site: u64,
                 item: u64,
                 local_id: u64,
                 trips: u64,
                 is_idle: u64|
     -> () {
        let spin = Spin {
            site: site as u32,
            item,
            local_id: local_id as u32,
            trips: trips as u32,
            is_idle: is_idle != 0,
        };
        if checker(&invocation.tag).spin(&mut invocation.thread, spin).is_break() {
            // As for a fault, the frames that this skips have nothing to drop.
            early_exit::leave(invocation.exit);
        }
    }),
};

impl Invocation {
    /// # Safety
    /// The kernel must be running.
    unsafe fn note_event_call(&mut self, call: EventCall, event: u64) {
        // SAFETY: the caller vouches for it.
        if let Some(checker) = unsafe { self.tag.checker() } {
            checker.event_call(&mut self.thread, self.context.caller, call, event);
        }
    }
}

/// The checker of a kernel that calls the hooks in [`CHECKS`].
///
/// # Safety
/// As for [`Tag::checker`].
unsafe fn checker(tag: &Tag) -> &Checker {
    // SAFETY: the caller vouches for it.
    unsafe { tag.checker() }.expect("checked code has a checker")
}

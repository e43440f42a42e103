//! The calls that observed kernels make.

use sluice_abi::checks::{CheckCalls, Context, Extent};
use sluice_abi::cpu::{NestedCalls, Worker};
use sluice_abi::early_exit;
use sluice_abi::nested::ChildRequest;

use super::Run;
use crate::check::{Checker, EventCall, Fault, Touch};

/// Makes an entry of a table, whose body has the caller's [`Run`].
macro_rules! call {
    (|$run:ident: $lent:ty $(, $argument:ident: $type:ty)*| -> $result:ty $body:block) => {{
        unsafe extern "C" fn call(lent: *mut $lent, $($argument: $type),*) -> $result {
            // SAFETY: kernels are given these calls only with the address of a run that is theirs
            // alone. What they pass is as the table's type says, and so suits the device's calls.
            unsafe {
                let $run = &mut *lent.cast::<Run>();
                $body
            }
        }
        call
    }};
}

pub static NESTED: NestedCalls = NestedCalls {
    enqueue: call!(|run: Worker, request: *const ChildRequest| -> i32 { run.enqueue(&*request) }),
    marker: call!(|run: Worker, queue: u64, count: u32, list: *const u64, out: *mut u64| -> i32 {
        run.marker(queue, count, list, out)
    }),
    create_user_event: call!(|run: Worker| -> u64 {
        let event = (run.device().create_user_event)(run.inner);
        if let Some(checker) = run.checker() {
            checker.created_user_event(&mut run.notes, run.context.caller, event);
        }
        event
    }),
    set_user_event_status: call!(|run: Worker, event: u64, status: i32| -> () {
        run.tell(EventCall::SetStatus, event);
        (run.device().set_user_event_status)(run.inner, event, status);
    }),
    retain_event: call!(|run: Worker, event: u64| -> () {
        run.tell(EventCall::Retain, event);
        (run.device().retain_event)(run.inner, event);
    }),
    release_event: call!(|run: Worker, event: u64| -> () {
        run.tell(EventCall::Release, event);
        (run.device().release_event)(run.inner, event);
    }),
    is_valid_event: call!(|run: Worker, event: u64| -> i32 {
        (run.device().is_valid_event)(run.inner, event)
    }),
    capture_profiling: call!(|run: Worker, event: u64, into: *mut u64| -> () {
        run.tell(EventCall::Profile, event);
        (run.device().capture_profiling)(run.inner, event, into);
    }),
    children_pending: call!(|run: Worker| -> u64 { (run.device().children_pending)(run.inner) }),
    children_room: call!(|run: Worker| -> u64 { (run.device().children_room)(run.inner) }),
};

pub static CHECKS: CheckCalls = CheckCalls {
    fault: call!(|run: Context,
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
        if checker(run).fault(&mut run.notes, fault).is_break() {
            // No frame since the kernel's start has anything to drop.
            early_exit::leave(run.exit);
        }
    }),
    find: call!(|run: Context, address: u64, is_global: u64| -> *const Extent {
        checker(run).find(address, is_global != 0)
    }),
    touch: call!(|run: Context,
                  site: u64,
                  item: u64,
                  epoch: u64,
                  start: u64,
                  bytes: u64,
                  object: u64|
     -> () {
        let (site, object, end) = (site as u32, object as u32, start + bytes);
        checker(run).touch(&mut run.notes, Touch { site, object, item, epoch, start, end });
    }),
    release: call!(|run: Context, item: u64, epoch: u64, address: u64| -> () {
        checker(run).release(&mut run.notes, item, epoch, address);
    }),
    acquire: call!(|run: Context, address: u64| -> () {
        checker(run).acquire(&mut run.notes, address);
    }),
    pass: call!(|run: Context, address: u64, offset: u64, size: u64, object: u64| -> () {
        run.notes.pass(address, Extent { offset, size, object });
    }),
    suspect_range: call!(|run: Context,
                          site: u64,
                          dimension: u64,
                          global: u64,
                          local: u64|
     -> () {
        checker(run).suspect_range(site as u32, dimension, global, local);
    }),
};

impl Run {
    fn tell(&mut self, call: EventCall, event: u64) {
        if let Some(checker) = self.checker() {
            checker.event_call(&mut self.notes, self.context.caller, call, event);
        }
    }
}

fn checker<'a>(run: &Run) -> &'a Checker {
    run.checker().expect("checked code has a checker")
}

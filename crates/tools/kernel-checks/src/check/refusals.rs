//! The `enqueue-refused` check: `enqueue_kernel` fails, and the kernel ignores its result.
//!
//! Compiled code finds these, since it refuses some children before the device sees them. This only
//! writes the report. A *site* is the compiler's number for a place in the source.

use sluice_abi::nested::{INVALID_EVENT_WAIT_LIST, INVALID_QUEUE};
use sluice_abi::observe::Kind;

use super::findings::{Findings, Report};

const INVALID_NDRANGE: i32 = -160;
const INVALID_ARG_SIZE: i32 = -51;
const OUT_OF_RESOURCES: i32 = -5;
const DEVICE_QUEUE_FULL: i32 = -161;
const EVENT_ALLOCATION_FAILURE: i32 = -100;

pub fn report(site: u32, code: i32, findings: &mut Findings) {
    // A range or an event that another check has explained is the same mistake.
    let explained_by = match code {
        INVALID_NDRANGE => Some(Kind::SuspectRange),
        INVALID_EVENT_WAIT_LIST => Some(Kind::DeviceEventMisuse),
        _ => None,
    };
    if explained_by.is_some_and(|kind| findings.has_any_at(kind, site)) {
        return;
    }
    let (name, cause, cure) = match code {
        INVALID_QUEUE => (
            "CLK_INVALID_QUEUE",
            "its queue is not a device queue",
            "on the host, make a queue with `CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | \
             CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE`, and keep it until the kernel has ended",
        ),
        INVALID_NDRANGE => (
            "CLK_INVALID_NDRANGE",
            "its range is not valid",
            "keep the local size within `get_kernel_work_group_size`, and make it divide the \
             global size if groups must be uniform",
        ),
        INVALID_EVENT_WAIT_LIST => (
            "CLK_INVALID_EVENT_WAIT_LIST",
            "its wait list is not valid",
            "pass live events with their number, or else 0 and `NULL`",
        ),
        INVALID_ARG_SIZE => (
            "CLK_INVALID_ARG_SIZE",
            "a `local` parameter has no bytes",
            "give each `local` parameter a size above 0",
        ),
        OUT_OF_RESOURCES => (
            "CLK_OUT_OF_RESOURCES",
            "it needs more memory than the device has",
            "ask for less local memory",
        ),
        DEVICE_QUEUE_FULL | EVENT_ALLOCATION_FAILURE => (
            if code == DEVICE_QUEUE_FULL {
                "CLK_DEVICE_QUEUE_FULL"
            } else {
                "CLK_EVENT_ALLOCATION_FAILURE"
            },
            "too many children are pending",
            "enqueue fewer at a time, or raise `SLUICE_CHILD_MEMORY`",
        ),
        _ => (
            "CLK_ENQUEUE_FAILURE",
            "its flags are not valid",
            "pass one of the `CLK_ENQUEUE_FLAGS_` values",
        ),
    };
    findings.add(findings.key(Kind::EnqueueRefused, [site; 2]), 1, |checked| {
        let place =
            checked.place(site, format!("this fails with `{name}`, and the result is ignored"));
        Report {
            message: format!("a child never runs, since {cause}"),
            places: std::iter::once(place).chain(checked.callers(site)).collect(),
            help: format!("{cure}; and test that `enqueue_kernel` returns `CLK_SUCCESS`"),
        }
    });
}

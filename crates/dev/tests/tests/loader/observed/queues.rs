//! Tests of the check `unportable-queue-size`, which finds pending child kernels that would
//! overflow their device queue under another driver.
//!
//! A *finding* is a problem that the tool `sluice check` reports. Each kernel states those that it
//! must give, in `// found:` comments. In kernels, `Q` is the default queue, `ONE` a range of one
//! work-item, and `ID` the global id. `NOW` and `LATER` are the enqueue flags not to wait and to
//! wait for the parent kernel.

use sluice_abi::observe::Kind;
use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Queue, test};

use super::{check, check_with};

fn device_queue(cl: &Cl, flags: u64, size: u64) -> Queue {
    let flags = flags | CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let properties = [CL_QUEUE_PROPERTIES.into(), flags, CL_QUEUE_SIZE.into(), size, 0];
    Queue::new(cl.context, cl.device, &properties)
}

/// A kernel, without its closing brace, in which each work-item enqueues one child. The check
/// counts 76 bytes of the queue for each.
const FAN_OUT: &str = "kernel void run(global int *out) {
    int one = ID < 1000000;
    enqueue_kernel(Q, NOW, ONE, ^{ atomic_add(out, one); });";

test!(one_child_too_many_is_found.only(Devices::Cpu));
fn one_child_too_many_is_found(cl: &Cl) {
    let _queue = device_queue(cl, CL_QUEUE_ON_DEVICE_DEFAULT, 76_000);
    check(cl, &format!("{FAN_OUT} }}"), 1000);
    let found = "`run` could have 1001 children pending, which take 76076 bytes, but*has 76000";
    let findings = check(cl, &format!("{FAN_OUT} // found: {found}\n}}"), 1001);
    assert_eq!((findings[0].kind, findings[0].count), (Kind::UnportableQueueSize, 1));
}

test!(the_fix_names_a_size_that_would_do.only(Devices::Cpu));
fn the_fix_names_a_size_that_would_do(cl: &Cl) {
    let _queue = device_queue(cl, CL_QUEUE_ON_DEVICE_DEFAULT, 16384);
    let findings = check(cl, &format!("{FAN_OUT} // found: *10000 children*\n}}"), 10_000);
    assert!(findings[0].help.contains("at least 760000"), "{findings:?}");
}

test!(captures_count.only(Devices::Cpu));
fn captures_count(cl: &Cl) {
    let _queue = device_queue(cl, CL_QUEUE_ON_DEVICE_DEFAULT, 16384);
    let source = "typedef struct { int values[256]; } Large;
    kernel void run(global int *out) {
        Large large = {{1}};
        enqueue_kernel(Q, NOW, ONE, ^{ atomic_add(out, large.values[ID]); }); // found: *16 children*
    }";
    check(cl, source, 16);
}

test!(the_children_of_parents_in_no_order_add_up.only(Devices::Cpu));
fn the_children_of_parents_in_no_order_add_up(cl: &Cl) {
    let _queue = device_queue(cl, CL_QUEUE_ON_DEVICE_DEFAULT, 16384);
    let source = "void grow(int depth) {
        if (depth < 10) enqueue_kernel(Q, NOW, ndrange_1D(2), ^{ grow(depth + 1); }); // found: *1024 children*
    }
    kernel void run(global int *out) { grow(0); }";
    check(cl, source, 2);
}

test!(a_long_chain_fits_a_small_queue.only(Devices::Cpu));
fn a_long_chain_fits_a_small_queue(cl: &Cl) {
    let _queue = device_queue(cl, CL_QUEUE_ON_DEVICE_DEFAULT, 1024);
    let source =
        "void next(int n) { if (n < 5000) enqueue_kernel(Q, NOW, ONE, ^{ next(n + 1); }); }
    kernel void run(global int *out) { next(0); }";
    check(cl, source, 1);
}

test!(parents_that_take_turns_fit_a_small_queue.only(Devices::Cpu));
fn parents_that_take_turns_fit_a_small_queue(cl: &Cl) {
    let _queue = device_queue(cl, CL_QUEUE_ON_DEVICE_DEFAULT, 6400);
    let source = "void spawn(void) { enqueue_kernel(Q, NOW, ONE, ^{}); }
    kernel void run(global int *out) {
        clk_event_t last, next;
        enqueue_kernel(Q, NOW, ndrange_1D(100), 0, NULL, &last, ^{ spawn(); });
        for (int turn = 0; turn < 20; turn++, last = next) {
            enqueue_kernel(Q, NOW, ndrange_1D(100), 1, &last, &next, ^{ spawn(); });
            release_event(last);
        }
        release_event(last);
    }";
    check(cl, source, 1);
}

test!(each_queue_has_its_own_room.only(Devices::Cpu));
fn each_queue_has_its_own_room(cl: &Cl) {
    let source = "kernel void run(queue_t even, queue_t odd) {
        enqueue_kernel(ID % 2 ? odd : even, NOW, ONE, ^{});
    }";
    check_with(cl, source, 200, &[&device_queue(cl, 0, 6400), &device_queue(cl, 0, 6400)]);
}

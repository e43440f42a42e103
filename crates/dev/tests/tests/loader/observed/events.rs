//! Tests of the check `device-event-misuse`, which finds events that kernels leak, or use after
//! releasing them.
//!
//! A *finding* is a problem that the tool `sluice check` reports. Each kernel states those that it
//! must give, in `// found:` comments. In kernels, `Q` is the default queue, `ONE` a range of one
//! work-item, and `ID` the global id. `NOW` and `LATER` are the enqueue flags not to wait and to
//! wait for the parent kernel.

use sluice_abi::observe::Kind;
use sluice_tests::{Cl, Devices, setting, test};

use super::check;

test!(a_second_release_is_found.only(Devices::Cpu));
fn a_second_release_is_found(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        clk_event_t done;
        enqueue_kernel(Q, NOW, ONE, 0, NULL, &done, ^{});
        release_event(done); // note: it was already released here
        release_event(done); // found: a device event is released twice
    }";
    let findings = check(cl, source, 100);
    assert_eq!((findings[0].kind, findings[0].count), (Kind::DeviceEventMisuse, 100));
}

test!(each_use_after_release_is_found.only(Devices::Cpu));
fn each_use_after_release_is_found(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        clk_event_t gate = create_user_event(), after;
        release_event(gate); // note: it was already released here
        enqueue_kernel(Q, NOW, ONE, 1, &gate, NULL, ^{}); // found: a device event is waited for after its release
        enqueue_marker(Q, 1, &gate, &after); // found: *waited for after its release
        set_user_event_status(gate, CL_COMPLETE); // found: *set after its release
        retain_event(gate); // found: *retained after its release
        capture_event_profiling_info(gate, CLK_PROFILING_COMMAND_EXEC_TIME, out); // found: *profiled after*
    }";
    check(cl, source, 1);
}

test!(a_child_may_not_use_what_its_parent_releases.only(Devices::Cpu));
fn a_child_may_not_use_what_its_parent_releases(cl: &Cl) {
    let source = "void follow(clk_event_t first) {
        enqueue_kernel(Q, NOW, ONE, 1, &first, NULL, ^{}); // found: *waited for after its release
    }
    kernel void run(global int *out) {
        clk_event_t first;
        enqueue_kernel(Q, NOW, ONE, 0, NULL, &first, ^{});
        enqueue_kernel(Q, LATER, ONE, ^{ follow(first); });
        release_event(first); // note: it was already released here
    }";
    check(cl, source, 1);
}

test!(leaks_are_found.only(Devices::Cpu));
fn leaks_are_found(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        clk_event_t done, marked;
        for (int i = 0; i < 10; i++)
            enqueue_kernel(Q, NOW, ONE, 0, NULL, &done, ^{}); // found: a device event is leaked*
        enqueue_marker(Q, 1, &done, &marked); // found: a device event is leaked*
        retain_event(marked); // note: it is retained here
        release_event(marked);
        release_event(done);
    }";
    assert_eq!(check(cl, source, 1)[0].count, 9);
}

test!(a_user_event_that_is_never_set_is_found.only(Devices::Cpu));
fn a_user_event_that_is_never_set_is_found(cl: &Cl) {
    let source = "kernel void run(global int *out) { // fails
        clk_event_t spare = create_user_event();
        clk_event_t gate = create_user_event(); // found: a user event is waited for, but never set
        enqueue_kernel(Q, NOW, ONE, 1, &gate, NULL, ^{ release_event(spare); }); // note: it is waited for here
        release_event(gate);
    }";
    check(cl, source, 1);
}

test!(
    a_launch_that_is_stopped_leaks_nothing
        .only(Devices::Cpu)
        .with(&[(setting::CHILD_MEMORY, "1M")])
);
fn a_launch_that_is_stopped_leaks_nothing(cl: &Cl) {
    let source = "kernel void run(global int *out) { // fails
        clk_event_t gate = create_user_event();
        for (int i = 0; i < 100000; i++) enqueue_kernel(Q, NOW, ONE, 1, &gate, NULL, ^{});
        set_user_event_status(gate, CL_COMPLETE);
        release_event(gate);
    }";
    check(cl, source, 1);
}

test!(an_event_may_be_released_while_it_is_waited_for.only(Devices::Cpu));
fn an_event_may_be_released_while_it_is_waited_for(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        clk_event_t last = create_user_event(), gate = last;
        retain_event(gate);
        for (int i = 0; i < 100; i++) {
            clk_event_t before = last;
            enqueue_kernel(Q, NOW, ONE, 1, &last, &last, ^{});
            release_event(before);
        }
        release_event(last);
        set_user_event_status(gate, CL_COMPLETE);
        release_event(gate);
    }";
    check(cl, source, 20);
}

test!(a_child_may_release_for_its_parent.only(Devices::Cpu));
fn a_child_may_release_for_its_parent(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        clk_event_t first;
        enqueue_kernel(Q, NOW, ONE, 0, NULL, &first, ^{});
        retain_event(first);
        enqueue_kernel(Q, NOW, ONE, 1, &first, NULL, ^{ release_event(first); });
        release_event(first);
    }";
    check(cl, source, 100);
}

test!(an_event_that_was_never_made_needs_no_release.only(Devices::Cpu));
fn an_event_that_was_never_made_needs_no_release(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        clk_event_t done = CLK_NULL_EVENT;
        enqueue_kernel(CLK_NULL_QUEUE, NOW, ONE, 0, NULL, &done, ^{}); // found: a child never runs*
        if (is_valid_event(done)) out[0] = 1;
        release_event(done);
    }";
    check(cl, source, 1);
}

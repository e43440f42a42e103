//! Tests of events in device-side enqueue: those of child kernels, user events, markers and
//! profiling.
//!
//! `run` launches the source with a default device queue and a zeroed `out`, and returns `out`. In
//! kernels, `Q` is that queue, `ONE` is a range of one work-item, and `NOW` and `LATER` are the
//! flags `CLK_ENQUEUE_FLAGS_NO_WAIT` and `CLK_ENQUEUE_FLAGS_WAIT_KERNEL`.

use sluice_tests::sys::*;
use sluice_tests::{Cl, test};

use super::{launch, run};

test!(a_chain_of_children_and_markers_runs_in_order);
fn a_chain_of_children_and_markers_runs_in_order(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        global int *turn = out + get_global_id(0);
        clk_event_t start = create_user_event(), previous = start;
        retain_event(start);
        for (int i = 0; i < 2000; i++) {
            clk_event_t child;
            enqueue_kernel(Q, NOW, ONE, 1, &previous, &child, ^{ if (*turn == i + 1) ++*turn; });
            release_event(previous);
            enqueue_marker(Q, 1, &child, &previous);
            release_event(child);
        }
        release_event(previous);
        *turn = 1;
        set_user_event_status(start, CL_COMPLETE);
        release_event(start);
    }";
    assert_eq!(run(cl, source, 5, 5), [2001; 5]);
}

test!(a_child_waits_for_a_long_list);
fn a_child_waits_for_a_long_list(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        clk_event_t list[301];
        for (int i = 0; i < 300; i++)
            enqueue_kernel(Q, i % 2 ? NOW : LATER, ndrange_1D(10), 0, NULL, list + i,
                           ^{ atomic_inc(out); });
        list[300] = list[0];
        // The new event may overwrite the list.
        enqueue_kernel(Q, NOW, ONE, 301, list, list + 300, ^{ out[1] = out[0]; });
        for (int i = 0; i < 301; i++) release_event(list[i]);
    }";
    assert_eq!(run(cl, source, 1, 2), [3000; 2]);
}

test!(an_event_covers_descendants_at_any_depth);
fn an_event_covers_descendants_at_any_depth(cl: &Cl) {
    let source = "
        void descend(global int *out) {
            if (++out[0] == 50000) return;
            clk_event_t own;
            bool is_watched = out[0] % 3;
            enqueue_kernel(Q, LATER, ONE, 0, NULL, is_watched ? &own : NULL, ^{ descend(out); });
            if (is_watched) release_event(own);
        }
        kernel void run(global int *out) {
            clk_event_t all;
            enqueue_kernel(Q, NOW, ONE, 0, NULL, &all, ^{ descend(out); });
            enqueue_kernel(Q, NOW, ONE, 1, &all, NULL, ^{ out[1] = out[0]; });
            release_event(all);
        }";
    assert_eq!(run(cl, source, 1, 2), [50_000; 2]);
}

test!(a_descendant_can_set_a_user_event);
fn a_descendant_can_set_a_user_event(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        clk_event_t gate = create_user_event();
        enqueue_kernel(Q, NOW, ONE, 1, &gate, NULL, ^{ out[1] = out[0]; });
        enqueue_kernel(Q, LATER, ONE, ^{
            enqueue_kernel(Q, LATER, ONE, ^{
                out[0] = 7;
                set_user_event_status(gate, CL_COMPLETE);
                release_event(gate);
            });
        });
    }";
    assert_eq!(run(cl, source, 1, 2), [7, 7]);
}

test!(a_failed_event_cancels_its_dependants_and_fails_the_launch);
fn a_failed_event_cancels_its_dependants_and_fails_the_launch(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        clk_event_t gate = create_user_event(), direct, marker, parent;
        enqueue_kernel(Q, NOW, ONE, 1, &gate, &direct, ^{ out[0] = 1; });
        enqueue_marker(Q, 1, &direct, &marker);
        enqueue_kernel(Q, NOW, ONE, 1, &marker, NULL, ^{ out[1] = 1; });
        enqueue_kernel(Q, LATER, ONE, 0, NULL, &parent, ^{
            out[2] = 1;
            clk_event_t failed = gate;
            enqueue_kernel(Q, NOW, ONE, 1, &failed, NULL, ^{ out[3] = 1; });
        });
        enqueue_kernel(Q, NOW, ONE, 1, &parent, NULL, ^{ out[4] = 1; });
        enqueue_kernel(Q, LATER, ONE, ^{ out[5] = 1; });
        set_user_event_status(gate, -7);
    }";
    let (event, out) = launch(cl, source, 1, 6);
    assert_eq!(event.wait_for_failure(), CL_OUT_OF_RESOURCES);
    assert_eq!(cl.read(&out), [0, 0, 1, 0, 0, 1]);
    assert!(matches!(&cl.messages()[..], [only] if only.contains("event that failed")));
}

test!(a_user_event_that_is_never_set_fails_the_launch);
fn a_user_event_that_is_never_set_fails_the_launch(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        clk_event_t never = create_user_event();
        enqueue_kernel(Q, NOW, ONE, 1, &never, NULL, ^{ out[0] = 1; });
        enqueue_kernel(Q, NOW, ONE, ^{ atomic_inc(out + 1); });
        if (get_global_id(0)) release_event(never);
    }";
    let (event, out) = launch(cl, source, 2, 2);
    assert_eq!(event.wait_for_failure(), CL_OUT_OF_RESOURCES);
    assert_eq!(cl.read(&out), [0, 2]);
    assert!(matches!(&cl.messages()[..], [only] if only.contains("no kernel has set")));
}

test!(events_that_hold_up_no_child_may_be_left_over);
fn events_that_hold_up_no_child_may_be_left_over(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        clk_event_t unset = create_user_event(), failed = create_user_event(), kept, marker;
        set_user_event_status(failed, -1);
        enqueue_marker(Q, 1, &unset, &marker);
        enqueue_kernel(Q, NOW, ONE, 0, NULL, &kept, ^{ *out = 1; });
    }";
    assert_eq!(run(cl, source, 1, 1), [1]);
}

test!(a_released_event_is_harmless);
fn a_released_event_is_harmless(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        out += 6 * get_global_id(0);
        clk_event_t stale = create_user_event();
        set_user_event_status(stale, CL_COMPLETE);
        release_event(stale);
        // This may well take the stale one's place.
        clk_event_t gate = create_user_event(), marker;
        enqueue_kernel(Q, NOW, ONE, 1, &gate, NULL, ^{ out[1] = out[0]; });
        release_event(stale), release_event(stale), retain_event(stale);
        set_user_event_status(stale, -1);
        release_event(CLK_NULL_EVENT);
        out[2] = is_valid_event(gate);
        out[3] = is_valid_event(stale) + is_valid_event(CLK_NULL_EVENT);
        out[4] = enqueue_kernel(Q, NOW, ONE, 1, &stale, NULL, ^{ out[1] = -1; });
        out[5] = enqueue_marker(Q, 1, &stale, &marker);
        out[0] = 9;
        set_user_event_status(gate, CL_COMPLETE);
        set_user_event_status(gate, -1);
        release_event(gate);
    }";
    let refused = CL_INVALID_EVENT_WAIT_LIST;
    assert_eq!(run(cl, source, 500, 3000), [9, 9, 1, 0, refused, refused].repeat(500));
}

test!(profiling_is_captured_before_or_after_the_end);
fn profiling_is_captured_before_or_after_the_end(cl: &Cl) {
    let _children = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_PROFILING_ENABLE);
    let source = "kernel void run(global ulong *times, global int *count) {
        clk_event_t timed;
        enqueue_kernel(Q, LATER, ONE, 0, NULL, &timed, ^{
            enqueue_kernel(Q, LATER, ndrange_1D(100000), ^{ atomic_inc(count); });
        });
        capture_event_profiling_info(timed, CLK_PROFILING_COMMAND_EXEC_TIME, times);
        enqueue_kernel(Q, NOW, ONE, 1, &timed, NULL, ^{
            times[2] = times[0], times[3] = times[1];
            capture_event_profiling_info(timed, CLK_PROFILING_COMMAND_EXEC_TIME, times + 4);
            release_event(timed);
        });
    }";
    let (times, count) = (cl.zeroed::<u64>(6), cl.zeroed::<i32>(1));
    cl.run(cl.kernel(&[super::PRELUDE, source].concat()).args(&[&times, &count]), 1);
    let times = cl.read(&times);
    assert!(0 < times[0] && times[0] < times[1], "{times:?}");
    assert_eq!(times, times[..2].repeat(3));
}

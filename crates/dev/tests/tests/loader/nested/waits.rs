//! Tests of `cl_sluice_wait` in work-items that share nothing with their groups.
//!
//! `run` launches the source with a default device queue and a zeroed `out`, and returns `out`. In
//! kernels, `Q` is that queue, `ONE` is a range of one work-item, and `NOW` and `LATER` are the
//! flags `CLK_ENQUEUE_FLAGS_NO_WAIT` and `CLK_ENQUEUE_FLAGS_WAIT_KERNEL`.

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, setting, test};

use super::{launch, run};
use crate::observed::{start_checking, take_findings};

test!(a_loop_reads_each_childs_result);
fn a_loop_reads_each_childs_result(cl: &Cl) {
    let source = "
        #pragma OPENCL EXTENSION cl_sluice_wait : enable
        int doubled(global int *restrict cell) {
            clk_event_t done;
            enqueue_kernel(Q, NOW, ONE, 0, NULL, &done, ^{ *cell *= 2; });
            int status = wait_for_events_sluice(1, &done);
            release_event(done);
            return status == CLK_SUCCESS ? *cell : 1000000;
        }
        kernel void run(global int *out) {
            int i = get_global_id(0), steps = 1;
            out[i] = i + 1;
            while (doubled(out + i) < 4096) steps++;
            out[get_global_size(0) + get_global_id(0)] = steps;
        }";
    let (event, out) = launch(cl, source, 3000, 6000);
    let steps: Vec<i32> = (1..=3000).map(|n| (1..).find(|s| n << s >= 4096).unwrap()).collect();
    assert_eq!(cl.read(&out)[3000..], steps);
    assert_eq!(event.child_counts()[0], steps.iter().sum::<i32>() as u64);
}

test!(fork_and_join_runs_depth_first.with(&[(setting::CHILD_MEMORY, "4M")]));
fn fork_and_join_runs_depth_first(cl: &Cl) {
    let source = "
        void count(global int *out, int node) {
            if (node >= 1 << 17) { out[node] = 1; return; }
            for (int side = 0; side < 2; side++)
                enqueue_kernel(Q, NOW, ONE, ^{ count(out, 2 * node + side); });
            wait_for_children_sluice();
            out[node] = out[2 * node] + out[2 * node + 1];
        }
        kernel void run(global int *out) { count(out, 1); }";
    assert_eq!(run(cl, source, 1, 1 << 18)[1], 1 << 17);
}

// Each level keeps 12 bytes of values, so the cap leaves it 256 more.
test!(a_waiting_item_takes_little_memory.with(&[(setting::CHILD_MEMORY, "13400000")]));
fn a_waiting_item_takes_little_memory(cl: &Cl) {
    let source = "
        void descend(global int *out, int depth) {
            if (depth == 50000) { out[1] = get_child_room_sluice() > 0; return; }
            enqueue_kernel(Q, NOW, ONE, ^{ descend(out, depth + 1); });
            wait_for_children_sluice();
            *out += *out == 49999 - depth;
        }
        kernel void run(global int *out) { descend(out, 0); }";
    assert_eq!(run(cl, source, 1, 2), [50_000, 1]);
}

test!(a_wait_covers_descendants_and_no_other_items_children);
fn a_wait_covers_descendants_and_no_other_items_children(cl: &Cl) {
    // The second work-item's child cannot start until the first has finished its wait.
    let source = "
        void chain(global int *out, int left) {
            if (left) enqueue_kernel(Q, LATER, ONE, ^{ chain(out, left - 1); });
            else out[0] = 7;
        }
        kernel void run(global int *out) {
            clk_event_t gate = create_user_event();
            enqueue_kernel(Q, NOW, ndrange_1D(2), ^{
                clk_event_t list = gate;
                if (get_global_id(0) == 0) enqueue_kernel(Q, NOW, ONE, ^{ chain(out, 20); });
                else enqueue_kernel(Q, NOW, ONE, 1, &list, NULL, ^{ out[1] = out[0] + 1; });
                wait_for_children_sluice();
                if (get_global_id(0) == 0) set_user_event_status(gate, CL_COMPLETE);
                else out[2] = out[1] + 1;
            });
            wait_for_children_sluice();
            release_event(gate);
            out[3] = out[2] + 1 + wait_for_children_sluice();
        }";
    assert_eq!(run(cl, source, 1, 4), [7, 8, 9, 10]);
}

test!(private_memory_and_pointers_to_it_last);
fn private_memory_and_pointers_to_it_last(cl: &Cl) {
    let source = "
        typedef struct { int *at; int value; } Cursor;
        kernel void run(global int *out) {
            int i = get_global_id(0), own[300], other[2] = {5, 6};
            double4 wide = (double4)(i, 1, 2, 3);
            for (int k = 0; k < 300; k++) own[k] = i + k;
            Cursor cursors[3];
            for (int k = 0; k < 3; k++) cursors[(i + k) % 3] = (Cursor){own + 10 * k, k};
            int *chosen = i % 3 == 0 ? own + i % 300 : i % 3 == 1 ? other + i % 2 : (int *)out + i;
            for (int round = 0; round < 3; round++) {
                enqueue_kernel(Q, NOW, ONE, ^{ out[i] += 1000; });
                wait_for_children_sluice();
                *chosen += 1, wide += 1;
            }
            *cursors[i % 3].at += 100;
            out[i] += own[i % 300] + other[i % 2] + own[0] + (int)(wide.x + wide.w);
        }";
    for (i, got) in (0..).zip(run(cl, source, 1000, 1000)) {
        let first = if i % 300 == 0 { 103 } else { 0 };
        assert_eq!(got, 3003 + (i + i % 300) + 5 + i % 2 + (i + 100) + first + i + 9, "{i}");
    }
}

test!(ids_are_the_same_after_a_wait);
fn ids_are_the_same_after_a_wait(cl: &Cl) {
    let source = "
        int ids(void) {
            int hash = get_work_dim();
            for (int d = 0; d < 3; d++)
                hash = hash * 31 + get_global_id(d) + 3 * get_local_id(d) + 5 * get_group_id(d)
                    + 7 * get_local_size(d) + 11 * get_num_groups(d) + 13 * get_global_offset(d);
            return hash;
        }
        kernel void run(global int *out) {
            ndrange_t range = ndrange_2D((size_t[]){5, 9}, (size_t[]){10, 7}, (size_t[]){4, 2});
            enqueue_kernel(Q, NOW, range, ^{ out[get_global_linear_id()] = ids(); });
            wait_for_children_sluice();
            enqueue_kernel(Q, NOW, range, ^{
                enqueue_kernel(Q, NOW, ONE, ^{});
                wait_for_children_sluice();
                out[get_global_linear_id()] -= ids() - 1;
            });
        }";
    assert_eq!(run(cl, source, 1, 70), [1; 70]);
}

test!(a_child_that_waits_for_its_parent_waits_for_suspended_items);
fn a_child_that_waits_for_its_parent_waits_for_suspended_items(cl: &Cl) {
    let source = "
        void work(global int *out) {
            int i = get_global_id(0);
            for (int step = 0; step < i % 5; step++) {
                enqueue_kernel(Q, NOW, ONE, ^{});
                wait_for_children_sluice();
            }
            atomic_inc(out);
            if (i % 500 < 2) enqueue_kernel(Q, LATER, ONE, ^{ atomic_add(out + 1, out[0]); });
        }
        kernel void run(global int *out) {
            work(out);
            if (get_global_id(0) == 0) {
                clk_event_t done;
                enqueue_kernel(Q, NOW, ndrange_1D(1000), 0, NULL, &done, ^{ work(out + 2); });
                wait_for_events_sluice(1, &done);
                release_event(done);
                out[4] = out[3];
            }
        }";
    assert_eq!(run(cl, source, 2000, 5), [2000, 16_000, 1000, 4000, 4000]);
}

test!(a_wait_returns_errors);
fn a_wait_returns_errors(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        clk_event_t events[2] = {create_user_event(), create_user_event()};
        clk_event_t good = events[0], bad = events[1], none = CLK_NULL_EVENT;
        enqueue_kernel(Q, NOW, ONE, ^{
            set_user_event_status(good, CL_COMPLETE);
            set_user_event_status(bad, -7);
        });
        out[0] = wait_for_events_sluice(2, events);
        out[1] = wait_for_events_sluice(1, &good);
        out[2] = wait_for_events_sluice(1, &bad);
        out[3] = wait_for_events_sluice(1, &none);
        out[4] = wait_for_events_sluice(1, NULL);
        out[5] = wait_for_events_sluice(0, NULL);
        release_event(good), release_event(bad);
    }";
    assert_eq!(run(cl, source, 1, 6), [-14, 0, -14, -57, -57, 0]);
}

test!(a_wait_that_can_never_end_fails_the_launch);
fn a_wait_that_can_never_end_fails_the_launch(cl: &Cl) {
    for wait in [
        "enqueue_kernel(Q, LATER, ONE, ^{ *out = 1; }); wait_for_children_sluice();",
        "clk_event_t never = create_user_event(); wait_for_events_sluice(1, &never);",
        "clk_event_t never = create_user_event(); wait_for_events_sluice(1, &never); barrier(0);",
    ] {
        let source = format!("kernel void run(global int *out) {{ {wait} *out = 2; }}");
        let (event, out) = launch(cl, &source, 8, 1);
        assert_eq!(event.wait_for_failure(), CL_OUT_OF_RESOURCES, "{wait}");
        assert!(cl.messages().concat().contains("a wait in kernel `run`"), "{wait}");
        assert_eq!(cl.read(&out), [0]);
    }
}

test!(the_checks_know_that_a_wait_orders_accesses.only(Devices::Cpu));
fn the_checks_know_that_a_wait_orders_accesses(cl: &Cl) {
    start_checking(cl);
    a_loop_reads_each_childs_result(cl);
    a_wait_covers_descendants_and_no_other_items_children(cl);
    private_memory_and_pointers_to_it_last(cl);
    assert_eq!(take_findings().len(), 0);
}

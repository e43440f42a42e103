//! Tests of `cl_sluice_wait` beside barriers, local memory and sub-group functions.
//!
//! `run` launches the source with a default device queue and a zeroed `out`, and returns `out`. In
//! kernels, `Q` is that queue, `ONE` is a range of one work-item, and `NOW` and `LATER` are the
//! flags `CLK_ENQUEUE_FLAGS_NO_WAIT` and `CLK_ENQUEUE_FLAGS_WAIT_KERNEL`.

use sluice_tests::{Cl, Devices, Range, test};

use super::run;
use crate::observed::start_checking;

test!(some_items_wait_between_barriers);
fn some_items_wait_between_barriers(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        local int tile[200];
        int me = get_local_id(0), i = get_global_id(0), own[3] = {i, 2 * i, 3 * i};
        local int *mine = tile + me;
        int *either = i % 2 ? (int *)mine : own;
        *mine = own[i % 3];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int step = 0; step < me % 4; step++) {
            enqueue_kernel(Q, NOW, ONE, ^{ out[i] += 10; });
            wait_for_children_sluice();
            *mine += out[i], *either += 1;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = tile[get_local_size(0) - 1 - me] + own[0];
    }";
    // The last group is partial.
    for (i, got) in (0..).zip(run(cl, source, Range::grouped([2050], [200]), 2050)) {
        let (first, size) = (i - i % 200, if i < 2000 { 200 } else { 50 });
        let other = first + size - 1 - i % 200;
        let steps = other % 4;
        let tile = other * (other % 3 + 1) + 5 * steps * (steps + 1) + other % 2 * steps;
        assert_eq!(got, tile + i + (1 - i % 2) * (i % 4), "{i}");
    }
}

test!(a_childs_local_arguments_last_at_any_depth);
fn a_childs_local_arguments_last_at_any_depth(cl: &Cl) {
    let source = "
        void level(global int *out, local int *tile, int node);
        void fork(global int *out, int node) {
            ndrange_t range = ndrange_2D((size_t[]){8, 3}, (size_t[]){8, 3});
            enqueue_kernel(Q, NOW, range, ^(local void *tile) { level(out, tile, node); }, 24u * 400);
        }
        void level(global int *out, local int *tile, int node) {
            int me = get_local_linear_id();
            for (int k = me; k < 2400; k += 24) tile[k] = node + k;
            if (node < 64 && me < 2) {
                fork(out, 2 * node + me);
                wait_for_children_sluice();
            }
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            if (me == 23) {
                int sum = node < 64 ? out[2 * node] + out[2 * node + 1] : 1;
                for (int k = 0; k < 2400; k++) sum += tile[k] != node + k;
                out[node] = sum;
            }
        }
        kernel void run(global int *out) { fork(out, 1); }";
    assert_eq!(run(cl, source, 1, 128)[1], 64);
}

test!(items_of_a_group_wait_for_each_other);
fn items_of_a_group_wait_for_each_other(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        local ulong batons[16];
        int me = get_local_id(0), i = get_global_id(0);
        clk_event_t own = create_user_event();
        batons[me] = __builtin_astype(own, ulong);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < 15) {
            clk_event_t next = __builtin_astype(batons[me + 1], clk_event_t);
            int status = wait_for_events_sluice(1, &next);
            out[i] = out[i + 1] + (status ? 100 : 0);
        }
        enqueue_kernel(Q, NOW, ONE, ^{ out[i]++; });
        wait_for_children_sluice();
        set_user_event_status(own, me == 8 ? -1 : CL_COMPLETE);
        barrier(CLK_LOCAL_MEM_FENCE);
        release_event(own);
    }";
    let expected = (0..64).map(|i| 16 - i % 16 + if i % 16 < 8 { 100 } else { 0 });
    assert_eq!(run(cl, source, Range::grouped([64], [16]), 64), Vec::from_iter(expected));
}

test!(collectives_follow_a_wait);
fn collectives_follow_a_wait(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        int me = get_local_id(0), i = get_global_id(0), total = 0;
        for (int step = 0; step < 3; step++) {
            if (me % 7 == step) {
                enqueue_kernel(Q, NOW, ONE, ^{ out[i] = 1; });
                wait_for_children_sluice();
            }
            total += sub_group_reduce_add(1) == get_sub_group_size();
            total += sub_group_broadcast(me, 0) == me - get_sub_group_local_id();
            total += work_group_scan_inclusive_add(out[i]);
        }
        out[i] = total;
    }";
    let scan = |me: i32, step: i32| (0..=me).filter(|it| it % 7 <= step).count() as i32;
    let expected = (0..300).map(|i| 6 + (0..3).map(|step| scan(i % 100, step)).sum::<i32>());
    assert_eq!(run(cl, source, Range::grouped([300], [100]), 300), Vec::from_iter(expected));
}

test!(groups_wait_under_the_checks.only(Devices::Cpu));
fn groups_wait_under_the_checks(cl: &Cl) {
    start_checking(cl);
    some_items_wait_between_barriers(cl);
    a_childs_local_arguments_last_at_any_depth(cl);
    items_of_a_group_wait_for_each_other(cl);
}

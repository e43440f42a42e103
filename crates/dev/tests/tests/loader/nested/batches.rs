//! Tests of device-side enqueue with many small child kernels made from one block (`^{ ... }`),
//! which a device may run together as a *batch*, such as one child in each SIMD lane. Also tests
//! chains of *wide* children, which have many work-items.
//!
//! `run` launches the source with a default device queue and a zeroed `out`, and returns `out`. In
//! kernels, `Q` is that queue, `ONE` is a range of one work-item, and `NOW` and `LATER` are the
//! flags `CLK_ENQUEUE_FLAGS_NO_WAIT` and `CLK_ENQUEUE_FLAGS_WAIT_KERNEL`.

use sluice_tests::{Cl, Devices, setting, test};

use super::{launch, run};

const CHILDREN: usize = 3001;

/// Checks that each child of one work-item has its own captures and range.
fn each_child_is_itself(cl: &Cl) {
    let source = "
        typedef struct { short steps[5]; uchar turns; } Plan;
        kernel void run(global int *out) {
            int i = get_global_id(0);
            Plan plan = {{i, 1, 2, i / 3, 4}, i % 23};
            float4 scale = (float4)(i % 7);
            enqueue_kernel(Q, i % 5 ? NOW : LATER, ndrange_1D(2 * i, 1, 1 + i % 3), ^{
                uint hash = get_global_id(0) + (int)scale.z;
                for (int turn = 0; turn < plan.turns; turn++) hash = (hash ^ hash >> 7) * 77 + turn;
                out[get_global_offset(0)] += hash + plan.steps[i % 5];
                out[2 * i + 1] += get_enqueued_local_size(0) + 10 * get_work_dim() + get_local_id(0)
                    + get_group_id(0) + get_global_id(1)
                    + 100 * get_local_size(0) * get_num_groups(0) * get_global_size(0);
            });
        }";
    let expected = (0..CHILDREN as u32).flat_map(|i| {
        let mix = |hash: u32, turn| (hash ^ hash >> 7).wrapping_mul(77).wrapping_add(turn);
        let step = [i, 1, 2, i / 3, 4][i as usize % 5];
        [(0..i % 23).fold(2 * i + i % 7, mix).wrapping_add(step) as i32, 111 + i as i32 % 3]
    });
    assert_eq!(run(cl, source, CHILDREN, 2 * CHILDREN), Vec::from_iter(expected));
}

test!(children_of_one_item_stay_apart);
fn children_of_one_item_stay_apart(cl: &Cl) {
    each_child_is_itself(cl);
}

test!(so_they_do_across_lanes.only(Devices::Cpu).with(&[(setting::VECTOR_WIDTH, "8")]));
fn so_they_do_across_lanes(cl: &Cl) {
    each_child_is_itself(cl);
}

test!(a_block_may_be_enqueued_with_several_sizes);
fn a_block_may_be_enqueued_with_several_sizes(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        global int *own = out + get_global_id(0);
        void (^count)(void) = ^{ atomic_add(own, 1 + get_global_id(0)); };
        enqueue_kernel(Q, NOW, ONE, count);
        enqueue_kernel(Q, NOW, ndrange_1D(3), count);
        enqueue_kernel(Q, NOW, ONE, count);
    }";
    assert_eq!(run(cl, source, CHILDREN, CHILDREN), [8; CHILDREN]);
}

test!(children_of_one_item_have_their_own_local_memory.with(&[(setting::VECTOR_WIDTH, "8")]));
fn children_of_one_item_have_their_own_local_memory(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        int i = get_global_id(0);
        enqueue_kernel(Q, LATER, ONE, ^(local void *room) {
            volatile local int *kept = room;
            *kept = i;
            out[i] = *kept;
        }, 4u);
    }";
    assert!(run(cl, source, CHILDREN, CHILDREN).into_iter().eq(0..CHILDREN as i32));
}

test!(each_event_of_a_batch_ends_after_its_child);
fn each_event_of_a_batch_ends_after_its_child(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        global int *own = out + get_global_id(0);
        clk_event_t set, doubled;
        enqueue_kernel(Q, LATER, ONE, 0, NULL, &set, ^{ *own = 3; });
        enqueue_kernel(Q, NOW, ndrange_1D(2), 1, &set, &doubled, ^{ if (get_global_id(0)) *own *= 2; });
        enqueue_kernel(Q, NOW, ONE, 1, &doubled, NULL, ^{ *own += 1; });
        release_event(set);
        release_event(doubled);
    }";
    assert_eq!(run(cl, source, CHILDREN, CHILDREN), [7; CHILDREN]);
}

test!(each_link_of_a_wide_chain_sees_all_of_the_last.with(&[(setting::THREADS, "5")]));
fn each_link_of_a_wide_chain_sees_all_of_the_last(cl: &Cl) {
    // Every tenth child in the chain is slow. The CPU expects it to be as brief as the others, and
    // must still share it among threads.
    let source = "
        void mirror(global int *from, global int *to, int left) {
            int i = get_global_id(0), size = get_global_size(0), value = from[size - 1 - i] + 1;
            for (int turn = 0; turn < (left % 10 ? 0 : 64); turn++) value = rotate(value, turn % 2 * 2 + 15);
            to[i] = value;
            if (i == left && left > 1)
                enqueue_kernel(Q, LATER, ndrange_1D(size), ^{ mirror(to, from, left - 1); });
        }
        kernel void run(global int *out) { mirror(out, out + get_global_size(0), 200); }";
    // A GPU may move the narrower chains between one multiprocessor and several as they go.
    for size in [300, 1000, 2000, 5000] {
        assert_eq!(run(cl, source, size, 2 * size)[..size], vec![200; size]);
    }
}

test!(small_children_of_a_wide_parent_follow_their_own_item);
fn small_children_of_a_wide_parent_follow_their_own_item(cl: &Cl) {
    // On the CPU, the parent runs those that are small and few enough, and the device the rest.
    let source = "kernel void run(global int *out) {
        int i = get_global_id(0);
        if (i % 7 == 3) return;
        for (int k = 0; k < i % 20; k++)
            enqueue_kernel(Q, NOW, ndrange_1D(i, (i + k) % 40, 4), ^{
                int place = get_global_id(0) - i, last = get_group_id(0) + 1 == get_num_groups(0);
                int is_right = place == 4 * get_group_id(0) + get_local_id(0)
                    && get_local_size(0) == (last ? get_global_size(0) - 4 * get_group_id(0) : 4);
                atomic_add(out + 2 * i, is_right * (k + place));
            });
        enqueue_kernel(Q, NOW, ONE, ^{
            int total = 0;
            for (int k = 0; k < i % 100; k++) total = 3 * total % 1000 + k;
            out[2 * i + 1] = total;
        });
    }";
    let live = (0..20_000).map(|i| (i, i32::from(i % 7 != 3)));
    let expected = live.clone().flat_map(|(i, is_live)| {
        let places = (0..i % 20).flat_map(|k| (0..(i + k) % 40).map(move |place| k + place));
        [places.sum(), (0..i % 100).fold(0, |total, k| 3 * total % 1000 + k)].map(|n| is_live * n)
    });
    let (event, out) = launch(cl, source, 20_000, 40_000);
    assert_eq!(cl.read(&out), Vec::from_iter(expected));
    let children: i32 = live.map(|(i, is_live)| is_live * (i % 20 + 1)).sum();
    assert_eq!(event.child_counts()[0], children as u64);
}

//! Trees of child kernels that only just fit the cap on their memory when one thread of the CPU
//! runs them depth first. A GPU, which runs far more work-items at once, must fit them too.
//!
//! `run` launches the source with a default device queue and a zeroed `out`, and returns `out`. In
//! kernels, `Q` is that queue, `ONE` is a range of one work-item, and `NOW` and `LATER` are the
//! flags `CLK_ENQUEUE_FLAGS_NO_WAIT` and `CLK_ENQUEUE_FLAGS_WAIT_KERNEL`.

use sluice_tests::sys::*;
use sluice_tests::{Cl, setting, test};

use super::{launch, run};

/// Each further thread of the CPU would hold a path of its own.
const ONE_THREAD: (&str, &str) = (setting::THREADS, "1");
const TIGHT: &[(&str, &str)] = &[(setting::CHILD_MEMORY, "128K"), ONE_THREAD];

test!(deep_branches_with_continuations.with(&[(setting::CHILD_MEMORY, "512K"), ONE_THREAD]));
fn deep_branches_with_continuations(cl: &Cl) {
    let source = "
        void descend(global int *out, int left) {
            if (!left) return;
            clk_event_t below;
            enqueue_kernel(Q, NOW, ONE, 0, NULL, &below, ^{ descend(out, left - 1); });
            enqueue_kernel(Q, NOW, ONE, 1, &below, NULL, ^{ *out += *out == left - 1; });
            release_event(below);
        }
        kernel void run(global int *out) {
            for (int i = 0; i < 16; i++) enqueue_kernel(Q, NOW, ONE, ^{ descend(out + i, 1000); });
        }";
    assert_eq!(run(cl, source, 1, 16), [1000; 16]);
}

test!(a_long_spine_with_many_leaves.with(TIGHT));
fn a_long_spine_with_many_leaves(cl: &Cl) {
    let source = "
        void grow(global int *out, int left) {
            atomic_inc(out);
            if (left)
                for (int i = 0; i < 200; i++)
                    enqueue_kernel(Q, NOW, ONE, ^{ grow(out, i ? 0 : left - 1); });
        }
        kernel void run(global int *out) { grow(out, 100); }";
    assert_eq!(run(cl, source, 1, 1), [1 + 100 * 200]);
}

test!(a_skewed_quicksort.with(TIGHT));
fn a_skewed_quicksort(cl: &Cl) {
    // The pivot is a thirty-second of the way up the range, whose keys are the same as its places.
    let source = "
        void sort(global int *keys, int start, int end) {
            if (end - start < 2) return;
            int pivot = start + 1 + (end - start) / 32;
            for (int at = start, low = start; at < end; at++) {
                int key = keys[at];
                if (key < pivot) keys[at] = keys[low], keys[low++] = key;
            }
            clk_event_t sides[2];
            enqueue_kernel(Q, NOW, ONE, 0, NULL, &sides[0], ^{ sort(keys, start, pivot); });
            enqueue_kernel(Q, NOW, ONE, 0, NULL, &sides[1], ^{ sort(keys, pivot, end); });
            enqueue_kernel(Q, NOW, ONE, 2, sides, NULL,
                           ^{ atomic_add(keys + 4000, keys[pivot] == pivot); });
            release_event(sides[0]), release_event(sides[1]);
        }
        kernel void run(global int *keys) {
            for (int at = 0; at < 4000; at++) keys[at] = at * 1237 % 4000;
            sort(keys, 0, 4000);
        }";
    let out = run(cl, source, 1, 4001);
    assert_eq!(out[..4000], Vec::from_iter(0..4000));
    assert_eq!(out[4000], 3999);
}

test!(leaves_that_suddenly_fan_out.with(TIGHT));
fn leaves_that_suddenly_fan_out(cl: &Cl) {
    let source = "
        void grow(global int *out, int depth) {
            if (depth) enqueue_kernel(Q, NOW, ONE, ^{ grow(out, depth - 1); });
            if (depth) enqueue_kernel(Q, NOW, ONE, ^{ grow(out, depth - 1); });
            else for (int i = 0; i < 800; i++) enqueue_kernel(Q, NOW, ONE, ^{ atomic_inc(out); });
        }
        kernel void run(global int *out) { grow(out, 5); }";
    assert_eq!(run(cl, source, 1, 1), [32 * 800]);
}

test!(a_few_rows_that_fan_out_among_many.with(TIGHT));
fn a_few_rows_that_fan_out_among_many(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        for (int row = 0; row < 400; row++)
            enqueue_kernel(Q, NOW, ONE, ^{
                int length = row >= 180 && row < 220 ? 500 : 1;
                for (int i = 0; i < length; i++) enqueue_kernel(Q, NOW, ONE, ^{ atomic_inc(out); });
            });
    }";
    assert_eq!(run(cl, source, 1, 1), [40 * 500 + 360]);
}

test!(small_children_beside_a_block_with_large_captures.with(TIGHT));
fn small_children_beside_a_block_with_large_captures(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        struct { int at[250]; } table;
        for (int i = 0; i < 250; i++) table.at[i] = i;
        enqueue_kernel(Q, LATER, ndrange_1D(250),
                       ^{ atomic_add(out, table.at[get_global_id(0)]); });
        for (int i = 0; i < 900; i++) enqueue_kernel(Q, LATER, ONE, ^{ atomic_inc(out + 1); });
    }";
    assert_eq!(run(cl, source, 1, 2), [249 * 250 / 2, 900]);
}

test!(a_loop_that_makes_and_releases_events.with(TIGHT));
fn a_loop_that_makes_and_releases_events(cl: &Cl) {
    // Each event outlives the making of the next, and a child waits for one in a hundred.
    let source = "kernel void run(global int *out) {
        clk_event_t last = create_user_event();
        for (int i = 0; i < 20000; i++) {
            clk_event_t next = create_user_event();
            if (i % 100 == 0) enqueue_kernel(Q, LATER, ONE, 1, &last, NULL, ^{ atomic_inc(out); });
            set_user_event_status(last, CL_COMPLETE);
            release_event(last);
            last = next;
        }
        release_event(last);
    }";
    assert_eq!(run(cl, source, 1, 1), [200]);
}

test!(a_path_without_end_fails.with(TIGHT));
fn a_path_without_end_fails(cl: &Cl) {
    let source = "
        void descend(global int *out) {
            clk_event_t below;
            ++*out;
            enqueue_kernel(Q, NOW, ONE, 0, NULL, &below, ^{ descend(out); });
            enqueue_kernel(Q, NOW, ONE, 1, &below, NULL, ^{});
            release_event(below);
        }
        kernel void run(global int *out) { descend(out); }";
    let (event, out) = launch(cl, source, 1, 1);
    assert_eq!(cl.queue.fetch(&out), Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST));
    assert_eq!(event.status(), CL_OUT_OF_RESOURCES);
    let depth = cl.read(&out)[0];
    assert!((300..2500).contains(&depth), "{depth}");
}

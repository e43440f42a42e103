//! Tests of what a child kernel sees: its range, its block's captures, its local memory, and its
//! parent's work.
//!
//! `run` launches the source with a default device queue and a zeroed `out`, and returns `out`. In
//! kernels, `Q` is that queue, `ONE` is a range of one work-item, and `NOW` and `LATER` are the
//! flags `CLK_ENQUEUE_FLAGS_NO_WAIT` and `CLK_ENQUEUE_FLAGS_WAIT_KERNEL`.

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Range, test};

use super::{PRELUDE, launch, run};
use crate::profiling::times;

test!(a_child_sees_its_own_range);
fn a_child_sees_its_own_range(cl: &Cl) {
    let source = "
        void report(global int *out) {
            atomic_inc(out);
            if (get_global_linear_id() > 0) return;
            out[1] = get_work_dim();
            for (int d = 0; d < 3; d++)
                out[2 + d] = get_global_id(d), out[5 + d] = get_global_size(d);
            out[8] = get_global_offset(get_work_dim() - 1);
        }
        kernel void run(global int *out) {
            size_t offset[] = {7, 8, 9}, size[] = {6, 5, 4}, group[] = {4, 2, 3};
            enqueue_kernel(Q, NOW, ndrange_1D(9, 100, 16), ^{ report(out); });
            enqueue_kernel(Q, NOW, ndrange_2D(size), ^{ report(out + 9); });
            enqueue_kernel(Q, NOW, ndrange_3D(offset, size, group), ^{ report(out + 18); });
        }";
    let expected = [
        [100, 1, 9, 0, 0, 100, 1, 1, 9],
        [30, 2, 0, 0, 0, 6, 5, 1, 0],
        [120, 3, 7, 8, 9, 6, 5, 4, 9],
    ];
    assert_eq!(run(cl, source, Range::from([1, 1]).offset([3, 4]), 27), expected.concat());
}

test!(sizes_may_be_compound_literals_or_pointers);
fn sizes_may_be_compound_literals_or_pointers(cl: &Cl) {
    let source = "
        ndrange_t cube(const size_t *sizes) { return ndrange_3D(sizes, (size_t[]){1, 1, 1}); }
        kernel void run(global int *out) {
            size_t sizes[] = {2, 3, 4};
            enqueue_kernel(Q, NOW, ndrange_2D((size_t[]){out[2] + 5, 3}), ^{ atomic_inc(out); });
            enqueue_kernel(Q, NOW, cube(sizes), ^{ atomic_inc(out + 1); });
        }";
    assert_eq!(run(cl, source, 1, 3), [15, 24, 0]);
}

test!(a_group_larger_than_its_range_is_one_partial_group);
fn a_group_larger_than_its_range_is_one_partial_group(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        enqueue_kernel(Q, NOW, ndrange_1D(5, 64), ^{
            atomic_inc(out);
            barrier(CLK_GLOBAL_MEM_FENCE);
            out[1] = get_local_size(0), out[2] = get_num_groups(0);
        });
    }";
    assert_eq!(run(cl, source, 1, 3), [5, 5, 1]);
}

test!(children_of_any_width_run_each_item_once);
fn children_of_any_width_run_each_item_once(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        size_t width = 1 + get_global_id(0) * get_global_id(0) * 97;
        enqueue_kernel(Q, NOW, ndrange_1D(width), ^{ atomic_inc(out + get_global_id(0)); });
    }";
    let widths: Vec<usize> = (0..40).map(|parent| 1 + parent * parent * 97).collect();
    let covering = |item| (40 - widths.partition_point(|&width| width <= item)) as i32;
    assert!(run(cl, source, 40, 150_000) == (0..150_000).map(covering).collect::<Vec<_>>());
}

test!(an_empty_child_does_nothing_and_completes);
fn an_empty_child_does_nothing_and_completes(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        clk_event_t empty;
        out[0] = enqueue_kernel(Q, NOW, ndrange_1D(out[1]), 0, NULL, &empty, ^{ out[1] = 1; });
        enqueue_kernel(Q, NOW, ONE, 1, &empty, NULL, ^{ out[2] = 1; });
        release_event(empty);
    }";
    assert_eq!(run(cl, source, 1, 3), [0, 0, 1]);
}

test!(captures_are_copied_at_the_call);
fn captures_are_copied_at_the_call(cl: &Cl) {
    let source = "
        typedef struct { char tag; int table[700]; } Large;
        kernel void run(global int *out) {
            Large large = {.tag = 3};
            for (int i = 0; i < 4; i++) {
                char small = i;
                long16 wide = (long16)(10 * i);
                large.table[699] = 100 * i;
                enqueue_kernel(Q, LATER, ONE, ^{ out[i] = small + wide.sf + large.table[699]; });
            }
            enqueue_kernel(Q, NOW, ONE, ^{ out[4] = large.tag; });
        }";
    assert_eq!(run(cl, source, 1, 5), [0, 111, 222, 333, 3]);
}

test!(each_item_of_a_child_may_index_a_captured_table);
fn each_item_of_a_child_may_index_a_captured_table(cl: &Cl) {
    let source = "
        typedef struct { int8 rows[40]; } Table;
        kernel void run(global int *out) {
            Table table;
            for (int i = 0; i < 40; i++) table.rows[i] = (int8)(0, 0, 0, 0, 0, 0, 0, 3 * i);
            char last = 39;
            enqueue_kernel(Q, NOW, ndrange_1D(40), ^{
                int8 row = table.rows[last - get_global_id(0)];
                vstore4(row.hi.wzyx, get_global_id(0), out);
            });
        }";
    let expected: Vec<_> = (0..40).rev().flat_map(|row| [3 * row, 0, 0, 0]).collect();
    assert_eq!(run(cl, source, 1, 160), expected);
}

test!(each_group_of_a_child_has_its_local_arguments);
fn each_group_of_a_child_has_its_local_arguments(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        int base = 256 * get_global_id(0);
        enqueue_kernel(Q, NOW, ndrange_1D(base, 256, 64), ^(local void *a, local void *b) {
            local char *bytes = a;
            local int4 *words = b;
            bytes[get_local_id(0)] = get_local_id(0);
            words[get_local_id(0)] = (int4)(get_global_id(0) & ~63);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_id(0)] = bytes[63 - get_local_id(0)] + words[get_local_id(0) ^ 5].w;
        }, 65u, 1024u);
    }";
    assert_eq!(run(cl, source, 8, 2048), (0..2048).map(|item| item ^ 63).collect::<Vec<_>>());
}

test!(the_kernel_queries_give_a_size_that_runs);
fn the_kernel_queries_give_a_size_that_runs(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        void (^count)(void) = ^{ atomic_inc(out); };
        out[1] = get_kernel_work_group_size(count);
        out[2] = get_kernel_preferred_work_group_size_multiple(count);
        out[3] = enqueue_kernel(Q, NOW, ndrange_1D(3 * out[1], out[1]), count);
    }";
    let [items, size, multiple, result] = run(cl, source, 1, 4)[..] else { unreachable!() };
    assert_eq!((result, items, size % multiple), (0, 3 * size, 0));
    assert!(size >= 64);
}

test!(the_flags_make_a_child_wait_for_its_parent);
fn the_flags_make_a_child_wait_for_its_parent(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        global int *group = out + 2 + 2 * get_group_id(0);
        if (get_global_id(0) == 0) enqueue_kernel(Q, LATER, ONE, ^{ out[1] = out[0]; });
        if (get_local_id(0) == 0)
            enqueue_kernel(Q, CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP, ONE, ^{ group[1] = group[0]; });
        atomic_inc(out), atomic_inc(group);
    }";
    let out = run(cl, source, Range::grouped([128_000], [128]), 2002);
    assert_eq!(out[..2], [128_000; 2]);
    assert_eq!(out[2..], [128; 2000]);
}

test!(a_chain_of_wide_children_keeps_its_order);
fn a_chain_of_wide_children_keeps_its_order(cl: &Cl) {
    let source = "
        void step_on(global int *from, global int *to, int left) {
            size_t i = get_global_id(0);
            to[i] = from[(i + 1777) % 5000] + 1;
            if (i == 2500 && left)
                enqueue_kernel(Q, LATER, ndrange_1D(5000), ^{ step_on(to, from, left - 1); });
        }
        kernel void run(global int *out) { step_on(out, out + 5000, 299); }";
    assert!(run(cl, source, 5000, 10_000) == [[300; 5000], [299; 5000]].concat());
}

test!(the_parents_event_covers_all_descendants);
fn the_parents_event_covers_all_descendants(cl: &Cl) {
    let source = "
        void grow(global int *out, int depth) {
            atomic_inc(out);
            if (depth) enqueue_kernel(Q, NOW, ndrange_1D(3), ^{ grow(out, depth - 1); });
        }
        kernel void run(global int *out) { grow(out, 9); }";
    let (event, out) = launch(cl, source, 1, 1);
    let (other, copy) = (cl.new_queue(0), cl.zeroed(1));
    other.copy((&out, 0), (&copy, 0), 1, &[&event]);
    assert_eq!(other.fetch(&copy), Ok(vec![(3i32.pow(10) - 1) / 2]));
}

test!(a_parent_ends_before_it_is_complete);
fn a_parent_ends_before_it_is_complete(cl: &Cl) {
    let _children = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let source = "kernel void run(global int *out) {
        enqueue_kernel(Q, LATER, ndrange_1D(100000), ^{ atomic_inc(out); });
    }";
    let (kernel, out) = (cl.kernel(&[PRELUDE, source].concat()), cl.zeroed::<i32>(1));
    let event = cl.new_queue(CL_QUEUE_PROFILING_ENABLE).launch(kernel.args(&[&out]), 1, &[]);
    event.wait();
    let times = times(&event);
    assert!(times.is_sorted() && times[3] < times[4], "{times:?}");
}

test!(a_child_may_enqueue_itself_until_a_sibling_is_done);
fn a_child_may_enqueue_itself_until_a_sibling_is_done(cl: &Cl) {
    let source = "
        void poll(global int *out) {
            if (atomic_or(out, 0) == 2) out[1] = 1;
            else enqueue_kernel(Q, LATER, ONE, ^{ poll(out); });
        }
        kernel void run(global int *out) {
            enqueue_kernel(Q, NOW, ONE, ^{ atomic_inc(out); });
            enqueue_kernel(Q, NOW, ndrange_1D(64), ^{ poll(out); });
            enqueue_kernel(Q, NOW, ONE, ^{ atomic_inc(out); });
        }";
    assert_eq!(run(cl, source, 1, 2), [2, 1]);
}

test!(children_share_the_programs_variables);
fn children_share_the_programs_variables(cl: &Cl) {
    let source = "
        global int tally = 100;
        kernel void run(global int *out) {
            clk_event_t counted;
            enqueue_kernel(Q, NOW, ndrange_1D(5), 0, NULL, &counted, ^{ atomic_inc(&tally); });
            enqueue_kernel(Q, NOW, ONE, 1, &counted, NULL, ^{ *out = tally; });
            release_event(counted);
        }";
    assert_eq!(run(cl, source, 1, 1), [105]);
}

test!(partial_groups_of_many_sizes_meet_at_barriers);
fn partial_groups_of_many_sizes_meet_at_barriers(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        int row = get_global_id(0);
        barrier(CLK_GLOBAL_MEM_FENCE);
        enqueue_kernel(Q, NOW, ndrange_1D(1500 + row, 1 + row * 3), ^(local void *room) {
            local int *parts = room;
            int me = get_local_id(0), size = get_local_size(0);
            parts[me] = get_global_id(0);
            for (int step = 512; step; step /= 2) {
                barrier(CLK_LOCAL_MEM_FENCE);
                if (me < step && me + step < size) parts[me] += parts[me + step];
            }
            if (me == 0) atomic_add(out + row, parts[0]);
        }, 4096u);
    }";
    let sums: Vec<i32> = (1500..1842).map(|width| width * (width - 1) / 2).collect();
    assert_eq!(run(cl, source, 342, 342), sums);
}

test!(launches_from_several_queues_keep_their_children_apart);
fn launches_from_several_queues_keep_their_children_apart(cl: &Cl) {
    let _children = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let source = "
        void grow(global int *out, int depth) {
            if (depth) enqueue_kernel(Q, NOW, ndrange_1D(2), ^{ grow(out, depth - 1); });
            else atomic_inc(out);
        }
        kernel void run(global int *out) { grow(out, 6); }";
    let kernel = cl.kernel(&[PRELUDE, source].concat());
    let start = |index: usize| {
        let (queue, out) = (cl.new_queue(0), cl.zeroed::<i32>(1));
        queue.launch(kernel.args(&[&out]), 500 * index, &[]);
        (index, queue, out)
    };
    for (index, queue, out) in (1..7).map(start).collect::<Vec<_>>() {
        assert_eq!(queue.fetch(&out), Ok(vec![500 * 64 * index as i32]));
    }
}

test!(assembly_in_a_child_reads_the_childs_ids.only(Devices::Gpu));
fn assembly_in_a_child_reads_the_childs_ids(cl: &Cl) {
    let out = run(cl, include_str!("ids_in_assembly.cl"), 1, 2);
    assert_eq!(out, [2 * 50 * 6 * 4, 0], "work-items that ran, and wrong values");
}

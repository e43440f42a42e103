//! Tests of how many child kernels may be pending, of the cap on their memory, and of their counts.
//! A *runaway* is a kernel that enqueues without end, and a *cell* is the unit of a GPU's memory
//! for children.
//!
//! `run` launches the source with a default device queue and a zeroed `out`, and returns `out`. In
//! kernels, `Q` is that queue, `ONE` is a range of one work-item, and `NOW` and `LATER` are the
//! flags `CLK_ENQUEUE_FLAGS_NO_WAIT` and `CLK_ENQUEUE_FLAGS_WAIT_KERNEL`.

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Queue, Range, setting, test};

use super::{launch, run};

const SMALL_CAP: &[(&str, &str)] = &[(setting::CHILD_MEMORY, "4M")];

test!(a_tiny_queue_takes_half_a_million_children);
fn a_tiny_queue_takes_half_a_million_children(cl: &Cl) {
    let flags =
        CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;
    let properties = [CL_QUEUE_PROPERTIES.into(), flags, CL_QUEUE_SIZE.into(), 1024, 0];
    let _tiny = Queue::new(cl.context, cl.device, &properties);
    let source = "kernel void run(global int *out) {
        size_t i = get_global_id(0);
        enqueue_kernel(Q, i % 2 ? NOW : LATER, ndrange_1D(i, 1, 1), ^{ out[get_global_id(0)]++; });
    }";
    assert!(run(cl, source, 500_000, 500_000).iter().all(|&runs| runs == 1));
}

test!(depth_takes_no_memory.with(SMALL_CAP));
fn depth_takes_no_memory(cl: &Cl) {
    let source = "
        void descend(global int *out) {
            if (++*out < 200000) enqueue_kernel(Q, LATER, ONE, ^{ descend(out); });
        }
        kernel void run(global int *out) { descend(out); }";
    assert_eq!(run(cl, source, 1, 1), [200_000]);
}

test!(a_large_tree_is_run_depth_first.with(SMALL_CAP));
fn a_large_tree_is_run_depth_first(cl: &Cl) {
    let source = "
        void grow(global int *out, int depth) {
            if (depth) enqueue_kernel(Q, NOW, ndrange_1D(2), ^{ grow(out, depth - 1); });
            else atomic_inc(out);
        }
        kernel void run(global int *out) { grow(out, 2); }";
    assert_eq!(run(cl, source, 200_000, 1), [800_000]);
}

test!(a_deep_tree_from_one_root_fits.with(SMALL_CAP));
fn a_deep_tree_from_one_root_fits(cl: &Cl) {
    let source = "
        void grow(global int *out, int node) {
            if (node >= 1 << 19) out[node - (1 << 19)]++;
            else for (int side = 0; side < 2; side++)
                enqueue_kernel(Q, LATER, ONE, ^{ grow(out, 2 * node + side); });
        }
        kernel void run(global int *out) { grow(out, 1); }";
    assert!(run(cl, source, 1, 1 << 19).iter().all(|&runs| runs == 1));
}

test!(a_bushy_tree_fits.with(SMALL_CAP));
fn a_bushy_tree_fits(cl: &Cl) {
    let source = "
        void grow(global int *out, int depth) {
            if (!depth) atomic_inc(out);
            else for (int i = 0; i < 70; i++) enqueue_kernel(Q, NOW, ONE, ^{ grow(out, depth - 1); });
        }
        kernel void run(global int *out) { grow(out, 3); }";
    assert_eq!(run(cl, source, 1, 1), [70 * 70 * 70]);
}

test!(a_large_tree_with_joins_fits.with(SMALL_CAP));
fn a_large_tree_with_joins_fits(cl: &Cl) {
    let source = "
        void count(global int *out, int node) {
            if (node >= 1 << 16) {
                out[node] = 1;
                return;
            }
            clk_event_t halves[2];
            for (int side = 0; side < 2; side++)
                enqueue_kernel(Q, NOW, ONE, 0, NULL, halves + side, ^{ count(out, 2 * node + side); });
            enqueue_kernel(Q, NOW, ONE, 2, halves, NULL, ^{ out[node] = out[2 * node] + out[2 * node + 1]; });
            release_event(halves[0]), release_event(halves[1]);
        }
        kernel void run(global int *out) { count(out, 1); }";
    assert_eq!(run(cl, source, 1, 1 << 17)[1], 1 << 16);
}

test!(a_large_parent_keeps_its_groups_and_is_waited_for.with(SMALL_CAP));
fn a_large_parent_keeps_its_groups_and_is_waited_for(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        local int ids[100];
        int id = get_global_id(0), size = get_global_size(0);
        ids[get_local_id(0)] = id;
        barrier(CLK_LOCAL_MEM_FENCE);
        int opposite = ids[get_local_size(0) - 1 - get_local_id(0)];
        enqueue_kernel(Q, NOW, ONE, ^{ out[2 + id] = opposite; });
        if (id % 1000 == 0) enqueue_kernel(Q, LATER, ONE, ^{ atomic_add(out + 1, out[0] == size); });
        atomic_inc(out);
    }";
    let out = run(cl, source, Range::grouped([100_000], [100]), 100_002);
    assert_eq!(out[..2], [100_000, 100]);
    assert!((0..).zip(&out[2..]).all(|(id, &opposite)| opposite == id / 100 * 100 + 99 - id % 100));
}

test!(a_large_parent_reads_its_own_ids_in_assembly.with(SMALL_CAP).only(Devices::Gpu));
fn a_large_parent_reads_its_own_ids_in_assembly(cl: &Cl) {
    let source = r#"kernel void run(global int *out) {
        int id = get_global_id(0), group;
        asm("mov.u32 %0, %%ctaid.x;" : "=r"(group));
        if (id % 100 == 0) enqueue_kernel(Q, NOW, ONE, ^{ out[id / 100] = group; });
    }"#;
    assert_eq!(run(cl, source, Range::grouped([100_000], [100]), 1000), Vec::from_iter(0..1000));
}

test!(children_of_unlike_sizes_each_run_once);
fn children_of_unlike_sizes_each_run_once(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        int id = get_global_id(0);
        for (int i = 0; i < id % 13; i++)
            enqueue_kernel(Q, NOW, ndrange_1D(id * 37 % 1500), ^{ atomic_inc(out + id); });
    }";
    let expected = (0..1000).map(|id| id % 13 * (id * 37 % 1500));
    assert_eq!(run(cl, source, 1000, 1000), Vec::from_iter(expected));
}

test!(released_events_take_no_memory.with(SMALL_CAP));
fn released_events_take_no_memory(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        for (int i = 0; i < 100000; i++) {
            clk_event_t event = create_user_event();
            if (i % 2) set_user_event_status(event, CL_COMPLETE);
            *out += is_valid_event(event);
            release_event(event);
        }
    }";
    assert_eq!(run(cl, source, 1, 1), [100_000]);
}

/// Runaways, which ignore failures or retry them.
const RUNAWAYS: [&str; 9] = [
    "kernel void run(global int *out) { for (;;) enqueue_kernel(Q, LATER, ONE, ^{ *out = 1; }); }",
    "kernel void run(global int *out) {
        for (int i = 0; i < 1000000; i++) while (enqueue_kernel(Q, LATER, ONE, ^{ *out = 1; })) {}
    }",
    "void grow(void) { enqueue_kernel(Q, NOW, ndrange_1D(3), ^{ grow(); }); }
    kernel void run(global int *out) { grow(); }",
    "kernel void run(global int *out) { for (;;) create_user_event(); }",
    "kernel void run(global int *out) {
        for (;; barrier(CLK_LOCAL_MEM_FENCE))
            if (get_local_id(0) == 0) enqueue_kernel(Q, LATER, ONE, ^{ *out = 1; });
    }",
    "kernel void run(global int *out) {
        enqueue_kernel(Q, LATER, ndrange_1D(70), ^{
            for (;; barrier(CLK_LOCAL_MEM_FENCE))
                if (get_local_id(0) == 0) enqueue_kernel(Q, LATER, ONE, ^{ *out = 1; });
        });
    }",
    // The rest of a sub-group waits for the work-item that retries.
    "kernel void run(global int *out) {
        enqueue_kernel(Q, LATER, ndrange_1D(70, 70), ^{
            for (int i = 0; i < 1000000; i += sub_group_reduce_max(1))
                if (get_local_id(0) % 9 == 1) while (enqueue_kernel(Q, LATER, ONE, ^{ *out = 1; })) {}
        });
    }",
    "kernel void run(global int *out) {
        enqueue_kernel(Q, LATER, ndrange_1D(70, 70), ^{
            for (int i = 0; i < 1000000; i += work_group_all(1))
                if (get_local_id(0) == 33) while (enqueue_kernel(Q, LATER, ONE, ^{ *out = 1; })) {}
        });
    }",
    "kernel void run(global int *out) {
        for (int i = 0; i < 1000000;) {
            int is_sent = !get_sub_group_local_id() && !enqueue_kernel(Q, LATER, ONE, ^{ *out = 1; });
            i += sub_group_any(is_sent) != 0;
        }
    }",
];

test!(run_away.subprocess());
fn run_away(cl: &Cl) {
    for (index, source) in RUNAWAYS.iter().enumerate() {
        let (event, out) = launch(cl, source, 300, 1);
        assert_eq!(cl.queue.fetch(&out), Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST));
        assert_eq!(event.status(), CL_OUT_OF_RESOURCES);
        assert_eq!(cl.read(&out), [0], "pending children are discarded");
        // The counts are of children enqueued in all, pending at the peak, and refused. The runaway
        // at index 3 makes only events.
        assert!(index == 3 || event.child_counts()[2] > 0);
        assert_eq!(cl.messages().len(), index + 1);
    }
    let source =
        "kernel void run(global int *out) { enqueue_kernel(Q, NOW, ONE, ^{ *out = 1; }); }";
    assert_eq!(run(cl, source, 1, 1), [1]);
}

test!(the_cap_fails_a_runaway_with_one_message);
fn the_cap_fails_a_runaway_with_one_message(cl: &Cl) {
    let errors = String::from_utf8(cl.subprocess(run_away, SMALL_CAP).stderr).unwrap();
    assert_eq!(errors.lines().count(), RUNAWAYS.len(), "{errors}");
    let parts = ["kernel `run`", "4194304 bytes", setting::CHILD_MEMORY];
    assert!(errors.lines().all(|line| parts.iter().all(|part| line.contains(part))), "{errors}");
}

test!(a_sub_group_meets_after_some_of_it_has_enqueued);
fn a_sub_group_meets_after_some_of_it_has_enqueued(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        enqueue_kernel(Q, LATER, ndrange_1D(140, 70), ^{
            int id = get_global_id(0);
            for (int round = 0; round < 50; round++) {
                int is_chosen = id % 7 == round % 7;
                if (is_chosen) while (enqueue_kernel(Q, LATER, ONE, ^{ atomic_inc(out); })) {}
                int chosen = sub_group_reduce_add(is_chosen);
                if (get_sub_group_local_id() == 0) atomic_add(out + 1, chosen);
            }
        });
    }";
    assert_eq!(run(cl, source, 300, 2), [300 * 20 * 50; 2]);
}

test!(a_first_launch_may_need_more_stack_and_more_cells);
fn a_first_launch_may_need_more_stack_and_more_cells(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        int id = get_global_id(0);
        enqueue_kernel(Q, NOW, ONE, ^{
            int own[1024];
            for (int at = 0; at < 1024; at++) own[at] = out[at] + at;
            out[1024 + id] = own[(out[id % 1024] + id) % 1024];
        });
    }";
    let out = run(cl, source, 50_000, 1024 + 50_000);
    assert!((0..).zip(&out[1024..]).all(|(id, &value)| value == id % 1024));
}

test!(a_kernel_can_fill_the_room_that_it_is_told_of.with(SMALL_CAP));
fn a_kernel_can_fill_the_room_that_it_is_told_of(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        out[0] = get_pending_children_sluice();
        out[1] = get_child_room_sluice();
        for (int i = 0; i < out[1]; i++) enqueue_kernel(Q, LATER, ONE, ^{});
        out[2] = get_pending_children_sluice();
        out[3] = get_child_room_sluice();
    }";
    let [before, room, after, left] = run(cl, source, 1, 4)[..] else { unreachable!() };
    assert_eq!((before, after, left), (0, room, 0));
    assert!(room > (4 << 20) / 256, "{room}");
}

test!(the_host_can_read_the_counts);
fn the_host_can_read_the_counts(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        clk_event_t null = CLK_NULL_EVENT;
        enqueue_kernel(Q, LATER, ndrange_1D(2), ^{ atomic_inc(out); });
        if (get_global_id(0) % 100 == 0) enqueue_kernel(Q, NOW, ONE, 1, &null, NULL, ^{});
    }";
    let (event, _out) = launch(cl, source, 5000, 1);
    event.wait();
    assert_eq!(event.child_counts(), [5000, 5000, 50]);

    let source = "
        void descend(int left) { if (left) enqueue_kernel(Q, LATER, ONE, ^{ descend(left - 1); }); }
        kernel void run(global int *out) { descend(1000); }";
    let (event, _out) = launch(cl, source, 1, 1);
    event.wait();
    assert!(matches!(event.child_counts(), [1000, 1..=2, 0]), "{:?}", event.child_counts());
}

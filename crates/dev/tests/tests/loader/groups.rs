//! Tests of sub-groups and of the work-group functions, in kernels that the host launches and in
//! *children*, the kernels that those enqueue.
//!
//! Each work-item checks its own results against plain loops over `value(id)`, and reports the
//! line of a check that fails.

use std::ptr::null_mut;

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Kernel, Range, call, info, setting, test};

/// Global and local sizes: whole vectors, partial ones, partial groups, and rows of odd lengths.
const SHAPES: [([usize; 3], [usize; 3]); 7] = [
    ([2, 1, 1], [1, 1, 1]),
    ([128, 1, 1], [64, 1, 1]),
    ([170, 1, 1], [100, 1, 1]),
    ([258, 1, 1], [256, 1, 1]),
    ([44, 6, 1], [32, 4, 1]),
    ([10, 10, 3], [5, 7, 2]),
    ([1, 40, 1], [1, 40, 1]),
];

const PRELUDE: &str = "
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    #define CHECK(holds) failed = (holds) ? failed : __LINE__
    #define FOLD(T, start, count, step) \
        ({ T all = start; for (int at = 0; at < (count); at++) all = step; all; })
    int value(int id) { return (id * 37 + 5 * (int)get_group_id(0)) % 7 - 3; }
    void check(global int *out) {
        int failed = -1, me = get_local_linear_id();
        int items = get_local_size(0) * get_local_size(1) * get_local_size(2);
        #define LANES int lane = get_sub_group_local_id(), size = get_sub_group_size(), \
            first = me - lane
    #line 1
";

const KERNELS: &str = "
        out[get_global_linear_id()] = failed;
    }
    kernel void run(global int *out) { check(out); }
    kernel void parent(global int *out, ulong4 all, ulong4 group) {
        size_t sizes[2][3] = {{all.x, all.y, all.z}, {group.x, group.y, group.z}};
        enqueue_kernel(get_default_queue(), 0, ndrange_3D(sizes[0], sizes[1]), ^{ check(out); });
    }";

/// Runs `checks` for every shape, in a kernel and in a child.
#[track_caller]
fn verify(cl: &Cl, checks: &str, options: &str) {
    let _queue = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let source = [PRELUDE, checks, KERNELS].concat();
    let program = cl.program(source, &format!("-cl-std=CL2.0 {options}"));
    let (kernel, parent) = (program.kernel("run"), program.kernel("parent"));
    for (global, local) in SHAPES {
        let [direct, nested] = [(); 2].map(|()| cl.zeroed::<i32>(global.iter().product()));
        cl.run(kernel.args(&[&direct]), Range::grouped(global, local).offset([3, 0, 1]));
        let [all, group] = [global, local].map(|[x, y, z]| [x, y, z, 0]);
        cl.run(parent.args(&[&nested, &all, &group]), 1);
        for (out, place) in [(direct, "kernel"), (nested, "child")] {
            let failure = cl.read(&out).into_iter().enumerate().find(|&(_, line)| line != -1);
            assert_eq!(failure, None, "item and line in a {place}, groups of {local:?} {options}");
        }
    }
}

test!(work_group_functions_combine_every_item);
fn work_group_functions_combine_every_item(cl: &Cl) {
    let checks = "T x = value(me);
        CHECK(work_group_reduce_add(x) == FOLD(T, 0, items, all + value(at)));
        CHECK(work_group_scan_inclusive_max(x) == FOLD(T, x, me, max(all, (T)value(at))));
        CHECK(work_group_scan_exclusive_min(x) == FOLD(T, TOP, me, min(all, (T)value(at))));
        CHECK(work_group_scan_exclusive_add(x) == FOLD(T, 0, me, all + value(at)));
        size_t last[] = {get_local_size(0) - 1, get_local_size(1) - 1, get_local_size(2) - 1};
        CHECK(work_group_broadcast(x, last[0], last[1], last[2]) == (T)value(items - 1));";
    for (ty, top) in [("int", "INT_MAX"), ("ulong", "ULONG_MAX"), ("half", "INFINITY")] {
        verify(cl, checks, &format!("-DT={ty} -DTOP={top}"));
    }
}

const VOTING_LOOP: &str = "int turns = 0, sum = 0;
    while (work_group_any(turns < me % 5)) sum += work_group_reduce_max(me + turns++);
    CHECK(turns == min(items - 1, 4) && sum == FOLD(int, 0, turns, all + items - 1 + at));
    CHECK(work_group_all(me + 2) & !work_group_all(me != items / 2));";

test!(work_group_votes_steer_loops);
fn work_group_votes_steer_loops(cl: &Cl) {
    verify(cl, VOTING_LOOP, "");
}

const EXCHANGES: &str = "LANES, width = get_max_sub_group_size();
    CHECK(lane == me % width && get_sub_group_id() == me / width);
    CHECK(size == min(width, items - first) && get_num_sub_groups() == (items - 1) / width + 1);
    double x = value(me);
    CHECK(sub_group_reduce_add(x) == FOLD(int, 0, size, all + value(first + at)));
    char least = FOLD(int, CHAR_MAX, lane, min(all, value(first + at)));
    CHECK(sub_group_scan_exclusive_min((char)x) == least);
    CHECK(sub_group_broadcast((short3)(1, 2, me), size - 1).z == first + size - 1);
    CHECK(sub_group_any(lane == size - 1) & !sub_group_all(lane) & sub_group_all(2));
    CHECK(sub_group_shuffle(x, size - 1 - lane) == value(first + size - 1 - lane));
    CHECK(sub_group_shuffle_up(me, 2) == me - 2 || lane < 2);
    CHECK(sub_group_shuffle_down(me, 3) == me + 3 || lane + 3 >= size);
    CHECK(sub_group_shuffle_xor(me, 1) == (me ^ 1) || (lane ^ 1) >= size);
    CHECK(sub_group_ballot_bit_count(~0u) == width && sub_group_ballot_find_msb(~0u) == width - 1);
    CHECK(sub_group_rotate(lane, -1) == (lane + width - 1) % width || size < width);";

test!(sub_groups_are_runs_of_linear_ids);
fn sub_groups_are_runs_of_linear_ids(cl: &Cl) {
    verify(cl, EXCHANGES, "");
}

test!(scalar_code_has_sub_groups_of_one.only(Devices::Cpu).with(&[(setting::VECTOR_WIDTH, "1")]));
fn scalar_code_has_sub_groups_of_one(cl: &Cl) {
    verify(cl, &[EXCHANGES, "CHECK(width == 1);", VOTING_LOOP].concat(), "");
}

test!(only_active_lanes_take_part);
fn only_active_lanes_take_part(cl: &Cl) {
    let checks = "LANES;
        uint wanted = FOLD(uint, 0, size, all | (uint)(value(first + at) > -2) << at);
        #define SUM(count, which) \
            FOLD(int, 0, count, all + (wanted >> at & 1 && (which) ? first + at : 0))
        int before = SUM(lane, true), cluster = SUM(size, at / 4 == lane / 4);
        sub_group_barrier(0);
        if (value(me) > -2) {
            uint4 ballot = sub_group_ballot(1);
            CHECK(all(ballot == (uint4)(wanted, 0, 0, 0)) & sub_group_inverse_ballot(ballot));
            CHECK(sub_group_ballot_exclusive_scan(ballot) == popcount(wanted & (1u << lane) - 1));
            CHECK(sub_group_elect() == (lane == ctz(wanted)));
            CHECK(sub_group_broadcast_first(me) == first + ctz(wanted));
            CHECK(sub_group_non_uniform_all_equal(me) == (popcount(wanted) == 1));
            CHECK(sub_group_non_uniform_scan_exclusive_add(me) == before);
            CHECK(sub_group_clustered_reduce_add((long)me, 4) == cluster);
        }";
    verify(cl, checks, "");
}

test!(a_sub_group_barrier_orders_memory);
fn a_sub_group_barrier_orders_memory(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global int *out) {
            local int ring[70];
            int me = get_local_id(0), lane = get_sub_group_local_id(), held = lane;
            for (int turn = 0; turn < get_sub_group_id() + 1; turn++) {
                ring[me] = held;
                sub_group_barrier(CLK_LOCAL_MEM_FENCE);
                held = ring[me - lane + (lane + 1) % get_sub_group_size()];
                sub_group_barrier(CLK_LOCAL_MEM_FENCE);
            }
            out[me] = held - (lane + get_sub_group_id() + 1) % get_sub_group_size() + 1;
        }",
    );
    let out = cl.zeroed::<i32>(70);
    cl.run(kernel.args(&[&out]), Range::grouped([70], [70]));
    assert_eq!(cl.read(&out), [1; 70]);
}

fn ask(cl: &Cl, kernel: &Kernel, name: u32, input: &[usize]) -> usize {
    let (bytes, input) = (size_of_val(input), input.as_ptr().cast());
    info!(usize, clGetKernelSubGroupInfo(kernel.0, cl.device, name, bytes, input))
}

test!(the_host_is_told_what_the_kernel_sees);
fn the_host_is_told_what_the_kernel_sees(cl: &Cl) {
    // On the CPU, a kernel with the larger private array is not vectorised, which changes the size
    // of its sub-groups.
    for words in [1, 20_000] {
        let kernel = cl.kernel(&format!(
            "kernel void run(global uint *out) {{
                volatile uint array[{words}];
                array[out[2]] = get_max_sub_group_size();
                out[0] = array[0];
                out[1] = get_num_sub_groups();
            }}"
        ));
        for (_, local) in SHAPES {
            let out = cl.zeroed::<u32>(3);
            cl.run(kernel.args(&[&out]), Range::grouped(local, local));
            let width = ask(cl, &kernel, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &local);
            let count = ask(cl, &kernel, CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, &local);
            assert_eq!(cl.read(&out), [width as u32, count as u32, 0], "groups of {local:?}");
            assert_eq!(ask(cl, &kernel, CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, &[3]), 3 * width);
        }
        let most = ask(cl, &kernel, CL_KERNEL_MAX_NUM_SUB_GROUPS, &[]);
        assert_eq!(ask(cl, &kernel, CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, &[most + 1]), 0);
        let (name, none) = (CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, null_mut());
        let code =
            call!(clGetKernelSubGroupInfo(kernel.0, cl.device, name, 8, none, 0, none, &mut 0));
        assert_eq!(code, CL_INVALID_VALUE);
    }
}

test!(a_required_sub_group_size_is_met_or_refused);
fn a_required_sub_group_size_is_met_or_refused(cl: &Cl) {
    for size in [1_usize, 2, 4, 8, 12, 16, 32, 64] {
        let attribute = format!("intel_reqd_sub_group_size({size})");
        let built = cl.try_program(
            format!(
                "__attribute__(({attribute})) kernel void run(global int *out) {{
                    int lane = sub_group_scan_exclusive_add(1);
                    out[get_global_id(0)] = 100 * sub_group_shuffle(lane, {size} - 1) + lane;
                }}
                __attribute__(({attribute})) kernel void blind(global int *out) {{ *out = 1; }}"
            ),
            "-cl-std=CL2.0",
        );
        let is_possible = if cl.kind == Devices::Gpu { size == 32 } else { 32 % size == 0 };
        if !is_possible {
            let log = built.expect_err("a refusal");
            assert!(log.contains(&format!("`run` requires sub-groups of {size}, but")), "{log}");
            continue;
        }
        let program = built.unwrap();
        let (kernel, out) = (program.kernel("run"), cl.zeroed::<i32>(128));
        cl.run(kernel.args(&[&out]), Range::grouped([128], [64]));
        let expected: Vec<_> =
            (0..128).map(|item| (100 * (size - 1) + item % size) as i32).collect();
        assert_eq!(cl.read(&out), expected);
        for kernel in [kernel, program.kernel("blind")] {
            assert_eq!(ask(cl, &kernel, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &[64]), size);
            assert_eq!(info!(str, clGetKernelInfo(kernel.0, CL_KERNEL_ATTRIBUTES)), attribute);
        }
    }
}

test!(a_lock_across_a_barrier_is_refused_where_sub_groups_must_run_in_step.only(Devices::Cpu));
fn a_lock_across_a_barrier_is_refused_where_sub_groups_must_run_in_step(cl: &Cl) {
    let build = |body: &str| {
        let head = "__attribute__((intel_reqd_sub_group_size(8))) kernel void run(global int *n)";
        cl.try_program(format!("{head} {{ {body} }}"), "")
    };
    let log =
        build("while (atomic_xchg(n + 1, 1)) {} if (++*n == 0) barrier(0); atomic_xchg(n + 1, 0);")
            .unwrap_err();
    assert!(log.contains("a loop may wait for another work-item"), "{log}");
    for body in [
        "while (atomic_xchg(n + 1, 1)) {} ++*n; atomic_xchg(n + 1, 0);",
        "volatile global int *turn = n; while (*turn != get_global_id(0)) {} ++*turn;",
        "int old; do old = *(volatile global int *)n; while (atomic_cmpxchg(n, old, old + 1) != old);",
        "while (atomic_inc(n + 1) < 16) atomic_inc(n);",
        "for (int i = 0; i <= get_global_id(0); i++) if (!(atomic_or(n + 1, 1 << i) & 1 << i)) atomic_inc(n);",
        "volatile int left = get_global_id(0); while (left > 0) left--; atomic_inc(n);",
        "for (int i = 0; i <= get_global_id(0); i++) if (((volatile global int *)n)[1] == i) atomic_inc(n);",
    ] {
        let count = cl.zeroed::<i32>(2);
        cl.run(build(body).unwrap().kernel("run").args(&[&count]), 16);
        assert_eq!(cl.read(&count)[0], 16, "{body}");
    }
}

test!(the_high_half_of_a_product_by_one_is_zero);
fn the_high_half_of_a_product_by_one_is_zero(cl: &Cl) {
    let source =
        "__attribute__((intel_reqd_sub_group_size(32))) kernel void run(global uint *x, int n) {
        uint id = get_global_id(0), factor = 1, own = x[id];
        uint by = 11 % get_max_sub_group_size(), other = sub_group_shuffle_up(x[id + 32], by);
        if (get_sub_group_local_id() >= by) factor += other;
        uint2 pair;
        pair.x = mul_hi(factor, own);
        if (n > 9) pair.y = x[id + 32]++;
        uint2 swapped = pair.yx;
        x[id] = 11 * (own + swapped.y) + factor;
    }";
    let x = cl.buffer(&[1u32 << 20; 64]);
    let kernel = cl.program(source, "-cl-std=CL2.0").kernel("run");
    cl.run(kernel.args(&[&x, &1]), Range::grouped([32], [32]));
    let rest = |id| if id < 11 { 1 } else { 11 * 256 + (1 << 20) + 1 };
    let expected: Vec<u32> = (0..32).map(|id| (11 << 20) + rest(id)).collect();
    assert_eq!(cl.read(&x)[..32], expected);
}

test!(a_parent_is_told_what_its_child_sees);
fn a_parent_is_told_what_its_child_sees(cl: &Cl) {
    let _queue = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let source = "kernel void run(global uint *out) {
        void (^child)(void) = ^{ out[2] = get_max_sub_group_size(), out[3] = get_num_sub_groups(); };
        ndrange_t range = ndrange_1D(140, 70);
        out[0] = get_kernel_max_sub_group_size_for_ndrange(range, child);
        out[1] = get_kernel_sub_group_count_for_ndrange(range, child);
        enqueue_kernel(get_default_queue(), 0, range, child);
    }";
    let out = cl.zeroed::<u32>(4);
    cl.run(cl.program(source, "-cl-std=CL2.0").kernel("run").args(&[&out]), 1);
    let out = cl.read(&out);
    assert!(out[0] > 1 && out[..2] == out[2..], "{out:?}");
}

// The *cap* is the limit on the memory of pending children. A launch that reaches it must fail, and
// not hang with some work-items waiting in a collective function for the one that was stopped.
test!(a_sub_group_is_not_left_waiting_at_the_cap.with(&[(setting::CHILD_MEMORY, "1M")]));
fn a_sub_group_is_not_left_waiting_at_the_cap(cl: &Cl) {
    let _queue = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let source = "kernel void run(global int *out) {
        enqueue_kernel(get_default_queue(), 0, ndrange_1D(64, 64), ^{
            if (get_sub_group_local_id() == 1)
                for (int made = 0; made < 100000; made++)
                    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL,
                                   ndrange_1D(1), ^{ *out = 0; });
            *out = sub_group_reduce_add(1);
        });
    }";
    let (kernel, out) = (cl.program(source, "-cl-std=CL2.0").kernel("run"), cl.zeroed::<i32>(1));
    assert!(cl.queue.launch(kernel.args(&[&out]), 1, &[]).wait_for_failure() < 0);
}

test!(a_retry_loop_after_a_collective_is_ended_at_the_cap.with(&[(setting::CHILD_MEMORY, "1M")]));
fn a_retry_loop_after_a_collective_is_ended_at_the_cap(cl: &Cl) {
    let _queue = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let source = "kernel void run(global int *out) {
        enqueue_kernel(get_default_queue(), 0, ndrange_1D(64, 64), ^{
            int sum = work_group_reduce_add(1);
            while (get_local_id(0) == 1)
                enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1),
                               ^{ *out = sum; });
        });
    }";
    let (kernel, out) = (cl.program(source, "-cl-std=CL2.0").kernel("run"), cl.zeroed::<i32>(1));
    assert!(cl.queue.launch(kernel.args(&[&out]), 1, &[]).wait_for_failure() < 0);
}

test!(a_sub_group_may_spin_until_another_acts);
fn a_sub_group_may_spin_until_another_acts(cl: &Cl) {
    // A token passes from the last sub-group to the first, and back. The bound ends a failed run.
    let looks = [
        "atomic_load((local atomic_int *)&turn)",
        "atomic_add(&turn, 0)",
        "turn",
        "look(&turn)",
        "sub_group_reduce_max(atomic_or(&turn, get_local_id(1)))",
        "sub_group_broadcast(get_sub_group_local_id() ? 0 : atomic_max(&turn, 0), 0)",
        "({ if (get_sub_group_local_id() == 0) told[me] = atomic_max(&turn, 0);
            sub_group_barrier(CLK_LOCAL_MEM_FENCE);
            int heard = told[me];
            sub_group_barrier(CLK_LOCAL_MEM_FENCE);
            heard; })",
    ];
    let sizes = ["", "__attribute__((intel_reqd_sub_group_size(32)))"];
    for (look, size) in looks.into_iter().flat_map(|look| sizes.map(|size| (look, size))) {
        let kernel = cl.kernel(&format!(
            "__attribute__((noinline)) int look(local volatile int *turn) {{ return *turn; }}
            {size} kernel void run(global int *out) {{
                local volatile int turn;
                local int told[128];
                int count = get_num_sub_groups(), me = get_sub_group_id(), seen[2];
                if (get_local_id(0) == 0) turn = 0;
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int pass = 0; pass < 2; pass++) {{
                    int mine = pass ? count + me : count - 1 - me, spins = 0;
                    while ({look} != mine && ++spins < 1 << 20) {{}}
                    seen[pass] = spins < 1 << 20;
                    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
                    if (get_sub_group_local_id() == 0) atomic_inc(&turn);
                }}
                barrier(CLK_LOCAL_MEM_FENCE);
                out[get_global_id(0)] = seen[0] + seen[1] + (turn == 2 * count);
            }}"
        ));
        let out = cl.zeroed::<i32>(256);
        cl.run(kernel.args(&[&out]), Range::grouped([256], [128]));
        assert_eq!(cl.read(&out), [3; 256], "{look} {size}");
    }
}

test!(a_work_item_may_spin_until_a_later_one_acts);
fn a_work_item_may_spin_until_a_later_one_acts(cl: &Cl) {
    let kernel = cl.kernel(
        "__attribute__((noinline)) int await(global volatile int *flag) {
            for (int spins = 0; spins < 1 << 20; spins++) if (*flag) return 1;
            return 0;
        }
        kernel void run(global volatile int *flags, global int *out) {
            int kept[8];
            for (int i = 0; i < 8; i++) kept[i] = get_global_id(0) + i;
            global volatile int *flag = flags + get_group_id(0);
            if (get_local_id(0) == 127) *flag = 1;
            int came = get_local_id(0) >= 32 || await(flag);
            out[get_global_id(0)] = kept[out[get_global_id(0)]] * came;
        }",
    );
    let (flags, out) = (cl.zeroed::<i32>(2), cl.zeroed::<i32>(256));
    cl.run(kernel.args(&[&flags, &out]), Range::grouped([256], [128]));
    assert_eq!(cl.read(&out), (0..256).collect::<Vec<_>>());
}

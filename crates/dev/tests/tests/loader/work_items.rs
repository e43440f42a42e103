//! Tests of divergent control flow, barriers and unusual arithmetic in work-items, with known
//! results. These are the hard cases for the CPU, which runs work-items in the lanes of vectors
//! under a mask.
//!
//! Some kernels use `get_global_offset(0)` as a zero that the compiler cannot fold.

use std::ptr::null_mut;

use sluice_tests::sys::*;
use sluice_tests::{Buffer, Cl, Devices, Range, create, test};

/// Sizes of groups: two so small that they run as scalars, one that leaves a remainder for a masked
/// vector, and one that fills whole vectors.
const GROUPS: [usize; 4] = [1, 2, 24, 64];

/// Runs two groups of each size over zeros. Each item's result must be what `expected` gives for
/// its local id and the size of its group.
fn check(cl: &Cl, source: &str, expected: impl Fn(i32, i32) -> i32) {
    let kernel = cl.kernel(source);
    for group in GROUPS {
        let out = cl.zeroed::<i32>(2 * group);
        cl.run(kernel.args(&[&out]), Range::grouped([2 * group], [group]));
        let wanted = (0..2 * group).map(|id| expected((id % group) as i32, group as i32));
        assert_eq!(cl.read(&out), wanted.collect::<Vec<_>>(), "groups of {group}");
    }
}

test!(barriers_work_in_loops_that_items_leave_apart);
fn barriers_work_in_loops_that_items_leave_apart(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        local int ring[64];
        int me = get_local_id(0), value = me;
        for (int turn = 0; turn < 3 + me % 5; turn++) {
            if (turn < 3) {
                ring[me] = value;
                barrier(CLK_LOCAL_MEM_FENCE);
                value = ring[(me + 1) % get_local_size(0)];
                barrier(CLK_LOCAL_MEM_FENCE);
            } else value += 100;
        }
        out[get_global_id(0)] = value;
    }";
    check(cl, source, |me, size| (me + 3) % size + 100 * (me % 5));
}

test!(items_may_return_before_a_barrier.only(Devices::Cpu));
fn items_may_return_before_a_barrier(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        local int seen[64];
        int me = get_local_id(0), last = min((int)get_local_size(0), 11) - 1;
        if (me > last) return;
        seen[me] = me + 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = seen[last - me];
    }";
    check(cl, source, |me, size| (size.min(11) - me).max(0));
}

test!(a_mask_outlives_several_barriers);
fn a_mask_outlives_several_barriers(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        local int bins[8];
        int me = get_local_linear_id(), size = get_local_size(0) * get_local_size(1), sum = 0;
        for (int round = 0; round < 2 + get_global_offset(0); round++) {
            for (int bin = me; bin < 8; bin += size) bins[bin] = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (me & 1) atomic_inc(bins + 3);
            barrier(CLK_LOCAL_MEM_FENCE);
            sum += bins[3];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        for (int bin = me; bin < 8; bin += size) bins[bin] = 1;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        out[get_global_id(0)] = sum + bins[3];
    }";
    check(cl, source, |_, size| size / 2 * 2 + 1);
}

test!(items_may_spin_on_a_lock.only(Devices::Cpu));
fn items_may_spin_on_a_lock(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(volatile global int *words) {
            while (atomic_cmpxchg(words, 0, 1)) {}
            words[1]++;
            atomic_xchg(words, 0);
        }",
    );
    let words = cl.zeroed::<i32>(2);
    cl.run(kernel.args(&[&words]), Range::grouped([256], [64]));
    assert_eq!(cl.read(&words), [0, 256]);
}

test!(division_never_traps);
fn division_never_traps(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        int me = get_local_id(0), zero = out[get_global_id(0)], divisor = me % 3 - 1;
        volatile long unspecified = (INT_MIN + zero) / divisor + (LONG_MIN + zero) % divisor;
        unspecified = (uint)me / zero + (ulong)me % (int)get_global_offset(0);
        out[get_global_id(0)] = divisor ? (me + 7) / divisor : 0;
    }";
    check(cl, source, |me, _| (me + 7) * (me % 3 - 1));
}

test!(a_quotient_that_overflows_is_still_a_value);
fn a_quotient_that_overflows_is_still_a_value(cl: &Cl) {
    let source = "int quotient(int a, int b) { return a / b; }
    int rest(int a, int b) { return a % b; }
    kernel void run(global int *out) {
        global int *own = out + get_global_id(0);
        int me = get_local_id(0), n = get_global_offset(0) - 1;
        if (quotient(INT_MIN, -1) == me) atomic_or(own, 0);
        if (rest(INT_MIN, -1) == me) atomic_or(own, 0);
        *own = me / n + me % n + 1000 * (me / (n - 2)) + 100000 * (me % (n - 2));
    }";
    check(cl, source, |me, _| -me + 1000 * (me / -3) + 100_000 * (me % 3));
}

test!(large_private_arrays_are_each_items_own);
fn large_private_arrays_are_each_items_own(cl: &Cl) {
    for length in [1000, 40_000] {
        let source = format!(
            "kernel void run(global int *out) {{
                int me = get_local_id(0), words[{length}];
                for (int at = 0; at < {length}; at++) words[at] = at + me;
                barrier(CLK_LOCAL_MEM_FENCE);
                out[get_global_id(0)] = words[{length} - 1 - 2 * me];
            }}"
        );
        check(cl, &source, |me, _| length - 1 - me);
    }
}

test!(ids_may_be_too_large_for_an_int);
fn ids_may_be_too_large_for_an_int(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global long *out) {
            out[get_global_linear_id()] = (long)(int)get_global_id(0) + get_global_id(0);
        }",
    );
    for offset in [(1 << 31) - 400, (1 << 31) - 20, (1 << 32) - 20] {
        let out = cl.zeroed::<i64>(64);
        cl.run(kernel.args(&[&out]), Range::grouped([64], [32]).offset([offset]));
        let wanted = (offset..offset + 64).map(|id| i64::from(id as i32) + id as i64);
        assert_eq!(cl.read(&out), wanted.collect::<Vec<_>>());
    }
}

test!(idle_lanes_touch_nothing_outside_a_buffer.only(Devices::Cpu));
fn idle_lanes_touch_nothing_outside_a_buffer(cl: &Cl) {
    const PAGE: usize = 4096;
    // SAFETY: this maps new memory, and opens the middle one of its three pages.
    let page = unsafe {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let page = libc::mmap(null_mut(), 3 * PAGE, libc::PROT_NONE, flags, -1, 0).add(PAGE);
        assert_eq!(libc::mprotect(page, PAGE, libc::PROT_READ | libc::PROT_WRITE), 0);
        page
    };
    let memory = create!(clCreateBuffer(cl.context, CL_MEM_USE_HOST_PTR, PAGE, page));
    let bytes = Buffer::<u8>::from_raw(memory);
    for (element, step) in [("uchar", 1), ("uchar", 3), ("uint", 1), ("uint", 2), ("uint", 9)] {
        let kernel = cl.kernel(&format!(
            "kernel void run(global {element} *values) {{
                int at = {step} * ((int)get_global_id(0) - 5);
                if (at >= 0 && at < (int)({PAGE} / sizeof *values)) values[at]++;
            }}"
        ));
        cl.run(kernel.args(&[&bytes]), 2 * PAGE);
    }
    // These are the steps of the five kernels, in bytes.
    let hits =
        |at: usize| [1, 3, 4, 8, 36].iter().filter(|&&step| at.is_multiple_of(step)).count() as u8;
    assert_eq!(cl.read(&bytes), (0..PAGE).map(hits).collect::<Vec<_>>());
}

// For groups of one, the CPU gives each field an array of its own, unless two accesses overlap.
test!(local_structs_keep_their_fields_however_they_are_reached);
fn local_structs_keep_their_fields_however_they_are_reached(cl: &Cl) {
    let reads = [
        ("all[1][n].high", 1000),
        ("(all[0] + n + 9)[-1].high", 1000),
        ("((local short *)&all[1][n].high)[0]", 1000),
        ("((local int *)all)[17 + 2 * n]", 1000),
        ("((local int *)all)[2 * n + count / 8]", 0),
    ];
    for (read, row) in reads {
        let source = format!(
            "typedef struct {{ char tag; short low; int high; }} Record;
            kernel void run(global int *out) {{
                local Record all[2][8];
                int sum = 0, count = 8 + get_global_offset(0);
                for (int n = 0; n < 2 * count && get_local_id(0) == 0; n++)
                    all[n / 8][n % 8] = (Record){{n, 2 * n, n / 8 * 1000 + n % 8}};
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int n = 0; n < count; n++) sum += {read} + all[0][n].tag * all[1][7 - n].low;
                out[get_global_id(0)] = sum;
            }}"
        );
        check(cl, &source, |_, _| (0..8).map(|n| row + n + n * 2 * (15 - n)).sum());
    }
}

test!(groups_whose_columns_lie_end_to_end_read_only_inside_their_guards);
fn groups_whose_columns_lie_end_to_end_read_only_inside_their_guards(cl: &Cl) {
    // Dimension 1 is the fast one in memory, and each group's first and last have no neighbour.
    let kernel = cl.kernel(
        "kernel void run(global const int *in, global int *out, int pitch) {
            local int tile[256];
            int row = get_global_id(0), column = get_local_id(1), last = get_local_size(1) - 1;
            int at = row * pitch + column, me = get_local_linear_id();
            tile[me] = (column > 0 ? in[at - 1] : -1) + 3 * (column < last ? in[at + 1] : -2);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[at] = 5 * tile[me] + tile[me ^ 1] + in[at];
        }",
    );
    for (group, pitch) in [([16, 8], 8), ([16, 4], 7), ([6, 3], 3)] {
        let (rows, columns) = (96, group[1]);
        let numbers = Vec::from_iter((0..rows * pitch).map(|at| (at * at % 1009) as i32));
        let (input, out) = (cl.buffer(&numbers), cl.zeroed::<i32>(rows * pitch));
        kernel.args(&[&input, &out, &(pitch as i32)]);
        cl.run(&kernel, Range::grouped([rows, columns], group));
        let tile = |row: usize, column: usize| {
            let at = row * pitch + column;
            let before = if column > 0 { numbers[at - 1] } else { -1 };
            before + 3 * if column + 1 < columns { numbers[at + 1] } else { -2 }
        };
        let expected = |at: usize| match (at / pitch, at % pitch) {
            (_, column) if column >= columns => 0,
            (row, column) => 5 * tile(row, column) + tile(row ^ 1, column) + numbers[at],
        };
        assert_eq!(cl.read(&out), Vec::from_iter((0..rows * pitch).map(expected)), "{group:?}");
    }
}

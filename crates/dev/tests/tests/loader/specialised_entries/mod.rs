//! Tests of the GPU's specialised variants: faster versions of a kernel, for launches with full
//! groups, no offset, small ids and arguments that do not alias. Some also use thread coarsening,
//! in which one GPU thread runs several work-items.
//!
//! They must give the same results as the *general* variant, the version for any launch, and must be
//! used only for the launches that they suit.

mod branches;
mod parallel_loops;

use std::ptr::null_mut;

use sluice_tests::sys::*;
use sluice_tests::{Cl, Devices, Local, Range, call, check, test};

/// Enough work-items for threads to be coarsened on any GPU.
const MANY: usize = 1 << 19;

fn counting(count: usize) -> Vec<u32> {
    (0..count as u32).collect()
}

test!(a_store_is_seen_through_an_overlapping_argument);
fn a_store_is_seen_through_an_overlapping_argument(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global uint *to, global const uint *from, uint shift) {
            size_t i = 2 * get_global_id(0);
            uint before = from[i + shift];
            to[i] = before + 1;
            to[i + 1] = from[i + shift];
        }",
    );
    for (items, shift) in [(64, 0), (64, 32), (MANY, 0), (MANY, 32)] {
        let whole = cl.buffer(&counting(2 * items + shift));
        let to = if shift == 0 { whole.clone() } else { whole.part(shift..2 * items + shift) };
        cl.run(kernel.args(&[&to, &whole, &(shift as u32)]), items);
        let expected = (shift as u32..).map(|index| index | 1).take(2 * items);
        assert!(cl.read(&to).into_iter().eq(expected), "{items} items, shifted by {shift}");
    }
}

// The pointer is to shared virtual memory (SVM).
test!(a_shared_pointer_need_not_be_aligned);
fn a_shared_pointer_need_not_be_aligned(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global uint *x, global uint *out) {
            if (out) *out = x[0] + x[1] + x[2] + x[3];
            else x[0] = 1, x[1] = 2, x[2] = 3, x[3] = 4;
        }",
    );
    let (shared, out) = (call!(clSVMAlloc(cl.context, 0, 64, 0)), cl.zeroed::<u32>(1));
    check!(clSetKernelArgSVMPointer(kernel.0, 0, shared.wrapping_byte_add(4)));
    for out in [null_mut(), out.raw()] {
        check!(clSetKernelArg(kernel.0, 1, size_of::<cl_mem>(), (&raw const out).cast()));
        cl.run(&kernel, 1);
    }
    assert_eq!(cl.read(&out), [10]);
}

test!(a_barrier_shows_what_others_wrote_to_a_buffer);
fn a_barrier_shows_what_others_wrote_to_a_buffer(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global uint *x, global uint *out) {
            size_t i = get_global_id(0);
            uint before = x[i ^ 63];
            barrier(CLK_GLOBAL_MEM_FENCE);
            x[i] += 5;
            barrier(CLK_GLOBAL_MEM_FENCE);
            out[i] = x[i ^ 63] - before;
        }",
    );
    for items in [64, MANY] {
        let (values, out) = (cl.buffer(&counting(items)), cl.zeroed::<u32>(items));
        cl.run(kernel.args(&[&values, &out]), Range::grouped([items], [64]));
        assert!(cl.read(&out).iter().all(|&change| change == 5));
    }
}

test!(every_range_gives_each_work_item_its_own_ids);
fn every_range_gives_each_work_item_its_own_ids(cl: &Cl) {
    // Coarsening may give a thread any rows of the first kernel, but only whole groups of the
    // second.
    for group in ["0", "get_group_id(1) * get_enqueued_local_size(1) + get_local_id(1) - y"] {
        let kernel = cl.kernel(&format!(
            "kernel void run(global uint *out, uint rows) {{
                size_t y = get_global_id(1) - get_global_offset(1);
                if (y < rows) out[get_global_linear_id()] += get_global_id(1) + 1 + ({group});
            }}"
        ));
        // Groups left over, a partial group, an offset, and more rows than a grid holds.
        let cases = [
            (512, 1024, 4, 0),
            (512, 1036, 4, 0),
            (512, 1027, 4, 0),
            (512, 1024, 4, 9),
            (32, 70_000, 1, 0),
        ];
        for (width, height, side, offset) in cases {
            let (out, rows) = (cl.zeroed::<u32>(width * height), height - 3);
            let range = Range::grouped([width, height], [32, side]).offset([0, offset]);
            cl.run(kernel.args(&[&out, &(rows as u32)]), range);
            let row =
                |y| std::iter::repeat_n(if y < rows { (y + offset + 1) as u32 } else { 0 }, width);
            assert!(cl.read(&out).into_iter().eq((0..height).flat_map(row)), "{height} rows");
        }
    }
}

test!(ids_beyond_32_bits_are_whole.only(Devices::Gpu));
fn ids_beyond_32_bits_are_whole(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global ulong *out) {
            if (get_global_id(0) == get_global_size(0) - 1) *out = get_global_id(0);
        }",
    );
    let out = cl.zeroed::<u64>(1);
    for items in [1 << 30, 1 << 31, (1 << 32) + 1024] {
        cl.run(kernel.args(&[&out]), items);
        assert_eq!(cl.read(&out), [items as u64 - 1]);
    }
}

test!(each_coarsened_group_has_its_own_local_arguments);
fn each_coarsened_group_has_its_own_local_arguments(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global uint *x, local uint *first, local uint *second) {
            size_t me = get_local_id(0);
            first[me] = x[get_global_id(0)], second[me] = get_group_id(0);
            barrier(CLK_LOCAL_MEM_FENCE);
            x[get_global_id(0)] = first[49 - me] + second[0];
        }",
    );
    // The last is too much local memory for a coarsened block.
    for bytes in [200, 1000, 16_000] {
        let values = cl.buffer(&counting(50 * 10_003));
        let range = Range::grouped([50 * 10_003], [50]);
        cl.run(kernel.args(&[&values, &Local(200), &Local(bytes)]), range);
        let expected = (0..10_003).flat_map(|group| (0..50).map(move |me| group * 51 + 49 - me));
        assert!(cl.read(&values).into_iter().eq(expected), "{bytes} bytes");
    }
}

test!(a_strided_loop_ends_where_its_test_says);
fn a_strided_loop_ends_where_its_test_says(cl: &Cl) {
    let source = |ty| {
        format!(
            "kernel void run(global const uint *x, global uint *out, {ty} i, {ty} end, uint stride) {{
                uint sum = 0;
                for (; i < end; i += stride) sum = 3 * sum + x[i & 63];
                out[0] = sum, out[1] = i;
            }}"
        )
    };
    let (values, out) = (cl.buffer(&counting(64)), cl.zeroed::<u32>(2));
    // Flipping the sign bit turns unsigned order into signed order, so the cases serve both types.
    for (ty, flip) in [("uint", 0), ("int", 1 << 31)] {
        let kernel = cl.kernel(&source(ty));
        // No iteration, one, several, a wrap past the end, and a stride that runs backwards.
        let cases = [
            (9, 9, 1),
            (3, 4, 70),
            (2, 1000, 7),
            (0, 64, 8),
            (5, 0xf000_0000, 0x3100_0001),
            (40, 50, !2),
        ];
        for (first, end, stride) in cases {
            let (mut sum, mut index): (u32, u32) = (0, first);
            while index < end {
                sum = sum.wrapping_mul(3).wrapping_add(index & 63);
                index = index.wrapping_add(stride);
            }
            cl.run(kernel.args(&[&values, &out, &(first ^ flip), &(end ^ flip), &stride]), 1);
            assert_eq!(cl.read(&out), [sum, index ^ flip], "{ty} from {first}");
        }
    }
}

test!(sums_by_compare_and_swap_lose_nothing);
fn sums_by_compare_and_swap_lose_nothing(cl: &Cl) {
    let kernel = cl.kernel(
        "#define CARRIED(at, x) { \\
            uint seen = *(at), old; \\
            do old = seen, seen = atomic_cmpxchg(at, old, as_uint(as_float(old) + (x))); \\
            while (seen != old); }
        kernel void run(volatile global uint *sums, float term, global float *before) {
            volatile local uint own;
            own = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            CARRIED(&own, term)
            CARRIED(sums, term)
            float old;
            do old = as_float(sums[1]);
            while (atomic_cmpxchg(sums + 1, as_uint(old), as_uint(term + old)) != as_uint(old));
            before[get_global_id(0)] = old;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (get_local_id(0) == 0) CARRIED(sums + 2, as_float(own))
        }",
    );
    // The last is subnormal.
    for term in [1f32, -0.5, f32::from_bits(3)] {
        let (sums, before) = (cl.zeroed::<f32>(3), cl.zeroed::<f32>(4096));
        cl.run(kernel.args(&[&sums, &term, &before]), Range::grouped([4096], [64]));
        assert_eq!(cl.read(&sums), [4096.0 * term; 3]);
        let mut steps: Vec<_> =
            cl.read(&before).into_iter().map(|old| (old / term) as u32).collect();
        steps.sort_unstable();
        assert_eq!(steps, counting(4096));
    }
}

test!(sums_by_compare_exchange_lose_nothing);
fn sums_by_compare_exchange_lose_nothing(cl: &Cl) {
    let source = "#define RELAXED memory_order_relaxed
        kernel void run(global atomic_float *sum, float term, global float *before) {
            float old = atomic_load_explicit(sum, RELAXED);
            while (!atomic_compare_exchange_weak_explicit(sum, &old, old + term, RELAXED, RELAXED));
            before[get_global_id(0)] = old;
        }";
    let kernel = cl.program(source, "-cl-std=CL2.0").kernel("run");
    // The last is subnormal.
    for term in [1f32, f32::from_bits(3)] {
        let (sum, before) = (cl.zeroed::<f32>(1), cl.zeroed::<f32>(4096));
        cl.run(kernel.args(&[&sum, &term, &before]), 4096);
        assert_eq!(cl.read(&sum), [4096.0 * term]);
        let mut steps = Vec::from_iter(cl.read(&before).into_iter().map(|old| (old / term) as u32));
        steps.sort_unstable();
        assert_eq!(steps, counting(4096));
    }
}

test!(a_kernel_may_ask_for_more_local_memory_than_is_reported.only(Devices::Gpu));
fn a_kernel_may_ask_for_more_local_memory_than_is_reported(cl: &Cl) {
    // Every GPU has 64 KiB.
    for (declared, given) in [(14_000, 1000), (1000, 14_000)] {
        let kernel = cl.kernel(&format!(
            "kernel void run(global uint *out, local uint *given) {{
                local uint own[{declared}];
                for (uint i = get_local_id(0); i < {declared}; i += 64) own[i] = i;
                for (uint i = get_local_id(0); i < {given}; i += 64) given[i] = 3 * i;
                barrier(CLK_LOCAL_MEM_FENCE);
                uint i = get_global_id(0);
                out[i] = own[i % {declared}] + given[i % {given}];
            }}"
        ));
        let out = cl.zeroed::<u32>(1 << 14);
        cl.run(kernel.args(&[&out, &Local(4 * given as usize)]), Range::grouped([1 << 14], [64]));
        assert!(cl.read(&out).into_iter().eq((0..1 << 14).map(|i| i % declared + 3 * (i % given))));
    }
}

//! Tests of groups of one work-item, whose loops a GPU shares among the lanes of a warp.

use sluice_abi::compile::GPU_TRANSFORMATIONS_VARIABLE;
use sluice_tests::sys::BuildLog;
use sluice_tests::{Cl, Devices, Local, Range, test};

/// How many numbers each work-item has to itself.
const ROW: usize = 512;

/// Runs `body` in three groups of one, for several `n`, and compares each work-item's row `x` with
/// what `model` makes of it. All work-items can read `a`.
fn check(cl: &Cl, body: &str, model: fn(&mut [u32], &[u32], usize)) {
    let kernel = cl.kernel(&format!(
        "kernel void run(global uint *x, global const uint *a, local uint *given, int n) {{
            x += {ROW} * get_global_id(0);
            {body}
        }}"
    ));
    let numbers = |count: usize| Vec::from_iter((0..count as u32).map(|i| (i * i + 7) % 251));
    let (a, shared) = (numbers(ROW), cl.buffer(&numbers(ROW)));
    for n in [100, 0, 1, 31, 32, 33, 64] {
        let mut expected = numbers(3 * ROW);
        let rows = cl.buffer(&expected);
        let arguments = kernel.args(&[&rows, &shared, &Local(4 * ROW), &(n as i32)]);
        cl.run(arguments, Range::grouped([3], [1]));
        expected.chunks_mut(ROW).for_each(|row| model(row, &a, n));
        assert_eq!(cl.read(&rows), expected, "{body} for {n}");
    }
}

test!(each_independent_iteration_runs_once);
fn each_independent_iteration_runs_once(cl: &Cl) {
    check(cl, "for (int i = 0; i < n; i++) x[i] += a[i + 1];", |x, a, n| {
        (0..n).for_each(|i| x[i] += a[i + 1]);
    });
    check(cl, "for (int i = n + 4; i >= 5; i--) x[i] += i;", |x, _, n| {
        (5..n + 5).for_each(|i| x[i] += i as u32);
    });
    let swap = "for (int i = 0; i < n; i++) { uint v = x[2 * i]; x[2 * i] = x[2 * i + 1], x[2 * i + 1] = v; }";
    check(cl, swap, |x, _, n| (0..n).for_each(|i| x.swap(2 * i, 2 * i + 1)));
    check(cl, "for (long i = 0; i < n; i++, x += 3) *x += *a++;", |x, a, n| {
        (0..n).for_each(|i| x[3 * i] += a[i]);
    });
    let triangle = "for (int i = 0; i < n; i++) {
        uint sum = 0;
        for (int j = 0; j < i && a[j] != x[i]; j++) sum += a[j];
        if (sum & 1) x[i] = sum;
    }";
    check(cl, triangle, |x, a, n| {
        for (i, own) in x[..n].iter_mut().enumerate() {
            let sum: u32 = a[..i].iter().take_while(|&it| it != own).sum();
            *own = if sum & 1 == 1 { sum } else { *own };
        }
    });
}

test!(serial_code_takes_effect_once_and_sees_every_iteration);
fn serial_code_takes_effect_once_and_sees_every_iteration(cl: &Cl) {
    let rounds = "for (int round = 0; round < n; round++) {
        x[a[round]] += round;
        for (int i = 0; i < 200; i++) given[i] = x[199 - i] + 1;
        given[a[round + 1] % 200] += 3;
        for (int i = 0; i < 200; i++) x[i] = given[(i + round) % 200];
        x[300] += x[round];
    }";
    check(cl, rounds, |x, a, n| {
        for round in 0..n {
            x[a[round] as usize] += round as u32;
            let mut given = Vec::from_iter(x[..200].iter().rev().map(|it| it + 1));
            given[a[round + 1] as usize % 200] += 3;
            (0..200).for_each(|i| x[i] = given[(i + round) % 200]);
            x[300] += x[round];
        }
    });
    let tables = "local uint tile[40];
        uint own[8];
        for (int i = 0; i < 8; i++) own[i] = x[i];
        own[n % 8] = 0;
        for (int i = get_local_id(0); i < 40; i += get_local_size(0)) tile[i] = x[i] + own[i % 8];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < n; i++) x[i] = tile[39 - i % 40];";
    check(cl, tables, |x, _, n| {
        let own = |i: usize| if i % 8 == n % 8 { 0 } else { x[i % 8] };
        let tile = Vec::from_iter((0..40).map(|i| x[i] + own(i)));
        (0..n).for_each(|i| x[i] = tile[39 - i % 40]);
    });
    // Nothing reads `x` here, so its serial stores have no barrier of their own.
    let overwrites =
        "x[5] = 1; for (int i = 0; i < n; i++) x[i] = a[i]; x[n / 2] = 2; x[a[n]] = 3;";
    check(cl, overwrites, |x, a, n| {
        x[5] = 1;
        x[..n].copy_from_slice(&a[..n]);
        (x[n / 2], x[a[n] as usize]) = (2, 3);
    });
}

test!(iterations_that_depend_on_each_other_keep_their_order);
fn iterations_that_depend_on_each_other_keep_their_order(cl: &Cl) {
    check(cl, "for (int i = 0; i < n; i++) x[i + 1] += x[i];", |x, _, n| {
        (0..n).for_each(|i| x[i + 1] += x[i]);
    });
    check(cl, "for (int i = 0; i < n; i++) x[i] = x[i + 3];", |x, _, n| x.copy_within(3..n + 3, 0));
    check(cl, "for (int i = 0; i < n; i++) x[i] += x[20];", |x, _, n| {
        (0..n).for_each(|i| x[i] += x[20]);
    });
    check(cl, "for (int i = 0; i < n; i++) x[i * (a[0] - 7)] = i;", |x, _, n| {
        (0..n).for_each(|i| x[0] = i as u32);
    });
    check(cl, "for (int i = 0; i < 9 * n; i++) x[(uchar)i] = i;", |x, _, n| {
        (0..9 * n).for_each(|i| x[i % 256] = i as u32);
    });
    check(cl, "for (int i = 0; i < n; i++) vstore2((uint2)i, 0, x + i);", |x, _, n| {
        (0..n).for_each(|i| x[i..i + 2].fill(i as u32));
    });
    check(cl, "atomic_inc(x + 400); for (int i = 0; i < n; i++) x[i] = a[i];", |x, a, n| {
        x[400] += 1;
        x[..n].copy_from_slice(&a[..n]);
    });
}

test!(a_work_item_with_a_warp_keeps_its_ids);
fn a_work_item_with_a_warp_keeps_its_ids(cl: &Cl) {
    let kernel = cl.kernel(
        "kernel void run(global uint *out) {
            size_t row = (get_global_id(1) - get_global_offset(1)) * get_global_size(0)
                + get_global_id(0) - get_global_offset(0);
            uint id = 1000 * get_global_id(0) + 100 * get_group_id(0) + 10 * get_local_size(0);
            for (int i = 0; i < 50; i++) out[50 * row + i] += id + get_local_id(0) + i;
        }",
    );
    // The code for groups of one must not be given the larger groups that come after them.
    for (side, offset) in [(1, 0), (1, 5), (2, 0), (2, 5)] {
        let out = cl.zeroed::<u32>(4 * 3 * 50);
        cl.run(
            kernel.args(&[&out]),
            Range::grouped([4, 3], [side, 1]).offset([offset, 2 * offset]),
        );
        let id = |x: usize| (1000 * (x + offset) + 100 * (x / side) + 10 * side + x % side) as u32;
        let expected = (0..12).flat_map(|row| (0..50).map(move |i| id(row % 4) + i));
        assert!(cl.read(&out).into_iter().eq(expected), "groups of {side} from {offset}");
    }
}

// With this setting, the CPU runs backwards each loop that a GPU's lanes could share.
test!(
    only_independent_iterations_are_reordered
        .only(Devices::Cpu)
        .with(&[(GPU_TRANSFORMATIONS_VARIABLE, "1")])
);
fn only_independent_iterations_are_reordered(cl: &Cl) {
    let source =
        "kernel void run(global uint *x, int n) { for (int i = 0; i < n; i++) x[i] += i; }";
    assert!(cl.program(source, "").log(cl.device).contains("has parallel loops"));
    each_independent_iteration_runs_once(cl);
    serial_code_takes_effect_once_and_sees_every_iteration(cl);
    iterations_that_depend_on_each_other_keep_their_order(cl);
}

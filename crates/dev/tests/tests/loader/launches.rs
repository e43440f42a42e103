//! Tests that a launch from the host runs each work-item of its range once, and that launches keep
//! their order. A *gate* is a user event that holds commands back.

use sluice_tests::{Cl, Range, test};

const TALLY: &str =
    "kernel void run(global int *visits) { atomic_inc(visits + get_global_linear_id()); }";

test!(each_work_item_runs_once);
fn each_work_item_runs_once(cl: &Cl) {
    // Without `-cl-std`, the device must choose groups that divide the range.
    let uniform = "kernel void run(global int *visits) {
        size_t row = get_global_id(1) + get_global_size(1) * get_global_id(2);
        bool is_whole = true;
        for (int d = 0; d < 3; d++) is_whole &= get_global_size(d) % get_local_size(d) == 0;
        atomic_add(visits + get_global_id(0) + get_global_size(0) * row, is_whole);
    }";
    for kernel in [cl.kernel(TALLY), cl.program(uniform, "").kernel("run")] {
        for size in [[1, 1, 1], [65, 1, 1], [100_003, 1, 1], [1009, 211, 1], [3, 1000, 77]] {
            let visits = cl.zeroed::<i32>(size.iter().product());
            cl.run(kernel.args(&[&visits]), size);
            assert!(cl.read(&visits).iter().all(|&count| count == 1), "{size:?}");
        }
    }
}

test!(partial_groups_and_offsets_cover_the_range);
fn partial_groups_and_offsets_cover_the_range(cl: &Cl) {
    let visits = cl.zeroed::<i32>(37 * 11 * 5);
    let range = Range::grouped([37, 11, 5], [16, 4, 2]).offset([1000, 7, 1 << 33]);
    cl.run(cl.kernel(TALLY).args(&[&visits]), range);
    assert_eq!(cl.read(&visits), [1; 37 * 11 * 5]);
}

test!(a_burst_of_unlike_launches_runs_in_order);
fn a_burst_of_unlike_launches_runs_in_order(cl: &Cl) {
    let program = cl.program(
        "kernel void mix(global uint *x, uint step) { x += get_global_id(0); *x = *x * 31 + step; }
        kernel void turn(global uint *x, uint step) {
            local uint row[8];
            row[get_local_id(0)] = x[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            x[get_global_id(0)] = row[get_local_id(0) ^ 1] ^ step;
        }",
        "",
    );
    let (mix, turn) = (program.kernel("mix"), program.kernel("turn"));
    let (values, mut expected) = (cl.zeroed::<u32>(24), [0u32; 24]);
    // Behind a gate, they reach the device as fast as it can take them.
    let gate = cl.gate();
    cl.queue.marker(&[&gate]);
    for step in 0..3000u32 {
        let size = if step < 1000 { 24 } else { 8 * (1 + step as usize % 3) };
        let (is_turn, before) = (step > 500 && step % 5 == 0, expected);
        let kernel = if is_turn { &turn } else { &mix };
        cl.queue.launch(kernel.args(&[&values, &step]), Range::grouped([size], [8]), &[]);
        for (id, value) in expected[..size].iter_mut().enumerate() {
            *value = if is_turn {
                before[id ^ 1] ^ step
            } else {
                value.wrapping_mul(31).wrapping_add(step)
            };
        }
    }
    gate.open();
    assert_eq!(cl.read(&values), expected);
}

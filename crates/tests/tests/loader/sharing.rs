//! One context on the CPU and a GPU.

use sluice_tests::{Cl, Devices, test};

const ADD: &str = "kernel void run(global int *x, int n) { x[get_global_id(0)] += n; }";

test!(kernels_take_turns_on_a_buffer.only(Devices::Both));
fn kernels_take_turns_on_a_buffer(cl: &Cl) {
    let queues: Vec<_> = cl.devices.iter().map(|&device| cl.queue_on(device, 0)).collect();
    let (kernel, values, gate) = (cl.kernel(ADD), cl.buffer(&[100; 4096]), cl.gate());
    let mut last = gate.clone();
    for (amount, queue) in (1..=20).zip(queues.iter().cycle()) {
        last = queue.launch(kernel.args(&[&values, &amount]), 4096, &[&last]);
    }
    gate.open();
    last.wait();
    for queue in &queues {
        assert_eq!(queue.fetch(&values).unwrap(), [310; 4096]);
    }
}

test!(devices_write_disjoint_parts_at_once.only(Devices::Both));
fn devices_write_disjoint_parts_at_once(cl: &Cl) {
    let [first, second] = [0, 1].map(|index| cl.queue_on(cl.devices[index], 0));
    let (kernel, whole) = (cl.kernel(ADD), cl.zeroed::<i32>(128));
    let low = first.launch(kernel.args(&[&whole.part(0..64), &1]), 64, &[]);
    let high = second.launch(kernel.args(&[&whole.part(64..128), &2]), 64, &[]);
    let middle = second.launch(kernel.args(&[&whole.part(32..96), &10]), 64, &[&low, &high]);
    middle.wait();
    assert_eq!(first.fetch(&whole).unwrap(), [[1; 32], [11; 32], [12; 32], [2; 32]].concat());
}

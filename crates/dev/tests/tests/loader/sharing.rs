//! Tests that buffers stay coherent in one context of the CPU and a GPU. A *gate* is a user event
//! that holds commands back.

use sluice_tests::sys::*;
use sluice_tests::{Buffer, Cl, Devices, Host, create, test};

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

test!(a_kernel_can_write_to_a_buffer_that_was_made_read_only.only(Devices::Both));
pub fn a_kernel_can_write_to_a_buffer_that_was_made_read_only(cl: &Cl) {
    let (gpu, cpu) = (&cl.queue, cl.queue_on(*cl.devices.last().unwrap(), 0));
    let (flags, zeros) = (CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, Host::new([0; 4]));
    let values =
        Buffer::<i32>::from_raw(create!(clCreateBuffer(cl.context, flags, 16, zeros.pointer())));
    assert_eq!(gpu.fetch(&values), Ok(vec![0; 4]));
    cpu.launch(cl.kernel(ADD).args(&[&values, &7]), 4, &[]).wait();
    assert_eq!(gpu.fetch(&values), Ok(vec![7; 4]));
}

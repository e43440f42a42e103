//! Tests of ending the process with work pending, or with exit handlers that use OpenCL. Each
//! passes if its process exits, and with status 0. A *gate* is a user event that holds commands
//! back.

use std::sync::OnceLock;

use sluice_tests::sys::*;
use sluice_tests::{Buffer, Cl, Devices, Host, Kernel, Queue, test};

use crate::kernels::counter;

test!(with_commands_running_and_blocked);
fn with_commands_running_and_blocked(cl: &Cl) {
    let kernel = cl.kernel("kernel void run(global int *x) { x[get_global_id(0)] += 1; }");
    let (values, host, never) = (cl.zeroed::<i32>(1 << 20), Host::new(vec![0; 1 << 20]), cl.gate());
    for _ in 0..200 {
        cl.queue.launch(kernel.args(&[&values]), 1 << 20, &[]).on(CL_COMPLETE, drop);
        cl.queue.read(&values, 0, host, &[]);
    }
    assert!(cl.queue.launch(&kernel, 1, &[&never]).status() > CL_RUNNING);
    std::process::exit(0);
}

test!(with_children_that_never_end);
fn with_children_that_never_end(cl: &Cl) {
    let _children = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    let kernel = cl.kernel(
        "void again(void) {
            enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1),
                           ^{ again(); });
        }
        kernel void run(void) { again(); }",
    );
    assert_eq!(cl.queue.launch(&kernel, 4, &[]).notice(CL_RUNNING).recv(), Ok(CL_RUNNING));
    std::process::exit(0);
}

static KEPT: OnceLock<(Queue, Kernel, Buffer<i32>)> = OnceLock::new();

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handlers use only a static.
    assert_eq!(unsafe { libc::atexit(handler) }, 0);
}

fn count_one_and_keep(cl: &Cl) {
    let (kernel, count) = counter(cl);
    cl.run(&kernel, 1);
    KEPT.set((cl.queue.clone(), kernel, count)).unwrap();
}

fn count_more() -> Result<Vec<i32>, cl_int> {
    let (queue, kernel, count) = KEPT.get().unwrap();
    queue.launch(kernel, 1000, &[]);
    queue.fetch(count)
}

extern "C" fn expect_to_count() {
    assert_eq!(count_more(), Ok(vec![1001]));
}

test!(with_a_late_handler_that_still_uses_opencl);
fn with_a_late_handler_that_still_uses_opencl(cl: &Cl) {
    count_one_and_keep(cl);
    at_exit(expect_to_count);
    std::process::exit(0);
}

test!(with_an_early_handler_that_still_uses_the_cpu.only(Devices::Cpu));
fn with_an_early_handler_that_still_uses_the_cpu(cl: &Cl) {
    at_exit(expect_to_count);
    count_one_and_keep(cl);
    std::process::exit(0);
}

// CUDA's own exit handler runs before any that was registered before the GPU started.
test!(with_an_early_handler_that_finds_the_gpu_gone.only(Devices::Gpu));
fn with_an_early_handler_that_finds_the_gpu_gone(cl: &Cl) {
    extern "C" fn expect_an_answer() {
        let failed = Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        // The GPU starts in the background, so its handler may yet have come first.
        assert!([failed, Ok(vec![1001])].contains(&count_more()));
    }
    at_exit(expect_an_answer);
    count_one_and_keep(cl);
    std::process::exit(0);
}

//! The end of the process. Each test passes if its process exits, and with status 0.

use std::sync::OnceLock;

use sluice_tests::sys::*;
use sluice_tests::{Buffer, Cl, Host, Kernel, Queue, test};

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

test!(with_a_handler_that_still_uses_opencl);
fn with_a_handler_that_still_uses_opencl(cl: &Cl) {
    static KEPT: OnceLock<(Queue, Kernel, Buffer<i32>)> = OnceLock::new();
    extern "C" fn handler() {
        let (queue, kernel, count) = KEPT.get().unwrap();
        queue.launch(kernel, 1000, &[]);
        assert_eq!(queue.fetch(count), Ok(vec![1001]));
    }
    // SAFETY: the handler uses only a static.
    assert_eq!(unsafe { libc::atexit(handler) }, 0);
    let (kernel, count) = counter(cl);
    cl.run(&kernel, 1);
    KEPT.set((cl.queue.clone(), kernel, count)).unwrap();
    std::process::exit(0);
}

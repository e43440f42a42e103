//! Tests of device queues, and of the errors that a bad `enqueue_kernel` gets.
//!
//! `run` launches the source with a default device queue and a zeroed `out`, and returns `out`. In
//! kernels, `Q` is that queue, `ONE` is a range of one work-item, and `NOW` and `LATER` are the
//! flags `CLK_ENQUEUE_FLAGS_NO_WAIT` and `CLK_ENQUEUE_FLAGS_WAIT_KERNEL`.

use sluice_tests::sys::*;
use sluice_tests::{Cl, call, check, test};

use super::{PRELUDE, run};

const CLK_ENQUEUE_FAILURE: i32 = -101;
const CLK_INVALID_QUEUE: i32 = -102;
const CLK_INVALID_NDRANGE: i32 = -160;

test!(a_queue_may_be_an_argument_and_a_capture);
fn a_queue_may_be_an_argument_and_a_capture(cl: &Cl) {
    let source = "kernel void run(global int *out, queue_t first, queue_t second) {
        enqueue_kernel(first, NOW, ndrange_1D(3), ^{
            enqueue_kernel(second, NOW, ndrange_1D(4), ^{ atomic_inc(out); });
        });
    }";
    let kernel = cl.program([PRELUDE, source].concat(), "-cl-std=CL3.0").kernel("run");
    let (out, first, second) = (cl.zeroed::<i32>(1), cl.device_queue(0), cl.device_queue(0));
    cl.run(kernel.args(&[&out, &first, &second]), 1);
    assert_eq!(cl.read(&out), [12]);
}

test!(there_may_be_sixteen_queues);
fn there_may_be_sixteen_queues(cl: &Cl) {
    let mut queues: Vec<_> = (0..16).map(|_| cl.device_queue(0)).collect();
    let flags = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let (properties, mut status) = ([CL_QUEUE_PROPERTIES.into(), flags, 0], CL_SUCCESS);
    call!(clCreateCommandQueueWithProperties(
        cl.context,
        cl.device,
        properties.as_ptr(),
        &mut status
    ));
    assert_eq!(status, CL_OUT_OF_RESOURCES);
    queues.pop();
    cl.device_queue(0);
}

test!(the_default_queue_can_be_missing_or_replaced);
fn the_default_queue_can_be_missing_or_replaced(cl: &Cl) {
    let source = "kernel void run(global int *out, queue_t given) {
        out[0] = enqueue_kernel(Q, NOW, ONE, ^{ out[1] = Q == given; });
    }";
    let kernel = cl.kernel(&[PRELUDE, source].concat());
    let (out, given) = (cl.buffer(&[1, -1]), cl.device_queue(0));
    let outcome = || {
        cl.run(kernel.args(&[&out, &given]), 1);
        cl.read(&out)
    };
    assert_eq!(outcome(), [CLK_ENQUEUE_FAILURE, -1]);
    let _first = cl.device_queue(CL_QUEUE_ON_DEVICE_DEFAULT);
    assert_eq!(outcome(), [0, 0]);
    check!(clSetDefaultDeviceCommandQueue(cl.context, cl.device, given.0));
    assert_eq!(outcome(), [0, 1]);
}

test!(code_for_nvidias_compiler_builds_with_a_warning);
fn code_for_nvidias_compiler_builds_with_a_warning(cl: &Cl) {
    let source = "kernel void run(global int *out, long handle) {
        out[1] = enqueue_kernel((queue_t)handle, NOW, ndrange_1D(12), ^{ atomic_inc(out); });
    }";
    let program = cl.program([PRELUDE, source].concat(), "");
    assert!(program.log(cl.device).contains("warning"));
    let (kernel, out, queue) = (program.kernel("run"), cl.zeroed::<i32>(2), cl.device_queue(0));
    cl.run(kernel.args(&[&out, &queue]), 1);
    assert_eq!(cl.read(&out), [12, 0]);
    cl.run(kernel.args(&[&out, &0x1234_5678_u64]), 1);
    assert_eq!(cl.read(&out), [12, CLK_ENQUEUE_FAILURE]);
}

test!(errors_are_precise_with_debugging_on);
fn errors_are_precise_with_debugging_on(cl: &Cl) {
    let source = "kernel void run(global int *out) {
        void (^never)(void) = ^{ out[0] = 1; };
        void (^with_local)(local void *) = ^(local void *unused) { out[0] = 1; };
        queue_t none = CLK_NULL_QUEUE;
        clk_event_t null = CLK_NULL_EVENT;
        out[1] = enqueue_kernel(none, NOW, ONE, never);
        out[2] = enqueue_kernel(Q, NOW, ndrange_1D(1 << 24, 1 << 24), never);
        out[3] = enqueue_kernel(Q, NOW, ONE, 1, NULL, NULL, never);
        out[4] = enqueue_kernel(Q, NOW, ONE, 1, &null, NULL, never);
        out[5] = enqueue_kernel(Q, NOW, ONE, with_local, 0u);
        out[6] = enqueue_kernel(Q, NOW, ONE, with_local, 1u << 30);
    }";
    let bad_list = CL_INVALID_EVENT_WAIT_LIST;
    let precise = [CLK_INVALID_QUEUE, CLK_INVALID_NDRANGE, bad_list, bad_list];
    let expected = [&[0], &precise[..], &[CL_INVALID_ARG_SIZE, CL_OUT_OF_RESOURCES]].concat();
    assert_eq!(run(cl, source, 1, 7), expected);

    let out = cl.zeroed::<i32>(7);
    cl.run(cl.kernel(&[PRELUDE, source].concat()).args(&[&out]), 1);
    assert_eq!(cl.read(&out), [&[0], &[CLK_ENQUEUE_FAILURE; 6][..]].concat());
}

//! Tests that bad handles and arguments get the errors that the specification names.
//!
//! `test!` registers a test, which runs on the CPU and on a GPU. `Cl` is its context and queue.
//! `cl.gate()` makes a user event, `part` a sub-buffer, and `Host` some host memory that is never
//! freed. `call!` calls the C API, and `check!` also asserts success. `create!` and `try_create!`
//! add the argument for the error code.

#![allow(deprecated, reason = "programs still call the entry points of OpenCL 1.x")]

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use sluice_tests::sys::*;
use sluice_tests::{
    Argument, Buffer, Cl, Host, Local, Queue, call, check, create, test, try_create,
};

const NOTHING: *mut c_void = null_mut();

/// Enqueues a command with no wait list and no event, and gives the status.
macro_rules! attempt {
    ($function:ident($($argument:expr),*)) => {
        call!($function($($argument,)* 0, null(), null_mut()))
    };
}

fn other_context(cl: &Cl) -> cl_context {
    create!(clCreateContext(null(), 1, &cl.device, None, NOTHING))
}

fn with_flags(context: cl_context, flags: u64) -> Buffer<u8> {
    Buffer::from_raw(create!(clCreateBuffer(context, flags, 1024, NOTHING)))
}

test!(a_handle_of_another_kind_is_refused);
fn a_handle_of_another_kind_is_refused(cl: &Cl) {
    let (buffer, event) = (cl.zeroed::<i32>(1), cl.gate());
    let program = cl.program("kernel void run() {}", "");
    let kernel = program.kernel("run");
    type Count = unsafe extern "system" fn(*mut c_void) -> cl_int;
    let kinds: [(_, [Count; 2], _); 7] = [
        (cl.device, [clRetainDevice, clReleaseDevice], CL_INVALID_DEVICE),
        (cl.context, [clRetainContext, clReleaseContext], CL_INVALID_CONTEXT),
        (cl.queue.0, [clRetainCommandQueue, clReleaseCommandQueue], CL_INVALID_COMMAND_QUEUE),
        (buffer.raw(), [clRetainMemObject, clReleaseMemObject], CL_INVALID_MEM_OBJECT),
        (program.0, [clRetainProgram, clReleaseProgram], CL_INVALID_PROGRAM),
        (kernel.0, [clRetainKernel, clReleaseKernel], CL_INVALID_KERNEL),
        (event.0, [clRetainEvent, clReleaseEvent], CL_INVALID_EVENT),
    ];
    for (own, functions, error) in kinds {
        for handle in kinds.map(|kind| kind.0).into_iter().chain([cl.platform, NOTHING]) {
            // SAFETY: each is null or a handle, and each that is retained is released.
            let results = functions.map(|function| unsafe { function(handle) });
            assert_eq!(results, [if handle == own { CL_SUCCESS } else { error }; 2]);
        }
    }
}

test!(a_release_too_many_harms_nothing);
fn a_release_too_many_harms_nothing(cl: &Cl) {
    let whole = cl.buffer(&[5; 64]);
    let (part, handle) = (whole.part(32..64), whole.raw());
    drop(whole);
    assert_eq!(call!(clReleaseMemObject(handle)), CL_INVALID_MEM_OBJECT);
    assert_eq!(cl.read(&part), [5; 32]);
}

test!(objects_of_another_context_are_refused);
fn objects_of_another_context_are_refused(cl: &Cl) {
    let context = other_context(cl);
    let (buffer, queue) = (with_flags(context, 0), Queue::new(context, cl.device, &[0]));
    assert_eq!(cl.queue.fetch(&buffer), Err(CL_INVALID_CONTEXT));
    let kernel = cl.kernel("kernel void run(global int *x) {}");
    assert_eq!(buffer.set(&kernel, 0), CL_INVALID_MEM_OBJECT);
    assert_eq!(attempt!(clEnqueueTask(queue.0, kernel.0)), CL_INVALID_CONTEXT);

    let (own, foreign) = (cl.gate(), queue.marker(&[]));
    let marker =
        |count, list| call!(clEnqueueMarkerWithWaitList(cl.queue.0, count, list, null_mut()));
    assert_eq!(marker(1, &foreign.0), CL_INVALID_CONTEXT);
    assert_eq!(call!(clWaitForEvents(2, [own.0, foreign.0].as_ptr())), CL_INVALID_CONTEXT);
    for (count, list) in [(1, null()), (0, &raw const own.0), (1, &cl.context), (1, &NOTHING)] {
        assert_eq!(marker(count, list), CL_INVALID_EVENT_WAIT_LIST);
    }
}

test!(queue_properties_are_checked);
fn queue_properties_are_checked(cl: &Cl) {
    let (flags, size) = (CL_QUEUE_PROPERTIES.into(), CL_QUEUE_SIZE.into());
    let on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let make = |list: &[u64]| {
        try_create!(clCreateCommandQueueWithProperties(cl.context, cl.device, list.as_ptr()))
    };
    for list in [
        [1, 1, 0].as_slice(),
        &[flags, 1 << 40, 0],
        &[flags, 0, flags, 0, 0],
        &[size, 1024, 0],
        &[flags, CL_QUEUE_ON_DEVICE, 0],
        &[flags, CL_QUEUE_ON_DEVICE_DEFAULT, 0],
        &[flags, on_device, size, (1 << 30) + 1, 0],
    ] {
        assert_eq!(make(list), Err(CL_INVALID_VALUE), "{list:x?}");
    }

    let children = cl.device_queue(0);
    assert_eq!(attempt!(clEnqueueBarrierWithWaitList(children.0)), CL_INVALID_COMMAND_QUEUE);
    assert_eq!(call!(clFinish(children.0)), CL_INVALID_COMMAND_QUEUE);
    let set_default = call!(clSetDefaultDeviceCommandQueue(cl.context, cl.device, cl.queue.0));
    assert_eq!(set_default, CL_INVALID_COMMAND_QUEUE);
    let error = (0..1000).find_map(|_| make(&[flags, on_device, 0]).err());
    assert_eq!(error, Some(CL_OUT_OF_RESOURCES));
    drop(children);
    assert!(make(&[flags, on_device, 0]).is_ok(), "a released queue makes room");
}

test!(buffer_flags_and_sizes_are_checked);
fn buffer_flags_and_sizes_are_checked(cl: &Cl) {
    let host = Host::new([0u8; 4]).pointer();
    for (flags, size, host, error) in [
        (0, 0, NOTHING, CL_INVALID_BUFFER_SIZE),
        (0, usize::MAX, NOTHING, CL_INVALID_BUFFER_SIZE),
        (0, 4, host, CL_INVALID_HOST_PTR),
        (CL_MEM_COPY_HOST_PTR, 4, NOTHING, CL_INVALID_HOST_PTR),
        (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR, 4, host, CL_INVALID_VALUE),
        (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, NOTHING, CL_INVALID_VALUE),
        (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS, 4, NOTHING, CL_INVALID_VALUE),
        (1 << 40, 4, NOTHING, CL_INVALID_VALUE),
    ] {
        assert_eq!(try_create!(clCreateBuffer(cl.context, flags, size, host)), Err(error));
    }

    let parent = with_flags(cl.context, CL_MEM_READ_ONLY | CL_MEM_HOST_WRITE_ONLY);
    let part = parent.part(0..128);
    for (of, flags, region, error) in [
        (&part, 0, [0, 1], CL_INVALID_MEM_OBJECT),
        (&parent, 0, [0, 0], CL_INVALID_BUFFER_SIZE),
        (&parent, 0, [896, 129], CL_INVALID_VALUE),
        (&parent, 0, [128, usize::MAX], CL_INVALID_VALUE),
        (&parent, 0, [4, 4], CL_MISALIGNED_SUB_BUFFER_OFFSET),
        (&parent, CL_MEM_READ_WRITE, [0, 1], CL_INVALID_VALUE),
        (&parent, CL_MEM_HOST_READ_ONLY, [0, 1], CL_INVALID_VALUE),
        (&parent, CL_MEM_ALLOC_HOST_PTR, [0, 1], CL_INVALID_VALUE),
    ] {
        let (kind, info) = (CL_BUFFER_CREATE_TYPE_REGION, region.as_ptr().cast());
        assert_eq!(try_create!(clCreateSubBuffer(of.raw(), flags, kind, info)), Err(error));
    }
    assert_eq!(cl.queue.fetch(&part), Err(CL_INVALID_OPERATION), "the host's rights are inherited");
}

test!(transfers_stay_in_bounds);
fn transfers_stay_in_bounds(cl: &Cl) {
    let whole = with_flags(cl.context, 0);
    let (part, host) = (whole.part(128..512), Host::new([0u8; 1024]).pointer());
    let (queue, mem) = (cl.queue.0, whole.raw());
    for (offset, size) in [(0, 1025), (1024, 1), (usize::MAX, 2), (2, usize::MAX)] {
        let results = [
            attempt!(clEnqueueReadBuffer(queue, mem, 1, offset, size, host)),
            attempt!(clEnqueueWriteBuffer(queue, mem, 1, offset, size, host)),
            attempt!(clEnqueueFillBuffer(queue, mem, host, 1, offset, size)),
            attempt!(clEnqueueCopyBuffer(queue, mem, part.raw(), offset, 0, size)),
        ];
        assert_eq!(results, [CL_INVALID_VALUE; 4], "{size} bytes at {offset}");
    }
    assert_eq!(attempt!(clEnqueueReadBuffer(queue, mem, 1, 0, 4, NOTHING)), CL_INVALID_VALUE);
    for (pattern, offset) in [(0, 0), (3, 0), (256, 0), (4, 2)] {
        let result = attempt!(clEnqueueFillBuffer(queue, mem, host, pattern, offset, 768));
        assert_eq!(result, CL_INVALID_VALUE, "a pattern of {pattern} bytes at {offset}");
    }
    let copy = |from| attempt!(clEnqueueCopyBuffer(queue, mem, part.raw(), from, 0, 64));
    assert_eq!([64, 65, 191, 192].map(copy), [0, CL_MEM_COPY_OVERLAP, CL_MEM_COPY_OVERLAP, 0]);

    let copy_rect = |x: usize, region: [usize; 3], pitch| {
        let [from, to, region] = [&[0; 3], &[x, 0, 0], &region].map(|it| it.as_ptr());
        attempt!(clEnqueueCopyBufferRect(queue, mem, mem, from, to, region, pitch, 0, pitch, 0))
    };
    assert_eq!(copy_rect(8, [8, 4, 2], 16), CL_SUCCESS, "interleaved rows do not overlap");
    assert_eq!(copy_rect(9, [8, 4, 2], 16), CL_MEM_COPY_OVERLAP);
    for (region, pitch) in [([8, 0, 1], 16), ([8, 4, 1], 7), ([8, 65, 1], 16)] {
        assert_eq!(copy_rect(8, region, pitch), CL_INVALID_VALUE, "{region:?}");
    }
    assert_eq!(attempt!(clEnqueueUnmapMemObject(queue, mem, host)), CL_INVALID_VALUE);
}

test!(kernel_arguments_are_checked);
fn kernel_arguments_are_checked(cl: &Cl) {
    let kernel = cl.kernel("kernel void run(global int *a, float3 b, local int *c, queue_t d) {}");
    let (buffer, children) = (cl.zeroed::<i32>(1), cl.device_queue(0));
    let cases: [(_, &dyn Argument, _); 9] = [
        (4, &1, CL_INVALID_ARG_INDEX),
        (0, &1, CL_INVALID_ARG_SIZE),
        (0, &42usize, CL_INVALID_MEM_OBJECT),
        (0, &cl.queue, CL_INVALID_MEM_OBJECT),
        (1, &[0f32; 3], CL_INVALID_ARG_SIZE),
        (1, &Local(16), CL_INVALID_ARG_VALUE),
        (2, &Local(0), CL_INVALID_ARG_SIZE),
        (2, &1, CL_INVALID_ARG_VALUE),
        (3, &cl.queue, CL_INVALID_DEVICE_QUEUE),
    ];
    for (index, argument, error) in cases {
        assert_eq!(argument.set(&kernel, index), error, "argument {index}");
    }
    let launch = || attempt!(clEnqueueTask(cl.queue.0, kernel.0));
    kernel.args(&[&buffer, &[0f32; 4], &Local(usize::MAX)]);
    assert_eq!(launch(), CL_INVALID_KERNEL_ARGS);
    assert_eq!(children.set(&kernel, 3), CL_SUCCESS);
    assert_eq!(launch(), CL_OUT_OF_RESOURCES);
    assert_eq!(Local(4).set(&kernel, 2), CL_SUCCESS);
    assert_eq!(launch(), CL_SUCCESS);
    cl.queue.finish();
    drop(buffer);
    assert_eq!(launch(), CL_INVALID_KERNEL_ARGS, "a kernel does not keep its buffer");
}

test!(ranges_are_checked);
fn ranges_are_checked(cl: &Cl) {
    let source = "kernel void any() {}
        __attribute__((reqd_work_group_size(4, 1, 1))) kernel void four() {}";
    let program = cl.program(source, "");
    let launch = |name, offset: [usize; 2], global: [usize; 2], local: [usize; 2]| {
        let [offset, global, local] = [&offset, &global, &local].map(|it| it.as_ptr());
        let kernel = program.kernel(name);
        attempt!(clEnqueueNDRangeKernel(cl.queue.0, kernel.0, 2, offset, global, local))
    };
    assert_eq!(launch("any", [0, usize::MAX], [1, 1], [1, 1]), CL_INVALID_GLOBAL_OFFSET);
    assert_eq!(launch("any", [0, 0], [1 << 40; 2], [1, 1]), CL_INVALID_GLOBAL_WORK_SIZE);
    for local in [[0, 1], [3, 1], [1 << 10; 2], [1 << 32; 2]] {
        assert_eq!(launch("any", [0, 0], [1 << 10; 2], local), CL_INVALID_WORK_GROUP_SIZE);
    }
    assert_eq!(launch("four", [0, 0], [8, 2], [2, 2]), CL_INVALID_WORK_GROUP_SIZE);
    assert_eq!(launch("four", [0, 0], [8, 2], [4, 1]), CL_SUCCESS);
    assert_eq!(launch("any", [0, 0], [8, 0], [4, 1]), CL_SUCCESS, "an empty range does nothing");
    let kernel = program.kernel("any");
    for count in [0, 4] {
        let result = attempt!(clEnqueueNDRangeKernel(cl.queue.0, kernel.0, count, null(), &1, &1));
        assert_eq!(result, CL_INVALID_WORK_DIMENSION);
    }
}

test!(a_user_event_is_set_once);
fn a_user_event_is_set_once(cl: &Cl) {
    let (gate, marker) = (cl.gate(), cl.queue.marker(&[]));
    assert_eq!(call!(clSetUserEventStatus(marker.0, CL_COMPLETE)), CL_INVALID_EVENT);
    assert_eq!(call!(clSetUserEventStatus(gate.0, CL_RUNNING)), CL_INVALID_VALUE);
    check!(clSetUserEventStatus(gate.0, CL_COMPLETE));
    assert_eq!(call!(clSetUserEventStatus(gate.0, -1)), CL_INVALID_OPERATION);
}

test!(absent_features_return_errors);
fn absent_features_return_errors(cl: &Cl) {
    let buffer = cl.zeroed::<i32>(1);
    let program = try_create!(clCreateProgramWithIL(cl.context, c"il".as_ptr().cast(), 2));
    assert_eq!(program, Err(CL_INVALID_OPERATION));
    let width = call!(clGetImageInfo(buffer.raw(), CL_IMAGE_WIDTH, 0, NOTHING, null_mut()));
    assert_eq!(width, CL_INVALID_MEM_OBJECT);
}

//! Tests of an application that also calls CUDA itself, and resets the device or captures a graph.
//! Most run over the *stand-in*, an imitation of NVIDIA's driver library that needs no GPU.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;

use sluice_tests::{Cl, Devices, test};

use super::each_call::work;
use super::{StandIn, over_the_stand_in, variable, word};

/// Calls one of the CUDA driver's functions, which must succeed. A function with one parameter
/// ignores the second of `arguments`.
fn cuda(name: &CStr, arguments: [usize; 2]) {
    let address = std::ptr::from_ref(variable::<u8>(name));
    // SAFETY: each caller gives what its function takes, and C ignores further arguments.
    let status = unsafe {
        let function: extern "C" fn(usize, usize) -> c_int = std::mem::transmute(address);
        function(arguments[0], arguments[1])
    };
    assert_eq!(status, 0, "{name:?}");
}

/// The same, for a function whose first parameter is a pointer to `value`. Returns what it leaves
/// there.
fn exchange<T>(name: &CStr, mut value: T, second: usize) -> T {
    cuda(name, [(&raw mut value) as usize, second]);
    value
}

fn enter_the_primary_context() -> *mut c_void {
    let primary: *mut c_void = exchange(c"cuDevicePrimaryCtxRetain", null_mut(), 0);
    cuda(c"cuCtxPushCurrent_v2", [primary as usize, 0]);
    primary
}

test!(a_device_reset_leaves_buffers_and_programs.only(Devices::Gpu));
fn a_device_reset_leaves_buffers_and_programs(cl: &Cl) {
    let (kernel, count) = crate::kernels::counter(cl);
    for round in 1..=3 {
        enter_the_primary_context();
        cl.run(&kernel, 5);
        cuda(c"cuDevicePrimaryCtxReset_v2", [0; 2]);
        assert_eq!(cl.read(&count), [5 * round]);
    }
}

over_the_stand_in!(work_goes_on_after_a_device_reset, reset_between_work);
fn reset_between_work(cl: &Cl) {
    for _ in 0..2 {
        assert_eq!(work(cl), Ok(()));
        cuda(c"cuDevicePrimaryCtxReset_v2", [0; 2]);
    }
}

over_the_stand_in!(a_capture_and_its_thread_are_left_as_they_were, work_during_a_capture);
fn work_during_a_capture(cl: &Cl) {
    const THREAD_LOCAL: c_int = 1;
    let primary = enter_the_primary_context();
    exchange(c"cuThreadExchangeStreamCaptureMode", THREAD_LOCAL, 0);
    word(c"is_capturing").store(1, SeqCst);
    assert_eq!(work(cl), Ok(()));
    assert_eq!(word(c"is_capture_spoiled").load(SeqCst), 0);
    assert_eq!(exchange(c"cuThreadExchangeStreamCaptureMode", 0, 0), THREAD_LOCAL);
    assert_eq!(exchange(c"cuCtxPopCurrent_v2", null_mut(), 0), primary);
}

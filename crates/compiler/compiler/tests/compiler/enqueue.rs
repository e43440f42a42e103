//! Tests of the error codes of `enqueue_kernel`. The library of built-in functions asks the device
//! for its limits through *primitives*, which are placeholder calls. The tests replace those with
//! constants and optimise, so that the result folds to a constant and nothing has to run.

use sluice_compiler::ir::{Opcode, Value};
use sluice_compiler::{Lowered, Primitive};

use crate::lowered;

/// What the device is made to return, so that it shows when a call passes the checks.
const ACCEPTED: i64 = 1;

/// What `call` returns on a device that allows 256 work-items and 1,024 local bytes in a group.
fn result(call: &str, options: &str) -> i64 {
    let source = format!(
        "kernel void k(global int *out) {{
             queue_t queue = get_default_queue(), none = CLK_NULL_QUEUE;
             clk_event_t event;
             size_t small[] = {{16, 16, 1}}, large[] = {{16, 16, 2}}, flat[] = {{4, 0, 4}};
             size_t vast[] = {{1ul << 32, 1ul << 32, 2}};
             void (^plain)(void) = ^{{}};
             void (^two)(local void *, local void *) = ^(local void *a, local void *b) {{}};
             *out = {call};
         }}"
    );
    let Lowered { module, kernels } = lowered(&source, &format!("-cl-std=CL2.0 {options}"));
    // `item` is the LLVM function for one work-item of the kernel.
    for call in kernels[0].item.instructions() {
        let value = match Primitive::called_by(call) {
            Some(Primitive::ChildGroupLimit) => 256,
            Some(Primitive::ChildLocalLimit) => 1024,
            Some(Primitive::DefaultQueue) => 8,
            Some(Primitive::Enqueue | Primitive::Marker) => ACCEPTED,
            _ => continue,
        };
        call.replace_with(call.ty().const_int(value));
    }
    module.run_passes("default<O1>", None);
    let is_result =
        |store: &Value| store.is(Opcode::LLVMStore) && !store.operand(1).is(Opcode::LLVMAlloca);
    let store = kernels[0].item.instructions().into_iter().rfind(is_result).unwrap();
    store.operand(0).as_int().unwrap_or_else(|| panic!("{call} is not constant:\n{module}"))
}

/// The codes are `CLK_OUT_OF_RESOURCES` (-5), `CLK_INVALID_ARG_SIZE` (-51),
/// `CLK_INVALID_EVENT_WAIT_LIST` (-57), `CLK_ENQUEUE_FAILURE` (-101), `CLK_INVALID_QUEUE` (-102)
/// and `CLK_INVALID_NDRANGE` (-160).
#[test]
fn each_mistake_has_its_code() {
    let cases = [
        ("queue, 0, ndrange_1D(0), plain", ACCEPTED),
        ("queue, 2, ndrange_1D(10, 256), plain", ACCEPTED),
        ("queue, 1, ndrange_3D(large, small), plain", ACCEPTED),
        ("queue, 0, ndrange_1D(1), two, 1u, 896u", ACCEPTED),
        ("queue, 0, ndrange_1D(1), 0, NULL, &event, plain", ACCEPTED),
        ("none, 0, ndrange_1D(1), plain", -102),
        ("queue, 3, ndrange_1D(1), plain", -101),
        ("queue, 0, ndrange_1D(1000, 257), plain", -160),
        ("queue, 0, ndrange_1D(1, (1ul << 32) + 1), plain", -160),
        ("queue, 0, ndrange_3D(large, large), plain", -160),
        ("queue, 0, ndrange_3D(large, flat), plain", -160),
        ("queue, 0, ndrange_3D(vast), plain", -160),
        ("queue, 0, ndrange_1D(ULONG_MAX, 2, 1), plain", -160),
        ("queue, 0, ndrange_1D(1), 1, NULL, NULL, plain", -57),
        ("queue, 0, ndrange_1D(1), 0, &event, NULL, plain", -57),
        ("queue, 0, ndrange_1D(1), two, 0u, 4u", -51),
        ("queue, 0, ndrange_1D(1), two, 1u, 897u", -5),
        ("queue, 0, ndrange_1D(1), two, 4u, ULONG_MAX", -5),
    ];
    for (arguments, code) in cases {
        assert_eq!(result(&format!("enqueue_kernel({arguments})"), "-g"), code, "{arguments}");
    }
    assert_eq!(result("enqueue_marker(none, 1, &event, NULL)", "-g"), -102);
    assert_eq!(result("enqueue_marker(queue, 0, NULL, &event)", "-g"), -57);
}

#[test]
fn without_g_every_error_is_enqueue_failure() {
    assert_eq!(result("enqueue_kernel(none, 0, ndrange_1D(1), plain)", ""), -101);
    assert_eq!(result("enqueue_marker(queue, 0, NULL, &event)", ""), -101);
}

#[test]
fn partial_groups_are_refused_only_on_request() {
    let call = |range| format!("enqueue_kernel(queue, 0, ndrange_1D({range}), plain)");
    let uniform = "-g -cl-uniform-work-group-size";
    assert_eq!(result(&call("10, 4"), "-g"), ACCEPTED);
    assert_eq!(result(&call("10, 4"), uniform), -160);
    assert_eq!(result(&call("10, 5"), uniform), ACCEPTED);
    assert_eq!(result(&call("10"), uniform), ACCEPTED);
}

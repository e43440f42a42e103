//! The message for a call of `enqueue_kernel` that failed, and whose result the kernel ignored.

use sluice_abi::nested::{INVALID_EVENT_WAIT_LIST, INVALID_QUEUE};

const INVALID_NDRANGE: i32 = -160;
const INVALID_ARG_SIZE: i32 = -51;
const OUT_OF_RESOURCES: i32 = -5;

/// `kernel` is the one that the host launched, and `code` the precise `CLK_` code.
pub fn message(kernel: &str, code: i32, has_default_queue: bool) -> String {
    let (name, cause) = match code {
        INVALID_QUEUE if !has_default_queue => (
            "CLK_INVALID_QUEUE",
            "its queue is not a live device queue, and there is no default device queue",
        ),
        INVALID_QUEUE => {
            ("CLK_INVALID_QUEUE", "its queue is not a live device queue of this context and device")
        }
        INVALID_NDRANGE => {
            ("CLK_INVALID_NDRANGE", "its range is not valid, or its group is too large")
        }
        INVALID_EVENT_WAIT_LIST => (
            "CLK_INVALID_EVENT_WAIT_LIST",
            "its wait list has the wrong length, or an event that is not live",
        ),
        INVALID_ARG_SIZE => ("CLK_INVALID_ARG_SIZE", "a `local` parameter has size 0"),
        OUT_OF_RESOURCES => ("CLK_OUT_OF_RESOURCES", "its `local` parameters do not fit"),
        _ => ("CLK_ENQUEUE_FAILURE", "its flags are unknown"),
    };
    format!(
        "a child of kernel `{kernel}` was refused, and the result of `enqueue_kernel` is ignored: \
         {cause} (`{name}`)"
    )
}

//! What can go wrong on a device after validation. A *child* is a kernel that another kernel has
//! enqueued with `enqueue_kernel`.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use sluice_abi::program::Program;

/// A failure on a device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// An allocation failed.
    #[error("{0}")]
    OutOfMemory(String),
    /// A limit was reached, or the device or its driver failed.
    #[error("{0}")]
    OutOfResources(String),
}

impl Error {
    /// The system refused to start a thread.
    pub fn no_thread(cause: &std::io::Error) -> Self {
        Self::OutOfResources(format!("cannot start a thread: {cause}"))
    }

    /// The compiler gave no code for a launch, as when it was killed or passed a limit.
    pub fn not_compiled(kernel: &str, cause: &str) -> Self {
        let cause = cause.trim_end();
        Self::OutOfResources(format!("cannot compile kernel `{kernel}` for its launch: {cause}"))
    }

    /// A launch's pending children reached the memory cap.
    pub fn child_cap(kernel: &str, cap: u64) -> Self {
        Self::OutOfResources(format!(
            "the pending children of kernel `{kernel}` need more than {cap} bytes, so the launch \
             was stopped; if it is not a runaway, raise SLUICE_CHILD_MEMORY"
        ))
    }

    /// Children or suspended work-items are left, and none can run. `program` is the kernel's.
    pub fn children_stuck(kernel: &str, program: &Program) -> Self {
        if program.kernels.iter().any(|kernel| kernel.suspends) {
            return Self::OutOfResources(format!(
                "a wait in kernel `{kernel}` or its children can never end, so the launch was \
                 stopped; it is for a user event that no kernel has set, or for a child that \
                 itself waits for the end of the waiting kernel"
            ));
        }
        Self::OutOfResources(format!(
            "children of kernel `{kernel}` wait for a user event that no kernel has set, so the \
             launch was stopped"
        ))
    }

    /// A child never ran, because a kernel gave a user event that it waited for an error status.
    pub fn children_cancelled(kernel: &str) -> Self {
        Self::OutOfResources(format!(
            "children of kernel `{kernel}` did not run, because they waited for an event that failed"
        ))
    }

    /// The status that a command's event gets: `CL_MEM_OBJECT_ALLOCATION_FAILURE` or
    /// `CL_OUT_OF_RESOURCES`.
    pub fn code(&self) -> i32 {
        match self {
            Self::OutOfMemory(_) => -4,
            Self::OutOfResources(_) => -5,
        }
    }
}

/// Turns a panic in `body` into an error. Other threads wait for a device's work and for builds,
/// and would wait for ever if one of those simply unwound.
#[inline]
pub fn catch_panic<T>(body: impl FnOnce() -> T) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(body)).map_err(|payload| describe_panic(&*payload))
}

#[cold]
fn describe_panic(payload: &(dyn Any + Send)) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    Error::OutOfResources(format!("internal error in Sluice: {text}"))
}

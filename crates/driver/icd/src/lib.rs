//! The library that the OpenCL loader opens: C entry points and handles.
//!
//! An entry point is a Rust function under `#[entry]`, which generates its C function. The types of
//! its parameters, from `ffi`, turn C arguments into checked values, and its body makes a call into
//! the *core*, the crate that holds OpenCL's objects and validates calls. The function is safe,
//! unless it takes host memory whose size only the core can work out. There is a file for each kind
//! of object, and `dispatch` gathers their entry points for the loader.

mod backends;
mod context;
mod device;
mod discovery;
mod dispatch;
mod enqueue;
mod event;
mod ffi;
mod heap;
mod image;
mod kernel;
mod logger;
mod memory;
mod observe;
mod pipe;
mod platform;
mod program;
mod queue;
mod sampler;
mod svm;
mod unsupported;

/// What the first word of every object points at.
static DISPATCH_TABLE: opencl_sys::cl_icd::cl_icd_dispatch = dispatch::ENTRY_POINTS;

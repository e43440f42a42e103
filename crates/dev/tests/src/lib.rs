//! The harness and helpers of the tests in `tests/loader`, which use Sluice through the ICD loader.
//! A `Cl` is a context and a queue.
//!
//! ```ignore
//! test!(a_kernel_doubles_its_input);
//! fn a_kernel_doubles_its_input(cl: &Cl) {
//!     let values = cl.buffer(&[1, 2, 3]);
//!     let kernel = cl.kernel("kernel void run(global int *x) { x[get_global_id(0)] *= 2; }");
//!     cl.run(kernel.args(&[&values]), 3);
//!     assert_eq!(cl.read(&values), [2, 4, 6]);
//! }
//! ```
//!
//! That makes two tests, `cpu::MODULE::NAME` and `gpu::MODULE::NAME`. Each runs in a process of its
//! own under `sluice run`, the command that makes Sluice a program's only OpenCL platform. So a
//! hang or a crash costs one test. The binary needs no checkout: it takes `sluice` from
//! `SLUICE_TEST_COMMAND`, or else from the directory above its own.
//!
//! The objects are those of `sluice-opencl`, a safe wrapper of OpenCL, whose methods for tests
//! panic on any error. For anything that they lack, use [`sys`] with [`check!`], [`create!`] and
//! [`info!`].

#![expect(
    clippy::not_unsafe_ptr_arg_deref,
    reason = "a bad handle costs one test, as `calls` says"
)]

#[macro_use]
mod calls;
mod cl;
mod devices;
mod harness;
mod host;
pub mod random;
pub mod soak;
pub mod sys;

pub use bytemuck::{self, Pod};
pub use cl::Cl;
pub use devices::Devices;
pub use harness::{Test, main, sluice_path};
pub use host::Host;
#[doc(hidden)]
pub use inventory;
pub use sluice_opencl::{
    Argument, Buffer, Event, Kernel, Local, Program, Queue, Range, query, with_wait_list,
};
pub use sluice_settings::name as setting;

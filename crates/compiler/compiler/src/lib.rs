//! Sluice's compiler: OpenCL C in; a shared object or PTX, and its description, out.

mod address;
mod back_end;
mod branches;
mod cfg;
mod clang;
pub mod cpu;
mod error;
mod footprint;
mod gpu;
mod induction;
mod instrument;
pub mod limits;
mod liveness;
mod local_variables;
pub mod lower;
mod lowered;
mod objects;
mod packer;
mod pipeline;
mod pointers;
mod portable;
mod primitive;
mod report;
mod reports;
mod simple_loop;
mod spin_loops;
pub mod stage;
mod variables;
mod variant;
mod vectorised;
mod widths;

pub use error::{Error, Result};
pub use gpu::has_tuned_llvm;
pub use lowered::{Generated, Lowered, LoweredKernel};
pub use pipeline::compile;
pub use primitive::Primitive;
pub use sluice_llvm as ir;

/// The stack of each thread that compiles. Clang and LLVM recurse on the program's structure, and
/// the application may have set a small limit.
pub const STACK_BYTES: usize = 256 << 20;

//! The types that the compiler's CPU and GPU back ends receive and give back.
//!
//! An *item function* is the code of one work-item of a kernel. Its one parameter points to the
//! *argument block*, which holds all of the kernel's arguments. A *primitive* is an undefined
//! function, such as for an id or a barrier, whose calls the back end replaces.

use sluice_abi::program::Kernel;

use crate::ir::{Machine, Module, Value};
use crate::vectorised::Vectorised;

/// A whole program as item functions, in SSA form, with nothing particular to a target.
///
/// The module still has the `nvptx64` triple and data layout. Item functions have external linkage
/// and every other definition is internal. The only functions left undefined are LLVM intrinsics
/// and [`Primitive`](crate::Primitive)s. Only item functions call a primitive or name a
/// `local` variable; the few other functions that remain were too large to inline. On the CPU, the
/// routines that convert `half` are external too.
#[derive(Debug)]
pub struct Lowered {
    /// The code.
    pub module: Module,
    /// In the order of [`Program::kernels`](sluice_abi::program::Program::kernels).
    pub kernels: Vec<LoweredKernel>,
}

/// One kernel, or one block that can be enqueued.
#[derive(Debug)]
pub struct LoweredKernel {
    /// `void @name(ptr %arguments)`, the code of one work-item.
    pub item: Value,
    /// The description that the runtime gets. It is complete but for what the back end sets: how
    /// much local, private and scratch memory the kernel needs, and how many work-items run side by
    /// side.
    pub kernel: Kernel,
}

/// What a back end makes.
#[derive(Debug)]
pub struct Generated {
    /// The program, ready for code generation.
    pub module: Module,
    /// What generates its code.
    pub machine: Machine,
    /// For the CPU, how each kernel was vectorised. For a GPU it is empty.
    pub vectorised: Vec<Vectorised>,
    /// The completed descriptions, in the order given.
    pub kernels: Vec<Kernel>,
}

/// The attribute of a function whose call must end for one work-item before it starts for the next,
/// and which so has no vector form.
pub const INDIVISIBLE: &str = "sluice.indivisible";

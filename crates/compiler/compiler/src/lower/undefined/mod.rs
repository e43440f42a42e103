//! Takes undefined behaviour out of a program, where OpenCL C or common practice defines it.
//!
//! Clang marks as undefined all that ISO C does. LLVM then deletes any path on which it can prove
//! undefined behaviour, which can be the whole kernel. But OpenCL C leaves many of those results
//! merely unspecified, and kernels that work on other drivers rely on other cases, such as signed
//! overflow. All of this acts on LLVM IR, after Clang, so it also holds for a program that was
//! stored as a binary.
//!
//! `docs/language.md` lists what is defined, and what is not.

mod assumptions;
mod division;
mod overflow;
mod poison;

pub use poison::define_uninitialised;

use crate::ir::Module;

/// Defines integer division, and constants that Clang folded to poison. It runs on the program's
/// own functions, before the library of built-in functions is linked.
pub fn define_in_source(module: &Module) {
    for function in module.definitions() {
        poison::zero_constants(function);
        poison::restore_plain_casts(function);
        division::define_all(function);
    }
}

/// Drops attributes that real kernels violate, freezes results that may be poison, and makes signed
/// arithmetic wrap. It runs on the program and the library, before any pass.
pub fn define_before_inlining(module: &Module) {
    module.functions().into_iter().for_each(assumptions::remove);
    for function in module.definitions() {
        poison::freeze_results(function);
        overflow::wrap(function);
    }
}

/// Zeroes the uninitialised values that branches and divisions depend on, and gives `nsw` back to
/// indices and loop bounds. It runs once everything is inlined and in SSA form, before any other
/// pass.
pub fn define_after_inlining(module: &Module) {
    for function in module.definitions() {
        define_uninitialised(function);
        overflow::restore_for_indices(function);
    }
}

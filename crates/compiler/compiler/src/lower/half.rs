//! Gives a CPU program the routines that LLVM calls to convert `half`.
//!
//! The calls appear only during code generation, after the built-in functions that a program calls
//! have been linked. So the routines are linked whenever a program has a `half` value.

use sluice_abi::compile::Target;

use super::library;
use crate::Result;
use crate::ir::{Linkage, Module, Type, TypeKind, Value};

/// Adds the routines if the program computes with `half`.
pub fn link_routines(module: &Module, target: &Target) -> Result<()> {
    let half_type = |value: Value| {
        Some(value.ty().scalar()).filter(|ty| ty.kind() == TypeKind::LLVMHalfTypeKind)
    };
    let mut instructions = module.definitions().into_iter().flat_map(Value::instructions);
    let Some(half) = instructions.find_map(half_type) else { return Ok(()) };
    let routines = [
        module.declare("__extendhfsf2", Type::f32().function(&[half])),
        module.declare("__truncsfhf2", half.function(&[Type::f32()])),
        module.declare("__truncdfhf2", half.function(&[Type::f64()])),
    ];
    let names = routines.map(Value::name);
    library::link(module, target)?;
    for routine in names.iter().filter_map(|name| module.function(name)) {
        routine.set_linkage(Linkage::LLVMExternalLinkage);
    }
    Ok(())
}

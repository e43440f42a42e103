//! Lowers the `constant` address space to global memory.

use crate::ir::{Module, Opcode, Value, space};

/// Moves all that is `constant` to global memory, to be read through the read-only cache. PTX's
/// own constant space is small, and cannot point into a buffer.
pub fn move_to_global(module: &Module) {
    let is_constant =
        |value: Value| value.ty().is_pointer() && value.ty().address_space() == space::CONSTANT;
    let mut is_used = module.variables().into_iter().any(is_constant);
    for instruction in module.functions().into_iter().flat_map(Value::instructions) {
        is_used |= is_constant(instruction);
        if instruction.is(Opcode::LLVMLoad) && is_constant(instruction.operand(0)) {
            instruction.set_invariant();
        }
    }
    if is_used {
        module.move_address_space(space::CONSTANT, space::GLOBAL);
    }
}

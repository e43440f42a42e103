//! Where `constant` things go.

use crate::Result;
use crate::ir::{Module, Opcode, Value, space};

/// Moves all that is `constant` to global memory, to be read through the read-only cache. PTX's
/// own constant space is small, and cannot point into a buffer.
pub fn move_to_global(module: Module) -> Result<Module> {
    let is_constant =
        |value: Value| value.ty().is_pointer() && value.ty().address_space() == space::CONSTANT;
    let mut is_used = module.variables().into_iter().any(is_constant);
    for instruction in module.functions().into_iter().flat_map(Value::instructions) {
        is_used |= is_constant(instruction);
        if instruction.is(Opcode::LLVMLoad) && is_constant(instruction.operand(0)) {
            instruction.set_invariant();
        }
    }
    if !is_used {
        return Ok(module);
    }
    // LLVM cannot change a type in place, and its reader renames intrinsics to match. Text between
    // quotes is the program's data, in which a quote is always escaped.
    let [from, to] = [space::CONSTANT, space::GLOBAL].map(|space| format!("addrspace({space})"));
    let text = module.to_string();
    drop(module);
    let pieces = text.split('"').enumerate().map(|(index, piece)| match index % 2 {
        0 => piece.replace(&from, &to),
        _ => piece.to_owned(),
    });
    Module::parse(&pieces.collect::<Vec<_>>().join("\""))
}

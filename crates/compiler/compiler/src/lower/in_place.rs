//! Copy elision for struct arguments: reads them straight from the *argument block*, the read-only
//! bytes that hold all of a kernel's arguments.
//!
//! C gives each work-item its own copy of a struct that is passed or captured by value. SROA
//! removes the copy only if every index into it is constant. A table of weights would otherwise
//! be copied for each work-item, and then gathered from on the CPU.

use sluice_abi::launch::ARGUMENT_ALIGN;

use crate::ir::{Builder, Opcode, Place, Type, Value};

/// Removes each private copy of a part of the argument block that is never written. `item` is the
/// code of one work-item, and its parameter points to that block.
pub fn run(item: Value) {
    let arguments = item.parameters()[0];
    // A copy of a copy comes later, so it is seen once its source is the block itself.
    let copies: Vec<_> = item.instructions().into_iter().filter(|call| call.is_copy()).collect();
    for instruction in copies {
        let (to, to_offset) = instruction.operand(0).base_and_offset();
        let (from, from_offset) = instruction.operand(1).base_and_offset();
        if from != arguments || !to.is(Opcode::LLVMAlloca) {
            continue;
        }
        let Some(uses) = uses_if_only_written_by(to, instruction) else { continue };
        uses.into_iter().for_each(adapt);
        // The offset may be negative: the struct that holds an OpenCL C block has a header before
        // its captures, and the argument block has only the captures.
        let offset = Type::i64().const_int(from_offset - to_offset);
        to.replace_with(Builder::before(to).gep(Type::i8(), arguments, &[offset]));
        instruction.erase();
    }
}

/// The instructions that use `variable` or a part of it, if none but `copy` could write it.
fn uses_if_only_written_by(variable: Value, copy: Value) -> Option<Vec<Value>> {
    let (mut pointers, mut uses) = (vec![variable], Vec::new());
    while let Some(pointer) = pointers.pop() {
        for user in pointer.users().into_iter().filter(|&user| user != copy) {
            let reads = user.is(Opcode::LLVMLoad) || user.is_copy() && user.operand(0) != pointer;
            if user.is(Opcode::LLVMGetElementPtr) {
                pointers.push(user);
            } else if !reads && !user.is_lifetime_marker() {
                return None;
            }
            uses.push(user);
        }
    }
    Some(uses)
}

/// Adjusts an instruction that used the copy, since the argument block is less aligned and has no
/// lifetime markers.
fn adapt(user: Value) {
    if user.is(Opcode::LLVMGetElementPtr) {
        user.allow_any_address();
    } else if user.is(Opcode::LLVMLoad) {
        user.set_alignment(user.alignment().min(ARGUMENT_ALIGN));
    } else if user.is_copy() {
        let align = user.int_attribute(Place::Parameter(1), "align").unwrap_or(1);
        user.add_int_attribute(Place::Parameter(1), "align", align.min(ARGUMENT_ALIGN.into()));
    } else {
        user.erase();
    }
}

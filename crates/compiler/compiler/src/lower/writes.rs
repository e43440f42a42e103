//! Finds the buffers that a kernel only reads, by an escape analysis that follows each pointer
//! argument forwards through its uses, and into functions that were not inlined.
//!
//! `item` is the code of one work-item. It loads each argument from the *argument block*, the bytes
//! that its one parameter points to.

use std::collections::HashSet;

use sluice_abi::program::ArgumentKind;

use crate::LoweredKernel;
use crate::ir::{Opcode, Value};

/// Sets `may_write` on each buffer argument. It must run before any pass that folds addresses or
/// merges loads, while each argument is still loaded from its own offset in the block.
pub fn find(LoweredKernel { item, kernel }: &mut LoweredKernel) {
    let mut addresses = item.parameters()[0].users();
    addresses.retain(|user| user.is(Opcode::LLVMGetElementPtr));
    for argument in &mut kernel.arguments {
        if let ArgumentKind::Global { may_write } = &mut argument.kind {
            let offset = Value::u64(argument.offset.into());
            let own = addresses.iter().filter(|address| address.operand(1) == offset);
            *may_write = !only_read(own.flat_map(|address| address.users()).collect());
        }
    }
}

/// Whether `pointers`, and all that are made from them, are neither written through nor stored.
fn only_read(mut pointers: Vec<Value>) -> bool {
    use Opcode::*;
    let mut seen = HashSet::new();
    while let Some(pointer) = pointers.pop() {
        if !seen.insert(pointer) {
            continue;
        }
        for user in pointer.users() {
            match user.opcode() {
                Some(LLVMLoad | LLVMICmp) => {}
                Some(LLVMGetElementPtr | LLVMAddrSpaceCast | LLVMPHI | LLVMSelect) => {
                    pointers.push(user);
                }
                _ => match user.called_function() {
                    Some(callee) if !callee.is_declaration() => {
                        let passed = user.arguments().into_iter().zip(callee.parameters());
                        let same = passed.filter(|&(argument, _)| argument == pointer);
                        pointers.extend(same.map(|(_, parameter)| parameter));
                    }
                    Some(_) if user.is_copy() && user.operand(0) != pointer => {}
                    _ => return false,
                },
            }
        }
    }
    true
}

//! A simple points-to and escape analysis, by walking def-use chains: what pointers point into, and
//! what instructions do through them.

use std::collections::HashSet;

use crate::cfg::{Cfg, Loop};
use crate::ir::{Opcode, Value, space};
use crate::lower::gpu_rounding::is_veil;

/// The one object that `pointer` is made from: a variable, an `alloca`, or a pointer that was
/// loaded or returned.
pub fn underlying_object(pointer: Value) -> Option<Value> {
    use Opcode::*;
    let (mut pending, mut seen, mut found) = (vec![pointer], HashSet::new(), None);
    while let Some(pointer) = pending.pop() {
        match pointer.opcode() {
            _ if !seen.insert(pointer) => {}
            Some(LLVMGetElementPtr | LLVMAddrSpaceCast) => pending.push(pointer.operand(0)),
            Some(LLVMPHI) => pending.extend(pointer.operands()),
            Some(LLVMSelect) => pending.extend(&pointer.operands()[1..]),
            _ if found.replace(pointer).is_some() => return None,
            _ => {}
        }
    }
    found
}

/// The loads, stores and calls that use `object`, unless its address is stored or becomes a number.
pub fn accesses(object: Value) -> Option<Vec<Value>> {
    use Opcode::*;
    let (mut pending, mut seen, mut found) = (vec![object], HashSet::new(), Vec::new());
    while let Some(pointer) = pending.pop() {
        for user in pointer.users() {
            match user.opcode()? {
                LLVMGetElementPtr | LLVMAddrSpaceCast | LLVMPHI | LLVMSelect => {
                    pending.extend(seen.insert(user).then_some(user));
                }
                LLVMStore if user.operand(0) == pointer => return None,
                LLVMCall if user.called_function().is_some_and(Value::is_intrinsic) => {
                    found.push(user);
                }
                _ => found.push(user.address().is_some().then_some(user)?),
            }
        }
    }
    Some(found)
}

/// Whether `instruction` is a load that is neither volatile nor atomic.
pub fn is_simple_load(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMLoad) && !instruction.is_volatile() && !instruction.is_atomic()
}

/// Whether `instruction` loads from a buffer, which takes hundreds of cycles.
pub fn is_slow_load(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMLoad)
        && underlying_object(instruction.operand(0))
            .is_none_or(|object| object.is(Opcode::LLVMLoad))
        && instruction.operand(0).ty().address_space() != space::LOCAL
}

/// Whether a loop reads a buffer, other than to fill local memory. Loops that fill local memory
/// take only an iteration or two, so unrolling slows them.
pub fn streams_from_buffer(cfg: &Cfg, found: &Loop) -> bool {
    let body: Vec<_> = cfg.body_instructions(found).collect();
    let fills =
        |it: &Value| it.is(Opcode::LLVMStore) && it.operand(1).ty().address_space() == space::LOCAL;
    body.iter().copied().any(is_slow_load) && !body.iter().any(fills)
}

/// How many numbers one iteration of a loop loads from buffers.
pub fn numbers_loaded(cfg: &Cfg, found: &Loop) -> u32 {
    let loads = cfg.body_instructions(found).filter(|&it| is_slow_load(it));
    loads.map(|load| load.ty().components()).sum()
}

/// Whether `instruction` may write memory other than through the pointers that `is_known` accepts.
pub fn writes_elsewhere(instruction: Value, is_known: impl Fn(Value) -> bool) -> bool {
    match instruction.called_function() {
        Some(callee) if !callee.is_declaration() => !is_pure(callee),
        _ if instruction.is_copy() => !is_known(instruction.operand(0)),
        _ if instruction.is(Opcode::LLVMCall) => {
            instruction.arguments().into_iter().any(|it| it.ty().is_pointer() && !is_known(it))
        }
        _ => !instruction.is(Opcode::LLVMLoad) && !instruction.address().is_none_or(is_known),
    }
}

/// Whether `function` calls only intrinsics, and has no effect but on its own variables.
pub fn is_pure(function: Value) -> bool {
    function.instructions().into_iter().all(|instruction| match instruction.opcode() {
        Some(Opcode::LLVMStore) => is_private(instruction.operand(1)),
        Some(Opcode::LLVMCall) => {
            let callee = instruction.called_function();
            callee.is_some_and(|it| it.is_intrinsic() || is_veil(it))
                && !instruction.has_side_effects()
        }
        _ => !instruction.has_side_effects(),
    })
}

/// Whether `pointer` is known to be to a private variable.
pub fn is_private(pointer: Value) -> bool {
    underlying_object(pointer).is_some_and(|object| object.is(Opcode::LLVMAlloca))
}

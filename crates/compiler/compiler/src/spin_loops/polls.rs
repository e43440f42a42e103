//! Finds *polls*, the atomic or volatile reads by which a work-item may learn what another has just
//! written, and what depends on them.
//!
//! The dependence analysis is a forward slice within one cycle of the control-flow graph. It
//! follows data, control and memory.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::cycle::Cycle;
use crate::ir::{Block, Opcode, Value, space};
use crate::pointers::{is_local, origin};

/// Whether an instruction is a poll, or calls a function that has one.
pub fn is_poll(instruction: Value) -> bool {
    if let Some(callee) = instruction.called_function() {
        return has_polls(callee);
    }
    let is_volatile = instruction.is(Opcode::LLVMLoad) && instruction.is_volatile();
    (is_volatile && !is_private(instruction.operand(0)) || instruction.is_atomic())
        && instruction.is_used()
}

/// Whether `function`, or one that it calls, has a poll.
pub fn has_polls(function: Value) -> bool {
    let mut own = function.instructions().into_iter().filter(|it| !it.is(Opcode::LLVMCall));
    own.any(is_poll) || function.callees().into_iter().any(has_polls)
}

/// Whether `pointer` is to one of the work-item's own variables, which no other can change.
pub fn is_private(pointer: Value) -> bool {
    origin(pointer).is(Opcode::LLVMAlloca)
}

/// A pointer as a base and an offset. Two that give the same are equal.
pub fn place(mut pointer: Value) -> (Value, i64) {
    while pointer.is(Opcode::LLVMAddrSpaceCast) {
        pointer = pointer.operand(0);
    }
    pointer.base_and_offset()
}

/// The memory that a pointer is known to be into.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Object {
    /// A variable, or one of the kernel's arguments.
    Named(Value),
    Local,
    /// Any global memory.
    Global,
    Unknown,
}

fn object(pointer: Value) -> Object {
    let origin = origin(pointer);
    let is_argument = origin.is(Opcode::LLVMLoad) && origin.is_invariant();
    if is_local(pointer) {
        Object::Local
    } else if is_argument || origin.is_variable() || origin.is(Opcode::LLVMAlloca) {
        Object::Named(origin)
    } else if origin.ty().address_space() == space::GLOBAL {
        Object::Global
    } else {
        Object::Unknown
    }
}

/// Whether two pointers may be to one variable or buffer. It takes each of a kernel's arguments to
/// be a buffer of its own, so it suits only accesses that a program would make by one name.
pub fn may_share_name(left: Value, right: Value) -> bool {
    match (object(left), object(right)) {
        (Object::Unknown, _) | (_, Object::Unknown) => true,
        (Object::Global, Object::Named(named)) | (Object::Named(named), Object::Global) => {
            !named.is(Opcode::LLVMAlloca)
        }
        (left, right) => left == right,
    }
}

/// Whether two pointers may be to the same memory, even if one buffer is passed twice.
pub fn may_alias(left: Value, right: Value) -> bool {
    let is_global = |pointer| origin(pointer).ty().address_space() == space::GLOBAL;
    may_share_name(left, right) || is_global(left) && is_global(right)
}

/// The pointers through which an instruction may write. A function is taken to reach memory only
/// through its arguments.
pub fn written(instruction: Value) -> Vec<Value> {
    if instruction.is(Opcode::LLVMLoad) || !instruction.has_side_effects() {
        return Vec::new();
    }
    accessed(instruction)
}

/// The same, for reads as well.
pub fn accessed(instruction: Value) -> Vec<Value> {
    if !instruction.is(Opcode::LLVMCall) {
        return Vec::from_iter(instruction.address());
    }
    instruction.arguments().into_iter().filter(|argument| argument.ty().is_pointer()).collect()
}

/// What depends on some of a cycle's instructions.
pub struct Slice {
    pub instructions: HashSet<Value>,
    /// Whether they may decide when the cycle is left.
    pub decides_exit: bool,
}

impl Slice {
    /// The slice of `cycle` from the instructions of `work`.
    pub fn of(cycle: &Cycle, mut work: Vec<Value>) -> Self {
        let mut slice = Self { instructions: HashSet::new(), decides_exit: false };
        let mut reads: Vec<_> = cycle.instructions().collect();
        reads.retain(|found| found.may_read_memory() && !found.is_invariant());
        let positions: HashMap<_, _> = cycle.blocks.iter().copied().zip(0..).collect();
        while let Some(value) = work.pop() {
            if !cycle.makes(value) || !slice.instructions.insert(value) {
                continue;
            }
            work.extend(value.users());
            for pointer in written(value) {
                let is_fed = |read: &mut Value| {
                    accessed(*read).into_iter().any(|from| may_share_name(from, pointer))
                };
                work.extend(reads.extract_if(.., is_fed));
            }
            if value.condition().is_some() {
                work.extend(slice.controlled_by(value, cycle, &positions));
            }
        }
        slice
    }

    /// The instructions between `branch` and where its paths join again, and the phis there. Paths
    /// are advanced in order, the earliest first, until only one is left.
    fn controlled_by(
        &mut self,
        branch: Value,
        cycle: &Cycle,
        positions: &HashMap<Block, usize>,
    ) -> Vec<Value> {
        let (mut controlled, mut passed) = (Vec::new(), HashSet::new());
        let (mut paths, mut block) = (BTreeSet::new(), branch.block());
        // The header comes last, as the start of the next trip.
        let end = cycle.blocks.len();
        loop {
            for to in block.successors().into_iter().filter(|to| !passed.contains(to)) {
                match positions.get(&to) {
                    Some(&position) => _ = paths.insert(if position == 0 { end } else { position }),
                    None => self.decides_exit = true,
                }
            }
            let Some(earliest) = paths.pop_first() else { return controlled };
            block = cycle.blocks[earliest % end];
            if paths.is_empty() {
                controlled.extend(block.phis());
                return controlled;
            }
            passed.insert(block);
            controlled.extend(block.instructions());
        }
    }
}

//! A flow-insensitive points-to analysis: which buffer arguments each pointer in a kernel may point
//! into. It propagates each argument forwards through offsets, casts, selects and phis.
//!
//! `item` is the function that holds the inlined code of one work-item.
//!
//! A *root* is a pointer that is derived from no other, and its `Origin` says where it comes from,
//! such as an offset in the kernel's packed arguments. A `Fact` is an integer comparison that is
//! known to hold.

use std::collections::HashMap;

use sluice_abi::program::{ArgumentKind, Kernel};

use super::facts::{self, Fact};
use crate::instrument::{Access, Origin, roots};
use crate::ir::{Block, Opcode, Value};

/// The indices of the arguments that each pointer may be made from.
pub struct Sources(HashMap<Value, Vec<u32>>);

impl Sources {
    pub fn new(item: Value, kernel: &Kernel) -> Self {
        let mut sources = Self(HashMap::new());
        for root in item.instructions().into_iter().filter(|it| it.ty().is_pointer()) {
            if let Origin::Argument(offset) = Origin::of(root, item)
                && let Some(index) = kernel.arguments.iter().position(|it| it.offset == offset)
                && let ArgumentKind::Global { .. } | ArgumentKind::Constant =
                    kernel.arguments[index].kind
            {
                sources.mark(root, index as u32);
            }
        }
        sources
    }

    pub fn of(&self, pointer: Value) -> &[u32] {
        self.0.get(&pointer).map_or(&[], Vec::as_slice)
    }

    /// Adds to `known` the conditions of the selects and branches that make `pointer` point into
    /// `argument`, and not elsewhere. `by_block` has the comparisons that hold in each block.
    pub fn add_choices(
        &self,
        mut pointer: Value,
        argument: u32,
        by_block: &HashMap<Block, Vec<Fact>>,
        known: &mut Vec<Fact>,
    ) {
        while derives(pointer) {
            let operands = pointer.operands().into_iter().enumerate();
            let ways: Vec<_> =
                operands.filter(|&(_, it)| self.of(it).contains(&argument)).collect();
            let [(way, source)] = ways[..] else { return };
            if pointer.is(Opcode::LLVMSelect) {
                facts::split(pointer.operand(0), way == 1, known);
            } else if pointer.is(Opcode::LLVMPHI) {
                let (_, from) = pointer.incoming()[way];
                known.extend(facts::on_edge(by_block, from, pointer.block()));
            }
            pointer = source;
        }
    }

    /// Notes that `root`, and every pointer that is made from it, may point into `argument`.
    fn mark(&mut self, root: Value, argument: u32) {
        let mut pointers = vec![root];
        while let Some(pointer) = pointers.pop() {
            let known = self.0.entry(pointer).or_default();
            if !known.contains(&argument) {
                known.push(argument);
                pointers.extend(pointer.users().into_iter().filter(|&user| derives(user)));
            }
        }
    }
}

/// Whether it is a pointer that is made from another.
pub fn derives(instruction: Value) -> bool {
    use Opcode::*;
    instruction.ty().is_pointer()
        && matches!(
            instruction.opcode(),
            Some(LLVMGetElementPtr | LLVMAddrSpaceCast | LLVMPHI | LLVMSelect | LLVMFreeze)
        )
}

/// Whether `item` may write through a pointer that has been in memory or an integer.
pub fn writes_unknown_pointer(item: Value) -> bool {
    let is_unknown = |&root: &Value| Origin::of(root, item) == Origin::Unknown;
    let writes_unknown = |it: &Access| it.mode.writes && roots(it.pointer()).iter().any(is_unknown);
    item.instructions().into_iter().any(|instruction| {
        instruction.called_function().is_some_and(|callee| !callee.is_declaration())
            || Access::all_of(instruction).iter().any(writes_unknown)
    })
}

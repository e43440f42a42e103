//! The safe wrapper of LLVM's basic blocks.
//!
//! `into()` converts a value or type to the pointer that LLVM's function takes, and panics if it is
//! of another kind or has been deleted. `value()` and `optional()` wrap a pointer that LLVM
//! returns, and the first panics on null. `list` collects one of LLVM's linked lists, from its
//! first element and a function for the next.

use std::fmt;

use super::ffi::*;
use super::handle::BasicBlock;
use super::{Opcode, Value, list};

/// A basic block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block(pub(crate) Value);

impl From<Block> for BasicBlock {
    fn from(block: Block) -> Self {
        block.0.into()
    }
}

impl Block {
    /// The block as an operand.
    pub fn as_value(self) -> Value {
        self.0
    }

    /// The function that holds it.
    pub fn function(self) -> Value {
        LLVMGetBasicBlockParent(self.into()).value()
    }

    /// Its instructions, in order.
    pub fn instructions(self) -> Vec<Value> {
        // SAFETY: each instruction of the list is in this block.
        list(LLVMGetFirstInstruction(self.into()), |it| unsafe {
            LLVMGetNextInstruction(it.into())
        })
    }

    /// Its first instruction.
    pub fn first(self) -> Option<Value> {
        LLVMGetFirstInstruction(self.into()).optional()
    }

    /// Its phi nodes.
    pub fn phis(self) -> Vec<Value> {
        std::iter::successors(self.first(), |phi| phi.next())
            .take_while(|instruction| instruction.is(Opcode::LLVMPHI))
            .collect()
    }

    /// Its last instruction, once it is finished.
    pub fn terminator(self) -> Option<Value> {
        LLVMGetBasicBlockTerminator(self.into()).optional()
    }

    /// Where it may go next, once for each edge.
    pub fn successors(self) -> Vec<Block> {
        self.terminator().map(Value::successors).unwrap_or_default()
    }

    /// Where it may be entered from, once for each edge.
    pub fn predecessors(self) -> Vec<Block> {
        self.as_value().users().into_iter().map(Value::block).collect()
    }
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.as_value().name())
    }
}

//! Basic blocks.

use std::fmt;

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{Opcode, Value, list};

/// A basic block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Block(pub(super) LLVMBasicBlockRef);

impl Block {
    /// The block as an operand.
    pub fn as_value(self) -> Value {
        Value(llvm!(LLVMBasicBlockAsValue(self.0)))
    }

    /// The function that holds it.
    pub fn function(self) -> Value {
        Value(llvm!(LLVMGetBasicBlockParent(self.0)))
    }

    /// Its instructions, in order.
    pub fn instructions(self) -> Vec<Value> {
        list(llvm!(LLVMGetFirstInstruction(self.0)), LLVMGetNextInstruction, Value)
    }

    /// Its first instruction.
    pub fn first(self) -> Option<Value> {
        Value::optional(llvm!(LLVMGetFirstInstruction(self.0)))
    }

    /// Its phi nodes.
    pub fn phis(self) -> Vec<Value> {
        std::iter::successors(self.first(), |phi| phi.next())
            .take_while(|instruction| instruction.is(Opcode::LLVMPHI))
            .collect()
    }

    /// Its last instruction, once it is finished.
    pub fn terminator(self) -> Option<Value> {
        Value::optional(llvm!(LLVMGetBasicBlockTerminator(self.0)))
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
        write!(f, "%{}@{:p}", self.as_value().name(), self.0)
    }
}

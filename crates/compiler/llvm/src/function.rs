//! The methods of LLVM values that are functions: their blocks, calls and calling conventions.
//!
//! `into()` converts a value or type to the pointer that LLVM's function takes, and panics if it is
//! of another kind or has been deleted. `value()` and `optional()` wrap a pointer that LLVM
//! returns, and the first panics on null. `list` collects one of LLVM's linked lists, from its
//! first element and a function for the next.

use std::collections::HashSet;

use super::ffi::*;
use super::{Block, CallConvention, Value, borrowed_string, c_string, context, list};

impl Value {
    /// A function's parameters.
    pub fn parameters(self) -> Vec<Value> {
        list(LLVMGetFirstParam(self.into()), |parameter| LLVMGetNextParam(parameter.into()))
    }

    /// A function's blocks, the entry first.
    pub fn blocks(self) -> Vec<Block> {
        let blocks =
            list(LLVMGetFirstBasicBlock(self.into()), |it| LLVMGetNextBasicBlock(it.into()));
        blocks.into_iter().map(Block).collect()
    }

    /// A defined function's reachable blocks, each before its successors except along back edges.
    pub fn reverse_postorder(self) -> Vec<Block> {
        let entry = self.entry_block();
        let mut seen = HashSet::from([entry]);
        let (mut order, mut path) = (Vec::new(), vec![(entry, entry.successors())]);
        while let Some((block, unvisited)) = path.last_mut() {
            match unvisited.pop() {
                Some(next) if seen.insert(next) => path.push((next, next.successors())),
                Some(_) => {}
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }

    /// A defined function's first block.
    pub fn entry_block(self) -> Block {
        Block(LLVMGetFirstBasicBlock(self.into()).value())
    }

    /// Adds an empty block at the end of a function.
    pub fn append_block(self, name: &str) -> Block {
        let name = c_string(name);
        // SAFETY: LLVM copies the C string.
        Block(
            unsafe { LLVMAppendBasicBlockInContext(context(), self.into(), name.as_ptr()) }.value(),
        )
    }

    /// All of a function's instructions.
    pub fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    /// The direct calls of a function.
    pub fn calls(self) -> Vec<Value> {
        self.users().into_iter().filter(|user| user.called_function() == Some(self)).collect()
    }

    /// The functions that a function calls.
    pub fn callees(self) -> HashSet<Value> {
        self.instructions().into_iter().filter_map(Value::called_function).collect()
    }

    /// Removes a function's lifetime markers and scoped no-alias metadata. They hold for one call
    /// only, so they would be wrong in code that runs several work-items.
    pub fn forget_scopes(self) {
        for instruction in self.instructions() {
            instruction.remove_metadata("alias.scope");
            instruction.remove_metadata("noalias");
            let name = instruction.called_intrinsic().unwrap_or_default();
            if instruction.is_lifetime_marker() || name == "llvm.experimental.noalias.scope.decl" {
                instruction.erase();
            }
        }
    }

    /// Whether a function is one of LLVM's own.
    pub fn is_intrinsic(self) -> bool {
        LLVMGetIntrinsicID(self.into()) != 0
    }

    /// An intrinsic's name without its types, such as `llvm.fma`.
    pub fn intrinsic_name(self) -> Option<String> {
        let (id, mut length) = (LLVMGetIntrinsicID(self.into()), 0);
        // SAFETY: the id is an intrinsic's, and LLVM gives the start and length of its name.
        (id != 0).then(|| unsafe {
            let start = LLVMIntrinsicGetName(id, &mut length);
            borrowed_string(start, length)
        })
    }

    /// Whether a function has this calling convention.
    pub fn has_convention(self, convention: CallConvention) -> bool {
        LLVMGetFunctionCallConv(self.into()) == convention as u32
    }

    /// Sets the calling convention of a function or call.
    pub fn set_convention(self, convention: CallConvention) {
        if self.is_function() {
            LLVMSetFunctionCallConv(self.into(), convention as u32);
        } else {
            LLVMSetInstructionCallConv(self.into(), convention as u32);
        }
    }
}

//! What all values have in common.

use std::fmt;

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{Type, ValueKind, borrowed_string, list, take_message};

/// An instruction, constant, parameter, function or global variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(super) LLVMValueRef);

impl Value {
    pub(super) fn optional(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    /// Its type.
    pub fn ty(self) -> Type {
        Type(llvm!(LLVMTypeOf(self.0)))
    }

    /// Which kind of value it is.
    pub fn kind(self) -> ValueKind {
        llvm!(LLVMGetValueKind(self.0))
    }

    /// Whether it is an instruction.
    pub fn is_instruction(self) -> bool {
        self.kind() == ValueKind::LLVMInstructionValueKind
    }

    /// Whether it is a constant, as functions and global variables are too.
    pub fn is_constant(self) -> bool {
        llvm!(LLVMIsConstant(self.0)) != 0
    }

    /// Whether it is a function.
    pub fn is_function(self) -> bool {
        self.kind() == ValueKind::LLVMFunctionValueKind
    }

    /// Whether it is a global variable.
    pub fn is_variable(self) -> bool {
        self.kind() == ValueKind::LLVMGlobalVariableValueKind
    }

    /// Its name, which may be empty.
    pub fn name(self) -> String {
        let mut length = 0;
        let start = llvm!(LLVMGetValueName2(self.0, &mut length));
        borrowed_string(start, length)
    }

    /// Renames it. LLVM adds a suffix if the name is taken.
    pub fn set_name(self, name: &str) {
        llvm!(LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()));
    }

    /// The instructions and constants that use it, once for each use.
    pub fn users(self) -> Vec<Value> {
        let first = llvm!(LLVMGetFirstUse(self.0));
        list(first, LLVMGetNextUse, |usage| Self(llvm!(LLVMGetUser(usage))))
    }

    /// Whether anything uses it.
    pub fn is_used(self) -> bool {
        !llvm!(LLVMGetFirstUse(self.0)).is_null()
    }

    /// Makes every user use `new`, which has the same type.
    pub fn replace_uses_with(self, new: Value) {
        llvm!(LLVMReplaceAllUsesWith(self.0, new.0));
    }

    /// How many operands an instruction or constant has.
    pub fn operand_count(self) -> usize {
        llvm!(LLVMGetNumOperands(self.0)) as usize
    }

    /// One operand of an instruction or constant.
    pub fn operand(self, index: usize) -> Value {
        assert!(index < self.operand_count(), "no operand {index} in {self:?}");
        Self(llvm!(LLVMGetOperand(self.0, index as u32)))
    }

    /// The operands of an instruction or constant. A call's last is its callee.
    pub fn operands(self) -> Vec<Value> {
        (0..self.operand_count()).map(|index| self.operand(index)).collect()
    }

    /// Changes one operand of an instruction.
    pub fn set_operand(self, index: usize, value: Value) {
        llvm!(LLVMSetOperand(self.0, index as u32, value.0));
    }

    /// Makes an instruction use `new` wherever it uses `old`.
    pub fn replace_operand(self, old: Value, new: Value) {
        for index in (0..self.operand_count()).filter(|&index| self.operand(index) == old) {
            self.set_operand(index, new);
        }
    }

    /// The alignment of a variable, alloca, load, store or atomic. 0 if a variable states none.
    pub fn alignment(self) -> u32 {
        llvm!(LLVMGetAlignment(self.0))
    }

    /// Sets the alignment of a variable, alloca, load, store or atomic.
    pub fn set_alignment(self, bytes: u32) {
        llvm!(LLVMSetAlignment(self.0, bytes));
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(take_message(llvm!(LLVMPrintValueToString(self.0))).trim())
    }
}

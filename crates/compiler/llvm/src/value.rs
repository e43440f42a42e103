//! The methods that all LLVM values have: their types, names, operands and users. `self.into()`
//! converts a value to the kind that LLVM's function takes, and panics if it is another or has been
//! deleted.

use std::fmt;

use super::ffi::*;
use super::handle::User;
use super::{Type, Value, ValueKind, borrowed_string, take_message};

impl Value {
    /// Its type.
    pub fn ty(self) -> Type {
        LLVMTypeOf(self.into())
    }

    /// Whether it is an instruction.
    pub fn is_instruction(self) -> bool {
        self.kind() == ValueKind::LLVMInstructionValueKind
    }

    /// Whether it is a constant, as functions and global variables are too.
    pub fn is_constant(self) -> bool {
        LLVMIsConstant(self.into()).is_set()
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
        let start = LLVMGetValueName2(self.into(), &mut length);
        // SAFETY: LLVM has just given the start and length of the name.
        unsafe { borrowed_string(start, length) }
    }

    /// Renames it. LLVM adds a suffix if the name is taken.
    pub fn set_name(self, name: &str) {
        // SAFETY: LLVM copies that many bytes of the string.
        unsafe { LLVMSetValueName2(self.into(), name.as_ptr(), name.len()) }
    }

    /// The instructions and constants that use it, once for each use.
    pub fn users(self) -> Vec<Value> {
        // SAFETY: each use is live, since nothing changes the IR during the walk.
        unsafe {
            let uses =
                std::iter::successors(LLVMGetFirstUse(self.into()), |&it| LLVMGetNextUse(it));
            uses.map(|usage| LLVMGetUser(usage).value()).collect()
        }
    }

    /// Whether anything uses it.
    pub fn is_used(self) -> bool {
        LLVMGetFirstUse(self.into()).is_some()
    }

    /// Makes every user use `new`, which has the same type.
    pub fn replace_uses_with(self, new: Value) {
        assert!(self.ty() == new.ty() && self != new, "`{new:?}` cannot replace `{self:?}`");
        let is_in_constant =
            || self.is_constant() && self.users().into_iter().any(Value::is_constant);
        assert!(new.is_constant() || !is_in_constant(), "a constant cannot use `{new:?}`");
        // SAFETY: those are LLVM's three conditions.
        unsafe { LLVMReplaceAllUsesWith(self.into(), new.into()) }
    }

    /// How many operands it has. Only an instruction, a constant or a metadata node has any.
    pub fn operand_count(self) -> usize {
        if User::accepts(self) { LLVMGetNumOperands(self.into()) as usize } else { 0 }
    }

    /// One operand of an instruction or constant.
    pub fn operand(self, index: usize) -> Value {
        assert!(index < self.operand_count(), "no operand {index} in {self:?}");
        // SAFETY: the index is in range.
        unsafe { LLVMGetOperand(self.into(), index as u32) }.value()
    }

    /// The operands of an instruction or constant. A call's last is its callee.
    pub fn operands(self) -> Vec<Value> {
        (0..self.operand_count()).map(|index| self.operand(index)).collect()
    }

    /// Changes one operand of an instruction.
    pub fn set_operand(self, index: usize, value: Value) {
        assert!(index < self.operand_count(), "no operand {index} in {self:?}");
        // SAFETY: the index is in range.
        unsafe { LLVMSetOperand(self.into(), index as u32, value.into()) }
    }

    /// Makes an instruction use `new` wherever it uses `old`.
    pub fn replace_operand(self, old: Value, new: Value) {
        for index in (0..self.operand_count()).filter(|&index| self.operand(index) == old) {
            self.set_operand(index, new);
        }
    }

    /// The alignment of a variable, alloca, load, store or atomic. 0 if a variable states none.
    pub fn alignment(self) -> u32 {
        LLVMGetAlignment(self.into())
    }

    /// Sets the alignment of a variable, alloca, load, store or atomic.
    pub fn set_alignment(self, bytes: u32) {
        assert!(bytes.is_power_of_two() || bytes == 0 && self.is_variable(), "alignment {bytes}");
        // SAFETY: that is an alignment which this kind of value can have.
        unsafe { LLVMSetAlignment(self.into(), bytes) }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: LLVM hands over the text that it prints.
        f.write_str(unsafe { take_message(LLVMPrintValueToString((*self).into())) }.trim())
    }
}

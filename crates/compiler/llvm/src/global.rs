//! The methods of LLVM values that are global variables, and those that they share with functions.
//!
//! `into()` converts a value or type to the pointer that LLVM's function takes, and panics if it is
//! of another kind or has been deleted. `value()` and `optional()` wrap a pointer that LLVM
//! returns, and the first panics on null.
//!
//! A `Value` is a *handle*, which LLVM clears when it deletes the value, so that a later use
//! panics.

use super::ffi::*;
use super::{Linkage, Type, Value};

impl Value {
    /// The type of a variable's contents, or a function's own type.
    pub fn value_type(self) -> Type {
        LLVMGlobalGetValueType(self.into())
    }

    /// Whether a variable or function is defined elsewhere.
    pub fn is_declaration(self) -> bool {
        LLVMIsDeclaration(self.into()).is_set()
    }

    /// The linkage of a variable or function.
    pub fn linkage(self) -> Linkage {
        LLVMGetLinkage(self.into())
    }

    /// Sets the linkage of a variable or function.
    pub fn set_linkage(self, linkage: Linkage) {
        LLVMSetLinkage(self.into(), linkage);
    }

    /// A variable's initial value.
    pub fn initializer(self) -> Option<Value> {
        LLVMGetInitializer(self.into()).optional()
    }

    /// Sets a variable's initial value.
    pub fn set_initializer(self, value: Value) {
        assert!(value.ty() == self.value_type(), "`{value:?}` does not fit `{}`", self.name());
        // SAFETY: the value has the variable's type.
        unsafe { LLVMSetInitializer(self.into(), value.into()) }
    }

    /// Whether a variable is never written.
    pub fn is_read_only(self) -> bool {
        LLVMIsGlobalConstant(self.into()).is_set()
    }

    /// Deletes an instruction, function or variable. Whatever still uses it gets `poison`.
    pub fn erase(self) {
        if self.is_used() {
            self.replace_uses_with(self.ty().poison());
        }
        if self.is_function() {
            // SAFETY: nothing uses it. LLVM clears the handles of the function and of all that is
            // in it.
            unsafe { LLVMDeleteFunction(self.into()) }
        } else if self.is_variable() {
            // SAFETY: nothing uses it, and LLVM clears its handle.
            unsafe { LLVMDeleteGlobal(self.into()) }
        } else {
            self.assert_inserted();
            // SAFETY: it is in a block, nothing uses it, and LLVM clears its handle.
            unsafe { LLVMInstructionEraseFromParent(self.into()) }
        }
    }
}

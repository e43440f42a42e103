//! Global variables, and what they share with functions.

use llvm_sys::core::*;

use super::{Linkage, Type, Value};

impl Value {
    /// The type of a variable's contents, or a function's own type.
    pub fn value_type(self) -> Type {
        Type(llvm!(LLVMGlobalGetValueType(self.0)))
    }

    /// Whether a variable or function is defined elsewhere.
    pub fn is_declaration(self) -> bool {
        llvm!(LLVMIsDeclaration(self.0)) != 0
    }

    /// The linkage of a variable or function.
    pub fn linkage(self) -> Linkage {
        llvm!(LLVMGetLinkage(self.0))
    }

    /// Sets the linkage of a variable or function.
    pub fn set_linkage(self, linkage: Linkage) {
        llvm!(LLVMSetLinkage(self.0, linkage));
    }

    /// A variable's first value.
    pub fn initializer(self) -> Option<Value> {
        Self::optional(llvm!(LLVMGetInitializer(self.0)))
    }

    /// Sets a variable's first value.
    pub fn set_initializer(self, value: Value) {
        llvm!(LLVMSetInitializer(self.0, value.0));
    }

    /// Whether a variable is never written.
    pub fn is_read_only(self) -> bool {
        llvm!(LLVMIsGlobalConstant(self.0)) != 0
    }

    /// Deletes an instruction, function or variable that nothing uses.
    pub fn erase(self) {
        if self.is_function() {
            llvm!(LLVMDeleteFunction(self.0));
        } else if self.is_variable() {
            llvm!(LLVMDeleteGlobal(self.0));
        } else {
            llvm!(LLVMInstructionEraseFromParent(self.0));
        }
    }
}

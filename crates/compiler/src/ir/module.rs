//! Modules: reading, writing and linking them, and what they hold.

use std::fmt;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::bit_reader::{LLVMGetBitcodeModuleInContext2, LLVMParseBitcodeInContext2};
use llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer;
use llvm_sys::core::*;
use llvm_sys::ir_reader::LLVMParseIRInContext2;
use llvm_sys::linker::LLVMLinkModules2;
use llvm_sys::prelude::*;

use super::diagnostics::checked;
use super::{Linkage, Type, UNNAMED, Value, c_string, context, list, take_buffer, take_message};
use crate::{Error, Result};

/// An LLVM module, which owns its functions and variables.
pub struct Module(pub(super) LLVMModuleRef);

impl Module {
    /// Reads IR as text.
    pub fn parse(text: &str) -> Result<Self> {
        let (mut module, mut message) = (null_mut(), null_mut());
        let start = text.as_ptr().cast();
        let buffer = llvm!(LLVMCreateMemoryBufferWithMemoryRangeCopy(start, text.len(), UNNAMED));
        let failed = llvm!(LLVMParseIRInContext2(context(), buffer, &mut module, &mut message));
        llvm!(LLVMDisposeMemoryBuffer(buffer));
        if failed == 0 { Ok(Self(module)) } else { Err(Error::new(take_message(message))) }
    }

    /// Takes the module that `make` returns, if it is not null.
    ///
    /// # Safety
    /// `make` must build the module in the context that it is given, and keep no hold on it.
    pub unsafe fn adopt(make: impl FnOnce(LLVMContextRef) -> LLVMModuleRef) -> Option<Self> {
        let module = make(context());
        (!module.is_null()).then(|| Self(module))
    }

    /// Reads bitcode.
    pub fn from_bitcode(bitcode: &[u8]) -> Result<Self> {
        let (mut module, buffer) = (null_mut(), view(bitcode));
        let read = checked(|| llvm!(LLVMParseBitcodeInContext2(context(), buffer, &mut module)));
        llvm!(LLVMDisposeMemoryBuffer(buffer));
        read.map(|()| Self(module))
    }

    /// Opens bitcode to be linked, reading only the functions that turn out to be needed.
    pub fn lazy(bitcode: &'static [u8]) -> Result<Self> {
        // SAFETY: the bitcode lasts for ever.
        unsafe { Self::borrowing(bitcode) }
    }

    /// Opens bitcode, and reads no function yet.
    ///
    /// # Safety
    /// `bitcode` must last as long as the module has functions left to read.
    pub(super) unsafe fn borrowing(bitcode: &[u8]) -> Result<Self> {
        let (mut module, buffer) = (null_mut(), view(bitcode));
        checked(|| llvm!(LLVMGetBitcodeModuleInContext2(context(), buffer, &mut module)))?;
        Ok(Self(module))
    }

    /// Another module with the same contents.
    pub fn copy(&self) -> Self {
        Self(llvm!(LLVMCloneModule(self.0)))
    }

    /// Writes bitcode.
    pub fn bitcode(&self) -> Vec<u8> {
        take_buffer(llvm!(LLVMWriteBitcodeToMemoryBuffer(self.0)))
    }

    /// Moves `other` into this module, but for its unused `linkonce` and internal definitions.
    /// A declaration that gains a definition gets a new handle.
    pub fn link(&self, other: Module) -> Result<()> {
        let other = ManuallyDrop::new(other);
        checked(|| llvm!(LLVMLinkModules2(self.0, other.0)))
    }

    /// Checks that the IR is valid.
    pub fn verify(&self) -> Result<()> {
        let (action, mut message) = (LLVMVerifierFailureAction::LLVMReturnStatusAction, null_mut());
        let failed = llvm!(LLVMVerifyModule(self.0, action, &mut message));
        let message = take_message(message);
        if failed == 0 { Ok(()) } else { Err(Error::new(message)) }
    }

    /// Its functions, declared or defined.
    pub fn functions(&self) -> Vec<Value> {
        list(llvm!(LLVMGetFirstFunction(self.0)), LLVMGetNextFunction, Value)
    }

    /// The functions that it defines.
    pub fn definitions(&self) -> Vec<Value> {
        self.functions().into_iter().filter(|function| !function.is_declaration()).collect()
    }

    /// The function with this name.
    pub fn function(&self, name: &str) -> Option<Value> {
        let start = name.as_ptr().cast();
        Value::optional(llvm!(LLVMGetNamedFunctionWithLength(self.0, start, name.len())))
    }

    /// Adds an external function with no body yet.
    pub fn add_function(&self, name: &str, ty: Type) -> Value {
        Value(llvm!(LLVMAddFunction(self.0, c_string(name).as_ptr(), ty.0)))
    }

    /// The function with this name, declared if it is not there yet.
    pub fn declare(&self, name: &str, ty: Type) -> Value {
        self.function(name).unwrap_or_else(|| self.add_function(name, ty))
    }

    /// Makes every user of an alias use what the alias stands for.
    pub fn bypass_aliases(&self) {
        for alias in list(llvm!(LLVMGetFirstGlobalAlias(self.0)), LLVMGetNextGlobalAlias, Value) {
            alias.replace_uses_with(Value(llvm!(LLVMAliasGetAliasee(alias.0))));
            alias.set_linkage(Linkage::LLVMInternalLinkage);
        }
    }

    /// Its global variables.
    pub fn variables(&self) -> Vec<Value> {
        list(llvm!(LLVMGetFirstGlobal(self.0)), LLVMGetNextGlobal, Value)
    }

    /// The global variable with this name.
    pub fn variable(&self, name: &str) -> Option<Value> {
        let start = name.as_ptr().cast();
        Value::optional(llvm!(LLVMGetNamedGlobalWithLength(self.0, start, name.len())))
    }

    /// Adds an external variable with no initializer yet.
    pub fn add_variable(&self, name: &str, ty: Type, space: u32) -> Value {
        Value(llvm!(LLVMAddGlobalInAddressSpace(self.0, ty.0, c_string(name).as_ptr(), space)))
    }
}

/// A buffer that borrows `bytes`.
fn view(bytes: &[u8]) -> LLVMMemoryBufferRef {
    llvm!(LLVMCreateMemoryBufferWithMemoryRange(bytes.as_ptr().cast(), bytes.len(), UNNAMED, 0))
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&take_message(llvm!(LLVMPrintModuleToString(self.0))))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        llvm!(LLVMDisposeModule(self.0));
    }
}

//! The safe wrapper of LLVM's modules: reading, writing and linking them, and what they hold.
//!
//! A `Value` is a *handle*, which LLVM clears when it deletes the value, so that a later use
//! panics. `checked` fails if its call does, or if LLVM has reported an error to the context.
//! `take_message` and `take_buffer` copy and free what LLVM hands over, and `list` collects one of
//! its linked lists.

use std::fmt;
use std::mem::ManuallyDrop;
use std::ptr::{NonNull, null_mut};

use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::bit_reader::{LLVMGetBitcodeModuleInContext2, LLVMParseBitcodeInContext2};
use llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer;
use llvm_sys::core::{
    LLVMCreateMemoryBufferWithMemoryRange, LLVMCreateMemoryBufferWithMemoryRangeCopy,
    LLVMDisposeMemoryBuffer, LLVMDisposeModule,
};
use llvm_sys::ir_reader::LLVMParseIRInContext2;
use llvm_sys::linker::LLVMLinkModules2;
use llvm_sys::prelude::{LLVMContextRef, LLVMMemoryBufferRef, LLVMModuleRef};

use super::diagnostics::checked;
use super::ffi::*;
use super::{
    Linkage, Type, UNNAMED, Value, c_string, context_pointer, list, take_buffer, take_message,
};
use crate::{Error, Result};

/// An LLVM module, which owns its functions and variables.
pub struct Module(NonNull<RawModule>);

impl Module {
    pub(crate) fn raw(&self) -> &RawModule {
        // SAFETY: the module lives until `self` is dropped.
        unsafe { self.0.as_ref() }
    }

    /// The same, as `llvm-sys` takes it.
    pub(crate) fn pointer(&self) -> LLVMModuleRef {
        self.0.as_ptr().cast()
    }

    /// # Safety
    /// LLVM must have just made `module`, in this thread's context, and handed it over.
    unsafe fn own(module: LLVMModuleRef) -> Self {
        Self(NonNull::new(module.cast()).expect("LLVM returned a module"))
    }

    /// In a debug build, panics unless it is valid IR.
    pub(crate) fn debug_verify(&self) {
        if cfg!(debug_assertions)
            && let Err(error) = self.verify()
        {
            panic!("the module is not valid IR: {error}");
        }
    }

    /// Reads IR as text.
    pub fn parse(text: &str) -> Result<Self> {
        let (mut module, mut message) = (null_mut(), null_mut());
        // SAFETY: the buffer is a copy of the text, and is freed after its only use. LLVM hands
        // over a module, or else a message.
        unsafe {
            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(
                text.as_ptr().cast(),
                text.len(),
                UNNAMED,
            );
            let failed =
                LLVMParseIRInContext2(context_pointer(), buffer, &mut module, &mut message);
            LLVMDisposeMemoryBuffer(buffer);
            if failed == 0 { Ok(Self::own(module)) } else { Err(Error(take_message(message))) }
        }
    }

    /// Takes the module that `make` returns, if it is not null.
    ///
    /// # Safety
    /// `make` must build the module in the context that it is given, and keep no hold on it.
    pub unsafe fn adopt(make: impl FnOnce(LLVMContextRef) -> LLVMModuleRef) -> Option<Self> {
        NonNull::new(make(context_pointer()).cast()).map(Self)
    }

    /// Reads bitcode.
    pub fn from_bitcode(bitcode: &[u8]) -> Result<Self> {
        let mut module = null_mut();
        // SAFETY: the buffer is freed before `bitcode` can go. On success, LLVM hands over a
        // module.
        unsafe {
            let buffer = view(bitcode);
            let read =
                checked(|| LLVMParseBitcodeInContext2(context_pointer(), buffer, &mut module));
            LLVMDisposeMemoryBuffer(buffer);
            read.map(|()| Self::own(module))
        }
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
    pub(crate) unsafe fn borrowing(bitcode: &[u8]) -> Result<Self> {
        let mut module = null_mut();
        // SAFETY: the caller keeps the bitcode. On success, LLVM hands over a module that owns the
        // buffer.
        unsafe {
            checked(|| {
                LLVMGetBitcodeModuleInContext2(context_pointer(), view(bitcode), &mut module)
            })?;
            Ok(Self::own(module))
        }
    }

    /// Another module with the same contents.
    pub fn copy(&self) -> Self {
        Self(LLVMCloneModule(self.raw()))
    }

    /// Writes bitcode.
    pub fn bitcode(&self) -> Vec<u8> {
        // SAFETY: the module is live, and LLVM hands over the buffer.
        unsafe { take_buffer(LLVMWriteBitcodeToMemoryBuffer(self.pointer())) }
    }

    /// Moves `other` into this module, but for its unused `linkonce` and internal definitions.
    /// A declaration that gains a definition gets a new handle.
    pub fn link(&self, other: Module) -> Result<()> {
        let other = ManuallyDrop::new(other);
        // SAFETY: both are live and in one context. LLVM destroys `other`, which is not dropped
        // again.
        checked(|| unsafe { LLVMLinkModules2(self.pointer(), other.pointer()) })
    }

    /// Checks that the IR is valid.
    pub fn verify(&self) -> Result<()> {
        let (action, mut message) = (LLVMVerifierFailureAction::LLVMReturnStatusAction, null_mut());
        // SAFETY: the module is live, and LLVM always hands over a message.
        let (failed, message) = unsafe {
            (LLVMVerifyModule(self.pointer(), action, &mut message), take_message(message))
        };
        if failed == 0 { Ok(()) } else { Err(Error(message)) }
    }

    /// Its functions, declared or defined.
    pub fn functions(&self) -> Vec<Value> {
        list(LLVMGetFirstFunction(self.raw()), |function| LLVMGetNextFunction(function.into()))
    }

    /// The functions that it defines.
    pub fn definitions(&self) -> Vec<Value> {
        self.functions().into_iter().filter(|function| !function.is_declaration()).collect()
    }

    /// The function with this name.
    pub fn function(&self, name: &str) -> Option<Value> {
        // SAFETY: LLVM reads that many bytes of the string.
        unsafe { LLVMGetNamedFunctionWithLength(self.raw(), name.as_ptr(), name.len()) }.optional()
    }

    /// Adds an external function with no body yet.
    pub fn add_function(&self, name: &str, ty: Type) -> Value {
        // SAFETY: LLVM copies the C string.
        unsafe { LLVMAddFunction(self.raw(), c_string(name).as_ptr(), ty.into()) }.value()
    }

    /// The function with this name, declared if it is not there yet.
    pub fn declare(&self, name: &str, ty: Type) -> Value {
        self.function(name).unwrap_or_else(|| self.add_function(name, ty))
    }

    /// Makes every user of an alias use what the alias stands for.
    pub fn bypass_aliases(&self) {
        for alias in
            list(LLVMGetFirstGlobalAlias(self.raw()), |it| LLVMGetNextGlobalAlias(it.into()))
        {
            alias.replace_uses_with(LLVMAliasGetAliasee(alias.into()).value());
            alias.set_linkage(Linkage::LLVMInternalLinkage);
        }
    }

    /// Its global variables.
    pub fn variables(&self) -> Vec<Value> {
        list(LLVMGetFirstGlobal(self.raw()), |variable| LLVMGetNextGlobal(variable.into()))
    }

    /// The global variable with this name.
    pub fn variable(&self, name: &str) -> Option<Value> {
        // SAFETY: LLVM reads that many bytes of the string.
        unsafe { LLVMGetNamedGlobalWithLength(self.raw(), name.as_ptr(), name.len()) }.optional()
    }

    /// Adds an external variable with no initializer yet.
    pub fn add_variable(&self, name: &str, ty: Type, space: u32) -> Value {
        let name = c_string(name);
        // SAFETY: LLVM copies the C string.
        unsafe { LLVMAddGlobalInAddressSpace(self.raw(), ty.into(), name.as_ptr(), space) }.value()
    }
}

/// A buffer that borrows `bytes`.
///
/// # Safety
/// `bytes` must outlast the buffer.
unsafe fn view(bytes: &[u8]) -> LLVMMemoryBufferRef {
    // SAFETY: the slice has that many bytes, and the caller keeps it.
    unsafe { LLVMCreateMemoryBufferWithMemoryRange(bytes.as_ptr().cast(), bytes.len(), UNNAMED, 0) }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: LLVM hands over the text that it prints.
        f.write_str(&unsafe { take_message(LLVMPrintModuleToString(self.raw())) })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: this is its only owner. LLVM clears the handles of all that is in it.
        unsafe { LLVMDisposeModule(self.pointer()) }
    }
}

//! A safe wrapper over LLVM. All of the compiler's calls to LLVM are made here.
//!
//! Each thread has one LLVM context, which is never freed, and nothing made in it can leave the
//! thread. So a [`Type`] is always valid. A [`Value`] or [`Block`] knows when LLVM has deleted it.
//! A method that is given a deleted value, the wrong kind of value, or operands whose types do not
//! agree panics before it calls LLVM. `handle` and `ffi` say how.
//!
//! One thing is checked only in debug builds: that a whole function is valid IR when a pass or the
//! code generator gets it, so that each definition dominates its uses, for instance. LLVM's
//! verifier costs about as much as a pass does. The compiler has a process of its own, so at worst
//! invalid IR causes a failed build.

mod access;
mod address_spaces;
mod attributes;
mod block;
mod builder;
mod constant;
mod diagnostics;
mod extras;
mod ffi;
mod function;
mod global;
mod handle;
mod instruction;
mod layout;
mod locations;
mod machine;
mod metadata;
mod module;
mod parts;
mod passes;
#[cfg(test)]
mod tests;
mod types;
mod value;

use std::ffi::{CStr, CString, c_char};

use llvm_sys::core::{
    LLVMDisposeMemoryBuffer, LLVMDisposeMessage, LLVMGetBufferSize, LLVMGetBufferStart,
};
use llvm_sys::prelude::{LLVMContextRef, LLVMMemoryBufferRef};
pub use llvm_sys::{
    LLVMAtomicOrdering as Ordering, LLVMAtomicRMWBinOp as AtomicOp, LLVMCallConv as CallConvention,
    LLVMIntPredicate as IntPredicate, LLVMLinkage as Linkage, LLVMOpcode as Opcode,
    LLVMRealPredicate as FloatPredicate, LLVMTypeKind as TypeKind, LLVMValueKind as ValueKind,
};

pub use attributes::Place;
pub use block::Block;
pub use builder::Builder;
pub use handle::{Type, Value};
pub use layout::{Layout, OffsetTerm};
pub use locations::Location;
pub use machine::{Emit, Machine, set_llvm_options};
pub use module::Module;

use handle::Returned;

/// What LLVM said of bad input, or of a module that it cannot link or compile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The result of a call that LLVM can refuse.
pub type Result<T> = std::result::Result<T, Error>;

/// OpenCL's address spaces, as the front end numbers them.
pub mod space {
    /// Both `generic` and `private`.
    pub const GENERIC: u32 = 0;
    /// `global`.
    pub const GLOBAL: u32 = 1;
    /// `local`.
    pub const LOCAL: u32 = 3;
    /// `constant`.
    pub const CONSTANT: u32 = 4;
}

/// The name of a value that needs none.
const UNNAMED: *const c_char = c"".as_ptr();

fn context() -> &'static ffi::Context {
    thread_local!(static CONTEXT: &'static ffi::Context = {
        let context = ffi::LLVMContextCreate();
        diagnostics::collect_from(context);
        context
    });
    CONTEXT.with(|context| *context)
}

/// The same, as `llvm-sys` takes it.
fn context_pointer() -> LLVMContextRef {
    std::ptr::from_ref(context()).cast_mut().cast()
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("names and pipelines hold no NUL")
}

/// Copies a string that LLVM still owns.
///
/// # Safety
/// Unless `length` is 0, `start` must point to that many bytes.
unsafe fn borrowed_string(start: *const c_char, length: usize) -> String {
    if length == 0 {
        return String::new();
    }
    // SAFETY: the caller says so.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start.cast(), length) })
        .into_owned()
}

/// Copies and frees a message from LLVM.
///
/// # Safety
/// LLVM must have handed `message` over, to be freed by `LLVMDisposeMessage`.
unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: such a message is a C string, and is not used after it is freed.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}

/// Copies and frees a buffer from LLVM.
///
/// # Safety
/// LLVM must have handed `buffer` over.
unsafe fn take_buffer(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    // SAFETY: a buffer holds as many bytes as it says, and is not used after it is freed.
    unsafe {
        let (start, length) = (LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
        let bytes = std::slice::from_raw_parts(start.cast(), length).to_vec();
        LLVMDisposeMemoryBuffer(buffer);
        bytes
    }
}

/// Checked pointers to `values`, for a call that takes an array.
fn pointers<Kind: From<Value>>(values: &[Value]) -> Vec<Kind> {
    values.iter().map(|&value| value.into()).collect()
}

/// Collects one of LLVM's linked lists, so that the caller may change it while looping.
fn list(first: Returned, next: impl Fn(Value) -> Returned) -> Vec<Value> {
    std::iter::successors(first.optional(), |&value| next(value).optional()).collect()
}

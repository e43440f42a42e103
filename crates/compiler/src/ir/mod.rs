//! A thin, untyped wrapper over LLVM. All of the compiler's calls to LLVM are made here.
//!
//! Invariant: a handle is used only while the object that it names exists, and a method is called
//! only on the kind of value that its documentation names.
//!
//! Each thread has one LLVM context, which is never freed, and handles cannot leave their thread.
//! So a [`Type`] is always valid. A [`Value`] or [`Block`] is valid until it is erased, a pass
//! removes it, or its [`Module`] is dropped. As in LLVM's own passes, the types do not prove that:
//! the callers in this crate keep to it. The compiler has a process of its own, so a slip there
//! is a failed build and never harms the application.

/// Makes a call to LLVM.
macro_rules! llvm {
    ($call:expr) => {
        // SAFETY: handles are live and of the right kind, by the invariant of `ir`. Strings and
        // slices outlive the call, and LLVM copies what it keeps of them.
        unsafe { $call }
    };
}

mod access;
mod block;
mod builder;
mod constant;
mod diagnostics;
mod extras;
mod function;
mod global;
mod instruction;
mod layout;
mod locations;
mod machine;
mod metadata;
mod module;
mod parts;
mod passes;
mod types;
mod value;

use std::ffi::{CStr, CString, c_char};

use llvm_sys::core::*;
use llvm_sys::prelude::*;
pub use llvm_sys::{
    LLVMAtomicOrdering as Ordering, LLVMAtomicRMWBinOp as AtomicOp, LLVMCallConv as CallConvention,
    LLVMIntPredicate as IntPredicate, LLVMLinkage as Linkage, LLVMOpcode as Opcode,
    LLVMRealPredicate as FloatPredicate, LLVMTypeKind as TypeKind, LLVMValueKind as ValueKind,
};

pub use block::Block;
pub use builder::Builder;
pub use function::Place;
pub use layout::Layout;
pub use locations::Location;
pub use machine::{Emit, Machine, set_llvm_options};
pub use module::Module;
pub use types::Type;
pub use value::Value;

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

fn context() -> LLVMContextRef {
    thread_local!(static CONTEXT: LLVMContextRef = {
        let context = llvm!(LLVMContextCreate());
        let handler = Some(diagnostics::collect as _);
        llvm!(LLVMContextSetDiagnosticHandler(context, handler, std::ptr::null_mut()));
        context
    });
    CONTEXT.with(|context| *context)
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("names and pipelines hold no NUL")
}

/// Copies a string that LLVM still owns.
fn borrowed_string(start: *const c_char, length: usize) -> String {
    if length == 0 {
        return String::new();
    }
    String::from_utf8_lossy(llvm!(std::slice::from_raw_parts(start.cast(), length))).into_owned()
}

/// Copies and frees a message from LLVM.
fn take_message(message: *mut c_char) -> String {
    let text = llvm!(CStr::from_ptr(message)).to_string_lossy().into_owned();
    llvm!(LLVMDisposeMessage(message));
    text
}

/// Copies and frees a buffer from LLVM.
fn take_buffer(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    let (start, length) = llvm!((LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)));
    let bytes = llvm!(std::slice::from_raw_parts(start.cast(), length)).to_vec();
    llvm!(LLVMDisposeMemoryBuffer(buffer));
    bytes
}

/// A slice of handles as LLVM takes it. Handles are transparent, and LLVM only reads the array.
fn raw<Handle, Raw>(handles: &[Handle]) -> *mut Raw {
    const { assert!(size_of::<Handle>() == size_of::<Raw>()) };
    handles.as_ptr().cast_mut().cast()
}

/// Collects one of LLVM's linked lists, so that the caller may change it while looping.
fn list<T, Handle>(
    first: *mut T,
    next: unsafe extern "C" fn(*mut T) -> *mut T,
    wrap: impl Fn(*mut T) -> Handle,
) -> Vec<Handle> {
    let present = |node: *mut T| (!node.is_null()).then_some(node);
    std::iter::successors(present(first), |&node| present(llvm!(next(node)))).map(wrap).collect()
}

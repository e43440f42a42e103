//! Collects the errors that LLVM reports through its context, where it would otherwise exit.

use std::cell::RefCell;
use std::ffi::c_void;

use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::ffi::Context;
use super::take_message;
use crate::{Error, Result};

thread_local!(static ERRORS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

pub(crate) fn collect_from(context: &'static Context) {
    let context = std::ptr::from_ref(context).cast_mut().cast();
    // SAFETY: the handler has the type that LLVM calls, and ignores its data.
    unsafe { LLVMContextSetDiagnosticHandler(context, Some(collect), std::ptr::null_mut()) }
}

extern "C" fn collect(info: LLVMDiagnosticInfoRef, _: *mut c_void) {
    // SAFETY: only LLVM calls this, with a live diagnostic. It hands over the description.
    unsafe {
        if LLVMGetDiagInfoSeverity(info) == LLVMDiagnosticSeverity::LLVMDSError {
            let message = take_message(LLVMGetDiagInfoDescription(info));
            ERRORS.with_borrow_mut(|errors| errors.push(message));
        }
    }
}

/// Fails if `call` returns true, or if LLVM has reported an error since the last check.
pub(crate) fn checked(call: impl FnOnce() -> LLVMBool) -> Result<()> {
    let failed = call() != 0;
    let errors = ERRORS.take();
    if failed || !errors.is_empty() { Err(Error(errors.join("\n"))) } else { Ok(()) }
}

//! Collects the errors that LLVM reports through its context, where it would otherwise exit.

use std::cell::RefCell;
use std::ffi::c_void;

use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::take_message;
use crate::{Error, Result};

thread_local!(static ERRORS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

pub(super) extern "C" fn collect(info: LLVMDiagnosticInfoRef, _: *mut c_void) {
    if llvm!(LLVMGetDiagInfoSeverity(info)) == LLVMDiagnosticSeverity::LLVMDSError {
        let message = take_message(llvm!(LLVMGetDiagInfoDescription(info)));
        ERRORS.with_borrow_mut(|errors| errors.push(message));
    }
}

/// Fails if `call` returns true, or if LLVM has reported an error since the last check.
pub(super) fn checked(call: impl FnOnce() -> LLVMBool) -> Result<()> {
    let failed = call() != 0;
    let errors = ERRORS.take();
    if failed || !errors.is_empty() { Err(Error::new(errors.join("\n"))) } else { Ok(()) }
}

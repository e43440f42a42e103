//! Running LLVM's passes.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;

use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::target_machine::LLVMTargetMachineRef;
use llvm_sys::transforms::pass_builder::*;

use super::{Machine, Module, Value, c_string};

impl Module {
    /// Runs passes, spelt as for `opt -passes`, with the costs of `machine` or of no target.
    pub fn run_passes(&self, passes: &str, machine: Option<&Machine>) {
        run(passes, machine, |passes, machine, options| {
            llvm!(LLVMRunPasses(self.0, passes, machine, options))
        });
    }
}

impl Value {
    /// Runs function passes on one function, as [`Module::run_passes`] does.
    pub fn run_passes(self, passes: &str, machine: Option<&Machine>) {
        run(passes, machine, |passes, machine, options| {
            llvm!(LLVMRunPassesOnFunction(self.0, passes, machine, options))
        });
    }
}

fn run(
    passes: &str,
    machine: Option<&Machine>,
    call: impl FnOnce(*const c_char, LLVMTargetMachineRef, LLVMPassBuilderOptionsRef) -> LLVMErrorRef,
) {
    let options = llvm!(LLVMCreatePassBuilderOptions());
    let machine = machine.map_or(null_mut(), |machine| machine.0);
    let error = call(c_string(passes).as_ptr(), machine, options);
    llvm!(LLVMDisposePassBuilderOptions(options));
    if !error.is_null() {
        let message = llvm!(LLVMGetErrorMessage(error));
        let text = llvm!(CStr::from_ptr(message)).to_string_lossy().into_owned();
        llvm!(LLVMDisposeErrorMessage(message));
        panic!("bad pipeline `{passes}`: {text}");
    }
}

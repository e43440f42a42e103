//! Runs LLVM's optimisation passes on a module or a function, given a pipeline as text.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;

use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::target_machine::LLVMTargetMachineRef;
use llvm_sys::transforms::pass_builder::{
    LLVMCreatePassBuilderOptions, LLVMDisposePassBuilderOptions, LLVMPassBuilderOptionsRef,
    LLVMRunPasses,
};

use super::handle::Function;
use super::{Machine, Module, Value, c_string};

unsafe extern "C" {
    fn LLVMRunPassesOnFunction(
        function: Function,
        passes: *const c_char,
        machine: LLVMTargetMachineRef,
        options: LLVMPassBuilderOptionsRef,
    ) -> LLVMErrorRef;
}

impl Module {
    /// Runs passes, spelt as for `opt -passes`, with the costs of `machine` or of no target.
    pub fn run_passes(&self, passes: &str, machine: Option<&Machine>) {
        self.debug_verify();
        // SAFETY: the module is live and valid, and `run` supplies the rest.
        run(passes, machine, |passes, machine, options| unsafe {
            LLVMRunPasses(self.pointer(), passes, machine, options)
        });
    }
}

impl Value {
    /// Runs function passes on one function, as [`Module::run_passes`] does.
    pub fn run_passes(self, passes: &str, machine: Option<&Machine>) {
        assert!(!self.is_declaration(), "`{}` has no body", self.name());
        self.debug_verify();
        // SAFETY: the function is defined and valid, and `run` supplies the rest.
        run(passes, machine, |passes, machine, options| unsafe {
            LLVMRunPassesOnFunction(self.into(), passes, machine, options)
        });
    }
}

/// Gives `call` a C string, a live machine or null, and live options.
fn run(
    passes: &str,
    machine: Option<&Machine>,
    call: impl FnOnce(*const c_char, LLVMTargetMachineRef, LLVMPassBuilderOptionsRef) -> LLVMErrorRef,
) {
    let machine = machine.map_or(null_mut(), |machine| machine.0);
    // SAFETY: the options are freed once, after their only use. An error is consumed by taking its
    // message, which is a C string until it is freed.
    unsafe {
        let options = LLVMCreatePassBuilderOptions();
        let error = call(c_string(passes).as_ptr(), machine, options);
        LLVMDisposePassBuilderOptions(options);
        if !error.is_null() {
            let message = LLVMGetErrorMessage(error);
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            LLVMDisposeErrorMessage(message);
            panic!("bad pipeline `{passes}`: {text}");
        }
    }
}

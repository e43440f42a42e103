//! The safe wrapper of LLVM's target machines, which turn IR into code.
//!
//! `checked` fails if its call does, or if LLVM has reported an error to the context.
//! `take_message` and `take_buffer` copy and free what LLVM hands over.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::sync::{Mutex, Once};

use llvm_sys::core::LLVMSetTarget;
use llvm_sys::support::LLVMParseCommandLineOptions;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;

use super::diagnostics::checked;
use super::{Module, UNNAMED, c_string, take_buffer, take_message};
use crate::{Error, Result};

unsafe extern "C" {
    fn sluice_skip_pass(module: &super::ffi::RawModule, name: *const c_char);
}

/// A code generator for one processor.
#[derive(Debug)]
pub struct Machine(pub(crate) LLVMTargetMachineRef);

/// The form of generated code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// Text, which for a GPU is PTX.
    Assembly,
    /// A relocatable object file.
    Object,
}

impl Machine {
    /// A generator of optimised, position-independent code for an x86-64 or NVPTX `triple`.
    pub fn new(triple: &str, cpu: &str, features: &str) -> Result<Self> {
        register_targets();
        let [triple, cpu, features] = [triple, cpu, features].map(c_string);
        let (mut target, mut message) = (null_mut(), null_mut());
        // SAFETY: LLVM copies the C strings. It gives a target, or else hands over a message.
        unsafe {
            if LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message) != 0 {
                return Err(Error(take_message(message)));
            }
            Ok(Self(LLVMCreateTargetMachine(
                target,
                triple.as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
                LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelDefault,
            )))
        }
    }

    /// The triple, processor and features that it was made with.
    pub fn description(&self) -> [String; 3] {
        let getters = [
            LLVMGetTargetMachineTriple,
            LLVMGetTargetMachineCPU,
            LLVMGetTargetMachineFeatureString,
        ];
        // SAFETY: the machine is live, and each of these hands over a string.
        getters.map(|get| unsafe { take_message(get(self.0)) })
    }

    /// As [`Self::emit`], but leaves out the optional pass with this name, if one is given.
    pub fn emit_without(
        &self,
        module: &Module,
        form: Emit,
        pass: Option<&CStr>,
    ) -> Result<Vec<u8>> {
        // SAFETY: the name is terminated or null, and is copied.
        let skip = |name| unsafe { sluice_skip_pass(module.raw(), name) };
        skip(pass.map_or(std::ptr::null(), CStr::as_ptr));
        let code = self.emit(module, form);
        skip(std::ptr::null());
        code
    }

    /// Generates code for `module`, changing it on the way.
    pub fn emit(&self, module: &Module, form: Emit) -> Result<Vec<u8>> {
        let form = match form {
            Emit::Assembly => LLVMCodeGenFileType::LLVMAssemblyFile,
            Emit::Object => LLVMCodeGenFileType::LLVMObjectFile,
        };
        module.debug_verify();
        let (mut message, mut code) = (null_mut(), null_mut());
        // SAFETY: the machine and the module are live. On success, LLVM hands over the code.
        unsafe {
            checked(|| {
                LLVMTargetMachineEmitToMemoryBuffer(
                    self.0,
                    module.pointer(),
                    form,
                    &mut message,
                    &mut code,
                )
            })?;
            Ok(take_buffer(code))
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { LLVMDisposeTargetMachine(self.0) }
    }
}

impl Module {
    /// Gives the module the triple and data layout of `machine`.
    pub fn retarget(&self, machine: &Machine) {
        let [triple, ..] = machine.description();
        // SAFETY: both are live, and the module copies the triple and the layout.
        unsafe {
            LLVMSetTarget(self.pointer(), c_string(&triple).as_ptr());
            let layout = LLVMCreateTargetDataLayout(machine.0);
            LLVMSetModuleDataLayout(self.pointer(), layout);
            LLVMDisposeTargetData(layout);
        }
    }
}

fn register_targets() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: this runs once, before any thread has looked for a target.
        unsafe {
            LLVMInitializeX86TargetInfo();
            LLVMInitializeX86Target();
            LLVMInitializeX86TargetMC();
            LLVMInitializeX86AsmPrinter();
            LLVMInitializeNVPTXTargetInfo();
            LLVMInitializeNVPTXTarget();
            LLVMInitializeNVPTXTargetMC();
            LLVMInitializeNVPTXAsmPrinter();
        };
        // `long long` has 128 bits, and no run-time library is there to divide or convert it.
        set_llvm_options(&["-expand-div-rem-bits=64", "-expand-fp-convert-bits=64"]);
    });
}

/// Sets options such as `-unroll-threshold=300` for the whole process. Call it once for each.
pub fn set_llvm_options(options: &[&str]) {
    static PARSER: Mutex<()> = Mutex::new(());
    let _alone = PARSER.lock();
    let owned: Vec<_> = ["sluice"].iter().chain(options).map(|text| c_string(text)).collect();
    let pointers: Vec<_> = owned.iter().map(|option| option.as_ptr()).collect();
    // SAFETY: there are that many C strings, and the lock keeps other threads out of the parser.
    unsafe { LLVMParseCommandLineOptions(pointers.len() as i32, pointers.as_ptr(), UNNAMED) };
}

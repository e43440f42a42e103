//! Target machines, which turn IR into code.

use std::ptr::null_mut;
use std::sync::{Mutex, Once};

use llvm_sys::core::LLVMSetTarget;
use llvm_sys::support::LLVMParseCommandLineOptions;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;

use super::diagnostics::checked;
use super::{Module, UNNAMED, c_string, take_buffer, take_message};
use crate::{Error, Result};

/// A code generator for one processor.
#[derive(Debug)]
pub struct Machine(pub(super) LLVMTargetMachineRef);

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
        let (triple, mut target, mut message) = (c_string(triple), null_mut(), null_mut());
        if llvm!(LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message)) != 0 {
            return Err(Error::new(take_message(message)));
        }
        Ok(Self(llvm!(LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            c_string(cpu).as_ptr(),
            c_string(features).as_ptr(),
            LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
            LLVMRelocMode::LLVMRelocPIC,
            LLVMCodeModel::LLVMCodeModelDefault,
        ))))
    }

    /// The triple, processor and features that it was made with.
    pub fn description(&self) -> [String; 3] {
        [LLVMGetTargetMachineTriple, LLVMGetTargetMachineCPU, LLVMGetTargetMachineFeatureString]
            .map(|get| take_message(llvm!(get(self.0))))
    }

    /// Generates code for `module`, changing it on the way.
    pub fn emit(&self, module: &Module, form: Emit) -> Result<Vec<u8>> {
        let form = match form {
            Emit::Assembly => LLVMCodeGenFileType::LLVMAssemblyFile,
            Emit::Object => LLVMCodeGenFileType::LLVMObjectFile,
        };
        let (mut message, mut code) = (null_mut(), null_mut());
        checked(|| {
            llvm!(LLVMTargetMachineEmitToMemoryBuffer(
                self.0,
                module.0,
                form,
                &mut message,
                &mut code
            ))
        })?;
        Ok(take_buffer(code))
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        llvm!(LLVMDisposeTargetMachine(self.0));
    }
}

impl Module {
    /// Gives the module the triple and data layout of `machine`.
    pub fn retarget(&self, machine: &Machine) {
        let triple = take_message(llvm!(LLVMGetTargetMachineTriple(machine.0)));
        llvm!(LLVMSetTarget(self.0, c_string(&triple).as_ptr()));
        let layout = llvm!(LLVMCreateTargetDataLayout(machine.0));
        llvm!(LLVMSetModuleDataLayout(self.0, layout));
        llvm!(LLVMDisposeTargetData(layout));
    }
}

fn register_targets() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        llvm!({
            LLVMInitializeX86TargetInfo();
            LLVMInitializeX86Target();
            LLVMInitializeX86TargetMC();
            LLVMInitializeX86AsmPrinter();
            LLVMInitializeNVPTXTargetInfo();
            LLVMInitializeNVPTXTarget();
            LLVMInitializeNVPTXTargetMC();
            LLVMInitializeNVPTXAsmPrinter();
        });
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
    llvm!(LLVMParseCommandLineOptions(pointers.len() as i32, pointers.as_ptr(), UNNAMED));
}

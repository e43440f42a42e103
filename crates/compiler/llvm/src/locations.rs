//! Which line of the source an instruction comes from, in programs built with line tables.
//!
//! LLVM wants each location to lead, through the calls that were inlined, to the function that
//! holds it, but asks that only of a function that has a `DISubprogram`. Those that the compiler
//! makes have none, until just before code generation. So stages copy instructions between them
//! freely. Built-in functions have no locations, and inlining gives them that of their call.

use llvm_sys::debuginfo::*;
use llvm_sys::prelude::LLVMMetadataRef;

use super::ffi::{RawBuilder, RawModule};
use super::handle::{Function, Instruction};
use super::{Builder, Module, Value, borrowed_string};

unsafe extern "C" {
    safe fn sluice_forget_locations(function: Function);
    safe fn sluice_has_locations(module: &RawModule) -> bool;
    safe fn sluice_root_locations(module: &RawModule);
    safe fn sluice_flatten_locations(module: &RawModule);
    safe fn LLVMInstructionGetDebugLoc(instruction: Instruction) -> LLVMMetadataRef;
    fn LLVMSetCurrentDebugLocation2(builder: &RawBuilder, location: LLVMMetadataRef);
}

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// The file's name in the line tables.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// From 1, in bytes, or 0 for the whole line.
    pub column: u32,
}

impl Value {
    /// Where an instruction comes from, then where each call is that it was inlined through.
    /// Passes leave some instructions with no line, or with only those of the calls.
    pub fn locations(self) -> Vec<Location> {
        let mut node = LLVMInstructionGetDebugLoc(self.into());
        let mut chain = Vec::new();
        while !node.is_null() {
            // SAFETY: an instruction's location is live, and so is each that it was inlined at.
            unsafe {
                chain.push(read(node));
                node = LLVMDILocationGetInlinedAt(node);
            }
        }
        chain.retain(|location| location.line != 0);
        chain
    }

    /// Takes the locations from a function. Inlining it gives it those of its calls.
    pub fn forget_locations(self) {
        sluice_forget_locations(self.into());
    }
}

/// # Safety
/// `node` must be a live location.
unsafe fn read(node: LLVMMetadataRef) -> Location {
    let mut length = 0;
    // SAFETY: each scope that Clang makes has a file, and LLVM gives the start and length of its
    // name.
    unsafe {
        let file = LLVMDIScopeGetFile(LLVMDILocationGetScope(node));
        let name = LLVMDIFileGetFilename(file, &mut length);
        Location {
            file: borrowed_string(name, length as usize),
            line: LLVMDILocationGetLine(node),
            column: LLVMDILocationGetColumn(node),
        }
    }
}

impl Builder {
    /// Gives what it makes from now on the location of `instruction`, as [`Builder::before`] does.
    pub fn locate_at(&self, instruction: Value) {
        let location = LLVMInstructionGetDebugLoc(instruction.into());
        // SAFETY: that is a live location, or null for none.
        unsafe { LLVMSetCurrentDebugLocation2(self.raw(), location) }
    }
}

impl Module {
    /// Prepares for DWARF. Each function that the compiler made gets a `DISubprogram`, into which
    /// the source's functions appear to be inlined.
    pub fn root_locations(&self) {
        sluice_root_locations(self.raw());
    }

    /// Keeps only the file, line and column of each location. Given more debug information in PTX,
    /// NVIDIA's compiler would not optimise.
    pub fn flatten_locations(&self) {
        sluice_flatten_locations(self.raw());
    }

    /// Whether any of the program was built with line tables.
    pub fn has_locations(&self) -> bool {
        sluice_has_locations(self.raw())
    }
}

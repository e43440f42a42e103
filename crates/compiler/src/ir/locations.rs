//! Which line of the source an instruction comes from, in programs built with line tables.
//!
//! LLVM wants each location to lead, through the calls that were inlined, to the function that
//! holds it, but asks that only of a function that is itself described. Those that the compiler
//! makes are not, until just before code generation. So stages copy instructions between them
//! freely. Built-in functions have no locations, and inlining gives them that of their call.

use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;

use super::{Builder, Module, Value, borrowed_string};

unsafe extern "C" {
    fn sluice_forget_locations(function: Value);
    fn sluice_root_locations(module: LLVMModuleRef);
    fn sluice_flatten_locations(module: LLVMModuleRef);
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
        let present = |node: LLVMMetadataRef| (!node.is_null()).then_some(node);
        let own = present(llvm!(LLVMInstructionGetDebugLoc(self.0)));
        let chain =
            std::iter::successors(own, |&at| present(llvm!(LLVMDILocationGetInlinedAt(at))));
        chain.map(read).filter(|location| location.line != 0).collect()
    }

    /// Takes the locations from a function. Inlining it gives it those of its calls.
    pub fn forget_locations(self) {
        llvm!(sluice_forget_locations(self));
    }
}

fn read(node: LLVMMetadataRef) -> Location {
    let mut length = 0;
    let file = llvm!(LLVMDIScopeGetFile(LLVMDILocationGetScope(node)));
    let name = llvm!(LLVMDIFileGetFilename(file, &mut length));
    Location {
        file: borrowed_string(name, length as usize),
        line: llvm!(LLVMDILocationGetLine(node)),
        column: llvm!(LLVMDILocationGetColumn(node)),
    }
}

impl Builder {
    /// Gives what it makes from now on the location of `instruction`, as [`Builder::before`] does.
    pub fn locate_at(&self, instruction: Value) {
        llvm!(LLVMSetCurrentDebugLocation2(self.0, LLVMInstructionGetDebugLoc(instruction.0)));
    }
}

impl Module {
    /// Prepares DWARF, in which the source's functions are inlined into those that were made.
    pub fn root_locations(&self) {
        if self.has_locations() {
            llvm!(sluice_root_locations(self.0));
        }
    }

    /// Prepares bare line numbers. Given any more in PTX, NVIDIA's compiler would not optimise.
    pub fn flatten_locations(&self) {
        if self.has_locations() {
            llvm!(sluice_flatten_locations(self.0));
        }
    }

    /// Whether any of the program was built with line tables.
    pub fn has_locations(&self) -> bool {
        llvm!(LLVMGetNamedMetadataNumOperands(self.0, c"llvm.dbg.cu".as_ptr())) > 0
    }
}

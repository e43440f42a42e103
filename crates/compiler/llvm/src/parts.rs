//! Splits an LLVM module into parts, so that several threads can generate its code. Each part
//! defines some of the functions, and only declares the rest.

use llvm_sys::LLVMVisibility;

use super::ffi::{LLVMSetVisibility, RawModule};
use super::handle::Object;
use super::{Linkage, Module, Value};
use crate::{Error, Result};

unsafe extern "C" {
    safe fn sluice_make_declaration(object: Object);
    safe fn sluice_define_elsewhere(object: Object);
    safe fn sluice_read_all(module: &RawModule) -> bool;
}

impl Value {
    /// Says that another shared object has this definition. Passes may still look at it, but code
    /// gets its address from the global offset table.
    pub fn define_elsewhere(self) {
        sluice_define_elsewhere(self.into());
    }
}

impl Module {
    /// Lets other objects of the same library, and nothing else, use the internal definitions.
    pub fn hide_internals(&self) {
        use Linkage::*;
        for value in self.functions().into_iter().chain(self.variables()) {
            if matches!(value.linkage(), LLVMInternalLinkage | LLVMPrivateLinkage) {
                if value.name().is_empty() {
                    value.set_name("unnamed");
                }
                value.set_linkage(LLVMExternalLinkage);
                LLVMSetVisibility(value.into(), LLVMVisibility::LLVMHiddenVisibility);
            }
        }
    }

    /// Reads from bitcode only the function `root`, and what that reaches.
    pub fn reached_from(bitcode: &[u8], root: &str) -> Result<Self> {
        // SAFETY: linking reads what it needs, and destroys the module before this returns.
        let whole = unsafe { Self::borrowing(bitcode) }?;
        // The linker takes an internal definition only if something that it takes uses that.
        for value in whole.functions().into_iter().chain(whole.variables()) {
            let is_list = value.linkage() == Linkage::LLVMAppendingLinkage;
            if !value.is_declaration() && !is_list && value.name() != root {
                value.set_linkage(Linkage::LLVMInternalLinkage);
            }
        }
        let part = Self::parse("")?;
        part.link(whole)?;
        Ok(part)
    }

    /// Reads these `functions` from bitcode, and perhaps the variables. The rest is only declared.
    pub fn part_of(bitcode: &[u8], functions: &[String], with_variables: bool) -> Result<Self> {
        // SAFETY: `borrowing` reads functions lazily, so it needs `bitcode` until all are read.
        // They are read before this returns, or else the module is dropped.
        let module = unsafe { Self::borrowing(bitcode) }?;
        let mut others = module.definitions();
        others.retain(|function| !functions.contains(&function.name()));
        others.extend(module.variables().into_iter().filter(|_| !with_variables));
        others.into_iter().for_each(|value| sluice_make_declaration(value.into()));
        let is_read = sluice_read_all(module.raw());
        is_read.then_some(module).ok_or_else(|| Error("cannot read the generated bitcode".into()))
    }
}

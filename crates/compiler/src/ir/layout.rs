//! Data layouts: the sizes of types, and the widths of integers that passes prefer.

use llvm_sys::core::*;
use llvm_sys::target::*;

use super::{Module, Type, c_string};

/// A module's data layout, valid as long as the module.
#[derive(Clone, Copy, Debug)]
pub struct Layout(LLVMTargetDataRef);

impl Layout {
    /// The distance between two of these in an array.
    pub fn size(self, ty: Type) -> u64 {
        llvm!(LLVMABISizeOfType(self.0, ty.0))
    }

    /// How many bytes a store of one writes.
    pub fn store_size(self, ty: Type) -> u64 {
        llvm!(LLVMStoreSizeOfType(self.0, ty.0))
    }

    /// Where a field of a struct starts.
    pub fn field_offset(self, ty: Type, field: usize) -> u64 {
        llvm!(LLVMOffsetOfElement(self.0, ty.0, field as u32))
    }

    /// The alignment that the type needs.
    pub fn align(self, ty: Type) -> u32 {
        llvm!(LLVMABIAlignmentOfType(self.0, ty.0))
    }
}

impl Module {
    /// The sizes of types, as the module's data layout has them.
    pub fn layout(&self) -> Layout {
        Layout(llvm!(LLVMGetModuleDataLayout(self.0)))
    }

    /// Changes the integer widths that the data layout calls native, such as `8:16:32`.
    pub fn set_native_widths(&self, widths: &str) {
        let layout =
            llvm!(std::ffi::CStr::from_ptr(LLVMGetDataLayoutStr(self.0))).to_string_lossy();
        let others: Vec<_> = layout.split('-').filter(|part| !part.starts_with('n')).collect();
        let layout = c_string(&format!("{}-n{widths}", others.join("-")));
        llvm!(LLVMSetDataLayout(self.0, layout.as_ptr()));
    }
}

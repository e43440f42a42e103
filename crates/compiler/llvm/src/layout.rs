//! Data layouts: the sizes of types, and the widths of integers that passes prefer.

use std::cell::RefCell;
use std::ffi::{CStr, CString};

use super::ffi::*;
use super::{Module, Type, Value, c_string};

/// A data layout. Each thread makes a few, and never frees them.
#[derive(Clone, Copy)]
pub struct Layout(&'static DataLayout);

impl std::fmt::Debug for Layout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Layout")
    }
}

/// What one index of a `getelementptr` adds to its pointer.
#[derive(Clone, Copy, Debug)]
pub enum OffsetTerm {
    /// The offset of a struct's field, in bytes.
    Field(u64),
    /// An index, times the size in bytes of the elements that it counts.
    Scaled(Value, u64),
}

impl Layout {
    /// The terms whose sum a `getelementptr` adds to its pointer, which must not be a vector.
    pub fn offset_terms(self, gep: Value) -> Vec<OffsetTerm> {
        let (mut ty, mut terms) = (gep.gep_source_type(), Vec::new());
        // The first index steps over whole values of the source type, and each later one selects a
        // field or an element.
        for (position, index) in gep.operands().into_iter().skip(1).enumerate() {
            if position > 0 && ty.is_struct() {
                let field = index.as_uint().expect("a field's index is constant") as usize;
                terms.push(OffsetTerm::Field(self.field_offset(ty, field)));
                ty = ty.fields()[field];
            } else {
                ty = if position > 0 { ty.element() } else { ty };
                terms.push(OffsetTerm::Scaled(index, self.size(ty)));
            }
        }
        terms
    }

    /// The distance between two of these in an array.
    pub fn size(self, ty: Type) -> u64 {
        LLVMABISizeOfType(self.0, ty.into())
    }

    /// How many bytes a store of one writes.
    pub fn store_size(self, ty: Type) -> u64 {
        LLVMStoreSizeOfType(self.0, ty.into())
    }

    /// Where a field of a struct starts.
    pub fn field_offset(self, ty: Type, field: usize) -> u64 {
        assert!(field < ty.fields().len() && ty.is_sized(), "no field {field}");
        // SAFETY: the struct has a size, and such a field.
        unsafe { LLVMOffsetOfElement(self.0, ty.into(), field as u32) }
    }

    /// The alignment that the type needs.
    pub fn align(self, ty: Type) -> u32 {
        LLVMABIAlignmentOfType(self.0, ty.into())
    }
}

impl Module {
    /// The sizes of types, as the module's data layout has them.
    pub fn layout(&self) -> Layout {
        thread_local!(static MADE: RefCell<Vec<(CString, Layout)>> = const { RefCell::new(Vec::new()) });
        let description = self.layout_description();
        MADE.with_borrow_mut(|made| {
            if let Some(&(_, layout)) = made.iter().find(|(known, _)| *known == description) {
                return layout;
            }
            // SAFETY: it is a C string, and a valid description, since the module has it.
            let layout = Layout(unsafe { LLVMCreateTargetData(description.as_ptr()) });
            made.push((description, layout));
            layout
        })
    }

    fn layout_description(&self) -> CString {
        // SAFETY: the module holds this C string until its layout changes.
        unsafe { CStr::from_ptr(LLVMGetDataLayoutStr(self.raw())) }.to_owned()
    }

    /// Changes the integer widths that the data layout calls native, such as `8:16:32`.
    pub fn set_native_widths(&self, widths: &str) {
        let layout = self.layout_description().to_string_lossy().into_owned();
        let others: Vec<_> = layout.split('-').filter(|part| !part.starts_with('n')).collect();
        let layout = c_string(&format!("{}-n{widths}", others.join("-")));
        // SAFETY: LLVM parses the C string, and ends the process if it is not a layout.
        unsafe { llvm_sys::core::LLVMSetDataLayout(self.pointer(), layout.as_ptr()) }
    }
}

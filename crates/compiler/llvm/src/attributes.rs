//! Reads and changes the attributes of LLVM's functions and calls.
//!
//! `self.into()` converts a value to the pointer that LLVM's function takes, and panics if it is of
//! another kind or has been deleted. `context()` is this thread's LLVM context.

use llvm_sys::{LLVMAttributeFunctionIndex, LLVMAttributeReturnIndex};

use super::ffi::*;
use super::{Type, Value, borrowed_string, context};

/// What an attribute describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The function or call itself.
    Function,
    /// What it returns.
    Result,
    /// One parameter, from 0.
    Parameter(usize),
}

impl Place {
    fn index(self) -> u32 {
        match self {
            Self::Function => LLVMAttributeFunctionIndex,
            Self::Result => LLVMAttributeReturnIndex,
            Self::Parameter(index) => index as u32 + 1,
        }
    }
}

/// LLVM's number for an attribute. It panics on an unknown name, so LLVM never gets an invalid
/// number.
fn attribute_kind(name: &str) -> u32 {
    // SAFETY: LLVM reads that many bytes of the string.
    let kind = unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr(), name.len()) };
    assert_ne!(kind, 0, "LLVM has no attribute `{name}`");
    kind
}

impl Value {
    /// Gives a function or call an attribute such as `nounwind`.
    pub fn add_attribute(self, place: Place, name: &str) {
        self.add_int_attribute(place, name, 0);
    }

    /// Gives a function or call an attribute such as `align 8`.
    pub fn add_int_attribute(self, place: Place, name: &str, value: u64) {
        // SAFETY: the kind is one of LLVM's.
        self.attach(place, unsafe {
            LLVMCreateEnumAttribute(context(), attribute_kind(name), value)
        });
    }

    /// Gives a function or call an attribute such as `byval(ty)`.
    pub fn add_type_attribute(self, place: Place, name: &str, ty: Type) {
        // SAFETY: the kind is one of LLVM's.
        self.attach(place, unsafe { LLVMCreateTypeAttribute(context(), attribute_kind(name), ty) });
    }

    /// Gives a function or call an attribute such as `"target-cpu"="sm_90"`.
    pub fn add_string_attribute(self, key: &str, value: &str) {
        let [key_length, length] = [key, value].map(|text| text.len() as u32);
        // SAFETY: LLVM copies that many bytes of each string.
        let attribute = unsafe {
            LLVMCreateStringAttribute(context(), key.as_ptr(), key_length, value.as_ptr(), length)
        };
        self.attach(Place::Function, attribute);
    }

    /// Whether a function or call has an attribute.
    pub fn has_attribute(self, place: Place, name: &str) -> bool {
        self.attribute(place, name).is_some()
    }

    /// The number in an attribute of a function or call.
    pub fn int_attribute(self, place: Place, name: &str) -> Option<u64> {
        let found = self.attribute(place, name).filter(|it| LLVMIsEnumAttribute(it).is_set())?;
        // SAFETY: it is of the sort that holds a number, or nothing, which reads as 0.
        Some(unsafe { LLVMGetEnumAttributeValue(found) })
    }

    /// The type in an attribute of a function or call.
    pub fn type_attribute(self, place: Place, name: &str) -> Option<Type> {
        let found = self.attribute(place, name).filter(|it| LLVMIsTypeAttribute(it).is_set())?;
        // SAFETY: it is of the sort that holds a type.
        Some(unsafe { LLVMGetTypeAttributeValue(found) })
    }

    /// The value of a function's string attribute.
    pub fn string_attribute(self, key: &str) -> Option<String> {
        let (index, mut length) = (Place::Function.index(), 0);
        // SAFETY: LLVM reads that many bytes of the key. What it finds is a string attribute, whose
        // start and length it then gives.
        unsafe {
            let found =
                LLVMGetStringAttributeAtIndex(self.into(), index, key.as_ptr(), key.len() as u32)?;
            let start = LLVMGetStringAttributeValue(found, &mut length);
            Some(borrowed_string(start, length as usize))
        }
    }

    /// Takes an attribute from a function or call, if it is there.
    pub fn remove_attribute(self, place: Place, name: &str) {
        let (index, kind) = (place.index(), attribute_kind(name));
        // SAFETY: the kind is one of LLVM's.
        unsafe {
            if self.is_function() {
                LLVMRemoveEnumAttributeAtIndex(self.into(), index, kind)
            } else {
                LLVMRemoveCallSiteEnumAttribute(self.into(), index, kind)
            }
        }
    }

    /// Takes a string attribute from a function, if it is there.
    pub fn remove_string_attribute(self, key: &str) {
        let index = Place::Function.index();
        // SAFETY: LLVM reads that many bytes of the key.
        unsafe {
            LLVMRemoveStringAttributeAtIndex(self.into(), index, key.as_ptr(), key.len() as u32)
        }
    }

    fn attribute(self, place: Place, name: &str) -> Option<&'static Attribute> {
        let (index, kind) = (place.index(), attribute_kind(name));
        // SAFETY: the kind is one of LLVM's.
        unsafe {
            if self.is_function() {
                LLVMGetEnumAttributeAtIndex(self.into(), index, kind)
            } else {
                LLVMGetCallSiteEnumAttribute(self.into(), index, kind)
            }
        }
    }

    fn attach(self, place: Place, attribute: &Attribute) {
        if self.is_function() {
            LLVMAddAttributeAtIndex(self.into(), place.index(), attribute);
        } else {
            LLVMAddCallSiteAttribute(self.into(), place.index(), attribute);
        }
    }
}

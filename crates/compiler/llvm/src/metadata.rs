//! LLVM's metadata nodes and strings. They are wrapped as values, so one handle type serves for
//! both.
//!
//! `into()` converts a value or type to the pointer that LLVM's function takes, and panics if it is
//! of another kind or has been deleted. `value()` and `optional()` wrap a pointer that LLVM
//! returns, and the first panics on null.

use std::ffi::{c_char, c_uint};

use super::ffi::{Context, LLVMGetMDString, LLVMIsAMDNode};
use super::handle::{Any, Instruction, Node, Object, Returned};
use super::{Value, ValueKind, borrowed_string, context, pointers};

// `extras.cpp` has these, which keep LLVM's separate type for metadata out of Rust.
unsafe extern "C" {
    fn sluice_node(_: &Context, elements: *const Any, count: usize, is_loop: bool) -> Returned;
    fn sluice_text(_: &Context, start: *const u8, length: usize) -> Returned;
    safe fn sluice_object_metadata(object: Object, kind: c_uint) -> Returned;
    safe fn sluice_remove_metadata(instruction: Instruction, kind: c_uint);
    safe fn LLVMGetMetadata(instruction: Instruction, kind: c_uint) -> Returned;
    safe fn LLVMSetMetadata(instruction: Instruction, kind: c_uint, node: Node);
    fn LLVMGetMDKindIDInContext(_: &Context, name: *const c_char, length: c_uint) -> c_uint;
}

fn metadata_kind(name: &str) -> u32 {
    // SAFETY: LLVM copies that many bytes of the string.
    unsafe { LLVMGetMDKindIDInContext(context(), name.as_ptr().cast(), name.len() as u32) }
}

impl Value {
    /// A metadata node of constants, strings and other nodes.
    pub fn node(elements: &[Value]) -> Self {
        Self::any_node(elements, false)
    }

    /// A node for `llvm.loop`, which is its own first element.
    pub fn loop_node(hints: &[Value]) -> Self {
        Self::any_node(hints, true)
    }

    fn any_node(elements: &[Value], is_loop: bool) -> Self {
        let fits =
            |it: &Value| it.is_constant() || it.kind() == ValueKind::LLVMMetadataAsValueValueKind;
        assert!(elements.iter().all(fits), "a node cannot hold {elements:?}");
        let elements = pointers(elements);
        // SAFETY: LLVM copies that many elements, each of which a node can hold.
        unsafe { sluice_node(context(), elements.as_ptr(), elements.len(), is_loop) }.value()
    }

    /// A metadata string.
    pub fn text(text: &str) -> Self {
        // SAFETY: LLVM copies that many bytes of the string.
        unsafe { sluice_text(context(), text.as_ptr(), text.len()) }.value()
    }

    /// Whether it is a metadata node, or a value that is wrapped as metadata.
    pub(crate) fn is_node(self) -> bool {
        self.kind() == ValueKind::LLVMMetadataAsValueValueKind
            && LLVMIsAMDNode(self.into()).optional().is_some()
    }

    /// The text of a metadata string, or nothing for any other value.
    pub fn as_text(self) -> String {
        let mut length = 0;
        let start = LLVMGetMDString(self.into(), &mut length);
        // SAFETY: LLVM has just given the start and length of the string, or a length of 0.
        unsafe { borrowed_string(start, length as usize) }
    }

    /// The node of this kind on an instruction or function. Its elements are its operands.
    pub fn metadata(self, kind: &str) -> Option<Value> {
        if self.is_instruction() {
            LLVMGetMetadata(self.into(), metadata_kind(kind)).optional()
        } else {
            sluice_object_metadata(self.into(), metadata_kind(kind)).optional()
        }
    }

    /// Puts a node on an instruction.
    pub fn set_metadata(self, kind: &str, node: Value) {
        LLVMSetMetadata(self.into(), metadata_kind(kind), node.into());
    }

    /// Takes a node from an instruction, if it is there.
    pub fn remove_metadata(self, kind: &str) {
        sluice_remove_metadata(self.into(), metadata_kind(kind));
    }
}

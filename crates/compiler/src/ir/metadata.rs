//! Metadata, seen as values.

use llvm_sys::core::*;
use llvm_sys::debuginfo::{LLVMMetadataReplaceAllUsesWith, LLVMTemporaryMDNode};
use llvm_sys::prelude::*;

use super::{Value, borrowed_string, context, raw};

fn metadata_kind(name: &str) -> u32 {
    llvm!(LLVMGetMDKindIDInContext(context(), name.as_ptr().cast(), name.len() as u32))
}

impl Value {
    /// A metadata node of constants, strings and other nodes.
    pub fn node(elements: &[Value]) -> Self {
        let elements: Vec<_> = elements.iter().map(|element| element.as_metadata()).collect();
        Self::from_metadata(llvm!(LLVMMDNodeInContext2(context(), raw(&elements), elements.len())))
    }

    /// A node for `llvm.loop`, which is its own first element.
    pub fn loop_node(hints: &[Value]) -> Self {
        let own = llvm!(LLVMTemporaryMDNode(context(), std::ptr::null_mut(), 0));
        let hints = hints.iter().map(|hint| hint.as_metadata());
        let elements: Vec<_> = std::iter::once(own).chain(hints).collect();
        let node = llvm!(LLVMMDNodeInContext2(context(), raw(&elements), elements.len()));
        llvm!(LLVMMetadataReplaceAllUsesWith(own, node));
        Self::from_metadata(node)
    }

    /// A metadata string.
    pub fn text(text: &str) -> Self {
        let string = llvm!(LLVMMDStringInContext2(context(), text.as_ptr().cast(), text.len()));
        Self::from_metadata(string)
    }

    /// The text of a metadata string, or nothing for any other value.
    pub fn as_text(self) -> String {
        let mut length = 0;
        let start = llvm!(LLVMGetMDString(self.0, &mut length));
        borrowed_string(start, length as usize)
    }

    /// The node of this kind on an instruction or function. Its elements are its operands.
    pub fn metadata(self, kind: &str) -> Option<Value> {
        let kind = metadata_kind(kind);
        if self.is_instruction() {
            return Self::optional(llvm!(LLVMGetMetadata(self.0, kind)));
        }
        let mut count = 0;
        let entries = llvm!(LLVMGlobalCopyAllMetadata(self.0, &mut count));
        let node = (0..count as u32)
            .find(|&index| llvm!(LLVMValueMetadataEntriesGetKind(entries, index)) == kind)
            .map(|index| llvm!(LLVMValueMetadataEntriesGetMetadata(entries, index)));
        llvm!(LLVMDisposeValueMetadataEntries(entries));
        node.map(Self::from_metadata)
    }

    /// Puts a node on an instruction.
    pub fn set_metadata(self, kind: &str, node: Value) {
        llvm!(LLVMSetMetadata(self.0, metadata_kind(kind), node.0));
    }

    /// Takes a node from an instruction, if it is there.
    pub fn remove_metadata(self, kind: &str) {
        llvm!(LLVMSetMetadata(self.0, metadata_kind(kind), std::ptr::null_mut()));
    }

    fn as_metadata(self) -> LLVMMetadataRef {
        llvm!(LLVMValueAsMetadata(self.0))
    }

    fn from_metadata(metadata: LLVMMetadataRef) -> Self {
        Self(llvm!(LLVMMetadataAsValue(context(), metadata)))
    }
}

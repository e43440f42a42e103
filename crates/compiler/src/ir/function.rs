//! Functions, and the attributes of functions and calls.

use std::collections::HashSet;

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMAttributeReturnIndex};

use super::{Block, CallConvention, Type, Value, borrowed_string, c_string, context, list};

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

fn attribute_kind(name: &str) -> u32 {
    let kind = llvm!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()));
    assert_ne!(kind, 0, "LLVM has no attribute `{name}`");
    kind
}

impl Value {
    /// A function's parameters.
    pub fn parameters(self) -> Vec<Value> {
        list(llvm!(LLVMGetFirstParam(self.0)), LLVMGetNextParam, Self)
    }

    /// A function's blocks, the entry first.
    pub fn blocks(self) -> Vec<Block> {
        list(llvm!(LLVMGetFirstBasicBlock(self.0)), LLVMGetNextBasicBlock, Block)
    }

    /// A defined function's reachable blocks, each before its successors except along back edges.
    pub fn reverse_postorder(self) -> Vec<Block> {
        let entry = self.entry_block();
        let mut seen = HashSet::from([entry]);
        let (mut order, mut path) = (Vec::new(), vec![(entry, entry.successors())]);
        while let Some((block, unvisited)) = path.last_mut() {
            match unvisited.pop() {
                Some(next) if seen.insert(next) => path.push((next, next.successors())),
                Some(_) => {}
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }

    /// A defined function's first block.
    pub fn entry_block(self) -> Block {
        Block(llvm!(LLVMGetEntryBasicBlock(self.0)))
    }

    /// Adds an empty block at the end of a function.
    pub fn append_block(self, name: &str) -> Block {
        Block(llvm!(LLVMAppendBasicBlockInContext(context(), self.0, c_string(name).as_ptr())))
    }

    /// All of a function's instructions.
    pub fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    /// The direct calls of a function.
    pub fn calls(self) -> Vec<Value> {
        self.users().into_iter().filter(|user| user.called_function() == Some(self)).collect()
    }

    /// The functions that a function calls.
    pub fn callees(self) -> HashSet<Value> {
        self.instructions().into_iter().filter_map(Value::called_function).collect()
    }

    /// Takes from a function what lifetimes and `restrict` say, which holds for one run of it only.
    pub fn forget_scopes(self) {
        for instruction in self.instructions() {
            instruction.remove_metadata("alias.scope");
            instruction.remove_metadata("noalias");
            let name = instruction.called_intrinsic().unwrap_or_default();
            if instruction.is_lifetime_marker() || name == "llvm.experimental.noalias.scope.decl" {
                instruction.erase();
            }
        }
    }

    /// Whether a function is one of LLVM's own.
    pub fn is_intrinsic(self) -> bool {
        llvm!(LLVMGetIntrinsicID(self.0)) != 0
    }

    /// An intrinsic's name without its types, such as `llvm.fma`.
    pub fn intrinsic_name(self) -> Option<String> {
        self.is_intrinsic().then(|| {
            let mut length = 0;
            let start = llvm!(LLVMIntrinsicGetName(LLVMGetIntrinsicID(self.0), &mut length));
            borrowed_string(start, length)
        })
    }

    /// Whether a function has this calling convention.
    pub fn has_convention(self, convention: CallConvention) -> bool {
        llvm!(LLVMGetFunctionCallConv(self.0)) == convention as u32
    }

    /// Sets the calling convention of a function or call.
    pub fn set_convention(self, convention: CallConvention) {
        if self.is_function() {
            llvm!(LLVMSetFunctionCallConv(self.0, convention as u32));
        } else {
            llvm!(LLVMSetInstructionCallConv(self.0, convention as u32));
        }
    }

    /// Gives a function or call an attribute such as `nounwind`.
    pub fn add_attribute(self, place: Place, name: &str) {
        self.add_int_attribute(place, name, 0);
    }

    /// Gives a function or call an attribute such as `align 8`.
    pub fn add_int_attribute(self, place: Place, name: &str, value: u64) {
        self.attach(place, llvm!(LLVMCreateEnumAttribute(context(), attribute_kind(name), value)));
    }

    /// Gives a function or call an attribute such as `byval(ty)`.
    pub fn add_type_attribute(self, place: Place, name: &str, ty: Type) {
        self.attach(place, llvm!(LLVMCreateTypeAttribute(context(), attribute_kind(name), ty.0)));
    }

    /// Gives a function or call an attribute such as `"target-cpu"="sm_90"`.
    pub fn add_string_attribute(self, key: &str, value: &str) {
        let attribute = llvm!(LLVMCreateStringAttribute(
            context(),
            key.as_ptr().cast(),
            key.len() as u32,
            value.as_ptr().cast(),
            value.len() as u32
        ));
        self.attach(Place::Function, attribute);
    }

    /// Whether a function or call has an attribute.
    pub fn has_attribute(self, place: Place, name: &str) -> bool {
        self.attribute(place, name).is_some()
    }

    /// The number in an attribute of a function or call.
    pub fn int_attribute(self, place: Place, name: &str) -> Option<u64> {
        self.attribute(place, name).map(|found| llvm!(LLVMGetEnumAttributeValue(found)))
    }

    /// The type in an attribute of a function or call.
    pub fn type_attribute(self, place: Place, name: &str) -> Option<Type> {
        self.attribute(place, name).map(|found| Type(llvm!(LLVMGetTypeAttributeValue(found))))
    }

    /// The value of a function's string attribute.
    pub fn string_attribute(self, key: &str) -> Option<String> {
        let (index, start) = (Place::Function.index(), key.as_ptr().cast());
        let found = llvm!(LLVMGetStringAttributeAtIndex(self.0, index, start, key.len() as u32));
        (!found.is_null()).then(|| {
            let mut length = 0;
            let start = llvm!(LLVMGetStringAttributeValue(found, &mut length));
            borrowed_string(start, length as usize)
        })
    }

    /// Takes an attribute from a function or call, if it is there.
    pub fn remove_attribute(self, place: Place, name: &str) {
        if self.is_function() {
            llvm!(LLVMRemoveEnumAttributeAtIndex(self.0, place.index(), attribute_kind(name)));
        } else {
            llvm!(LLVMRemoveCallSiteEnumAttribute(self.0, place.index(), attribute_kind(name)));
        }
    }

    /// Takes a string attribute from a function, if it is there.
    pub fn remove_string_attribute(self, key: &str) {
        let (index, start) = (Place::Function.index(), key.as_ptr().cast());
        llvm!(LLVMRemoveStringAttributeAtIndex(self.0, index, start, key.len() as u32));
    }

    fn attribute(self, place: Place, name: &str) -> Option<LLVMAttributeRef> {
        let found = if self.is_function() {
            llvm!(LLVMGetEnumAttributeAtIndex(self.0, place.index(), attribute_kind(name)))
        } else {
            llvm!(LLVMGetCallSiteEnumAttribute(self.0, place.index(), attribute_kind(name)))
        };
        (!found.is_null()).then_some(found)
    }

    fn attach(self, place: Place, attribute: LLVMAttributeRef) {
        if self.is_function() {
            llvm!(LLVMAddAttributeAtIndex(self.0, place.index(), attribute));
        } else {
            llvm!(LLVMAddCallSiteAttribute(self.0, place.index(), attribute));
        }
    }
}

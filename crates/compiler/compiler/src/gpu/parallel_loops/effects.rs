//! Mod/ref analysis: what an instruction does besides giving a value, and which object in memory a
//! pointer leads to. It holds for launches whose buffers are apart.
//!
//! `item` is the IR of one work-item, whose only parameter points to the kernel's packed arguments.

use std::collections::HashMap;

use sluice_abi::program::Kernel;

use crate::Primitive;
use crate::gpu::buffers::loads_of_buffers;
use crate::gpu::pointers::{is_private, underlying_object};
use crate::gpu::shared_memory::is_dynamic_shared;
use crate::ir::{Opcode, Place, Value, space};
use crate::local_variables::DYNAMIC_SHARED_BYTES;
use crate::lower::gpu_rounding::is_veil;

/// What an instruction does. All but the last may be done by every lane in place of one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Nothing, and its value follows from its operands and the work-item's ids.
    None,
    Load(Value),
    Store(Value),
    /// A `memset`, or a `memcpy` if it has a source.
    Fill {
        to: Value,
        from: Option<Value>,
    },
    /// It starts or ends the lifetime of a private array.
    Lifetime,
    /// Anything else, such as an atomic update, inline assembly or a read of the lane's number.
    Other,
}

impl Effect {
    pub fn of(instruction: Value) -> Self {
        use Opcode::*;
        match instruction.opcode() {
            Some(LLVMLoad | LLVMStore) if instruction.is_volatile() || instruction.is_atomic() => {
                Self::Other
            }
            Some(LLVMLoad) => Self::Load(instruction.operand(0)),
            Some(LLVMStore) => Self::Store(instruction.operand(1)),
            Some(LLVMCall) => Self::of_call(instruction),
            _ if uses_memory(instruction) => Self::Other,
            _ => Self::None,
        }
    }

    /// The pointer through which it reads.
    pub fn source(self) -> Option<Value> {
        match self {
            Self::Load(from) | Self::Fill { from: Some(from), .. } => Some(from),
            _ => None,
        }
    }

    /// The pointer through which it writes.
    pub fn destination(self) -> Option<Value> {
        match self {
            Self::Store(to) | Self::Fill { to, .. } => Some(to),
            _ => None,
        }
    }

    fn of_call(call: Value) -> Self {
        let Some(callee) = call.called_function() else { return Self::Other };
        let is_volatile = || !call.operand(3).is_zero();
        // `memmove` is not among these, since a second one would move the bytes further.
        let is_pure = match callee.intrinsic_name().as_deref() {
            Some("llvm.memcpy") if !is_volatile() => {
                return Self::Fill { to: call.operand(0), from: Some(call.operand(1)) };
            }
            Some("llvm.memset") if !is_volatile() => {
                return Self::Fill { to: call.operand(0), from: None };
            }
            Some(_) if call.is_lifetime_marker() => return Self::Lifetime,
            Some("llvm.assume" | "llvm.experimental.noalias.scope.decl" | DYNAMIC_SHARED_BYTES) => {
                true
            }
            Some(name) => {
                let may_differ_by_lane = name.starts_with("llvm.nvvm.read.ptx.sreg.")
                    || callee.has_attribute(Place::Function, "convergent");
                !may_differ_by_lane && !uses_memory(call)
            }
            None if callee.is_declaration() => {
                let is_id = |it: Primitive| it.is_pure() && !it.needs_sub_group();
                is_veil(callee) || Primitive::of_function(callee).is_some_and(is_id)
            }
            None => is_self_contained(callee),
        };
        if is_pure { Self::None } else { Self::Other }
    }
}

fn uses_memory(instruction: Value) -> bool {
    instruction.has_side_effects() || instruction.may_read_memory()
}

/// Whether `function` uses no memory but its own variables and constants.
fn is_self_contained(function: Value) -> bool {
    function.instructions().into_iter().map(Effect::of).all(|effect| {
        effect != Effect::Other
            && effect.source().is_none_or(|from| is_private(from) || is_constant(from))
            && effect.destination().is_none_or(is_private)
    })
}

fn is_constant(pointer: Value) -> bool {
    pointer.ty().address_space() == space::CONSTANT
}

/// Memory that shares no byte with any other object, unless both are only read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Object {
    /// The buffer whose address is at this offset in the packed arguments.
    Buffer(u32),
    /// A `local` or program-scope variable.
    Variable(Value),
    /// All `local` arguments, and any variables that are too large for static shared memory.
    DynamicLocal,
    /// All private arrays. Each lane has a copy of its own.
    Private,
    /// The packed arguments, and all `constant` memory.
    ReadOnly,
}

/// Finds the objects of one work-item's pointers.
pub struct Objects {
    arguments: Value,
    buffers: HashMap<Value, u32>,
}

impl Objects {
    pub fn of(item: Value, kernel: &Kernel) -> Self {
        let buffers = loads_of_buffers(item, kernel).into_iter();
        let buffers = buffers.map(|(load, argument)| (load, argument.offset)).collect();
        Self { arguments: item.parameters()[0], buffers }
    }

    /// The object that `pointer` leads into, unless it might be any.
    pub fn find(&self, pointer: Value) -> Option<Object> {
        if is_constant(pointer) {
            return Some(Object::ReadOnly);
        }
        let root = underlying_object(pointer)?;
        Some(if root == self.arguments {
            Object::ReadOnly
        } else if root.is(Opcode::LLVMAlloca) {
            Object::Private
        } else if is_dynamic_shared(root)
            || Primitive::called_by(root) == Some(Primitive::LocalArguments)
        {
            Object::DynamicLocal
        } else if root.is_variable() {
            Object::Variable(root)
        } else {
            Object::Buffer(*self.buffers.get(&root)?)
        })
    }
}

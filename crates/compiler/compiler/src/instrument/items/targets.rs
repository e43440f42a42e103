//! Which shared memory an access may reach, and whether it stays within the work-item's own
//! element.
//!
//! A pointer's *roots* are the pointers that it may be derived from. Its *extent* has its offset in
//! the object that it points into, and that object's size and number.

use sluice_abi::item_checks::Target;
use sluice_abi::program::Kernel;

use super::parts::Part;
use crate::Primitive;
use crate::instrument::access::{Access, UNCHECKED};
use crate::instrument::calls::is_check;
use crate::instrument::provenance::{Extent, Origin, roots};
use crate::ir::{Module, OffsetTerm, Opcode, Value, space};

/// The memory that a pointer may point into, of that which work-items share and may write.
pub struct Reach {
    pub may_be_local: bool,
    /// Where its roots in global memory come from.
    global: Vec<Origin>,
    /// Where its root comes from, if it has only one.
    only: Option<Origin>,
}

impl Reach {
    pub fn of(pointer: Value, item: Value) -> Self {
        let roots = roots(pointer);
        let only = (roots.len() == 1).then(|| Origin::of(roots[0], item));
        let mut reach = Self { may_be_local: false, global: Vec::new(), only };
        for root in roots {
            let (origin, space) = (Origin::of(root, item), root.ty().address_space());
            let is_any =
                space == space::GENERIC && matches!(origin, Origin::Unknown | Origin::Argument(_));
            let is_written = !root.is_variable() || !root.is_read_only();
            if !matches!(origin, Origin::Null | Origin::Internal) && !is_group_slots(root) {
                reach.may_be_local |= is_any || space == space::LOCAL;
                reach
                    .global
                    .extend((is_any || space == space::GLOBAL && is_written).then_some(origin));
            }
        }
        reach
    }

    pub fn may_be_global(&self) -> bool {
        !self.global.is_empty()
    }

    /// A program-scope variable is left out unless it is the only root.
    pub fn targets(&self, extent: Extent) -> Vec<Target> {
        let target = |origin: &Origin| match *origin {
            Origin::Argument(offset) => Some(Target::Argument(offset)),
            Origin::Declared => {
                let object = u64::from(extent.object.as_uint()? as u32);
                Some(Target::Variable { object, bytes: extent.size.as_uint()? })
            }
            _ => Some(Target::Unknown),
        };
        let local = self.may_be_local.then_some(Target::Local);
        self.global.iter().filter_map(target).chain(local).collect()
    }

    /// The number of the object, if it is always the same variable or argument of `kernel`.
    pub fn object(&self, extent: Extent, kernel: &Kernel, first_object: u64) -> Option<u32> {
        let Origin::Argument(offset) = self.only? else {
            return extent.object.as_uint().map(|object| object as u32);
        };
        let index = kernel.arguments.iter().position(|argument| argument.offset == offset)?;
        Some(first_object as u32 + index as u32)
    }
}

/// Whether `root` is the local memory of the work-group functions, which is Sluice's own.
pub fn is_group_slots(root: Value) -> bool {
    Primitive::called_by(root) == Some(Primitive::GroupSlots)
}

/// Whether each write to local memory is reported. One by a function that is not inlined is not,
/// nor one that reads from a pipe, nor a copy whose length varies.
pub fn sees_all_local_writes(item: Value) -> bool {
    let is_local =
        |pointer: Value| pointer.ty().is_pointer() && Reach::of(pointer, item).may_be_local;
    // The library's own generic pointers are to its descriptors, which are not in local memory.
    let is_named_local = |pointer: Value| {
        let is_local = |it: &Value| it.ty().address_space() == space::LOCAL && !is_group_slots(*it);
        pointer.ty().is_pointer() && roots(pointer).iter().any(is_local)
    };
    let hides_write = |instruction: Value| {
        if instruction.metadata(UNCHECKED).is_some() {
            return !instruction.is(Opcode::LLVMLoad)
                && instruction.operands().into_iter().any(is_named_local);
        }
        let is_fixed = || instruction.operand(2).is_constant();
        instruction.is(Opcode::LLVMCall)
            && (Access::all_of(instruction).is_empty() || !is_fixed())
            && instruction.has_side_effects()
            && !instruction.called_function().is_some_and(is_check)
            && instruction.arguments().into_iter().any(is_local)
    };
    !item.instructions().into_iter().any(hides_write)
}

/// The size of an argument's elements, if `part` of the access through `pointer` lies within the
/// one whose index is `get_global_id(0)`.
pub fn own_element(mut pointer: Value, part: &Part, item: Value, module: &Module) -> Option<u64> {
    let (mut element, mut end) = (None, part.offset + part.bytes);
    loop {
        match pointer.opcode() {
            Some(Opcode::LLVMAddrSpaceCast) => {}
            Some(Opcode::LLVMGetElementPtr) => {
                for term in module.layout().offset_terms(pointer) {
                    match term {
                        OffsetTerm::Field(start) => end = end.checked_add(start)?,
                        OffsetTerm::Scaled(index, size)
                            if element.is_none() && is_global_id(index) =>
                        {
                            element = Some(size);
                        }
                        OffsetTerm::Scaled(index, size) => {
                            end = end.checked_add(index.as_uint()?.checked_mul(size)?)?;
                        }
                    }
                }
            }
            _ => break,
        }
        pointer = pointer.operand(0);
    }
    element.filter(|&size| end <= size && matches!(Origin::of(pointer, item), Origin::Argument(_)))
}

/// Whether `value` is `get_global_id(0)`, for ids that fit an `int`.
fn is_global_id(value: Value) -> bool {
    match value.opcode() {
        Some(Opcode::LLVMTrunc | Opcode::LLVMSExt | Opcode::LLVMZExt) => {
            value.ty().bits() >= u32::BITS && is_global_id(value.operand(0))
        }
        _ => Primitive::called_by(value) == Some(Primitive::GlobalId(0)),
    }
}

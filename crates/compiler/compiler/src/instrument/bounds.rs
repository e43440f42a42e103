//! Bounds checking for `sluice check`: an access outside the object that its pointer was derived
//! from is reported to the device, and skipped.
//!
//! Each pointer has an *extent*: its offset in that object, and the object's size and number. The
//! code is later vectorised across work-items, one in each *lane*.
//!
//! A *site* is the number of a source location in `Tables`. A pointer's *roots* are the pointers
//! that it may be derived from. A *primitive* is a call of an undefined function that stands for a
//! built-in, such as `get_local_id` or `barrier`, until a back end replaces it. `AllBelow` tests an
//! offset against a limit in all lanes at once.

use super::access::{Access, only_if};
use super::calls::Call;
use super::provenance::{Extent, roots};
use super::tables::Tables;
use crate::Primitive;
use crate::ir::{Builder, IntPredicate, Module, Opcode, Type, Value};

/// Guards the accesses of one item function, which is the code of one work-item.
pub struct BoundsChecker<'a> {
    module: &'a Module,
    /// Whether a report gives the global id in each dimension. The vectoriser chooses its dimension
    /// by which ids the kernel uses, so a check must not ask for any other.
    has_id: [bool; 3],
}

impl<'a> BoundsChecker<'a> {
    pub fn new(module: &'a Module, item: Value) -> Self {
        let asked: Vec<_> =
            item.instructions().into_iter().filter_map(Primitive::called_by).collect();
        let has_id = |dim| {
            dim == 0
                || [Primitive::GlobalId(dim), Primitive::LocalId(dim)]
                    .iter()
                    .any(|id| asked.contains(id))
        };
        Self { module, has_id: std::array::from_fn(has_id) }
    }

    /// Makes `access` conditional on its bounds. Returns it, and its copy if it got a second path.
    pub fn guard(&self, access: Access, extent: Extent, tables: &mut Tables) -> Vec<Access> {
        use IntPredicate::*;
        let (instruction, Extent { offset, size, object }) = (access.instruction, extent);
        let builder = Builder::before(instruction);
        let (zero, bytes) = (Value::u64(0), access.bytes(&builder, self.module.layout()));
        // The limit is uniform and loop-invariant, so the test costs one comparison.
        let limit = builder.sub(builder.add(size, Value::u64(1)), bytes);
        let limit = builder.select(builder.icmp(LLVMIntULE, bytes, size), limit, zero);
        let fits = builder
            .or(builder.icmp(LLVMIntULT, offset, limit), builder.icmp(LLVMIntEQ, bytes, zero));
        if extent.is_unbounded() || fits == Value::bool(true) {
            return vec![access];
        }
        let site = tables.site(instruction, access.mode);
        let mut accesses = vec![access];
        if !fits.is_constant() && needs_unmasked_path(access) {
            let all_fit = all_below(self.module, &builder, offset, limit);
            only_if(all_fit, instruction, |builder| {
                accesses.push(access.copy(builder));
                accesses[1].instruction
            });
        }
        let guarded = accesses[accesses.len() - 1].instruction;
        only_if(fits, guarded, |builder| {
            let id = |dim| match self.has_id[dim] {
                true => Primitive::GlobalId(dim).ask(self.module, builder),
                false => zero,
            };
            let arguments = [site, offset, size, object, bytes, id(0), id(1), id(2)];
            let call = Call::Fault.make(self.module, builder, &arguments);
            if guarded.is_used() { skipped_result(builder, guarded) } else { call }
        });
        accesses
    }
}

/// Whether `value` is below `limit` in all lanes. Both are `i64`.
pub fn all_below(module: &Module, builder: &Builder, value: Value, limit: Value) -> Value {
    let ty = Type::bool().function(&[Type::i64(); 2]);
    builder.call(Primitive::AllBelow.declare_pure(module, ty), &[value, limit])
}

/// Vector code is much faster with no mask, so an access usually gets a path for when all lanes
/// fit. The test for a private array must stay plain, to fold when its loop is unrolled.
fn needs_unmasked_path(access: Access) -> bool {
    !access.instruction.is(Opcode::LLVMCall)
        && !access.mode.is_atomic
        && !roots(access.pointer()).iter().any(|root| root.is(Opcode::LLVMAlloca))
}

/// The result of a skipped access. A read gives 0. A compare-and-swap succeeds, since the program
/// would otherwise retry for ever.
fn skipped_result(builder: &Builder, instruction: Value) -> Value {
    let zero = instruction.ty().zero();
    if !instruction.is(Opcode::LLVMAtomicCmpXchg) {
        return zero;
    }
    let found = builder.insert_value(zero, instruction.operand(1), 0);
    builder.insert_value(found, Value::bool(true), 1)
}

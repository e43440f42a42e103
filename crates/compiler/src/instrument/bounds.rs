//! Skips, and reports, each access that is outside the object that its pointer was made from.

use super::access::{Access, only_if};
use super::calls::Call;
use super::provenance::Extent;
use super::tables::Tables;
use crate::Primitive;
use crate::ir::{Builder, IntPredicate, Module, Opcode, Value};

pub fn guard(module: &Module, access: Access, extent: Extent, tables: &mut Tables) {
    use IntPredicate::*;
    let (instruction, Extent { offset, size, object }) = (access.instruction, extent);
    if extent.is_unbounded() {
        return;
    }
    let builder = Builder::before(instruction);
    let (zero, bytes) = (Value::u64(0), access.bytes(&builder, module.layout()));
    // All but the last comparison is the same for every work-item, and leaves the loops.
    let starts = builder.sub(builder.add(size, Value::u64(1)), bytes);
    let starts = builder.select(builder.icmp(LLVMIntULE, bytes, size), starts, zero);
    let fits = builder.icmp(LLVMIntULT, offset, starts);
    let fits = builder.or(fits, builder.icmp(LLVMIntEQ, bytes, zero));
    if fits == Value::bool(true) {
        return;
    }
    let site = tables.site(instruction, access.mode);
    only_if(fits, instruction, |builder| {
        let [x, y, z] = [0, 1, 2].map(|dim| Primitive::GlobalId(dim).ask(module, builder));
        let call = Call::Fault.make(module, builder, &[site, offset, size, object, bytes, x, y, z]);
        if instruction.is_used() { stand_in(builder, instruction) } else { call }
    });
}

/// A skipped read gives 0. A skipped exchange succeeds, since the program would try for ever.
fn stand_in(builder: &Builder, instruction: Value) -> Value {
    let zero = instruction.ty().zero();
    if !instruction.is(Opcode::LLVMAtomicCmpXchg) {
        return zero;
    }
    let found = builder.insert_value(zero, instruction.operand(1), 0);
    builder.insert_value(found, Value::bool(true), 1)
}

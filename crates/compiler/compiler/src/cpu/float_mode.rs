//! Runs a kernel's entry with subnormal numbers flushed to zero, by setting two bits of x86's
//! control register, MXCSR. The entry restores the register itself, so whichever thread calls it,
//! the application's included, is left as it was.

use super::build::stack_slot;
use crate::ir::{Builder, Opcode, Type, Value};

/// "Flush to zero", for results, and "denormals are zero", for operands.
const FLUSH_BITS: u32 = 1 << 15 | 1 << 6;

/// Makes `entry` flush. All its arithmetic must be in the functions that it calls, since LLVM would
/// move arithmetic past the change of mode.
pub fn flush_during(entry: Value) {
    let builder = &Builder::at_start(entry);
    let [saved, flushing] = [(); 2].map(|()| stack_slot(builder, Type::i32(), 4));
    let set = |builder: &Builder, mode| builder.intrinsic("llvm.x86.sse.ldmxcsr", &[], &[mode]);
    builder.intrinsic("llvm.x86.sse.stmxcsr", &[], &[saved]);
    let mode = builder.or(builder.load(Type::i32(), saved, 4), Value::u32(FLUSH_BITS));
    builder.store(mode, flushing, 4);
    set(builder, flushing);
    for exit in entry.instructions().into_iter().filter(|it| it.is(Opcode::LLVMRet)) {
        set(&Builder::before(exit), saved);
    }
}

//! Methods of LLVM values that inspect loads, stores and their addresses.

use super::{Opcode, Type, Value};

impl Value {
    /// The pointer operand, if it is a load, a store or an atomic update.
    pub fn address(self) -> Option<Value> {
        use Opcode::*;
        match self.opcode()? {
            LLVMLoad | LLVMAtomicRMW | LLVMAtomicCmpXchg => Some(self.operand(0)),
            LLVMStore => Some(self.operand(1)),
            _ => None,
        }
    }

    /// What a store writes, or else the value itself.
    pub fn moved(self) -> Value {
        if self.is(Opcode::LLVMStore) { self.operand(0) } else { self }
    }

    /// How many components the [`moved`](Self::moved) value has.
    pub fn length(self) -> u32 {
        self.moved().ty().components()
    }

    /// Says that the memory which a load reads does not change while the code runs.
    pub fn set_invariant(self) {
        self.set_metadata("invariant.load", Value::node(&[]));
    }

    /// Whether an instruction is such a load.
    pub fn is_invariant(self) -> bool {
        self.metadata("invariant.load").is_some()
    }

    /// What a pointer is a constant number of bytes from, and that number.
    pub fn base_and_offset(self) -> (Value, i64) {
        if self.is(Opcode::LLVMGetElementPtr)
            && self.gep_source_type() == Type::i8()
            && let Some(step) = self.operand(1).as_int()
        {
            let (base, offset) = self.operand(0).base_and_offset();
            return (base, offset + step);
        }
        (self, 0)
    }
}

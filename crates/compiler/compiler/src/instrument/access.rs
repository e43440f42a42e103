//! Finds the memory accesses that an instruction makes, and makes an instruction conditional. The
//! checks of `sluice check` are built from these two.

use sluice_abi::checks::Mode;

use crate::ir::{Builder, Layout, Opcode, Type, Value};

/// The metadata of an instruction that is not checked.
pub const UNCHECKED: &str = "sluice.unchecked";

/// One pointer operand of a load, store, atomic, copy or fill.
#[derive(Clone, Copy)]
pub struct Access {
    pub instruction: Value,
    pub operand: usize,
    pub mode: Mode,
}

impl Access {
    /// The accesses that `instruction` makes. A `memcpy` makes two.
    pub fn all_of(instruction: Value) -> Vec<Self> {
        use Opcode::*;
        let callee = instruction.called_function().and_then(Value::intrinsic_name);
        let operands: &[(usize, bool)] = match instruction.opcode() {
            _ if instruction.metadata(UNCHECKED).is_some() => &[],
            Some(LLVMLoad) => &[(0, false)],
            Some(LLVMStore) => &[(1, true)],
            Some(LLVMAtomicRMW | LLVMAtomicCmpXchg) => &[(0, true)],
            _ if instruction.is_copy() => &[(1, false), (0, true)],
            _ if callee.as_deref() == Some("llvm.memset") => &[(0, true)],
            _ => &[],
        };
        let is_atomic = instruction.is_atomic();
        let access =
            |&(operand, writes)| Self { instruction, operand, mode: Mode { writes, is_atomic } };
        operands.iter().map(access).collect()
    }

    pub fn pointer(self) -> Value {
        self.instruction.operand(self.operand)
    }

    /// The same access again, by a new instruction.
    pub fn copy(self, builder: &Builder) -> Self {
        Self { instruction: builder.insert(self.instruction.copy()), ..self }
    }

    /// How many bytes it touches, as `i64`.
    pub fn bytes(self, builder: &Builder, layout: Layout) -> Value {
        let Self { instruction, .. } = self;
        let moved = match instruction.opcode() {
            Some(Opcode::LLVMCall) => return builder.zext(instruction.operand(2), Type::i64()),
            Some(Opcode::LLVMLoad) => instruction,
            Some(Opcode::LLVMStore) => instruction.operand(0),
            _ => instruction.operand(1),
        };
        Value::u64(layout.store_size(moved.ty()))
    }
}

/// Splits the block so that `instruction` runs only if `condition` holds. `otherwise` builds the
/// other side of the branch, and returns the value that replaces the instruction's result there.
pub fn only_if(condition: Value, instruction: Value, otherwise: impl FnOnce(&Builder) -> Value) {
    let before = instruction.block();
    let usual = instruction.split_before();
    let after = instruction.next().expect("it ends no block").split_before();
    let other = before.function().append_block("");
    before.terminator().expect("splitting ends a block").erase();

    let builder = Builder::at_end(before);
    builder.locate_at(instruction);
    builder.branch(condition, usual, other);
    builder.move_to_end(other);
    let stand_in = otherwise(&builder);
    builder.jump(after);
    if instruction.is_used() {
        builder.move_before(after.first().expect("splitting leaves no block empty"));
        let result = builder.phi(instruction.ty());
        instruction.replace_uses_with(result);
        result.add_incoming(instruction, usual);
        result.add_incoming(stand_in, other);
    }
}

/// Makes a call run only if `condition` holds. A result that is used is 0 otherwise.
pub fn skip_unless(condition: Value, call: Value) {
    if condition.is_zero() && !call.is_used() {
        call.erase();
    } else if condition != Value::bool(true) {
        only_if(condition, call, |_| if call.is_used() { call.ty().zero() } else { call });
    }
}

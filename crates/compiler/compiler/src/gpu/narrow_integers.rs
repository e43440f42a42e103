//! Keeps the wrap-around of `char` and `short` indices, which two later optimisers lose.
//!
//! Both take `a[(uchar)(i + 1)]` to lie one element after `a[i]`, although it is `a[0]` when `i` is
//! 255. LLVM 22's straight-line strength reduction does so for an index that is sign-extended to
//! 64 bits in one step. NVIDIA's assembler, as of CUDA 13.0, does so for a 16-bit addition that is
//! then extended. So narrow sums are made in 32 bits, and extensions go by way of 32 bits.

use crate::ir::{Builder, Module, Opcode, Type, Value};

/// Rewrites an optimised module whose arithmetic is scalar. Any later `instcombine` would undo it.
pub fn widen(module: &Module) {
    for extension in module.definitions().into_iter().flat_map(Value::instructions) {
        let is_signed = extension.is(Opcode::LLVMSExt);
        if !is_signed && !extension.is(Opcode::LLVMZExt) || !extension.ty().is_int() {
            continue;
        }
        let narrow = extension.operand(0);
        if matches!(narrow.ty().bits(), 8 | 16) && extension.ty().bits() >= 32 {
            let builder = Builder::before(extension);
            let word = extend_to_word(&builder, narrow, is_signed);
            extension.replace_with(builder.resize(word, extension.ty(), is_signed));
        }
    }
}

fn extend_to_word(builder: &Builder, narrow: Value, is_signed: bool) -> Value {
    let word = Type::i32();
    let cannot_wrap =
        if is_signed { narrow.has_no_signed_wrap() } else { narrow.has_no_unsigned_wrap() };
    let Some(opcode @ (Opcode::LLVMAdd | Opcode::LLVMSub)) =
        narrow.opcode().filter(|_| !cannot_wrap)
    else {
        return builder.resize(narrow, word, is_signed);
    };
    let [left, right] = [0, 1].map(|index| builder.zext(narrow.operand(index), word));
    let sum = builder.binary(opcode, left, right);
    let spare_bits = Value::u32(32 - narrow.ty().bits());
    let shift_back = if is_signed { Opcode::LLVMAShr } else { Opcode::LLVMLShr };
    builder.binary(shift_back, builder.shl(sum, spare_bits), spare_bits)
}

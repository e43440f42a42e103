//! Splits `memcpy` and `memset` of whole structs and arrays, so that they become wide accesses.

use crate::ir::{Builder, Module, Place, Value};

/// Cuts copies and fills of a known size into pieces that the code generator moves in wide
/// accesses. It moves anything larger than a piece one byte at a time.
pub fn split(module: &Module) {
    const PIECE: u64 = 64;
    const LARGEST: u64 = 32 * PIECE;
    for function in module.functions() {
        let pointers = match function.intrinsic_name().as_deref() {
            Some("llvm.memcpy") => 2,
            Some("llvm.memset") => 1,
            _ => continue,
        };
        for call in function.calls() {
            let Some(bytes @ PIECE..=LARGEST) = call.operand(2).as_uint() else { continue };
            let builder = Builder::before(call);
            for start in (0..bytes).step_by(PIECE as usize) {
                let piece = call.copy();
                for index in 0..pointers {
                    let align = call.int_attribute(Place::Parameter(index), "align").unwrap_or(1);
                    piece.remove_attribute(Place::Parameter(index), "dereferenceable");
                    piece.add_int_attribute(Place::Parameter(index), "align", align.min(PIECE));
                    piece
                        .set_operand(index, builder.offset(call.operand(index), Value::u64(start)));
                }
                let length = PIECE.min(bytes - start).cast_signed();
                piece.set_operand(2, call.operand(2).ty().const_int(length));
                builder.insert(piece);
            }
            call.erase();
        }
    }
}

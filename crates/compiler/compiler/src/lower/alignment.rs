//! Aligns private and `local` variables.
//!
//! A device aligns the memory that holds them to [`MEMORY_ALIGN`], and no further. A variable that
//! asks for more gets that much spare room, and its address is rounded up at run time.

use sluice_abi::launch::MEMORY_ALIGN;

use crate::ir::{Builder, Linkage, Module, Opcode, Type, Value, space};
use crate::local_variables;

/// The widest access of a GPU, which faults if it is not aligned. Kernels read arrays of scalars
/// through pointers to vectors, and seldom say that the array must suit those.
const VECTOR_ALIGN: u32 = 16;

/// Aligns the variables of every function. It comes late, since a variable whose address is
/// computed can no longer be kept in registers.
pub fn align_variables(module: &Module) {
    for function in module.definitions() {
        let arrays = function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMAlloca));
        for array in arrays {
            if let Some(padded) = align_or_pad(module, array, array.allocated_type()) {
                let builder = Builder::before(array);
                let start = builder.alloca(padded, MEMORY_ALIGN);
                let markers = array.users().into_iter().filter(|user| user.is_lifetime_marker());
                markers.for_each(|marker| marker.replace_operand(array, start));
                array.replace_with(round_up(&builder, start, array.alignment()));
            }
        }
        for variable in local_variables::used_by(module, function) {
            if let Some(padded) = align_or_pad(module, variable, variable.value_type()) {
                let start = module.add_variable(&variable.name(), padded, space::LOCAL);
                start.set_initializer(padded.undef());
                start.set_linkage(Linkage::LLVMInternalLinkage);
                start.set_alignment(MEMORY_ALIGN);
                let address = round_up(&Builder::at_start(function), start, variable.alignment());
                local_variables::replace_in(function, variable, address);
            }
        }
    }
}

/// Aligns `variable`, which holds a `ty`, for vectors. If it is over-aligned, returns a type that
/// is large enough to hold it at any offset that rounding up may give.
fn align_or_pad(module: &Module, variable: Value, ty: Type) -> Option<Type> {
    let bytes = module.layout().size(ty);
    if bytes >= VECTOR_ALIGN.into() {
        variable
            .set_alignment(variable.alignment().max(module.layout().align(ty)).max(VECTOR_ALIGN));
    }
    let spare = variable.alignment().checked_sub(MEMORY_ALIGN).filter(|&spare| spare > 0)?;
    Some(Type::i8().array(bytes + u64::from(spare)))
}

/// The first address from `start` on that is a multiple of `align`.
pub fn round_up(builder: &Builder, start: Value, align: u32) -> Value {
    // The builder would fold these into a constant expression, which no relocation can express.
    let address = builder.freeze(builder.ptrtoint(start, Type::i64()));
    let gap = builder.and(builder.sub(Value::u64(0), address), Value::u64((align - 1).into()));
    builder.offset(start, gap)
}

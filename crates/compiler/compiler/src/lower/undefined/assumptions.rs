//! Removes the attributes and metadata with which Clang lets LLVM assume things that real kernels
//! violate: that values are initialised and finite, that pointers stay in bounds, and strict
//! aliasing.

use crate::ir::{Opcode, Place, Value};

/// The attributes to remove from arguments and results.
const ATTRIBUTES: [&str; 2] = [
    // Every work-item passes a value to a broadcast or a shuffle, but only one need have set it.
    "noundef",
    // Programs built with `-cl-fast-relaxed-math` still start a minimum from `INFINITY`.
    "nofpclass",
];

const FUNCTION_ATTRIBUTES: [&str; 2] = ["no-infs-fp-math", "no-nans-fp-math"];

/// The metadata to remove from loads, stores and copies.
const METADATA: [&str; 4] = [
    "noundef",
    // A `bool` in memory may be any byte, such as one of a struct that the host filled.
    "range",
    // Type-based alias analysis. Kernels read one buffer as several types all the time.
    "tbaa",
    "tbaa.struct",
];

/// Removes these assumptions from a function, whether declared or defined.
pub fn remove(function: Value) {
    // The attributes of LLVM's intrinsics are fixed, and are true.
    if function.is_intrinsic() {
        return;
    }
    remove_attributes(function, function.value_type().parameters().len());
    FUNCTION_ATTRIBUTES.into_iter().for_each(|key| function.remove_string_attribute(key));
    for instruction in function.instructions() {
        METADATA.into_iter().for_each(|kind| instruction.remove_metadata(kind));
        instruction.allow_infinities_and_nans();
        if instruction.is(Opcode::LLVMCall) {
            remove_attributes(instruction, instruction.arguments().len());
        } else if instruction.is(Opcode::LLVMGetElementPtr) {
            // A pointer may leave its array and come back, as `p = a - 1` does for indices from 1.
            // An unsigned index may stand for a negative one, as in `middle[get_local_id(0) - 1]`.
            instruction.allow_any_signed_offset();
        }
    }
}

fn remove_attributes(function_or_call: Value, parameters: usize) {
    for place in (0..parameters).map(Place::Parameter).chain([Place::Result]) {
        ATTRIBUTES.into_iter().for_each(|name| function_or_call.remove_attribute(place, name));
    }
}

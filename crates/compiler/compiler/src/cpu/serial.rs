//! *Serial regions*: parts of a kernel that the work-items of a SIMD vector run one at a time, as
//! scalar code.
//!
//! A region is outlined into a function, so that the vectoriser sees one call, which it makes for
//! each lane in turn. The function is inlined again once the code is in loops over work-items.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id`. A *placeholder* is the same for a value that a later stage supplies.

use super::placeholder::Placeholder;
use super::request::Request;
use crate::Primitive;
use crate::ir::{Block, Builder, Place, Value};

const MARK: &str = "sluice.serial";

/// The function of the serial region that `call` runs.
pub fn region_of(call: Value) -> Option<Value> {
    call.called_function().filter(|function| function.string_attribute(MARK).is_some())
}

/// Whether `instruction` asks for an id, a size or an address, which can be done anywhere.
fn is_query(instruction: Value) -> bool {
    Placeholder::called_by(instruction).is_some()
        || Primitive::called_by(instruction)
            .is_some_and(|primitive| primitive.is_pure() && instruction.arguments().is_empty())
}

/// Whether `instruction` can be in a serial region. Only a kernel's own code can call a primitive.
pub fn can_hold(instruction: Value) -> bool {
    is_query(instruction)
        || Primitive::called_by(instruction).is_none_or(|it| it == Primitive::AllBelow)
            && Request::of(instruction).is_none()
}

/// Makes a serial region of `blocks`, which are entered only at the first, and returns its call.
pub fn outline(blocks: &[Block]) -> Option<Value> {
    let function = blocks[0].function();
    let instructions = blocks.iter().flat_map(|block| block.instructions());
    for query in instructions.filter(|&found| is_query(found)) {
        query.replace_with(Builder::at_start(function).insert(query.copy()));
    }
    let call = Block::outline(blocks)?;
    function.forget_scopes();
    call.callee().add_string_attribute(MARK, "");
    call.callee().remove_attribute(Place::Function, "noinline");
    Some(call)
}

/// Inlines the serial regions that `function` runs.
pub fn inline(function: Value) {
    loop {
        let mut calls = function.instructions();
        calls.retain(|&call| region_of(call).is_some());
        if calls.is_empty() {
            return;
        }
        for call in calls {
            assert!(call.inline(), "an outlined function can be inlined");
        }
    }
}

//! Reports link errors: symbols that are still undefined once the built-in functions are linked,
//! and calls whose types differ from their callee's.
//!
//! A *primitive* is a function that stays undefined until a back end replaces its calls, such as
//! the one for a barrier. `printf` is also replaced later.

use super::opaque::Opaque;
use super::print::PRINTF;
use crate::ir::{Module, Value};
use crate::portable::source_name;
use crate::{Error, Primitive, Result};

/// Refuses a program that uses what is not defined, or calls a function with the wrong types.
pub fn all_defined(module: &Module) -> Result<()> {
    let mut messages = Vec::new();
    for value in module.functions().into_iter().chain(module.variables()) {
        if value.is_function() && is_for_back_end(value) {
            continue;
        }
        let symbol = value.name();
        let name = source_name(&symbol);
        if value.is_declaration() && symbol != PRINTF {
            let user = value.users().into_iter().find(|user| user.is_instruction());
            let used = used_in(user);
            messages.push(if symbol.starts_with("_Z") {
                format!("the built-in function `{name}`{used} is not supported")
            } else {
                format!("`{name}`{used} is declared but not defined")
            });
        } else if !value.is_declaration()
            && let Some(call) =
                value.calls().into_iter().find(|call| call.call_type() != value.value_type())
        {
            let used = used_in(Some(call));
            messages.push(format!("`{name}`{used} is declared and defined with different types"));
        }
    }
    messages.dedup();
    if messages.is_empty() { Ok(()) } else { Err(Error::new(messages.join("\nerror: "))) }
}

fn is_for_back_end(function: Value) -> bool {
    function.is_intrinsic()
        || Primitive::of_function(function).is_some()
        || Opaque::of_function(function).is_some()
}

fn used_in(instruction: Option<Value>) -> String {
    let function = instruction.map(|instruction| instruction.block().function().name());
    function.map(|name| format!(", used in `{}`,", source_name(&name))).unwrap_or_default()
}

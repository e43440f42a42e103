//! Lowers inline assembly. Clang takes it to be PTX, so the CPU can run only what is empty.

use super::{item, library};
use crate::ir::{Builder, Module, Type, Value};
use crate::portable::source_name;
use crate::{Error, Result};

/// `mem_fence`, and its flags for local and global memory.
const FENCE: (&str, u32) = ("_Z9mem_fencej", 3);

/// Replaces each statement that has no instructions, which programs use to restrain an optimiser.
/// It must run before the library of built-in functions is linked, as it may call `mem_fence`.
pub fn replace_empty(module: &Module) {
    for call in module.definitions().into_iter().flat_map(Value::instructions) {
        let Some((text, constraints)) = call.called_assembly() else { continue };
        // An operand in memory, marked `*`, breaks the match of outputs to results.
        if !text.trim().is_empty() || constraints.contains('*') {
            continue;
        }
        let builder = Builder::before(call);
        if constraints.contains("~{memory}") {
            library::call(module, &builder, FENCE.0, Type::void(), &[Value::u32(FENCE.1)]);
        }
        if call.ty() == Type::void() {
            call.erase();
        } else {
            call.replace_with(outputs(&builder, call, &constraints));
        }
    }
}

/// The result of empty assembly. An input whose constraint is a number passes to that output.
fn outputs(builder: &Builder, call: Value, constraints: &str) -> Value {
    let inputs = constraints.split(',').filter(|constraint| !constraint.starts_with(['=', '~']));
    let mut result = call.ty().zero();
    for (constraint, input) in inputs.zip(call.arguments()) {
        let Ok(output) = constraint.parse::<u32>() else { continue };
        result =
            if call.ty().is_struct() { builder.insert_value(result, input, output) } else { input };
    }
    result
}

/// Whether `function`, or one that it calls, has a statement of assembly.
pub fn is_reached_from(function: Value) -> bool {
    has_assembly(function) || function.callees().into_iter().any(is_reached_from)
}

fn has_assembly(function: Value) -> bool {
    function.instructions().iter().any(|instruction| instruction.called_assembly().is_some())
}

/// Whether `instruction` is assembly that reads the ids or sizes of a GPU's thread or block.
pub fn reads_gpu_ids(instruction: Value) -> bool {
    let Some((text, _)) = instruction.called_assembly() else { return false };
    ["%tid", "%ntid", "%ctaid", "%nctaid"].iter().any(|name| text.contains(name))
}

/// Refuses any inline assembly that is left once unreachable code has been removed.
pub fn refuse(module: &Module) -> Result<()> {
    let Some(function) = module.definitions().into_iter().find(|&it| has_assembly(it)) else {
        return Ok(());
    };
    let symbol = function.name();
    // The wrapper that runs one work-item of a kernel is named `item::PREFIX` plus the kernel's
    // name.
    let name = source_name(symbol.strip_prefix(item::PREFIX).unwrap_or(&symbol));
    Err(Error::new(format!("`{name}` has inline assembly, which only a GPU can run")))
}

//! Inlines nearly everything into the item functions, deciding bottom-up over the call graph. An
//! *item function* is the code of one work-item of a kernel.
//!
//! A function must be inlined if it reaches a `local` variable or a *primitive*, which is a call,
//! such as for an id or a barrier, that the back end replaces. Assembly that reads an id counts as
//! one. Any other is too, unless the library marks it as a rare path or its copies would be huge.

use std::collections::HashMap;

use super::assembly;
use super::call_graph::CallGraph;
use crate::ir::{Module, Opcode, Place, Type, Value, ValueKind, space};
use crate::{Primitive, Result, limits};

/// A function of at most this many instructions is inlined however often it is called.
const ALWAYS_SMALL: usize = 500;
/// The most instructions that the extra copies of a larger function may add to one caller.
pub const GROWTH_LIMIT: usize = 20_000;
/// The same on the CPU, where a call costs little: one serves a whole vector of work-items.
pub const CPU_GROWTH_LIMIT: usize = 5_000;
/// Each case of a `switch` counts as this many instructions, since each is slow to compile. Image
/// functions have one for each format.
const CASE_SIZE: usize = 20;

/// What is known of a function, counting all that is inlined into it.
#[derive(Clone, Copy, Default)]
struct Summary {
    size: usize,
    /// The longest chain of calls from it, whether inlined or not.
    depth: usize,
    must_inline: bool,
    has_barrier: bool,
    /// Whether it may write memory, or read any that can change.
    uses_memory: bool,
    /// Whether it remains a function of its own.
    is_kept: bool,
}

/// Inlines each function whose extra copies add at most `growth_limit` instructions to a caller.
pub fn run(module: &Module, graph: &CallGraph, growth_limit: usize) -> Result<()> {
    module.run_passes("function(sroa<modify-cfg>,simplifycfg)", None);
    let mut known = HashMap::new();
    for &function in &graph.callees_first {
        let mut summary = summarise(function, &known);
        limits::check_function(function, summary.size, summary.depth)?;
        let is_item = !function.is_used();
        summary.is_kept = is_item
            || !summary.must_inline
                && (function.has_attribute(Place::Function, "noinline")
                    || grows_too_much(function, summary.size, growth_limit));
        for attribute in ["noinline", "alwaysinline"] {
            function.remove_attribute(Place::Function, attribute);
        }
        if summary.has_barrier && !is_item {
            forget_restrict(function);
        }
        if !is_item {
            let attribute = if summary.is_kept { "noinline" } else { "alwaysinline" };
            function.add_attribute(Place::Function, attribute);
        }
        if summary.is_kept && !is_item && !summary.uses_memory {
            // Its calls can then be shared and hoisted, and are uniform if their arguments are.
            for attribute in ["memory", "nounwind", "willreturn"] {
                function.add_attribute(Place::Function, attribute);
            }
        }
        known.insert(function, summary);
    }
    module.run_passes("always-inline,globaldce,function(sroa<modify-cfg>)", None);
    // The code generator calls these by name, and must not get the program's own.
    for name in ["memcpy", "memmove", "memset"] {
        if let Some(function) = module.function(name) {
            function.set_name(&format!("{name}_user"));
        }
    }
    Ok(())
}

fn summarise(function: Value, known: &HashMap<Value, Summary>) -> Summary {
    let mut summary = Summary::default();
    for instruction in function.instructions() {
        let is_switch = instruction.is(Opcode::LLVMSwitch);
        summary.size += if is_switch { CASE_SIZE * instruction.successors().len() } else { 1 };
        summary.must_inline |= instruction.operands().into_iter().any(names_local_variable);
        summary.must_inline |= assembly::reads_gpu_ids(instruction);
        summary.uses_memory |= match instruction.called_function().and_then(|it| known.get(&it)) {
            Some(inner) => inner.uses_memory,
            None => uses_memory(instruction),
        };
        let Some(callee) = instruction.called_function() else { continue };
        instruction.remove_attribute(Place::Function, "noinline");
        summary.depth = summary.depth.max(known.get(&callee).map_or(0, |inner| inner.depth + 1));
        if let Some(inner) = known.get(&callee).filter(|inner| !inner.is_kept) {
            summary.size = summary.size.saturating_add(inner.size);
            summary.must_inline |= inner.must_inline;
            summary.has_barrier |= inner.has_barrier;
        } else if let Some(primitive) = Primitive::of_function(callee) {
            summary.must_inline = true;
            summary.has_barrier |= primitive.is_barrier() || primitive == Primitive::Suspend;
        }
    }
    summary
}

fn uses_memory(instruction: Value) -> bool {
    let is_constant = |pointer: Value| pointer.ty().address_space() == space::CONSTANT;
    instruction.has_side_effects()
        || instruction.may_read_memory() && !instruction.address().is_some_and(is_constant)
}

fn names_local_variable(operand: Value) -> bool {
    match operand.kind() {
        ValueKind::LLVMGlobalVariableValueKind => operand.ty().address_space() == space::LOCAL,
        ValueKind::LLVMConstantExprValueKind => {
            operand.operands().into_iter().any(names_local_variable)
        }
        _ => false,
    }
}

fn grows_too_much(function: Value, size: usize, limit: usize) -> bool {
    let mut copies: HashMap<Value, usize> = HashMap::new();
    for call in function.calls() {
        *copies.entry(call.block().function()).or_default() += 1;
    }
    let extra_copies = copies.into_values().max().unwrap_or(1) - 1;
    // The CPU's vectoriser has no type for a result with arrays or structs in it.
    let is_aggregate = |ty: Type| ty.is_struct() || ty.is_array();
    let result = function.value_type().result();
    let is_nested =
        result.is_array() || result.is_struct() && result.fields().into_iter().any(is_aggregate);
    let limit = if is_nested { GROWTH_LIMIT } else { limit };
    size > ALWAYS_SMALL && size.saturating_mul(extra_copies) > limit
}

/// LLVM takes `restrict` to mean that no call changes the memory, but across a barrier or a
/// wait other work-items do.
fn forget_restrict(function: Value) {
    for index in 0..function.parameters().len() {
        function.remove_attribute(Place::Parameter(index), "noalias");
    }
}

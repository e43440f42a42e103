//! Inlines nearly everything into the item functions.
//!
//! A function that reaches a primitive or a `local` variable must be inlined. Any other is too,
//! unless the library marks it as a rare path or its copies would be huge.

use std::collections::HashMap;

use super::call_graph::CallGraph;
use crate::ir::{Module, Opcode, Place, Value, ValueKind, space};
use crate::{Primitive, Result, limits};

/// A function of at most this many instructions is inlined however often it is called.
const ALWAYS_SMALL: usize = 500;
/// The most instructions that the extra copies of a larger function may add to one caller.
const GROWTH_LIMIT: usize = 20_000;
/// A way out of a `switch` counts as this many instructions, since each is slow to compile. Image
/// functions have one for each format.
const CASE_SIZE: usize = 20;

/// What is known of a function, counting all that is inlined into it.
#[derive(Clone, Copy, Default)]
struct Facts {
    size: usize,
    /// The longest chain of calls from it, whether inlined or not.
    depth: usize,
    must_inline: bool,
    has_barrier: bool,
    stays: bool,
}

pub fn run(module: &Module, graph: &CallGraph) -> Result<()> {
    module.run_passes("function(sroa<modify-cfg>,simplifycfg)", None);
    let mut known = HashMap::new();
    for &function in &graph.callees_first {
        let mut facts = measure(function, &known);
        limits::check_function(function, facts.size, facts.depth)?;
        let is_item = !function.is_used();
        facts.stays = is_item
            || !facts.must_inline
                && (function.has_attribute(Place::Function, "noinline")
                    || grows_too_much(function, facts.size));
        for attribute in ["noinline", "alwaysinline"] {
            function.remove_attribute(Place::Function, attribute);
        }
        if facts.has_barrier && !is_item {
            forget_restrict(function);
        }
        if !is_item {
            let attribute = if facts.stays { "noinline" } else { "alwaysinline" };
            function.add_attribute(Place::Function, attribute);
        }
        known.insert(function, facts);
    }
    module.run_passes("always-inline,globaldce,function(sroa<modify-cfg>)", None);
    // The code generator calls these by name, and must not get the program's own.
    for name in ["memcpy", "memmove", "memset"] {
        module.function(name).inspect(|function| function.set_name(&format!("{name}_user")));
    }
    Ok(())
}

fn measure(function: Value, known: &HashMap<Value, Facts>) -> Facts {
    let mut facts = Facts::default();
    for instruction in function.instructions() {
        let is_switch = instruction.is(Opcode::LLVMSwitch);
        facts.size += if is_switch { CASE_SIZE * instruction.successors().len() } else { 1 };
        facts.must_inline |= instruction.operands().into_iter().any(names_local_variable);
        let Some(callee) = instruction.called_function() else { continue };
        instruction.remove_attribute(Place::Function, "noinline");
        facts.depth = facts.depth.max(known.get(&callee).map_or(0, |inner| inner.depth + 1));
        if let Some(inner) = known.get(&callee).filter(|inner| !inner.stays) {
            facts.size = facts.size.saturating_add(inner.size);
            facts.must_inline |= inner.must_inline;
            facts.has_barrier |= inner.has_barrier;
        } else if let Some(primitive) = Primitive::of_function(callee) {
            facts.must_inline = true;
            facts.has_barrier |= primitive.is_barrier();
        }
    }
    facts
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

fn grows_too_much(function: Value, size: usize) -> bool {
    let mut copies: HashMap<Value, usize> = HashMap::new();
    for call in function.calls() {
        *copies.entry(call.block().function()).or_default() += 1;
    }
    let extra_copies = copies.into_values().max().unwrap_or(1) - 1;
    size > ALWAYS_SMALL && size.saturating_mul(extra_copies) > GROWTH_LIMIT
}

/// LLVM takes `restrict` to mean that no call changes the memory, but across a barrier the other
/// work-items do.
fn forget_restrict(function: Value) {
    for index in 0..function.parameters().len() {
        function.remove_attribute(Place::Parameter(index), "noalias");
    }
}

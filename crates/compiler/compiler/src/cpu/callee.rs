//! What the vectoriser knows of a *helper*: a function that a kernel calls, and that was not
//! inlined.
//!
//! A helper may get a *vector form*, which runs it for all SIMD lanes at once. A value's *shape*
//! says how it differs between those lanes, and a form is made for the shapes of its arguments.

use std::collections::{HashMap, HashSet};

use super::analysis::{Divergence, Linear, Shape};
use super::legality::{Analysis, has_wide_type};
use super::serial;
use super::target::Target;
use crate::ir::{Place, Value};
use crate::lowered::INDIVISIBLE;

/// How the library names a rare path that many lanes may take together.
const RARE_VECTOR_PREFIX: &str = "__sluice_rare_vector_";

/// The helper that `call` calls, if it may get a vector form and is not one of the built-in
/// functions' rare paths. Those have no say in how a kernel is vectorised.
pub fn of(call: Value) -> Option<Value> {
    with_vector_form(call).filter(|helper| !helper.has_attribute(Place::Function, "cold"))
}

/// The helper that `call` calls, if it may get a vector form. Most rare paths get none, since few
/// lanes take them at a time.
pub fn with_vector_form(call: Value) -> Option<Value> {
    let helper = call.called_function().filter(|function| !function.is_declaration())?;
    let mut types = helper.value_type().parameters();
    types.push(call.ty());
    let is_rare = helper.has_attribute(Place::Function, "cold")
        && !helper.name().starts_with(RARE_VECTOR_PREFIX);
    let is_serial =
        serial::region_of(call).is_some() || helper.string_attribute(INDIVISIBLE).is_some();
    let is_exact = call.call_type() == helper.value_type();
    (!is_rare && !is_serial && is_exact && types.into_iter().all(has_wide_type)).then_some(helper)
}

/// The shapes that a vector form may assume of the arguments of `call`. Only the first lane of an
/// argument with a stride is passed, so the form can neither check a speculative stride nor know
/// that the stride does not wrap.
pub fn argument_shapes(call: Value, divergence: &Divergence) -> Vec<Shape> {
    let passed = |argument| match divergence.shape(argument) {
        Shape::Linear(linear) if !linear.is_speculative => {
            Shape::Linear(Linear { no_wrap: linear.stride == 0, ..linear })
        }
        _ => Shape::Varying,
    };
    call.arguments().into_iter().map(passed).collect()
}

/// The most 32-bit words that are live at once in any helper of the analysed code, if it has one.
pub fn most_live_words(target: &Target, analysis: &Analysis) -> Option<u64> {
    let mut work: Vec<_> = analysis.varying().filter_map(|(_, call)| of(call)).collect();
    let (mut seen, mut most) = (HashSet::new(), None);
    while let Some(helper) = work.pop() {
        if seen.insert(helper) {
            most = most.max(Some(live_words(target, helper)));
            work.extend(helper.instructions().into_iter().filter_map(of));
        }
    }
    most
}

/// Estimates register pressure as a linear-scan allocator does: a value is live from where it is
/// made to its last use, with the blocks laid out in a line.
fn live_words(target: &Target, function: Value) -> u64 {
    let blocks = function.reverse_postorder().into_iter();
    let instructions: Vec<_> = blocks.flat_map(|block| block.instructions()).collect();
    let (mut live, mut words, mut most) = (HashMap::new(), 0, 0);
    for instruction in instructions.into_iter().rev() {
        words -= live.remove(&instruction).unwrap_or(0);
        for operand in instruction.operands() {
            if !operand.is_constant() && operand.ty().is_sized() && !live.contains_key(&operand) {
                let size = target.layout.size(operand.ty()).div_ceil(4);
                live.insert(operand, size);
                words += size;
            }
        }
        most = most.max(words);
    }
    most
}

//! Tells the device of each call of `enqueue_kernel` that fails and whose result the program
//! ignores, since that child is lost unseen.
//!
//! The library passes each result through the primitive `Outcome`. Once all is inlined, the uses of
//! that show whether the result matters, even if a helper has returned it or a variable holds it.

use std::collections::HashSet;

use super::library;
use crate::Primitive;
use crate::branches::if_nonzero;
use crate::ir::{Module, Type, Value};

/// Replaces each call of the primitive `Outcome`.
pub fn report_ignored(module: &Module) {
    for outcome in module.function(Primitive::Outcome.name()).map(Value::calls).unwrap_or_default()
    {
        let code = outcome.operand(0);
        if !has_effect(outcome) {
            let (builder, name) = (if_nonzero(code, outcome), Primitive::IgnoredRefusal.name());
            builder.locate_at(outcome);
            library::call(module, &builder, name, Type::void(), &[code]);
        }
        outcome.replace_with(code);
    }
}

/// Whether `value` reaches a branch, a store or a call.
fn has_effect(value: Value) -> bool {
    let (mut seen, mut work) = (HashSet::new(), value.users());
    while let Some(user) = work.pop() {
        if user.has_side_effects() || user.next().is_none() {
            return true;
        }
        if seen.insert(user) {
            work.extend(user.users());
        }
    }
    false
}

//! The `local` variables of an item function, which both back ends lay out alike.

use crate::ir::{Module, Value, space};
use crate::packer::Packer;

/// Those that `function` uses. It then names them only in its own instructions.
pub fn used_by(module: &Module, function: Value) -> Vec<Value> {
    let mut variables = module.variables();
    variables.retain(|it| it.ty().address_space() == space::LOCAL && !it.is_declaration());
    variables.iter().for_each(|variable| variable.expand_constant_users());
    variables.retain(|&variable| users_in(function, variable).next().is_some());
    variables
}

/// The bytes that they take together.
pub fn bytes(module: &Module, function: Value) -> u64 {
    lay_out(module, function, |_, _| ())
}

/// Makes `function` keep each at the `address` of its offset. Returns their [`bytes`].
pub fn place(module: &Module, function: Value, address: impl Fn(u64) -> Value) -> u64 {
    lay_out(module, function, |variable, offset| replace_in(function, variable, address(offset)))
}

/// Makes the instructions of `function` that name `variable` use `address` instead.
pub fn replace_in(function: Value, variable: Value, address: Value) {
    users_in(function, variable).for_each(|user| user.replace_operand(variable, address));
}

fn lay_out(module: &Module, function: Value, visit: impl Fn(Value, u64)) -> u64 {
    let (layout, mut packer) = (module.layout(), Packer::default());
    for variable in used_by(module, function) {
        let ty = variable.value_type();
        visit(variable, packer.add(layout.size(ty), variable.alignment().max(layout.align(ty))));
    }
    packer.end()
}

fn users_in(function: Value, variable: Value) -> impl Iterator<Item = Value> {
    let users = variable.users().into_iter();
    users.filter(move |user| user.is_instruction() && user.block().function() == function)
}

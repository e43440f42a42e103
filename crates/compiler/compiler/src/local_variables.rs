//! Lays out the `local` variables of a kernel one after another, in the same way for both back
//! ends.
//!
//! To LLVM they are globals in the local address space. After inlining, each use is in the one
//! function that holds the code of a kernel's work-item, so each kernel can have its own layout.

use crate::ir::{Module, Value, space};
use crate::packer::Packer;

/// The intrinsic that gives the size of a GPU block's dynamic shared memory.
pub const DYNAMIC_SHARED_BYTES: &str = "llvm.nvvm.read.ptx.sreg.dynamic_smem_size";

/// The `local` variables that `function` uses. Constant expressions that name one are expanded into
/// instructions, so that its uses can be replaced function by function.
pub fn used_by(module: &Module, function: Value) -> Vec<Value> {
    let mut variables = module.variables();
    variables.retain(|it| it.ty().address_space() == space::LOCAL && !it.is_declaration());
    variables.iter().for_each(|variable| variable.expand_constant_users());
    variables.retain(|&variable| users_in(function, variable).next().is_some());
    variables
}

/// The total size of the `local` variables that `function` uses.
pub fn bytes(module: &Module, function: Value) -> u64 {
    lay_out(module, function, |_, _| ())
}

/// Replaces each `local` variable in `function` with the `address` of its offset. Returns their
/// total size.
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

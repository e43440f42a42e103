//! Puts a program's variables in a shared object of their own, when its kernels are compiled on
//! demand. Each *variant*, the code of one kernel for some launches, is another shared object, and
//! all must see the same variables.
//!
//! A variant leaves them undefined. The linker notes each place that needs the address of one, and
//! the runtime fills those in, as a dynamic loader would.
//!
//! Named constants are shared too, since a variable may point to one. They have LLVM's linkage
//! `available_externally`, under which their values are still folded.

use crate::ir::{Linkage, Module, Value, space};

/// Starts the symbol of each shared variable. No name in a source has a dot.
pub const PREFIX: &str = "sluice.variable.";

/// Whether a portable `module` has variables that its kernels may change.
pub fn are_needed(module: &Module) -> bool {
    module.variables().into_iter().any(is_writable)
}

/// Makes a portable `module` refer to the shared variables, in place of defining them.
pub fn import(module: &Module) {
    name_shared(module).into_iter().for_each(Value::define_elsewhere);
}

/// Whether [`import`] has been applied to `value`.
pub fn is_imported(value: Value) -> bool {
    value.linkage() == Linkage::LLVMAvailableExternallyLinkage && value.name().starts_with(PREFIX)
}

/// The variables that variants share. Code that reaches no writable variable needs none, and keeps
/// its own copy of each constant.
pub fn shared(module: &Module) -> Vec<Value> {
    let mut shared = if are_needed(module) { module.variables() } else { Vec::new() };
    shared.retain(|&variable| is_writable(variable) || is_named_constant(variable));
    shared
}

/// Gives the shared variables their symbols, and returns them.
pub fn name_shared(module: &Module) -> Vec<Value> {
    let shared = shared(module);
    shared.iter().for_each(|variable| variable.set_name(&format!("{PREFIX}{}", variable.name())));
    shared
}

fn is_writable(variable: Value) -> bool {
    variable.ty().address_space() == space::GLOBAL
        && !variable.is_declaration()
        && !variable.is_read_only()
}

/// Clang's own constants, such as strings, start with `.` or `__`. A constant that holds an address
/// may be a block, and so belong with that block's code.
fn is_named_constant(variable: Value) -> bool {
    variable.is_read_only()
        && ![".", "__"].iter().any(|start| variable.name().starts_with(start))
        && variable.initializer().is_some_and(|value| !holds_address(value))
}

fn holds_address(constant: Value) -> bool {
    constant.ty().is_pointer() || constant.operands().into_iter().any(holds_address)
}

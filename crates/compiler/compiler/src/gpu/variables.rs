//! Lets all of a program's variants share its variables.
//!
//! Those are in a CUDA module of their own, and one module cannot name what is in another. So a
//! variant reads their addresses from a table, which the host fills in after loading it.

use sluice_abi::gpu::VARIABLE_TABLE;

use super::alignment::DRIVER_ALIGN;
use crate::ir::{Builder, Module, Type, Value, space};
use crate::{local_variables, variables};

/// Whether variants can share the variables of a portable `module`. They cannot if one has to be
/// moved for its alignment, or if a constant that they do not share holds the address of one.
pub fn can_be_shared(module: &Module) -> bool {
    let shared = variables::shared(module);
    let is_known = |&variable: &Value| {
        let mut pending = variable.users();
        while let Some(user) = pending.pop() {
            if user.is_variable() && !shared.contains(&user) {
                return false;
            }
            if !user.is_variable() && !user.is_instruction() {
                pending.extend(user.users());
            }
        }
        variable.alignment() <= DRIVER_ALIGN
    };
    shared.iter().all(is_known)
}

/// Gives the variables of the module that owns them the symbols by which the host finds them.
pub fn export(module: &Module) -> Vec<Value> {
    let shared = variables::name_shared(module);
    shared.iter().for_each(|&variable| variable.set_name(&symbol(variable)));
    shared
}

/// Makes a variant read the address of each imported variable from its table. Returns each offset
/// in that, with the variable's symbol.
pub fn import(module: &Module) -> Vec<(u64, String)> {
    let mut imported = module.variables();
    imported.retain(|variable| variable.name().starts_with(variables::PREFIX));
    if imported.is_empty() {
        return Vec::new();
    }
    let ty = Type::i64().array(imported.len() as u64);
    let table = module.add_variable(VARIABLE_TABLE, ty, space::GLOBAL);
    table.set_initializer(ty.zero());
    table.set_alignment(8);
    let mut references = Vec::new();
    for (offset, &variable) in (0..).step_by(8).zip(&imported) {
        variable.expand_constant_users();
        for function in module.definitions() {
            let builder = Builder::at_start(function);
            let place = builder.offset(table, Value::u64(offset));
            let address = builder.load_invariant(variable.ty(), place, 8);
            local_variables::replace_in(function, variable, address);
        }
        references.push((offset, symbol(variable)));
    }
    module.run_passes("function(dce),globaldce", None);
    references
}

/// A name in PTX can have only letters, digits, `_` and `$`.
fn symbol(variable: Value) -> String {
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || byte == b'_' {
        true => char::from(byte).to_string(),
        false => format!("${byte:02x}"),
    };
    variable.name().bytes().map(escape).collect()
}

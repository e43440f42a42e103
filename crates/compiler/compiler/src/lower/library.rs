//! Links the built-in functions that a program uses.
//!
//! The library is many small bitcode modules that call each other, so this repeats to a fixed
//! point.

use sluice_abi::compile::Target;
use sluice_builtins::Library;

use crate::Result;
use crate::ir::{Builder, Module, Type, Value};

/// Links the modules that define what is undefined, until none is left that could help.
pub fn link(module: &Module, target: &Target) -> Result<()> {
    let library = Library::new(target);
    loop {
        let undefined = module.functions().into_iter().filter(|function| function.is_declaration());
        let mut needed: Vec<&[u8]> = Vec::new();
        for part in undefined.filter_map(|function| library.module_defining(&function.name())) {
            if !needed.iter().any(|&listed| std::ptr::eq(listed, part)) {
                needed.push(part);
            }
        }
        if needed.is_empty() {
            return Ok(());
        }
        for part in needed {
            module.link(Module::lazy(part)?)?;
        }
    }
}

/// Calls a function of the library, to be linked later, whose result has type `to`.
pub fn call(
    module: &Module,
    builder: &Builder,
    name: &str,
    to: Type,
    arguments: &[Value],
) -> Value {
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    builder.call(module.declare(name, to.function(&types)), arguments)
}

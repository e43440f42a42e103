//! Gives calls the faster maths functions that `-cl-unsafe-math-optimizations` allows.
//!
//! The library of built-in functions has such a *relaxed* form, faster and less accurate, of some
//! functions. A call may use it if the call has the fast-math flag `afn` or `arcp`.

use sluice_abi::compile::Target;
use sluice_builtins::Library;

use crate::ir::Module;
use crate::portable::source_name;

/// How the library names the relaxed form of a function.
const PREFIX: &str = "__sluice_relaxed_";

/// Redirects each call that may approximate, if the library has a relaxed form of its callee.
pub fn calls(module: &Module, target: &Target) {
    let library = Library::new(target);
    for function in module.functions().into_iter().filter(|function| function.is_declaration()) {
        let symbol = relaxed_symbol(&function.name());
        let Some(symbol) = symbol.filter(|it| library.module_defining(it).is_some()) else {
            continue;
        };
        for call in function.calls().into_iter().filter(|call| call.may_approximate()) {
            call.replace_operand(function, module.declare(&symbol, function.value_type()));
        }
    }
}

/// The mangled name of the relaxed form of `symbol`, with the same parameters.
fn relaxed_symbol(symbol: &str) -> Option<String> {
    let name = source_name(symbol);
    let parameters = symbol.strip_prefix(&format!("_Z{}{name}", name.len()))?;
    Some(format!("_Z{}{PREFIX}{name}{parameters}", PREFIX.len() + name.len()))
}

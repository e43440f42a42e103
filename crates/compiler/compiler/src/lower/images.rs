//! Inlines the library's image functions, after everything else.
//!
//! Each has the code for every image format, and takes the format as an argument. Where that has
//! become a constant, LLVM's inliner copies only the code for that format. That is far quicker than
//! copying it all and then deleting most of it.

use std::collections::HashMap;

use sluice_abi::image::FORMAT_FUNCTION_PREFIX;

use super::call_graph::CallGraph;
use super::{components, inline};
use crate::Result;
use crate::ir::{Module, Place, Type, Value};

/// Keeps the image functions from being inlined with the rest.
pub fn hold_back(module: &Module) {
    for function in image_functions(module) {
        function.add_attribute(Place::Function, "noinline");
    }
}

/// Computes the coordinates that are passed to them as scalars. They come in vectors of three.
pub fn split_coordinates(module: &Module) {
    let mut coordinates: HashMap<Value, Vec<Value>> = HashMap::new();
    for call in image_functions(module).into_iter().flat_map(Value::calls) {
        let found = call.arguments().into_iter().filter(|it| it.ty().components() == 3);
        coordinates.entry(call.block().function()).or_default().extend(found);
    }
    coordinates.into_iter().for_each(|(function, roots)| components::split(function, roots));
}

/// Inlines them wherever the format is known, and elsewhere by the usual rules.
pub fn inline(module: &Module, items: &[Value]) -> Result<()> {
    let functions = image_functions(module);
    if functions.is_empty() {
        return Ok(());
    }
    // One of them may call another, so inlining it can make a further call with a known format.
    loop {
        let mut calls: Vec<_> = functions.iter().flat_map(|function| function.calls()).collect();
        calls.retain(|&call| has_known_format(call));
        if calls.is_empty() {
            break;
        }
        for call in calls {
            assert!(call.inline(), "a function of the library can be inlined");
        }
    }
    for function in functions {
        function.remove_attribute(Place::Function, "noinline");
    }
    inline::run(module, &CallGraph::new(items)?, inline::GROWTH_LIMIT)
}

fn image_functions(module: &Module) -> Vec<Value> {
    let mut functions = module.definitions();
    functions.retain(|function| function.name().starts_with(FORMAT_FUNCTION_PREFIX));
    functions
}

/// The format is each function's first integer parameter.
fn has_known_format(call: Value) -> bool {
    let format = call.arguments().into_iter().find(|argument| argument.ty() == Type::i32());
    format.is_some_and(Value::is_constant)
}

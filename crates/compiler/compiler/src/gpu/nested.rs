//! Joins a program's kernels and blocks to the device's runtime for child kernels, which is written
//! in OpenCL C. `library/gpu/item.h` in `sluice-builtins` has the other side of each call made
//! here.
//!
//! An *item function*, the IR of one work-item, enqueues by calling *primitives*, which are
//! placeholder functions. It is first inlined into a *body*, which also has the runtime's state for
//! the work-item as a parameter. The primitives then become calls of the runtime, which is inlined
//! too. So when a launch fails, the runtime can end a work-item by a plain return from the body.

use super::warp;
use crate::Primitive;
use crate::ir::{Builder, Linkage, Module, Place, Type, Value};
use crate::lower::library;

const BODY_PREFIX: &str = "body_of_";

/// Calls a function of the runtime, which is linked later.
pub fn call_runtime(
    module: &Module,
    builder: &Builder,
    name: &str,
    to: Type,
    with: &[Value],
) -> Value {
    library::call(module, builder, &format!("__sluice_{name}"), to, with)
}

/// Adds an empty body for `item`, whose parameters are all pointers.
pub fn add_body(module: &Module, item: Value, parameters: usize) -> Value {
    let ty = Type::void().function(&vec![Type::ptr(); parameters]);
    let body = module.add_function(&format!("{BODY_PREFIX}{}", item.name()), ty);
    body.set_linkage(Linkage::LLVMInternalLinkage);
    body.add_attribute(Place::Function, "convergent");
    body
}

/// Inlines `item` into its body, with the argument block that `arguments` gives.
pub fn fill_body(body: Value, item: Value, arguments: impl FnOnce(&Builder) -> Value) {
    let (start, rest) = (body.append_block("entry"), body.append_block(""));
    let builder = Builder::at_end(start);
    let arguments = arguments(&builder);
    builder.jump(rest);
    builder.move_to_end(rest);
    let call = builder.call(item, &[arguments]);
    builder.ret_void();
    call.inline();
}

/// Calls the runtime's function `guard` before each place in `body` where a lane waits for others,
/// if a failed launch can end one of them. The body's primitives for device-side enqueue must not
/// have been replaced.
pub fn guard_warp_waits(module: &Module, body: Value, guard: &str, state: Value) {
    if Primitive::calls_in(body).iter().any(|(_, primitive)| primitive.calls_runtime()) {
        for wait in warp::waits(body) {
            let (builder, lanes) = (Builder::before(wait), wait.operand(0));
            call_runtime(module, &builder, guard, Type::void(), &[state, lanes]);
        }
    }
}

/// Replaces a call of a primitive with one of the runtime.
pub fn pass_to_runtime(module: &Module, call: Value, primitive: Primitive, state: Value) {
    call.replace_with(runtime_form(module, &Builder::before(call), call, primitive, state));
}

/// Calls the runtime's function for `primitive`, with the arguments of `call`.
pub fn runtime_form(
    module: &Module,
    builder: &Builder,
    call: Value,
    primitive: Primitive,
    state: Value,
) -> Value {
    let name = primitive.name().trim_start_matches("__sluice_");
    let with_dimension =
        name.rsplit_once('_').and_then(|(name, dim)| Some((name, Value::u32(dim.parse().ok()?))));
    let (name, arguments) = match with_dimension {
        Some((name, dim)) => (name, vec![state, dim]),
        None => (name, [vec![state], call.arguments()].concat()),
    };
    call_runtime(module, builder, &format!("item_{name}"), call.ty(), &arguments)
}

/// Inlines the linked runtime into the bodies, where leaving an item is then a plain return.
pub fn inline_runtime(module: &Module) {
    inline_all(module, "__sluice_");
    for call in module.function("__sluice_leave_item").map(Value::calls).unwrap_or_default() {
        let block = call.block();
        block.terminator().expect("the block is finished").erase();
        call.erase();
        Builder::at_end(block).ret_void();
    }
    inline_all(module, BODY_PREFIX);
}

fn inline_all(module: &Module, prefix: &str) {
    for function in module.definitions() {
        let is_slow_path = function.has_attribute(Place::Function, "noinline");
        if function.name().starts_with(prefix) && !is_slow_path {
            function.add_attribute(Place::Function, "alwaysinline");
        }
    }
    module.run_passes("always-inline,globaldce", None);
}

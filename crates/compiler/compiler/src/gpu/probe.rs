//! Makes a *probe*: PTX that holds each of a program's statements of inline assembly, and little
//! else. Only NVIDIA's assembler can check them, and a probe takes it far less time than the kernels.
//!
//! A probe that assembles shows that the kernels will. One that does not shows nothing, since a
//! statement may be dead, or may need a register that another declares.

use std::collections::HashSet;

use super::{entry, machine};
use crate::ir::{Builder, Emit, Module, Type, Value};
use crate::lower;

/// The statements of inline assembly in a `module`.
pub fn statements(module: &Module) -> Vec<Value> {
    let instructions = module.definitions().into_iter().flat_map(Value::instructions);
    instructions.filter(|it| it.called_assembly().is_some()).collect()
}

/// The probe for a portable `module`, which is used up. `None` if its code cannot be generated.
pub fn generate(module: Module, capability: u32) -> Option<String> {
    let probe = entry::add(&module, "sluice_probe", &[Type::ptr()]);
    let (builder, memory) = (Builder::at_end(probe.append_block("")), probe.parameters()[0]);
    let is_number = |it: Value| it.as_int().is_some() || it.as_float().is_some();
    let mut seen = HashSet::new();
    for statement in statements(&module) {
        let arguments = statement.arguments();
        let constants: Vec<_> = arguments.iter().map(|&it| is_number(it).then_some(it)).collect();
        if !seen.insert((statement.callee(), constants.clone())) {
            continue;
        }
        // Optimising may copy a statement, which must then not declare any name twice.
        for _ in 0..2 {
            let copy = statement.copy();
            for (index, constant) in constants.iter().enumerate() {
                let any = || builder.load(arguments[index].ty(), memory, 1);
                copy.set_operand(index, constant.unwrap_or_else(any));
            }
            copy.remove_metadata("dbg");
            builder.insert(copy);
            if copy.ty() != Type::void() {
                builder.store(copy, memory, 1).set_volatile(true);
            }
        }
    }
    builder.ret_void();
    lower::keep_only(&module, &[probe]);
    let machine = machine::for_capability(capability).ok()?;
    module.retarget(&machine);
    module.flatten_locations();
    String::from_utf8(machine.emit(&module, Emit::Assembly).ok()?).ok()
}

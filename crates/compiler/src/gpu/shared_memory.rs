//! Where `local` and `constant` things go.

use sluice_abi::gpu::{GPU_MAX_LOCAL_BYTES, GPU_MEETING_BYTES};
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_abi::program::{ArgumentKind, Kernel};

use crate::ir::{Builder, Module, Opcode, Place, Type, Value, space};
use crate::{Error, Result};

/// The start of a block's dynamic shared memory.
pub fn dynamic_shared(module: &Module) -> Value {
    const NAME: &str = "sluice_shared";
    module.variable(NAME).unwrap_or_else(|| {
        let variable = module.add_variable(NAME, Type::i8().array(0), space::LOCAL);
        variable.set_alignment(MEMORY_ALIGN);
        variable
    })
}

/// Adds the runtime's `local` variable for a parent. It is dropped if the parent has no barrier.
pub fn add_meeting(module: &Module) -> Value {
    let ty = Type::i32().array((GPU_MEETING_BYTES / 4).into());
    let variable = module.add_variable("sluice_meeting", ty, space::LOCAL);
    variable.set_initializer(ty.undef());
    variable
}

/// The `local` variables that `function` uses. It then names them only in its own instructions.
pub fn local_variables(module: &Module, function: Value) -> Vec<Value> {
    let mut variables = module.variables();
    variables.retain(|it| it.ty().address_space() == space::LOCAL && !it.is_declaration());
    variables.iter().for_each(|variable| variable.expand_constant_users());
    variables.retain(|&variable| users_in(function, variable).next().is_some());
    variables
}

/// Adds another `local` variable like this one.
pub fn copy_variable(module: &Module, variable: Value) -> Value {
    let copy = module.add_variable(&variable.name(), variable.value_type(), space::LOCAL);
    copy.set_initializer(variable.value_type().undef());
    copy.set_alignment(variable.alignment());
    copy
}

/// The `local` variables that `function` uses, each with its offset, and the bytes that they take.
fn lay_out_local_variables(module: &Module, function: Value) -> (Vec<(Value, u64)>, u64) {
    let layout = module.layout();
    let (mut placed, mut end) = (Vec::new(), 0u64);
    for variable in local_variables(module, function) {
        let align = variable.alignment().max(layout.align(variable.value_type()));
        let offset = end.next_multiple_of(align.into());
        placed.push((variable, offset));
        end = offset + layout.size(variable.value_type());
    }
    (placed, end)
}

fn users_in(function: Value, variable: Value) -> impl Iterator<Item = Value> {
    let users = variable.users().into_iter();
    users.filter(move |user| user.is_instruction() && user.block().function() == function)
}

/// The size of a kernel's `local` variables, with any padding before its `local` arguments.
pub fn local_bytes(module: &Module, item: Value, kernel: &Kernel) -> Result<u32> {
    let (_, mut bytes) = lay_out_local_variables(module, item);
    if kernel.enqueues && kernel.has_barriers && !kernel.is_block {
        bytes = bytes.next_multiple_of(4) + u64::from(GPU_MEETING_BYTES);
    }
    if kernel.is_block || kernel.arguments.iter().any(|given| given.kind == ArgumentKind::Local) {
        bytes = bytes.next_multiple_of(MEMORY_ALIGN.into());
    }
    if bytes > GPU_MAX_LOCAL_BYTES.into() {
        return Err(Error::new(format!(
            "kernel `{}` declares {bytes} bytes of local memory, and the device has \
             {GPU_MAX_LOCAL_BYTES}",
            kernel.name
        )));
    }
    Ok(bytes as u32)
}

/// Makes `function` keep its `local` variables from `base` on. `start` is at its entry.
pub fn move_local_variables(module: &Module, function: Value, start: &Builder, base: Value) {
    for (variable, offset) in lay_out_local_variables(module, function).0 {
        let address = start.offset(base, Value::u64(offset));
        for user in users_in(function, variable) {
            for index in (0..user.operand_count()).filter(|&index| user.operand(index) == variable)
            {
                user.set_operand(index, address);
            }
        }
    }
}

/// Moves all that is `constant` to global memory, to be read through the read-only cache. PTX's
/// own constant space is small, and cannot point into a buffer.
pub fn constant_to_global(module: Module) -> Result<Module> {
    let is_constant =
        |value: Value| value.ty().is_pointer() && value.ty().address_space() == space::CONSTANT;
    let mut is_used = module.variables().into_iter().any(is_constant);
    for instruction in module.functions().into_iter().flat_map(Value::instructions) {
        is_used |= is_constant(instruction);
        if instruction.is(Opcode::LLVMLoad) && is_constant(instruction.operand(0)) {
            instruction.set_metadata("invariant.load", Value::node(&[]));
        }
    }
    if !is_used {
        return Ok(module);
    }
    // LLVM cannot change a type in place, and its reader renames intrinsics to match. Text between
    // quotes is the program's data, in which a quote is always escaped.
    let [from, to] = [space::CONSTANT, space::GLOBAL].map(|space| format!("addrspace({space})"));
    let text = module.to_string();
    drop(module);
    let pieces = text.split('"').enumerate().map(|(index, piece)| match index % 2 {
        0 => piece.replace(&from, &to),
        _ => piece.to_owned(),
    });
    Module::parse(&pieces.collect::<Vec<_>>().join("\""))
}

/// Cuts copies and fills of a known size into pieces that the code generator moves in wide
/// accesses. It moves anything larger than a piece one byte at a time.
pub fn split_copies(module: &Module) {
    const PIECE: u64 = 64;
    const LARGEST: u64 = 32 * PIECE;
    for function in module.functions() {
        let pointers = match function.intrinsic_name().as_deref() {
            Some("llvm.memcpy") => 2,
            Some("llvm.memset") => 1,
            _ => continue,
        };
        for call in function.calls() {
            let Some(bytes @ PIECE..=LARGEST) = call.operand(2).as_uint() else { continue };
            let builder = Builder::before(call);
            for start in (0..bytes).step_by(PIECE as usize) {
                let piece = call.copy();
                for index in 0..pointers {
                    let align = call.int_attribute(Place::Parameter(index), "align").unwrap_or(1);
                    piece.remove_attribute(Place::Parameter(index), "dereferenceable");
                    piece.add_int_attribute(Place::Parameter(index), "align", align.min(PIECE));
                    piece
                        .set_operand(index, builder.offset(call.operand(index), Value::u64(start)));
                }
                let length = PIECE.min(bytes - start).cast_signed();
                piece.set_operand(2, call.operand(2).ty().const_int(length));
                builder.insert(piece);
            }
            call.erase();
        }
    }
}

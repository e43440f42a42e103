//! What is done once to an item function, before its variants are made.

use sluice_abi::cpu::{MAX_GROUP_ITEMS, MAX_LOCAL_BYTES};
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_abi::program::Kernel;

use super::build::{Packer, at_start, below};
use super::hook::Hook;
use super::private;
use super::target::Target;
use crate::ir::{Builder, Opcode, Type, Value, space};
use crate::{Error, Primitive, Result};

/// Places local variables, replaces the primitives that need no launch, and sets the sizes of
/// local and private memory in `kernel`.
pub fn prepare(target: &Target, item: Value, kernel: &mut Kernel) -> Result<()> {
    private::gather(target, item);
    forget_hints(item, calls(item, Primitive::is_barrier));
    kernel.private_bytes = private::bytes(target, item);
    let local_bytes = place_local_variables(target, item);
    kernel.local_bytes = local_bytes.try_into().map_err(|_| {
        Error::new(format!("kernel `{}` declares over 4 GiB of local memory", kernel.name))
    })?;
    for call in item.instructions() {
        let Some(primitive) = Primitive::called_by(call) else { continue };
        if let Some(value) = answer(target, kernel, primitive, call) {
            call.replace_with(value);
        }
    }
    Ok(())
}

/// Whether `function` calls a primitive that `wanted` accepts.
pub fn calls(function: Value, wanted: impl Fn(Primitive) -> bool) -> bool {
    function.instructions().into_iter().filter_map(Primitive::called_by).any(wanted)
}

/// Lifetimes and `restrict` speak of one work-item only. And kernels reuse local memory as another
/// type after a barrier, which stops being a call.
fn forget_hints(item: Value, has_barriers: bool) {
    for instruction in item.instructions() {
        instruction.remove_metadata("alias.scope");
        instruction.remove_metadata("noalias");
        if has_barriers {
            instruction.remove_metadata("tbaa");
        }
        let name =
            instruction.called_function().and_then(Value::intrinsic_name).unwrap_or_default();
        if name.starts_with("llvm.lifetime.") || name == "llvm.experimental.noalias.scope.decl" {
            instruction.erase();
        }
    }
}

fn place_local_variables(target: &Target, item: Value) -> u64 {
    let mut packer = Packer::default();
    for variable in target.module.variables() {
        if variable.ty().address_space() != space::LOCAL {
            continue;
        }
        variable.expand_constant_users();
        let mut users = variable.users();
        users.retain(|user| user.is_instruction() && user.block().function() == item);
        if users.is_empty() {
            continue;
        }
        let ty = variable.value_type();
        let align = variable.alignment().max(target.layout.align(ty));
        let offset = packer.add(target.layout.size(ty), align);
        let builder = at_start(item);
        let start = Hook::LocalMemory.call(target.module, &builder);
        let place = builder.offset(start, Value::u64(offset));
        users.into_iter().for_each(|user| user.replace_operand(variable, place));
    }
    packer.end()
}

fn answer(target: &Target, kernel: &Kernel, primitive: Primitive, call: Value) -> Option<Value> {
    let builder = Builder::before(call);
    let required = |dim: usize| kernel.required_group.map(|size| Value::u32(size[dim]));
    match primitive {
        Primitive::ChildGroupLimit => Some(Value::u32(MAX_GROUP_ITEMS)),
        Primitive::ChildLocalLimit => Some(Value::u32(MAX_LOCAL_BYTES)),
        Primitive::GroupMultiple => Some(Value::u32(target.register_lanes())),
        Primitive::EnqueuedLocalSize(dim) => required(dim),
        Primitive::LocalSize(dim) if kernel.uniform_groups => required(dim),
        Primitive::LocalArguments => {
            let offset = u64::from(kernel.local_bytes).next_multiple_of(MEMORY_ALIGN.into());
            let start = Hook::LocalMemory.call(target.module, &builder);
            Some(builder.offset(start, Value::u64(offset)))
        }
        Primitive::IsLocal => {
            let start = Hook::LocalMemory.call(target.module, &builder);
            Some(lies_in(&builder, call.operand(0), start, MAX_LOCAL_BYTES.into()))
        }
        _ => None,
    }
}

/// 1 if `pointer` is one of the `bytes` from `start` or just past them, and else 0.
pub fn lies_in(builder: &Builder, pointer: Value, start: Value, bytes: u64) -> Value {
    let [pointer, start] = [pointer, start].map(|value| builder.ptrtoint(value, Type::i64()));
    let inside = below(builder, builder.sub(pointer, start), Value::u64(bytes + 1));
    builder.cast(Opcode::LLVMZExt, inside, Type::i32())
}

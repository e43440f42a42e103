//! What is done once to an item function, before its scalar and vector versions are made:
//! `local` variables get addresses, and primitives that do not depend on the launch become
//! constants.
//!
//! An *item function* is the IR of one work-item of a kernel. A *primitive* is a call of an
//! undefined function that stands for a built-in, such as `get_local_id` or `barrier`, until a back
//! end replaces it.
//!
//! A *placeholder* is like a primitive, for a value that a later stage of this back end supplies. A
//! *poll* is a read by which a spin loop waits for another work-item. A *child* is a kernel that
//! `enqueue_kernel` launches.

use sluice_abi::cpu::{MAX_GROUP_ITEMS, MAX_LOCAL_BYTES};
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_abi::program::Kernel;

use super::build::lies_in;
use super::placeholder::Placeholder;
use super::target::Target;
use super::{private, spin_waits};
use crate::ir::{Builder, Value};
use crate::{Error, Primitive, Result, local_variables};

/// Places local variables, replaces the primitives that need no launch, and sets the sizes of
/// local and private memory in `kernel`.
pub fn prepare(target: &Target, item: Value, kernel: &mut Kernel) -> Result<()> {
    private::gather(target, item);
    item.forget_scopes();
    spin_waits::mark_fenced_polls(item);
    kernel.private_bytes = private::bytes(target, item);
    let local_bytes = local_variables::place(target.module, item, |offset| {
        let builder = Builder::at_start(item);
        builder.offset(Placeholder::LocalMemory.call(target.module, &builder), Value::u64(offset))
    });
    kernel.local_bytes = local_bytes.try_into().map_err(|_| {
        Error::new(format!("kernel `{}` declares over 4 GiB of local memory", kernel.name))
    })?;
    for (call, primitive) in Primitive::calls_in(item) {
        if let Some(value) = answer(target, kernel, primitive, call) {
            call.replace_with(value);
        }
    }
    Ok(())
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
            let start = Placeholder::LocalMemory.call(target.module, &builder);
            Some(builder.offset(start, Value::u64(offset)))
        }
        Primitive::IsLocal => {
            let start = Placeholder::LocalMemory.call(target.module, &builder);
            Some(lies_in(&builder, call.operand(0), start, MAX_LOCAL_BYTES.into()))
        }
        _ => None,
    }
}

//! OpenCL's local memory, which is a CUDA block's shared memory: its variables and its size.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! `Kernel::is_block` refers to the other kind of block: the closure that `enqueue_kernel`
//! launches.

use sluice_abi::gpu::{GPU_GROUP_SYNC_BYTES, GPU_MAX_LOCAL_BYTES, most_shared_bytes};
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_abi::program::{ArgumentKind, Kernel};

use crate::ir::{Builder, Module, Type, Value, space};
use crate::local_variables::{self, DYNAMIC_SHARED_BYTES};
use crate::{Error, Result};

const DYNAMIC_SHARED: &str = "sluice_shared";

/// The start of a block's dynamic shared memory.
pub fn dynamic_shared(module: &Module) -> Value {
    module.variable(DYNAMIC_SHARED).unwrap_or_else(|| {
        let variable = module.add_variable(DYNAMIC_SHARED, Type::i8().array(0), space::LOCAL);
        variable.set_alignment(MEMORY_ALIGN);
        variable
    })
}

/// Whether `value` is that start.
pub fn is_dynamic_shared(value: Value) -> bool {
    value.is_variable() && value.name() == DYNAMIC_SHARED
}

/// Adds the `local` variable through which the work-items of a kernel that enqueues learn, at a
/// barrier, that the launch has failed. It is dropped if the kernel has no barrier.
pub fn add_group_sync(module: &Module) -> Value {
    let ty = Type::i32().array((GPU_GROUP_SYNC_BYTES / 4).into());
    let variable = module.add_variable("sluice_meeting", ty, space::LOCAL);
    variable.set_initializer(ty.undef());
    variable
}

/// Adds another `local` variable like this one.
pub fn copy_variable(module: &Module, variable: Value) -> Value {
    let copy = module.add_variable(&variable.name(), variable.value_type(), space::LOCAL);
    copy.set_initializer(variable.value_type().undef());
    copy.set_alignment(variable.alignment());
    copy
}

/// The size of a kernel's `local` variables, with any padding before its `local` arguments.
pub fn local_bytes(module: &Module, item: Value, kernel: &Kernel, capability: u32) -> Result<u32> {
    let mut bytes = local_variables::bytes(module, item);
    if kernel.enqueues && kernel.has_barriers && !kernel.is_block {
        bytes = bytes.next_multiple_of(4) + u64::from(GPU_GROUP_SYNC_BYTES);
    }
    if kernel.is_block || kernel.arguments.iter().any(|given| given.kind == ArgumentKind::Local) {
        bytes = bytes.next_multiple_of(MEMORY_ALIGN.into());
    }
    let (most, owner) = match kernel.is_block {
        true => (GPU_MAX_LOCAL_BYTES, "a child kernel can have"),
        false => (most_shared_bytes(capability), "the device has"),
    };
    // Large variables will follow the `local` arguments, and so must be padded as those are.
    if bytes > GPU_MAX_LOCAL_BYTES.into() {
        let padding = if kernel.enqueues { MEMORY_ALIGN.into() } else { 0 };
        bytes = bytes.next_multiple_of(MEMORY_ALIGN.into()) + padding;
    }
    if bytes > most.into() {
        let name = &kernel.name;
        return Err(Error::new(format!(
            "kernel `{name}` declares {bytes} bytes of local memory, and {owner} {most}"
        )));
    }
    Ok(bytes as u32)
}

/// Moves the `local` variables of `item` to the end of the dynamic shared memory, if they are too
/// large to be static. The kernel's `local_bytes` must be set.
pub fn make_dynamic_if_large(module: &Module, item: Value, kernel: &mut Kernel) {
    if kernel.local_bytes <= GPU_MAX_LOCAL_BYTES {
        return;
    }
    let bytes = local_variables::bytes(module, item).next_multiple_of(MEMORY_ALIGN.into()) as u32;
    let builder = Builder::at_start(item);
    let end = builder.intrinsic(DYNAMIC_SHARED_BYTES, &[], &[]);
    // The mask changes nothing, but shows that the start is aligned.
    let start = builder.and(builder.sub(end, Value::u32(bytes)), Value::u32(!(MEMORY_ALIGN - 1)));
    let start = builder.offset(dynamic_shared(module), builder.zext(start, Type::i64()));
    local_variables::place(module, item, |offset| builder.offset(start, Value::u64(offset)));
    kernel.gpu.dynamic_variable_bytes = bytes;
}

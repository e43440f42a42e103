//! OpenCL's local memory, which is a CUDA block's shared memory: its variables and its size.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! `Kernel::is_block` refers to the other kind of block: the closure that `enqueue_kernel`
//! launches.

use sluice_abi::gpu::{GPU_GROUP_SYNC_BYTES, GPU_MAX_LOCAL_BYTES};
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_abi::program::{ArgumentKind, Kernel};

use crate::ir::{Module, Type, Value, space};
use crate::{Error, Result, local_variables};

/// The intrinsic that gives the size of a block's dynamic shared memory.
pub const DYNAMIC_SHARED_BYTES: &str = "llvm.nvvm.read.ptx.sreg.dynamic_smem_size";

/// The start of a block's dynamic shared memory.
pub fn dynamic_shared(module: &Module) -> Value {
    const NAME: &str = "sluice_shared";
    module.variable(NAME).unwrap_or_else(|| {
        let variable = module.add_variable(NAME, Type::i8().array(0), space::LOCAL);
        variable.set_alignment(MEMORY_ALIGN);
        variable
    })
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
pub fn local_bytes(module: &Module, item: Value, kernel: &Kernel) -> Result<u32> {
    let mut bytes = local_variables::bytes(module, item);
    if kernel.enqueues && kernel.has_barriers && !kernel.is_block {
        bytes = bytes.next_multiple_of(4) + u64::from(GPU_GROUP_SYNC_BYTES);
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

//! The GPU back end: from item functions to an LLVM module from which PTX is generated.
//!
//! An *item function* is the IR of one work-item of a kernel. It asks for its ids, barriers and
//! the like by calling *primitives*, which are placeholder functions that each back end replaces.
//!
//! Each kernel gets a general entry, as [`sluice_abi::gpu`] describes, and may get entries that are
//! specialised for common launches. The blocks that `enqueue_kernel` takes get none. They are
//! compiled into the *dispatcher*, a persistent kernel that runs all of a launch's children, which
//! is written in OpenCL C.
//!
//! `signal::add_store` makes a grid tell the host that it has started, and so that the kernel
//! before it has ended.

mod alignment;
mod buffers;
mod coarsen;
mod constants;
mod copies;
mod dispatcher;
mod entry;
mod grid_stride;
mod machine;
mod maths;
mod narrow_integers;
mod nested;
pub mod on_cpu;
mod pointers;
mod shared_memory;
mod signal;
mod specialise;
mod unroll;
mod warp;

use sluice_abi::compile::Target;
use sluice_abi::gpu::{GPU_MAX_GROUP_ITEMS, GPU_MAX_LOCAL_BYTES};
use sluice_abi::program::Kernel;

pub use self::machine::has_tuned_llvm;
use crate::ir::{Builder, Module, Opcode, Value};
use crate::widths::{GPU_INTEGERS, WARP};
use crate::{Generated, Lowered, LoweredKernel, Primitive, Result, lower, stage};

/// Makes the module from which PTX is generated, for a GPU of this compute capability.
pub fn generate(lowered: Lowered, capability: u32) -> Result<Generated> {
    let Lowered { module, mut kernels } = lowered;
    let machine = machine::for_capability(capability)?;
    module.retarget(&machine);
    module.set_native_widths(GPU_INTEGERS);
    kernels.iter_mut().for_each(|kernel| warp::replace_primitives(&module, kernel));
    for LoweredKernel { item, kernel } in &mut kernels {
        kernel.width = warp::sub_group_size(kernel)?;
        kernel.local_bytes = shared_memory::local_bytes(&module, *item, kernel)?;
        replace_common_primitives(*item);
        unroll::over_private_arrays(&module, *item, &machine);
    }

    let mut entries = Vec::new();
    for kernel in kernels.iter().filter(|kernel| !kernel.kernel.is_block) {
        entries.push(entry::of_kernel(&module, kernel));
    }
    entries.extend(specialise::add(&module, &mut kernels, &machine));
    for &entry in &entries {
        grid_stride::strip_mine(entry, &machine);
    }
    if kernels.iter().any(|kernel| kernel.kernel.enqueues) {
        entries.push(dispatcher::add(&module, &kernels));
        lower::library::link(&module, &Target::Gpu { capability })?;
        nested::inline_runtime(&module);
    }
    lower::keep_only(&module, &entries);
    constants::move_to_global(&module);
    alignment::align_variables(&module)?;
    stage::done("gpu-entries", &module);

    module.run_passes("default<O3>,function(scalarizer)", Some(&machine));
    maths::select_instructions(&module);
    narrow_integers::widen(&module);
    copies::split(&module);
    for LoweredKernel { kernel, .. } in kernels.iter().filter(|it| !it.kernel.enqueues) {
        let specialised = kernel.gpu.specialised_entries.iter().map(|entry| entry.symbol(kernel));
        let symbols = specialised.chain([kernel.symbol()]);
        symbols.filter_map(|symbol| module.function(&symbol)).for_each(signal::add_store);
    }
    stage::done("gpu-optimised", &module);

    let mut kernels: Vec<Kernel> = kernels.into_iter().map(|kernel| kernel.kernel).collect();
    for kernel in &mut kernels {
        kernel.private_bytes = private_bytes(&module, kernel);
    }
    module.flatten_locations();
    Ok(Generated { module, machine, kernels, vectorised: Vec::new() })
}

/// Replaces the primitives that are the same in kernels and in blocks.
fn replace_common_primitives(item: Value) {
    for (call, primitive) in Primitive::calls_in(item) {
        let builder = Builder::before(call);
        let is_in = |test| builder.zext(builder.intrinsic(test, &[], &call.arguments()), call.ty());
        call.replace_with(match primitive {
            Primitive::ChildGroupLimit => Value::u32(GPU_MAX_GROUP_ITEMS),
            Primitive::ChildLocalLimit => Value::u32(GPU_MAX_LOCAL_BYTES),
            Primitive::GroupMultiple => Value::u32(WARP),
            Primitive::IsLocal => is_in("llvm.nvvm.isspacep.shared"),
            Primitive::IsPrivate => is_in("llvm.nvvm.isspacep.local"),
            _ => continue,
        });
    }
}

/// The size of the private arrays that optimisation has left in a kernel's entry.
fn private_bytes(module: &Module, kernel: &Kernel) -> u64 {
    let instructions = module.function(&kernel.symbol()).map(Value::instructions);
    let arrays = instructions.into_iter().flatten().filter(|value| value.is(Opcode::LLVMAlloca));
    arrays.map(|array| module.layout().size(array.allocated_type())).sum()
}

//! The GPU back end: from item functions to an LLVM module from which PTX is generated.
//!
//! An *item function* is the IR of one work-item of a kernel. It asks for its ids, barriers and
//! the like by calling *primitives*, which are placeholder functions that each back end replaces.
//!
//! Each kernel gets one entry, as [`sluice_abi::gpu`] describes, which is specialised for the facts
//! in its description. The blocks that `enqueue_kernel` takes get none. They are
//! compiled into the *dispatcher*, a persistent kernel that runs all of a launch's children, which
//! is written in OpenCL C.
//!
//! `prologue` adds what every grid does first: it waits for the kernel before it, and may tell the
//! host that that has ended.

mod alignment;
mod buffers;
mod coarsen;
mod constants;
mod copies;
mod dispatcher;
mod early_exits;
mod entry;
mod float_atomics;
mod float_ranges;
mod grid_stride;
mod machine;
mod maths;
mod narrow_integers;
mod nested;
pub mod on_cpu;
mod parallel_loops;
mod pointers;
pub mod probe;
mod prologue;
mod shared_memory;
mod special_registers;
mod specialise;
mod speculate;
mod unroll;
pub mod variables;
mod warp;

use sluice_abi::compile::Target;
use sluice_abi::gpu::{GPU_MAX_GROUP_ITEMS, GPU_MAX_LOCAL_BYTES};
use sluice_abi::program::Kernel;

pub use self::machine::{for_capability, has_tuned_llvm};
use crate::ir::{Builder, Emit, Machine, Module, Opcode, Value};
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
        kernel.local_bytes = shared_memory::local_bytes(&module, *item, kernel, capability)?;
        shared_memory::make_dynamic_if_large(&module, *item, kernel);
        replace_common_primitives(*item);
        float_atomics::fuse(*item);
        unroll::over_private_arrays(&module, *item, &machine);
        unroll::limit(*item);
    }

    let mut entries = Vec::new();
    for kernel in kernels.iter_mut().filter(|kernel| !kernel.kernel.is_block) {
        entries.push(specialise::add_entry(&module, kernel, &machine));
    }
    for &entry in &entries {
        grid_stride::strip_mine(entry, &machine);
    }
    narrow_atomics_to_device(&module);
    if kernels.iter().any(|kernel| kernel.kernel.enqueues) {
        entries.push(dispatcher::add(&module, &kernels));
        lower::library::link(&module, &Target::Gpu { capability })?;
        nested::inline_runtime(&module);
    }
    // A module with no kernel is there for its variables.
    if !entries.is_empty() {
        lower::keep_only(&module, &entries);
    }
    constants::move_to_global(&module);
    alignment::align_variables(&module)?;
    stage::done("gpu-entries", &module);

    module.run_passes("default<O3>,function(scalarizer)", Some(&machine));
    float_ranges::fold_comparisons(&module);
    lower::gpu_rounding::unveil(&module);
    for function in module.definitions() {
        early_exits::unroll(function, &machine);
    }
    maths::select_instructions(&module);
    narrow_integers::widen(&module);
    copies::split(&module);
    for entry in kernels.iter().filter_map(|it| module.function(&it.kernel.symbol())) {
        prologue::add(entry, capability);
    }
    stage::done("gpu-optimised", &module);

    let mut kernels: Vec<Kernel> = kernels.into_iter().map(|kernel| kernel.kernel).collect();
    for kernel in &mut kernels {
        kernel.private_bytes = private_bytes(&module, kernel);
    }
    module.flatten_locations();
    Ok(Generated { module, machine, kernels, vectorised: Vec::new() })
}

/// Generates the PTX of a module that [`generate`] has made.
pub fn emit(module: &Module, machine: &Machine) -> Result<Vec<u8>> {
    // Straight-line strength reduction takes quadratic time: seconds, for a kernel of hashcat's.
    const MOST_REDUCED: usize = 700;
    let is_large = module.definitions().iter().any(|it| it.instructions().len() > MOST_REDUCED);
    Ok(machine.emit_without(module, Emit::Assembly, is_large.then_some(c"slsr"))?)
}

/// Completes the descriptions of kernels that will be compiled when they are launched.
pub fn describe(Lowered { module, kernels }: Lowered, capability: u32) -> Result<Vec<Kernel>> {
    let describe = |LoweredKernel { item, mut kernel }| {
        kernel.width = warp::sub_group_size(&kernel)?;
        kernel.local_bytes = shared_memory::local_bytes(&module, item, &kernel, capability)?;
        // Arrays that only constants index will be in registers.
        let is_indexed = |array: &Value| {
            let accesses = pointers::accesses(*array);
            let is_at_constant =
                |it: Value| it.address().is_none_or(|at| at.base_and_offset().0 == *array);
            accesses.is_none_or(|accesses| !accesses.into_iter().all(is_at_constant))
        };
        let arrays = item.instructions().into_iter().filter(|it| it.is(Opcode::LLVMAlloca));
        kernel.private_bytes = arrays
            .filter(is_indexed)
            .map(|array| module.layout().size(array.allocated_type()))
            .sum();
        kernel.dimensions = Primitive::dimensions_in(item);
        Ok(kernel)
    };
    kernels.into_iter().map(describe).collect()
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

/// Gives a program's atomics the device's scope. Clang leaves them the whole system's, which a GPU
/// with only coarse-grained shared memory has no need to pay for.
fn narrow_atomics_to_device(module: &Module) {
    let all = module.definitions().into_iter().flat_map(Value::instructions);
    let atomics = all.filter(|it| it.is_atomic() && it.has_sync_scope(""));
    atomics.for_each(|atomic| atomic.set_sync_scope("device"));
}

/// The size of the private arrays that optimisation has left in a kernel's entry.
fn private_bytes(module: &Module, kernel: &Kernel) -> u64 {
    let instructions = module.function(&kernel.symbol()).map(Value::instructions);
    let arrays = instructions.into_iter().flatten().filter(|value| value.is(Opcode::LLVMAlloca));
    arrays.map(|array| module.layout().size(array.allocated_type())).sum()
}

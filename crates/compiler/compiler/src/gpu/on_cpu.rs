//! A mode for differential testing: gives the GPU's transformations to the CPU back end, so that
//! tests with no GPU execute them.
//!
//! Each kernel's *item function*, the IR of one work-item, is replaced by the code for a large plain
//! launch whose buffers do not overlap. That may be thread-coarsened and has no-alias metadata, and
//! its grid-stride loops are strip-mined. The CPU's work-groups then play the part of CUDA blocks,
//! and its work-items of threads. A loop that a warp's lanes could share runs backwards.
//!
//! Loads are speculated too, although the CPU's buffers have no padding but what the heap gives.

use sluice_abi::facts::GridFacts;
use sluice_abi::gpu::{Coarsening, GPU_MAX_COARSENED_LOCAL_BYTES};

use super::shared_memory;
use super::{early_exits, grid_stride, machine, parallel_loops, specialise, speculate, unroll};
use crate::ir::{Builder, IntPredicate, Module, Place, Value};
use crate::local_variables::DYNAMIC_SHARED_BYTES;
use crate::{Lowered, LoweredKernel, Primitive, Result, stage};

/// Any compute capability would do: the target machine only gives the passes their costs.
const CAPABILITY: u32 = 90;
const FACTS: GridFacts = GridFacts {
    group_bound: 0,
    is_plain: true,
    are_buffers_apart: true,
    has_groups_of_one: false,
    most_coarsening: [4, 4],
};
/// The passes that act on no-alias metadata. The CPU back end drops that, so these run before it.
const USE_ALIAS_METADATA: &str = "early-cse<memssa>,gvn,loop-mssa(licm),dse,load-store-vectorizer,\
    instcombine<no-verify-fixpoint>,simplifycfg";

/// Returns a line of the build log for each transformation that changed a kernel.
pub fn transform(Lowered { module, kernels }: &mut Lowered) -> Result<String> {
    let machine = machine::for_capability(CAPABILITY)?;
    let mut log = String::new();
    for lowered in kernels {
        let LoweredKernel { item, kernel } = lowered;
        kernel.local_bytes = shared_memory::local_bytes(module, *item, kernel, CAPABILITY)?;
        unroll::over_private_arrays(module, *item, &machine);
        let mut applied = Vec::new();
        if !kernel.is_block {
            kernel.geometry.grid = FACTS;
            if !kernel.enqueues && speculate::short_circuits(*item, kernel, module.layout()) {
                applied.push("speculated loads");
            }
            specialise::optimise(module, lowered, &machine);
        }
        if lowered.item.instructions().iter().any(|it| it.metadata("alias.scope").is_some()) {
            applied.push("alias marks");
        }
        let coarsening = std::mem::take(&mut lowered.kernel.gpu.coarsening);
        if coarsening != Coarsening::NONE {
            lowered.item = item_for_blocks(module, coarsening, lowered.item);
            applied.push("merged groups");
        }
        if grid_stride::strip_mine(lowered.item, &machine) {
            applied.push("stride batches");
        }
        let LoweredKernel { item, kernel } = lowered;
        if !kernel.is_block && parallel_loops::reverse(module, *item, kernel, &machine) {
            applied.push("parallel loops");
        }
        lowered.item.run_passes(USE_ALIAS_METADATA, Some(&machine));
        if early_exits::unroll(lowered.item, &machine) {
            applied.push("unrolled early exits");
        }
        let name = &lowered.kernel.name;
        log.extend(applied.iter().map(|what| format!("note: kernel `{name}` has {what}\n")));
    }
    module.run_passes("globaldce", None);
    stage::done("gpu-transformations", module);
    Ok(log)
}

/// An item function in which as many groups as the coarsened grid has blocks run `code`,
/// and the others do nothing.
fn item_for_blocks(module: &Module, coarsening: Coarsening, code: Value) -> Value {
    let item = module.add_function(&format!("{}_blocks", code.name()), code.value_type());
    item.add_attribute(Place::Function, "convergent");
    item.add_attribute(Place::Function, "nounwind");
    let [start, run, end] = ["entry", "run", "end"].map(|name| item.append_block(name));
    let builder = Builder::at_end(start);
    let [group, count] = [Primitive::GroupId, Primitive::GroupCount]
        .map(|primitive| primitive(coarsening.dimension).ask(module, &builder));
    let each = Value::u64(coarsening.groups.into());
    let blocks = builder.add(builder.udiv(count, each), builder.urem(count, each));
    builder.branch(builder.icmp(IntPredicate::LLVMIntULT, group, blocks), run, end);
    builder.move_to_end(run);
    let call = builder.call(code, &item.parameters());
    builder.jump(end);
    Builder::at_end(end).ret_void();
    call.inline();

    // The CPU always has more room for `local` arguments than any coarsened block asks for.
    for call in item.instructions() {
        if call.called_function().is_some_and(|callee| callee.name() == DYNAMIC_SHARED_BYTES) {
            call.replace_with(Value::u32(GPU_MAX_COARSENED_LOCAL_BYTES));
        }
    }
    item
}

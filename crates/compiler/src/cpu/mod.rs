//! The CPU back end: from item functions to an x86-64 object file.

mod analysis;
mod build;
mod entry;
mod group;
mod hook;
mod legalise;
mod prepare;
mod private;
mod target;

use sluice_abi::compile::Simd;
use sluice_abi::program::Kernel;

use self::entry::Variants;
use self::target::Target;
use crate::ir::{Emit, Value};
use crate::{Generated, Lowered, LoweredKernel, Primitive, Result, stage};

/// Generates an [`Entry`](sluice_abi::cpu::Entry) for each kernel.
pub fn generate(lowered: Lowered, simd: Simd, _width: Option<u32>) -> Result<Generated> {
    let Lowered { module, kernels } = lowered;
    let target = Target::new(&module, simd)?;
    module.functions().into_iter().for_each(legalise::map_scopes);
    let kernels = kernels.into_iter().map(|kernel| compile(&target, kernel));
    let kernels = kernels.collect::<Result<_>>()?;
    stage::done("groups", &module);
    module.run_passes("globaldce", None);
    for function in module.functions().into_iter().filter(|found| !found.is_declaration()) {
        legalise::finish(function);
        target.run(function, "sroa,early-cse,simplifycfg,loop-mssa(licm),instcombine,simplifycfg");
        legalise::distrust_alignment(function);
    }
    stage::done("optimised", &module);
    Ok(Generated { code: target.machine.emit(&module, Emit::Object)?, kernels })
}

fn compile(target: &Target, LoweredKernel { item, mut kernel }: LoweredKernel) -> Result<Kernel> {
    kernel.has_barriers = prepare::calls(item, |primitive| primitive == Primitive::Barrier);
    prepare::prepare(target, item, &mut kernel)?;
    let frame = private::place(target, item);
    let scalar = group::build(target, &kernel, item, 1, frame);
    kernel.width = 1;
    if kernel.has_barriers {
        kernel.scratch_per_lane = scalar.frame_bytes;
    } else {
        kernel.scratch_per_group = scalar.frame_bytes;
    }
    let _: Value = entry::build(
        target,
        &kernel,
        Variants { full: None, masked: None, scalar: scalar.function, fuses: false },
    );
    Ok(kernel)
}

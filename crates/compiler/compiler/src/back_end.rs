//! Chooses the back end for a target.

use sluice_abi::compile::Target;

use crate::{Generated, Lowered, Result, cpu, gpu, limits};

/// Optimises `lowered` for `target`, until only code generation is left.
pub fn run(lowered: Lowered, target: &Target) -> Result<Generated> {
    let generated = match *target {
        Target::Cpu { simd, width } => cpu::generate(lowered, simd, width)?,
        Target::Gpu { capability } => gpu::generate(lowered, capability)?,
    };
    limits::check_private_memory(&generated.kernels, target)?;
    Ok(generated)
}

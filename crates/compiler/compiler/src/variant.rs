//! Just-in-time compilation. A build only describes a program's kernels. Each is compiled when it
//! is launched, as a *variant* that is specialised for the facts of the launch.
//!
//! Invariant: if the build succeeds, so does every variant, with the sub-group size that the build
//! described.
//!
//! The build makes most checks itself. Where only the later stages can tell, it runs those on the
//! *general* variant, which assumes nothing. A specialised variant that then fails, or gets other
//! sub-groups, is replaced by the general one. A program of which only code generation can tell is
//! compiled whole at its build for the CPU. For a GPU the runtime is told what to try, since only it
//! has the assembler.

use sluice_abi::compile::{Target, Variant};
use sluice_abi::facts::Facts;
use sluice_abi::program::{Kernel, Trial};

use crate::ir::{Module, Opcode, Value, space};
use crate::lower::assembly;
use crate::{Generated, Result, back_end, cpu, gpu, limits, lower, portable, stage, variables};

/// The intrinsics that Clang emits for standard OpenCL C, and those of its common `__builtin_`
/// functions that every processor has code for.
const PLAIN_INTRINSICS: &str = "fmuladd fptosi.sat fptoui.sat memcpy memmove memset lifetime.start \
    lifetime.end assume expect trap prefetch abs bitreverse bswap ctlz ctpop cttz fshl fshr fabs \
    copysign sqrt is.fpclass";
/// Code reaches its data by 32-bit offsets, which leaves ample room for this many bytes.
const PLAIN_DATA_BYTES: u64 = 1 << 30;

/// Whether code generation and linking cannot fail for a portable `module`. They can where it goes
/// beyond OpenCL C: `__builtin_sinf` needs a C library, and `__nvvm_bar_sync` a GPU.
pub fn is_sure_to_generate(module: &Module) -> bool {
    use Opcode::*;
    let is_plain = |instruction: Value| match instruction.called_intrinsic() {
        Some(name) => {
            PLAIN_INTRINSICS.split(' ').any(|plain| name.strip_prefix("llvm.") == Some(plain))
        }
        None => !matches!(instruction.opcode(), Some(LLVMFRem | LLVMAtomicRMW | LLVMAtomicCmpXchg)),
    };
    let data = module.variables().into_iter().filter(|variable| {
        variable.ty().address_space() != space::LOCAL && !variable.is_declaration()
    });
    data.map(|it| module.layout().size(it.value_type())).sum::<u64>() <= PLAIN_DATA_BYTES
        && module.definitions().into_iter().flat_map(Value::instructions).all(is_plain)
}

/// Checks and describes the kernels of a portable `module`, which `bitcode` holds too.
pub fn describe(module: Module, bitcode: &[u8], target: &Target) -> Result<Vec<Kernel>> {
    let lowered = lower::outline(module, target)?;
    let (simd, width) = match *target {
        Target::Cpu { simd, width } => (simd, width),
        Target::Gpu { capability } => {
            let mut kernels = gpu::describe(lowered, capability)?;
            kernels.retain(|kernel| !kernel.is_block);
            stage::done_without_ir("described");
            return Ok(kernels);
        }
    };
    // Assembly is an error only if no pass proves it dead, and it may be in any block.
    let has_assembly = lowered.kernels.iter().any(|it| assembly::is_reached_from(it.item));
    let mut kernels = cpu::describe(lowered, simd, width)?;
    limits::check_private_memory(&kernels, target)?;
    kernels.retain(|kernel| !kernel.is_block);
    for kernel in kernels.iter_mut().filter(|kernel| has_assembly || kernel.sees_sub_groups) {
        let general =
            Variant { kernel: kernel.name.clone(), facts: Facts::default(), sub_group_size: None };
        let tried = &attempt(bitcode, target, &general)?.kernels[0];
        kernel.sees_sub_groups = tried.sees_sub_groups;
        if tried.sees_sub_groups {
            kernel.width = tried.width;
        }
    }
    stage::done_without_ir("described");
    Ok(kernels)
}

/// What the kernels of a portable `module` have that only code generation or the assembler can judge.
/// It drops what no kernel reaches, as describing them would.
pub fn doubts(module: &Module) -> Doubts {
    keep_kernels(module);
    if !is_sure_to_generate(module) {
        Doubts::Code
    } else if gpu::probe::statements(module).is_empty() {
        Doubts::None
    } else {
        Doubts::Assembly
    }
}

/// What may be wrong with a program, although it can be described.
#[derive(Clone, Copy)]
pub enum Doubts {
    None,
    /// Only its statements of inline assembly.
    Assembly,
    /// Any of its code.
    Code,
}

/// What a GPU's build must still try, for a program that has been described as having `kernels`.
pub fn trial(bitcode: &[u8], doubts: Doubts, kernels: &[Kernel], capability: u32) -> Result<Trial> {
    let fits = limits::check_private_memory(kernels, &Target::Gpu { capability }).is_ok();
    Ok(match doubts {
        Doubts::None if fits => Trial::None,
        Doubts::Assembly if fits => {
            let module = Module::from_bitcode(bitcode)?;
            keep_kernels(&module);
            gpu::probe::generate(module, capability).map_or(Trial::Kernels, Trial::Probe)
        }
        _ => Trial::Kernels,
    })
}

fn keep_kernels(module: &Module) {
    let mut roots = module.definitions();
    roots.retain(|&function| portable::is_kernel(function));
    lower::keep_only(module, &roots);
}

/// Takes one kernel of a described program through the back end. It is the first of the result's.
pub fn generate(bitcode: &[u8], target: &Target, variant: &Variant) -> Result<Generated> {
    // Facts may make vectors possible where the build found none, but the sub-groups must stay.
    let target = &match (target, variant.sub_group_size) {
        (&Target::Cpu { simd, .. }, Some(1)) => Target::Cpu { simd, width: Some(1) },
        _ => target.clone(),
    };
    let keeps_sub_groups = |kernel: &Kernel| {
        !kernel.sees_sub_groups || variant.sub_group_size.is_none_or(|size| size == kernel.width)
    };
    match attempt(bitcode, target, variant) {
        Ok(generated) if keeps_sub_groups(&generated.kernels[0]) => Ok(generated),
        _ => attempt(bitcode, target, &Variant { facts: Facts::default(), ..variant.clone() }),
    }
}

fn attempt(bitcode: &[u8], target: &Target, variant: &Variant) -> Result<Generated> {
    let module = Module::reached_from(bitcode, &variant.kernel)?;
    variables::import(&module);
    stage::done("portable", &module);
    back_end::run(
        lower::lower_with(module, target, None, Some(&variant.kernel), &|_| variant.facts.clone())?,
        target,
    )
}

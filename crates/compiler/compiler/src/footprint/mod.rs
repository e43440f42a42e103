//! Finds each kernel's memory *footprint*: which bytes of its buffers it may access. `sluice check`
//! uses that to tell whether two commands conflict.
//!
//! This is a symbolic analysis of the kernel's inlined code. Each access gets the argument that it
//! goes through, expressions for its offset and size, and a path condition. A pointer that escapes
//! counts as an access at an unknown offset.
//!
//! The *facts* of a basic block are the comparisons known to hold there, and `Sources` has the
//! arguments that each pointer may be derived from. A kernel that `is_block` is an OpenCL C block,
//! the closure that `enqueue_kernel` launches.

mod facts;
mod formulas;
mod pointers;

use sluice_abi::compile::{Request, Simd, Target};
use sluice_abi::facts::Facts;
use sluice_abi::footprint::{self, Footprint, Formula, Mode};
use sluice_abi::place::Place;
use sluice_abi::program::{Argument, ArgumentKind, Kernel};

use crate::instrument::{Access, Instrumenter};
use crate::ir::{Layout, Location, Module, Opcode};
use crate::{LoweredKernel, Result, lower};
use formulas::Formulas;
use pointers::Sources;

/// The program's kernels, each with its footprint.
pub fn describe(module: Module, request: &Request) -> Result<Vec<Kernel>> {
    let copy = module.copy();
    // The target is a GPU whatever the device, since lowering for one leaves loops as they were
    // written, with their conditions ahead of their bodies.
    let mut lowered = lower::lower(module, &Target::Gpu { capability: 90 })?;
    if lowered.kernels.iter().any(|it| it.kernel.enqueues) {
        follow_into_children(copy, request, &mut lowered.kernels)?;
    }
    let layout = lowered.module.layout();
    let kernels = lowered.kernels.iter().filter(|it| !it.kernel.is_block);
    Ok(kernels
        .map(|it| Kernel { footprint: Some(find(it, layout).into()), ..it.kernel.clone() })
        .collect())
}

/// Clears `may_write` on pointers that enqueued blocks capture but only read. The instrumentation
/// for `sluice check` finds those, so this runs it on a copy of the module.
fn follow_into_children(
    module: Module,
    request: &Request,
    kernels: &mut [LoweredKernel],
) -> Result<()> {
    let mut instrumenter = Instrumenter::default();
    lower::lower_with(
        module,
        &Target::Cpu { simd: Simd::Sse, width: None },
        Some(&mut instrumenter),
        None,
        &|_| Facts::default(),
    )?;
    let checks = instrumenter.finish(request);
    let pairs = kernels.iter_mut().map(|it| &mut it.kernel).zip(checks.kernels);
    for (kernel, found) in pairs.filter(|(kernel, _)| kernel.enqueues && !checks.writes_anywhere) {
        for Argument { kind, offset, .. } in &mut kernel.arguments {
            if let ArgumentKind::Global { may_write } = kind {
                *may_write &= found.pointers.iter().any(|it| it.offset == *offset && it.may_write);
            }
        }
    }
    Ok(())
}

/// The footprint of one kernel. `item` is the function that holds the code of a work-item.
fn find(LoweredKernel { item, kernel }: &LoweredKernel, layout: Layout) -> Footprint {
    let mut formulas = Formulas::new(*item, layout);
    let (facts, sources) = (facts::by_block(*item), Sources::new(*item, kernel));
    let writes_unknown_pointer = kernel.enqueues || pointers::writes_unknown_pointer(*item);

    let mut accesses = Vec::new();
    for instruction in item.instructions().into_iter().filter(|&it| !pointers::derives(it)) {
        let Some(known) = facts.get(&instruction.block()) else { continue };
        let direct = Access::all_of(instruction);
        for (operand, pointer) in instruction.operands().into_iter().enumerate() {
            for &argument in sources.of(pointer) {
                let (offset, bytes, mode) = match direct.iter().find(|it| it.operand == operand) {
                    Some(access) => {
                        (formulas.of(pointer), formulas.bytes_of(instruction), mode(access))
                    }
                    None if instruction.is(Opcode::LLVMICmp) => continue,
                    None => {
                        let kind = kernel.arguments[argument as usize].kind;
                        let writes = kind == ArgumentKind::Global { may_write: true }
                            && (writes_unknown_pointer || instruction.is(Opcode::LLVMCall));
                        let (anywhere, one) =
                            (formulas.add(Formula::Unknown, 64), formulas.constant(1));
                        (anywhere, one, if writes { Mode::Write } else { Mode::Read })
                    }
                };
                let mut known = known.clone();
                sources.add_choices(pointer, argument, &facts, &mut known);
                let guards = known.iter().filter_map(|&fact| formulas.guard(fact)).collect();
                let place = instruction.locations().into_iter().next().map(
                    |Location { file, line, column }| Place {
                        file,
                        line,
                        column,
                        function: kernel.name.clone(),
                        text: String::new(),
                    },
                );
                accesses.push(footprint::Access { argument, offset, bytes, mode, guards, place });
            }
        }
    }
    Footprint { values: formulas.finish(), accesses }
}

fn mode(access: &Access) -> Mode {
    match (access.mode.is_atomic, access.mode.writes) {
        (false, false) => Mode::Read,
        (false, true) => Mode::Write,
        (true, false) => Mode::AtomicRead,
        (true, true) => Mode::AtomicWrite,
    }
}

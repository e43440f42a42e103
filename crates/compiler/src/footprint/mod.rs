//! Says where each kernel may touch its buffers, for the checker's layer.

mod facts;
mod formulas;

use std::collections::{HashMap, HashSet};

use sluice_abi::compile::{Request, Simd, Target};
use sluice_abi::footprint::{self, Footprint, Formula, Mode};
use sluice_abi::observe::Place;
use sluice_abi::program::{Argument, ArgumentKind, Kernel};

use crate::instrument::{Access, Instrumenter, Origin, base_and_offset};
use crate::ir::{Layout, Location, Module, Opcode, Value};
use crate::{LoweredKernel, Result, lower};
use facts::Fact;
use formulas::Formulas;

/// The program's kernels, each with its footprint.
pub fn describe(module: Module, request: &Request) -> Result<Vec<Kernel>> {
    let copy = module.copy();
    // For a GPU, loops stay as they were written, with their conditions ahead of their bodies.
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

/// Clears `may_write` on pointers that children capture but only read, as the checks find.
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

fn find(LoweredKernel { item, kernel }: &LoweredKernel, layout: Layout) -> Footprint {
    let mut formulas = Formulas::new(*item, layout);
    let facts = facts::by_block(*item);
    // The arguments that each pointer may be made from.
    let mut sources: HashMap<Value, Vec<u32>> = HashMap::new();
    for root in item.instructions().into_iter().filter(|it| it.ty().is_pointer()) {
        if let Origin::Argument(offset) = Origin::of(root, *item)
            && let Some(index) = kernel.arguments.iter().position(|it| it.offset == offset)
            && let ArgumentKind::Global { .. } | ArgumentKind::Constant =
                kernel.arguments[index].kind
        {
            mark(root, index as u32, &mut sources);
        }
    }

    let mut accesses = Vec::new();
    for instruction in item.instructions().into_iter().filter(|&it| !derives(it)) {
        let Some(facts) = facts.get(&instruction.block()) else { continue };
        let touches = Access::all_of(instruction);
        for (operand, pointer) in instruction.operands().into_iter().enumerate() {
            for &argument in sources.get(&pointer).into_iter().flatten() {
                let touch = touches.iter().find(|it| it.operand == operand);
                let is_indirect = touch.is_none() || is_indirect(pointer, facts, *item);
                let (offset, bytes, mode) = match touch {
                    Some(touch) => {
                        (formulas.of(pointer), formulas.bytes_of(instruction), mode(touch))
                    }
                    None if instruction.is(Opcode::LLVMICmp) => continue,
                    None => {
                        let kind = kernel.arguments[argument as usize].kind;
                        let writes = kind == ArgumentKind::Global { may_write: true };
                        let (anywhere, one) =
                            (formulas.add(Formula::Unknown, 64), formulas.constant(1));
                        (anywhere, one, if writes { Mode::Write } else { Mode::Read })
                    }
                };
                let guards = facts.iter().filter_map(|&fact| formulas.guard(fact)).collect();
                let place = instruction.locations().into_iter().next().map(
                    |Location { file, line, column }| Place {
                        file,
                        line,
                        column,
                        function: kernel.name.clone(),
                        text: String::new(),
                    },
                );
                accesses.push(footprint::Access {
                    argument,
                    offset,
                    bytes,
                    is_indirect,
                    mode,
                    guards,
                    place,
                });
            }
        }
    }
    Footprint { values: formulas.finish(), accesses }
}

/// Whether what is in memory decides where `pointer` points, or how far its index may go.
fn is_indirect(pointer: Value, facts: &[Fact], item: Value) -> bool {
    let is_loaded = |value: &Value| {
        value.is_atomic()
            || value.is(Opcode::LLVMLoad)
                && base_and_offset(value.operand(0)).0 != item.parameters()[0]
    };
    let parts = ingredients(pointer);
    let limits = |index, limit| parts.contains(&index) && ingredients(limit).iter().any(is_loaded);
    parts.iter().any(is_loaded)
        || facts.iter().any(|(comparison, _)| {
            let (a, b) = (comparison.operand(0), comparison.operand(1));
            limits(a, b) || limits(b, a)
        })
}

/// The instructions that `value` is made from, itself included.
fn ingredients(value: Value) -> HashSet<Value> {
    let (mut found, mut work) = (HashSet::new(), vec![value]);
    while let Some(value) = work.pop() {
        if value.is_instruction() && found.insert(value) {
            work.extend(value.operands());
        }
    }
    found
}

/// Whether it is a pointer that is made from another.
fn derives(instruction: Value) -> bool {
    use Opcode::*;
    instruction.ty().is_pointer()
        && matches!(
            instruction.opcode(),
            Some(LLVMGetElementPtr | LLVMAddrSpaceCast | LLVMPHI | LLVMSelect | LLVMFreeze)
        )
}

/// Notes that `root`, and every pointer that is made from it, may point into `argument`.
fn mark(root: Value, argument: u32, sources: &mut HashMap<Value, Vec<u32>>) {
    let mut pointers = vec![root];
    while let Some(pointer) = pointers.pop() {
        let known = sources.entry(pointer).or_default();
        if !known.contains(&argument) {
            known.push(argument);
            pointers.extend(pointer.users().into_iter().filter(|&user| derives(user)));
        }
    }
}

fn mode(access: &Access) -> Mode {
    match (access.mode.is_atomic, access.mode.writes) {
        (false, false) => Mode::Read,
        (false, true) => Mode::Write,
        (true, false) => Mode::AtomicRead,
        (true, true) => Mode::AtomicWrite,
    }
}

//! Lowering: the passes that both back ends share, in order. They take a *portable* module, Clang's
//! output as program binaries hold it, and leave one item function for each kernel and enqueued
//! block, with the built-in functions linked and inlined.
//!
//! An *item function* is the code of one work-item of a kernel. Its one parameter points to the
//! *argument block*, which holds all of the kernel's arguments. A *primitive* is an undefined
//! function, such as for an id or a barrier, whose calls the back end replaces.
//!
//! Among the passes, `undefined` gives defined results to what LLVM would treat as undefined, and
//! `relax` picks faster maths functions where the options allow. `writes` finds the buffers that
//! are only read, and `origins` the writes through unknown pointers. `slots` declares the local
//! memory of the work-group functions, and `in_place` removes copies of struct arguments.
//! `refusals` reports the failed enqueues that a kernel ignores, and `waits` suspends work-items.

pub mod alignment;
pub(crate) mod assembly;
mod call_graph;
mod captures;
mod check;
mod components;
pub(crate) mod denormals;
mod describe;
mod enqueue;
mod filters;
pub(crate) mod gpu_rounding;
mod half;
mod images;
mod in_place;
mod inline;
mod item;
pub mod library;
pub(crate) mod opaque;
mod origins;
mod print;
mod refusals;
mod relax;
mod rounding;
mod slots;
mod specialise;
mod strides;
pub mod textures;
pub mod undefined;
mod volatile;
mod waits;
mod writes;

use sluice_abi::compile::Target;
use sluice_abi::facts::Facts;
use sluice_abi::program::Kernel;

use crate::instrument::{Instrumenter, mark_children};
use crate::ir::{Linkage, Module, Opcode, Value, space};
use crate::widths::{CPU_INTEGERS, GPU_INTEGERS};
use crate::{Lowered, LoweredKernel, Primitive, Result, portable, stage, variables};
use call_graph::CallGraph;

/// Light simplification. It leaves the code in the shape that it was written in: the back ends
/// optimise it.
const CLEAN_UP: &str = "function(early-cse<memssa>,simplifycfg,memcpyopt,\
    instcombine<no-verify-fixpoint>,sroa<modify-cfg>,simplifycfg),globaldce";

/// For the CPU, whose vectoriser wants rotated loops, and private arrays in registers. It leaves
/// induction variables as narrow as they were written, since that is how wide the lanes will be.
const SIMPLIFY_LOOPS: &str = "function(loop-mssa(loop-rotate,licm<no-allowspeculation>),\
    loop-unroll<O3;no-partial;no-peeling;no-profile-peeling;no-runtime;no-upperbound>,\
    sroa<modify-cfg>,gvn<no-pre;no-load-pre>)";
const AFTER_UNROLLING: &str = "function(instcombine<no-verify-fixpoint>,adce,simplifycfg)";

/// Turns each kernel, and each block that is enqueued, into an item function.
pub fn lower(module: Module, target: &Target) -> Result<Lowered> {
    lower_with(module, target, None, None, &|_| Facts::default())
}

/// The same, with the instrumentation for `sluice check` if `checks` is given. It lowers `only` the
/// kernel of that name, if one is given. It specialises each kernel for its `facts`.
pub(crate) fn lower_with(
    module: Module,
    target: &Target,
    checks: Option<&mut Instrumenter>,
    only: Option<&str>,
    facts: &dyn Fn(&Kernel) -> Facts,
) -> Result<Lowered> {
    let flushes = denormals::are_allowed_to_flush(&module);
    if matches!(target, Target::Gpu { .. }) {
        gpu_rounding::allow_fusing(&module);
    }
    let (mut kernels, formats) = inline_items(&module, target, checks, only)?;
    let items: Vec<Value> = kernels.iter().map(|kernel| kernel.item).collect();
    items.iter().copied().for_each(in_place::run);
    module.definitions().into_iter().for_each(mark_constant_loads);
    let mut specialise = || {
        for lowered in kernels.iter_mut().filter(|it| !it.kernel.is_block) {
            specialise::apply(&module, lowered, &facts(&lowered.kernel));
        }
    };
    if let Target::Cpu { simd, .. } = *target {
        module.set_native_widths(CPU_INTEGERS);
        opaque::allow_hoisting(&module);
        // Relaxed maths is used up before any fact is known, so that no fact changes a result.
        if rounding::is_relaxed(&module) {
            simplify_for_cpu(&module);
        }
        // For the same reason, `__builtin_constant_p` is answered now.
        module.run_passes("function(lower-constant-intrinsics)", None);
        rounding::fix(&module, simd);
        module.definitions().into_iter().for_each(volatile::forward_private);
        if flushes {
            denormals::pin(&module);
        }
        specialise();
        images::split_coordinates(&module);
        images::inline(&module, &items)?;
        simplify_for_cpu(&module);
        if flushes {
            denormals::unpin(&module);
        }
        assembly::refuse(&module)?;
        half::link_routines(&module, target)?;
    } else {
        module.set_native_widths(GPU_INTEGERS);
        // As on the CPU, all that decides a result is settled before any fact is known.
        module.run_passes("function(lower-constant-intrinsics)", None);
        clean_up(&module);
        gpu_rounding::fix(&module);
        specialise();
        images::inline(&module, &items)?;
        clean_up(&module);
    }
    alignment::align_variables(&module);
    kernels.iter_mut().for_each(finish);
    print::share_formats(&mut kernels, &formats);
    stage::done("lowered", &module);
    Ok(Lowered { module, kernels })
}

/// Goes only as far as is needed to describe the kernels, and to find every error but those of
/// inline assembly. The item functions are not fit to generate code from.
pub(crate) fn outline(module: Module, target: &Target) -> Result<Lowered> {
    let (mut kernels, _) = inline_items(&module, target, None, None)?;
    kernels.iter().for_each(|kernel| in_place::run(kernel.item));
    filters::find(&module, &mut kernels);
    alignment::align_variables(&module);
    kernels.iter_mut().for_each(finish);
    Ok(Lowered { module, kernels })
}

/// Makes the item functions, and inlines into them all but the code for image formats. Also returns
/// the program's `printf` formats.
fn inline_items(
    module: &Module,
    target: &Target,
    mut checks: Option<&mut Instrumenter>,
    only: Option<&str>,
) -> Result<(Vec<LoweredKernel>, Vec<Vec<u8>>)> {
    let mut sources = module.definitions();
    sources.retain(|&function| {
        portable::is_kernel(function) && only.is_none_or(|name| name == function.name())
    });
    module.bypass_aliases();
    keep_only(module, &sources);

    let mut kernels = Vec::new();
    for source in sources {
        kernels.push(item::of_kernel(module, source)?);
    }
    enqueue::lower_calls(module, &mut kernels);
    let mut items: Vec<Value> = kernels.iter().map(|kernel| kernel.item).collect();
    keep_only(module, &items);
    if matches!(target, Target::Cpu { .. }) {
        assembly::replace_empty(module);
    }
    undefined::define_in_source(module);
    relax::calls(module, target);
    stage::done("items", module);

    library::link(module, target)?;
    keep_only(module, &items);
    textures::lower(module);
    check::all_defined(module)?;
    if module.definitions().into_iter().any(portable::needs_exact_rounding) {
        // The library was compiled without that option.
        let instructions = module.definitions().into_iter().flat_map(Value::instructions);
        instructions.for_each(|instruction| instruction.remove_metadata("fpmath"));
    }
    mark_children(module);
    match &mut checks {
        Some(checks) => checks.prepare(module, &kernels, target),
        None => images::hold_back(module),
    }
    undefined::define_before_inlining(module);
    stage::done("library", module);

    let growth_limit = match target {
        Target::Cpu { .. } => inline::CPU_GROWTH_LIMIT,
        Target::Gpu { .. } => inline::GROWTH_LIMIT,
    };
    let inline = |items: &[Value]| inline::run(module, &CallGraph::new(items)?, growth_limit);
    let link_more = |items: &[Value]| -> Result<()> {
        library::link(module, target)?;
        keep_only(module, items);
        undefined::define_before_inlining(module);
        Ok(())
    };
    inline(&items)?;
    refusals::report_ignored(module);
    kernels.iter_mut().for_each(writes::find);
    kernels.iter_mut().for_each(strides::find);
    origins::find(&mut kernels);
    waits::lower(module, target, &mut kernels, checks.is_some())?;
    let continuations = &kernels[items.len()..];
    if !continuations.is_empty() {
        items.extend(continuations.iter().map(|kernel| kernel.item));
        link_more(&items)?;
        if let Some(checks) = &mut checks {
            checks.prepare(module, continuations, target);
        }
        inline(&items)?;
    }
    if let Some(checks) = checks {
        checks.run(module, &mut kernels);
    }
    let formats = print::lower_calls(module)?;
    if !formats.is_empty() {
        link_more(&items)?;
        inline(&items)?;
    }
    slots::declare(module, target);
    undefined::define_after_inlining(module);
    for LoweredKernel { item, kernel } in &mut kernels {
        // A build and its variants must agree on this, whatever each goes on to prove dead. The
        // checks have set it already, since they replace those calls.
        kernel.enqueues |= kernel.suspends || Primitive::any_in(*item, Primitive::calls_runtime);
        kernel.instructions = item.instructions().len() as u32;
    }
    stage::done("inline", module);
    Ok((kernels, formats))
}

fn clean_up(module: &Module) {
    module.run_passes(CLEAN_UP, None);
    module.definitions().into_iter().for_each(undefined::define_uninitialised);
}

fn simplify_for_cpu(module: &Module) {
    clean_up(module);
    module.run_passes(SIMPLIFY_LOOPS, None);
    module.definitions().into_iter().for_each(undefined::define_uninitialised);
    module.run_passes(AFTER_UNROLLING, None);
}

/// The total size of a portable module's program-scope variables in the global address space.
pub fn variable_bytes(module: &Module) -> u64 {
    let mut variables = module.variables();
    variables.retain(|variable| {
        variable.ty().address_space() == space::GLOBAL
            && !variable.is_declaration()
            && !variable.name().starts_with("__block_literal_global")
    });
    variables.iter().map(|variable| module.layout().size(variable.value_type())).sum()
}

/// Makes every definition but `roots` internal, and deletes what they do not reach.
pub fn keep_only(module: &Module, roots: &[Value]) {
    for value in module.functions().into_iter().chain(module.variables()) {
        let is_special = value.linkage() == Linkage::LLVMAppendingLinkage;
        if is_special {
            // `llvm.used` and similar lists would keep alive what no kernel needs.
            value.erase();
        } else if !value.is_declaration() && !variables::is_imported(value) {
            value.set_linkage(Linkage::LLVMInternalLinkage);
        }
    }
    roots.iter().for_each(|root| root.set_linkage(Linkage::LLVMExternalLinkage));
    module.run_passes("globaldce", None);
}

/// Lets a load of `constant` memory, such as an image's format, be shared across stores.
fn mark_constant_loads(function: Value) {
    for load in function.instructions().into_iter().filter(|found| found.is(Opcode::LLVMLoad)) {
        if load.operand(0).ty().address_space() == space::CONSTANT {
            load.set_invariant();
        }
    }
}

/// Completes a kernel's description from its final code, and marks the loads of its arguments as
/// invariant.
fn finish(LoweredKernel { item, kernel }: &mut LoweredKernel) {
    kernel.has_barriers = Primitive::any_in(*item, |primitive| primitive == Primitive::Barrier);
    kernel.reads_gpu_ids = item.instructions().into_iter().any(assembly::reads_gpu_ids);
    kernel.sees_sub_groups = kernel.required_sub_group.is_some()
        || Primitive::any_in(*item, |it| it == Primitive::SubGroupWidth || it.needs_sub_group());
    item::mark_loads_invariant(item.parameters()[0]);
}

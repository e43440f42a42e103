//! The compiler's driver, which runs the stages of one compilation in order.
//!
//! Clang's output, or linked bitcode, gives a *portable* module, which suits every device. `lower`
//! turns that into one function for each kernel's work-item, with the built-in functions inlined. A
//! back end optimises those for the CPU or a GPU, and LLVM generates the code. After a stage,
//! `stage::done` lets a developer time it and dump its IR.
//!
//! A build mostly stops at a description of the kernels. The later stages then run for
//! one kernel at a time, when it is launched: see `variant`.

use sluice_abi::compile::{Goal, Input, Options, Output, Request, Response, Show, Target};
use sluice_abi::facts::{Facts, Geometry};
use sluice_abi::gpu::INITIALISER;
use sluice_abi::grid;
use sluice_abi::program::{Executable, Kernel, Program};
use sluice_elf::Linked;

use crate::instrument::Instrumenter;
use crate::ir::{Emit, Module};
use crate::{
    Generated, Lowered, Result, back_end, clang, footprint, gpu, limits, lower, objects, portable,
    report, stage, variables, variant,
};

/// Answers one request. Every error in the program is in the response's log.
pub fn compile(request: &Request) -> Response {
    // `dependencies` are the files that a cached result relies on. `None` would forbid caching.
    let mut response = Response { dependencies: Some(Vec::new()), ..Response::default() };
    if let Err(cause) = stage::dump(request) {
        response.log += &format!("warning: cannot dump the compiler's stages: {cause}\n");
    }
    match build(request, &mut response) {
        Ok(output) => response.output = output,
        Err(error) => response.log += &format!("error: {error}\n"),
    }
    response
}

/// Returns `None` if the log already says why there is no output.
fn build(request: &Request, response: &mut Response) -> Result<Option<Output>> {
    // The GPU's options for LLVM must hold from the first stage, as they do in later requests.
    if let Some(Target::Gpu { capability }) = request.target {
        gpu::for_capability(capability)?;
    }
    let module = match (&request.input, &request.options.goal, &request.target) {
        (Input::Bitcode(pieces), Goal::Variant(variant), Some(target)) => {
            let generated = variant::generate(&pieces[0], target, variant)?;
            let executable = emit(generated, target, request.options.show, response)?;
            return Ok(Some(Output { bitcode: Vec::new().into(), executable: Some(executable) }));
        }
        (Input::Bitcode(pieces), ..) => portable::link(pieces.iter().map(|it| it.as_slice()))?,
        (Input::Source { text, headers }, ..) => {
            let headers = headers.iter().map(|(name, text)| (name.as_os_str(), text.as_slice()));
            let nvidia_macros = request.options.nvidia_macros || request.is_for_gpu();
            let options = Options { nvidia_macros, ..request.options.clone() };
            let parsed = clang::parse(text, headers, &options)?;
            (response.log, response.dependencies) = (parsed.log, parsed.dependencies);
            let Some(module) = parsed.module else { return Ok(None) };
            module
        }
    };
    stage::done("portable", &module);
    if request.target.is_some() {
        portable::drop_unreachable(&module);
    }
    let bitcode = module.bitcode();
    let for_target = |target| executable(module, &bitcode, target, request, response);
    let executable = request.target.as_ref().map(for_target).transpose()?;
    Ok(Some(Output { bitcode: bitcode.into(), executable }))
}

/// Takes a portable module, which `bitcode` holds too, as far as the request's goal.
fn executable(
    module: Module,
    bitcode: &[u8],
    target: &Target,
    request: &Request,
    response: &mut Response,
) -> Result<Executable> {
    limits::check_variables(&module)?;
    let (options, variable_bytes) = (&request.options, lower::variable_bytes(&module));
    let is_cpu = matches!(target, Target::Cpu { .. });
    // The checks' tables cover a whole program.
    let is_one_unit = options.checks || options.gpu_transformations;
    let can_be_split = || match is_cpu {
        true => !is_one_unit && variant::is_sure_to_generate(&module),
        false => gpu::variables::can_be_shared(&module),
    };
    match options.goal {
        Goal::Footprints => {
            let kernels = footprint::describe(module, request)?;
            let program = Program { kernels, variable_bytes, ..Program::default() };
            return Ok(Executable { program, ..Executable::default() });
        }
        Goal::Description if can_be_split() => {
            return description(module, bitcode, target, variable_bytes);
        }
        _ => {}
    }
    let mut checks = (options.checks && is_cpu).then(Instrumenter::default);
    let geometry = |kernel: &Kernel| match options.goal {
        Goal::Preview(geometry) if is_cpu => geometry,
        Goal::Preview(Geometry { group, .. }) => {
            grid::typical(kernel, 3, grid::likely_group(kernel, group))
        }
        _ => Geometry::default(),
    };
    let facts = |kernel: &Kernel| Facts { geometry: geometry(kernel), arguments: Vec::new() };
    let mut lowered = lower::lower_with(module, target, checks.as_mut(), None, &facts)?;
    let checks = checks.map(|checks| checks.finish(request));
    if options.gpu_transformations && is_cpu {
        response.log += &gpu::on_cpu::transform(&mut lowered)?;
    }
    let mut executable = emit(back_end::run(lowered, target)?, target, options.show, response)?;
    (executable.program.variable_bytes, executable.program.checks) = (variable_bytes, checks);
    Ok(executable)
}

/// An executable whose kernels are compiled on demand. Its code holds only the program's variables.
fn description(
    module: Module,
    bitcode: &[u8],
    target: &Target,
    variable_bytes: u64,
) -> Result<Executable> {
    let has_variables = variables::are_needed(&module);
    // Describing the kernels uses up the module, so it is examined first.
    let doubts = matches!(target, Target::Gpu { .. }).then(|| variant::doubts(&module));
    let kernels = variant::describe(module, bitcode, target)?;
    let mut executable = Executable::default();
    if has_variables {
        let module = Module::from_bitcode(bitcode)?;
        let shared = match target {
            Target::Cpu { .. } => variables::name_shared(&module),
            Target::Gpu { .. } => gpu::variables::export(&module),
        };
        lower::keep_only(&module, &shared);
        let generated = back_end::run(Lowered { module, kernels: Vec::new() }, target)?;
        executable = emit(generated, target, None, &mut Response::default())?;
    }
    if let (&Target::Gpu { capability }, Some(doubts)) = (target, doubts) {
        executable.trial = variant::trial(bitcode, doubts, &kernels, capability)?;
    }
    executable.program =
        Program { kernels, variable_bytes, is_on_demand: true, ..Program::default() };
    Ok(executable)
}

/// Generates native code, and puts the `listing` that was asked for in the response.
fn emit(
    generated: Generated,
    target: &Target,
    listing: Option<Show>,
    response: &mut Response,
) -> Result<Executable> {
    let is_gpu = matches!(target, Target::Gpu { .. });
    let imported = if is_gpu { gpu::variables::import(&generated.module) } else { Vec::new() };
    if let Some(what) = listing {
        show(&generated, what, response)?;
    }
    let Generated { module, machine, kernels, .. } = generated;
    let (code, variable_references) = match target {
        Target::Cpu { .. } => {
            let objects = objects::generate(&module, &machine)?;
            let Linked { code, references } = sluice_elf::link(&objects, variables::PREFIX)?;
            (code, references)
        }
        Target::Gpu { .. } => (gpu::emit(&module, &machine)?, imported),
    };
    stage::done_without_ir("code");
    // The initialiser is an entry that one GPU thread must run before any of the program's kernels.
    let has_initialiser = module.function(INITIALISER).is_some();
    Ok(Executable {
        code,
        program: Program { kernels, has_initialiser, variable_references, ..Program::default() },
        ..Executable::default()
    })
}

/// Adds what the user asked to see: the optimisation report, the IR or the assembly.
fn show(generated: &Generated, what: Show, response: &mut Response) -> Result<()> {
    response.shown = match what {
        Show::Report => {
            response.reports = report::kernels(generated);
            response.reports.iter().map(ToString::to_string).collect()
        }
        Show::Ir => generated.module.to_string(),
        Show::Assembly => {
            let text = generated.machine.emit(&generated.module.copy(), Emit::Assembly)?;
            String::from_utf8_lossy(&text).into_owned()
        }
    };
    Ok(())
}

//! The compiler's driver, which runs the stages of one compilation in order.
//!
//! Clang's output, or linked bitcode, gives a *portable* module, which suits every device. `lower`
//! turns that into one function for each kernel's work-item, with the built-in functions inlined. A
//! back end optimises those for the CPU or a GPU, and LLVM generates the code. After a stage,
//! `stage::done` lets a developer time it and dump its IR.

use sluice_abi::compile::{Input, Output, Request, Response, Show, Target};
use sluice_abi::gpu::INITIALISER;
use sluice_abi::program::{Executable, Program};

use crate::instrument::Instrumenter;
use crate::ir::{Emit, Module};
use crate::{
    Generated, Result, clang, cpu, footprint, gpu, limits, lower, objects, portable, report, stage,
};

/// Answers one request. Every error in the program is in the response's log.
pub fn compile(request: &Request) -> Response {
    let mut response = Response { dependencies: Some(Vec::new()), ..Response::default() };
    match build(request, &mut response) {
        Ok(output) => response.output = output,
        Err(error) => response.log += &format!("error: {error}\n"),
    }
    response
}

/// Returns `None` if the log already says why there is no output.
fn build(request: &Request, response: &mut Response) -> Result<Option<Output>> {
    let module = match &request.input {
        Input::Source { text, headers } => {
            let headers = headers.iter().map(|(name, text)| (name.as_os_str(), text.as_slice()));
            let parsed = clang::parse(text, headers, &request.options)?;
            (response.log, response.dependencies) = (parsed.log, parsed.dependencies);
            let Some(module) = parsed.module else { return Ok(None) };
            module
        }
        Input::Bitcode(pieces) => portable::link(pieces.iter().map(|piece| piece.as_slice()))?,
    };
    stage::done("portable", &module);
    let bitcode = module.bitcode().into();
    let for_target = |target| executable(module, target, request, response);
    let executable = request.target.as_ref().map(for_target).transpose()?;
    Ok(Some(Output { bitcode, executable }))
}

/// Takes a portable module through the remaining stages. If the request is for footprints, which
/// say what bytes each kernel may access, the result has those and no code.
fn executable(
    module: Module,
    target: &Target,
    request: &Request,
    response: &mut Response,
) -> Result<Executable> {
    limits::check_variables(&module)?;
    let variable_bytes = lower::variable_bytes(&module);
    if request.options.footprints {
        let program = Program {
            kernels: footprint::describe(module, request)?,
            variable_bytes,
            ..Program::default()
        };
        return Ok(Executable { code: Vec::new(), program, file: None });
    }
    // The instrumenter adds the run-time checks of `sluice check`, which finds mistakes in kernels.
    let is_checked = request.options.checks && matches!(target, Target::Cpu { .. });
    let mut checks = is_checked.then(Instrumenter::default);
    let mut lowered = lower::lower_with(module, target, checks.as_mut())?;
    let checks = checks.map(|checks| checks.finish(request));
    // This lets the GPU's transformations be tested with no GPU.
    if request.options.gpu_transformations && matches!(target, Target::Cpu { .. }) {
        response.log += &gpu::on_cpu::transform(&mut lowered)?;
    }
    let generated = match *target {
        Target::Cpu { simd, width } => cpu::generate(lowered, simd, width)?,
        Target::Gpu { capability } => gpu::generate(lowered, capability)?,
    };
    limits::check_private_memory(&generated.kernels, target)?;
    if let Some(what) = request.options.show {
        response.shown = show(&generated, what)?;
    }
    let Generated { module, machine, kernels, .. } = generated;
    let code = match target {
        Target::Cpu { .. } => sluice_elf::link(&objects::generate(&module, &machine)?)?,
        Target::Gpu { .. } => machine.emit(&module, Emit::Assembly)?,
    };
    stage::done_without_ir("code");
    // The initialiser is an entry that one GPU thread must run before any of the program's kernels.
    let has_initialiser = module.function(INITIALISER).is_some();
    let program = Program { kernels, variable_bytes, has_initialiser, checks };
    Ok(Executable { code, program, file: None })
}

/// The text that the user asked to see: the optimisation report, the IR or the assembly.
fn show(generated: &Generated, what: Show) -> Result<String> {
    Ok(match what {
        Show::Report => report::kernels(generated),
        Show::Ir => generated.module.to_string(),
        Show::Assembly => {
            let text = generated.machine.emit(&generated.module.copy(), Emit::Assembly)?;
            String::from_utf8_lossy(&text).into_owned()
        }
    })
}

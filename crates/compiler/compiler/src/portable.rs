//! Portable modules: LLVM IR that suits every device. Program binaries hold them, and
//! `clLinkProgram` joins them.
//!
//! A portable module is Clang's output with little changed. The options that matter later are
//! attributes of each function, so that *pieces*, the modules of separately compiled sources, can
//! be linked even if their options differ.

use sluice_abi::compile::Options;
use sluice_abi::language::AssemblerOptions;

use crate::ir::{CallConvention, Linkage, Module, Place, Value};
use crate::{Error, Result};

const ASSEMBLER_LEVEL: &str = "sluice-assembler-level";
const ASSEMBLER_REGISTERS: &str = "sluice-assembler-registers";
const ASSEMBLER_VERBOSE: &str = "sluice-assembler-verbose";
const EXACT_ROUNDING: &str = "sluice-exact-rounding";
const FLUSH_DENORMALS: &str = "sluice-flush-denormals";
const PRECISE_ERRORS: &str = "sluice-precise-errors";
const UNIFORM_GROUPS: &str = "sluice-uniform-groups";

/// Clang puts the body of each kernel in a function whose name starts so.
const KERNEL_BODY: &str = "__clang_ocl_kern_imp_";

/// Makes Clang's output for OpenCL C `version` portable.
pub fn prepare(module: &Module, options: &Options, version: (u8, u8)) {
    for function in module.definitions() {
        if options.has("-g") {
            function.add_string_attribute(PRECISE_ERRORS, "");
        }
        if version < (2, 0) || options.has("-cl-uniform-work-group-size") {
            function.add_string_attribute(UNIFORM_GROUPS, "");
        }
        if options.has("-cl-fp32-correctly-rounded-divide-sqrt") {
            function.add_string_attribute(EXACT_ROUNDING, "");
        }
        if options.has("-cl-denorms-are-zero") {
            function.add_string_attribute(FLUSH_DENORMALS, "");
        }
        // Only inlined code can be vectorised across work-items.
        function.remove_attribute(Place::Function, "optnone");
        function.remove_attribute(Place::Function, "noinline");
        // C expects an external definition of an `inline` function, which no OpenCL program has.
        if function.linkage() == Linkage::LLVMAvailableExternallyLinkage {
            function.set_linkage(Linkage::LLVMLinkOnceODRLinkage);
        }
        if is_kernel(function) {
            // It only calls its body, so a debugger would show the kernel twice.
            function.forget_locations();
            set_assembler_options(function, options.assembler);
        } else if function.has_convention(CallConvention::LLVMPTXKernelCallConv) {
            // It is made from a block, and the blocks of two pieces may have the same name.
            function.set_linkage(Linkage::LLVMInternalLinkage);
        }
    }
}

fn set_assembler_options(kernel: Value, options: AssemblerOptions) {
    if let Some(count) = options.max_registers {
        kernel.add_string_attribute(ASSEMBLER_REGISTERS, &count.to_string());
    }
    if let Some(level) = options.optimisation_level {
        kernel.add_string_attribute(ASSEMBLER_LEVEL, &level.to_string());
    }
    if options.is_verbose {
        kernel.add_string_attribute(ASSEMBLER_VERBOSE, "");
    }
}

/// What the options that `kernel` was compiled with ask of a GPU's assembler.
pub fn assembler_options(kernel: Value) -> AssemblerOptions {
    let number = |key| kernel.string_attribute(key)?.parse().ok();
    AssemblerOptions {
        max_registers: number(ASSEMBLER_REGISTERS),
        optimisation_level: number(ASSEMBLER_LEVEL),
        is_verbose: kernel.string_attribute(ASSEMBLER_VERBOSE).is_some(),
    }
}

/// Deletes the functions that no kernel reaches, from a module that will not be linked again. Some
/// programs include thousands, and every variant would have to pass over them.
pub fn drop_unreachable(module: &Module) {
    module.bypass_aliases();
    for function in module.definitions().into_iter().filter(|&it| !is_kernel(it)) {
        function.set_linkage(Linkage::LLVMInternalLinkage);
    }
    module.run_passes("globaldce", None);
}

/// Joins pieces into one module. What they leave undefined is an error only in an executable.
pub fn link<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Result<Module> {
    let mut pieces = pieces.map(read);
    let whole = pieces.next().ok_or_else(|| Error::new("there is nothing to link"))??;
    for piece in pieces {
        let piece = piece?;
        if let Some(name) = defined_in_both(&whole, &piece) {
            return Err(Error::new(format!("`{}` is defined more than once", source_name(&name))));
        }
        whole.link(piece)?;
    }
    Ok(whole)
}

fn read(bitcode: &[u8]) -> Result<Module> {
    Module::from_bitcode(bitcode)
        .and_then(|module| module.verify().map(|()| module))
        .map_err(|cause| Error::new(format!("the program's bitcode is not valid: {cause}")))
}

fn defined_in_both(whole: &Module, piece: &Module) -> Option<String> {
    let is_exported =
        |value: &Value| !value.is_declaration() && value.linkage() == Linkage::LLVMExternalLinkage;
    let exported = piece.functions().into_iter().chain(piece.variables()).filter(is_exported);
    exported.map(Value::name).find(|name| {
        whole.function(name).or_else(|| whole.variable(name)).as_ref().is_some_and(is_exported)
    })
}

/// Whether `function` is a kernel of the source.
pub fn is_kernel(function: Value) -> bool {
    function.has_convention(CallConvention::LLVMPTXKernelCallConv)
        && function.metadata("kernel_arg_addr_space").is_some()
}

/// Whether the enqueue calls in `function` return a precise error code, as they must under `-g`.
pub fn has_precise_errors(function: Value) -> bool {
    function.string_attribute(PRECISE_ERRORS).is_some()
}

/// Whether `function`, and the child kernels that it enqueues, must have uniform work-groups.
pub fn has_uniform_groups(function: Value) -> bool {
    function.string_attribute(UNIFORM_GROUPS).is_some()
}

/// Whether `function` needs correctly rounded division and `sqrt`.
pub fn needs_exact_rounding(function: Value) -> bool {
    function.string_attribute(EXACT_ROUNDING).is_some()
}

/// Whether `function` may take subnormal numbers to be zero.
pub fn may_flush_denormals(function: Value) -> bool {
    function.string_attribute(FLUSH_DENORMALS).is_some()
}

/// What the source calls the function or variable with the linker name `symbol`. An overloaded
/// function's is mangled as `_Z`, perhaps `L`, the name's length, the name, and the parameters.
pub fn source_name(symbol: &str) -> &str {
    let overloaded = symbol.strip_prefix("_Z").and_then(|rest| {
        let rest = rest.strip_prefix('L').unwrap_or(rest);
        let (length, name) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        name.get(..length.parse().ok()?)
    });
    overloaded.or(symbol.strip_prefix(KERNEL_BODY)).unwrap_or(symbol)
}

//! The limits on the size of an OpenCL C program, and the checks of them. `docs/limits.md` states
//! them for users.
//!
//! Each lies well above real use. A program that passes one is refused at once, with the reason,
//! where it would otherwise compile until it ran out of time or memory.

use std::fmt::Arguments;
use std::io::{self, Write};

use sluice_abi::compile::{REFUSAL, Target};
use sluice_abi::program::Kernel;

use crate::ir::{Module, Opcode, Value};
use crate::portable::source_name;
use crate::{Error, Result};

/// The most tokens that the preprocessor reads or makes.
pub(crate) const MAX_TOKENS: u64 = 20_000_000;
/// The deepest nesting of Clang's scopes. An `if` or a loop opens two, with or without braces.
pub(crate) const MAX_SCOPES: u64 = 10_000;
const MAX_CALL_DEPTH: usize = 1000;
/// The most instructions in a function once its callees are inlined.
const MAX_INSTRUCTIONS: usize = 5_000_000;
/// For one variable, and on the CPU for all the private ones of a work-item.
const MAX_VARIABLE_BYTES: u64 = 1 << 30;
/// CUDA's limit on the local memory of a thread.
const GPU_MAX_PRIVATE_BYTES: u64 = 512 << 10;

/// Ends the compiler where it cannot return an error. The runtime puts `why` in the build log.
/// This allocates nothing, so the handler of a fault may call it.
pub fn give_up(why: Arguments) -> ! {
    let _ = writeln!(io::stderr(), "\n{REFUSAL}{why}");
    // Destructors must not run while other threads compile.
    sluice_os::process::exit_at_once(1)
}

/// Refuses a function that is too large to inline into. `size` is its number of instructions with
/// its callees inlined, and `depth` the length of the longest chain of calls from it.
pub(crate) fn check_function(function: Value, size: usize, depth: usize) -> Result<()> {
    let fault = if depth > MAX_CALL_DEPTH {
        format!("nests calls deeper than the limit of {MAX_CALL_DEPTH}")
    } else if size > MAX_INSTRUCTIONS {
        let millions = MAX_INSTRUCTIONS / 1_000_000;
        format!("passes the limit of {millions} million instructions once its calls are inlined")
    } else {
        return Ok(());
    };
    Err(Error::new(format!("`{}` {fault}", source_name(&function.name()))))
}

/// Refuses a huge variable in any address space, before a pass can expand it element by element.
pub(crate) fn check_variables(module: &Module) -> Result<()> {
    let check = |ty, what: &str, owner: Value| match module.layout().size(ty) {
        ..=MAX_VARIABLE_BYTES => Ok(()),
        bytes => Err(Error::new(format!(
            "{what} `{}` takes {bytes} bytes, over the limit of {MAX_VARIABLE_BYTES}",
            source_name(&owner.name())
        ))),
    };
    for variable in module.variables().into_iter().filter(|variable| !variable.is_declaration()) {
        check(variable.value_type(), "variable", variable)?;
    }
    for function in module.definitions() {
        for array in function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMAlloca)) {
            check(array.allocated_type(), "a private variable of", function)?;
        }
    }
    Ok(())
}

/// Refuses a kernel whose private arrays, as optimisation has left them, cannot fit on `target`.
pub(crate) fn check_private_memory(kernels: &[Kernel], target: &Target) -> Result<()> {
    let most = match target {
        Target::Cpu { .. } => MAX_VARIABLE_BYTES,
        Target::Gpu { .. } => GPU_MAX_PRIVATE_BYTES,
    };
    let Some(kernel) = kernels.iter().find(|kernel| kernel.private_bytes > most) else {
        return Ok(());
    };
    Err(Error::new(format!(
        "kernel `{}` has {} bytes of private arrays, over the device's limit of {most}",
        kernel.display_name(),
        kernel.private_bytes
    )))
}

//! The limits on a program, which `docs/limits.md` states.
//!
//! Each lies well above real use, and refuses at once, and with its cause, what would otherwise run
//! into the limits on time and memory.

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
    // SAFETY: this only ends the process. Destructors must not run while other threads compile.
    unsafe { libc::_exit(1) }
}

/// Takes the size of `function` with its callees inlined, and the longest chain of calls from it.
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

/// Refuses a huge variable in any address space, before a pass can try to spell it out.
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
    kernels.iter().find(|kernel| kernel.private_bytes > most).map_or(Ok(()), |kernel| {
        Err(Error::new(format!(
            "kernel `{}` has {} bytes of private arrays, over the device's limit of {most}",
            kernel.display_name(),
            kernel.private_bytes
        )))
    })
}

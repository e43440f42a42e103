//! Program-scope variables that ask for more alignment than NVIDIA's driver gives.
//!
//! The driver places a module's variables as it places any allocation, whatever `.align` says. So
//! such a variable moves to an aligned address within a larger one, which is computed at run time.
//! An entry that the host launches once, after loading the module, copies its initial value there.

use sluice_abi::gpu::INITIALISER;
use sluice_abi::launch::MEMORY_ALIGN;

use super::entry;
use crate::ir::{Builder, Linkage, Module, Type, Value, space};
use crate::lower::alignment::round_up;
use crate::portable::source_name;
use crate::{Error, Result, local_variables};

/// What CUDA promises of every allocation.
pub const DRIVER_ALIGN: u32 = 256;

/// Moves those variables, which must all be in global memory. Adds the entry if there are any.
pub fn align_variables(module: &Module) -> Result<()> {
    let mut variables = module.variables();
    variables
        .retain(|it| it.ty().address_space() == space::GLOBAL && it.alignment() > DRIVER_ALIGN);
    if variables.is_empty() {
        return Ok(());
    }
    let functions = module.definitions();
    let initialiser = Builder::at_end(entry::add(module, INITIALISER, &[]).append_block(""));
    for variable in variables {
        let (bytes, align) = (module.layout().size(variable.value_type()), variable.alignment());
        let room = Type::i8().array(bytes + u64::from(align));
        let start = module.add_variable("sluice_aligned", room, space::GLOBAL);
        start.set_initializer(room.zero());
        start.set_linkage(Linkage::LLVMInternalLinkage);
        start.set_alignment(MEMORY_ALIGN);
        variable.expand_constant_users();
        for &function in &functions {
            let address = round_up(&Builder::at_start(function), start, align);
            local_variables::replace_in(function, variable, address);
        }
        if variable.is_used() {
            return Err(Error::new(format!(
                "`{}` is aligned to more than {DRIVER_ALIGN} bytes, so on a GPU its address cannot \
                 initialise another variable",
                source_name(&variable.name())
            )));
        }
        variable.set_alignment(MEMORY_ALIGN);
        if variable.initializer().is_some_and(|first| !first.is_zero()) {
            let address = round_up(&initialiser, start, align);
            initialiser.memcpy(address, variable, Value::u64(bytes), MEMORY_ALIGN);
        }
    }
    initialiser.ret_void();
    Ok(())
}

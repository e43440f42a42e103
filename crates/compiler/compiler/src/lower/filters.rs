//! Finds the images that a kernel may read with the linear filter. Only those are given to a GPU's
//! texture units, since that may take a second copy of the pixels.
//!
//! An *item function* is the code of one work-item. It loads each argument from the *argument
//! block*, the bytes that its one parameter points to.

use sluice_abi::image::{Access, FILTER_LINEAR, SAMPLING_FUNCTION};
use sluice_abi::program::{Argument, ArgumentKind, Filter};

use super::specialise::is_argument;
use crate::LoweredKernel;
use crate::ir::{Module, Value};

/// Sets `filter` on each image argument. The image functions must not have been inlined yet.
pub fn find(module: &Module, kernels: &mut [LoweredKernel]) {
    // The linker numbers the copies of an internal function.
    let is_it = |function: &Value| function.name().starts_with(SAMPLING_FUNCTION);
    let reads: Vec<_> =
        module.definitions().into_iter().filter(is_it).flat_map(Value::calls).collect();
    let items: Vec<_> = kernels.iter().map(|kernel| kernel.item).collect();
    for LoweredKernel { item, kernel } in kernels {
        // A function that was too large to inline may serve any kernel.
        let is_own = |read: &&Value| {
            let function = read.block().function();
            function == *item || !items.contains(&function)
        };
        for read in reads.iter().filter(is_own) {
            note(*read, item.parameters()[0], &mut kernel.arguments);
        }
    }
}

/// Notes one call of the sampling function, in the arguments that its image may be.
fn note(read: Value, block: Value, arguments: &mut [Argument]) {
    let [image, _format, sampler, ..] = read.arguments()[..] else { unreachable!() };
    let position = |value| arguments.iter().position(|it| is_argument(value, block, it));
    let filter = match sampler.as_uint() {
        Some(bits) if bits & u64::from(FILTER_LINEAR) == 0 => Filter::Never,
        None if position(sampler).is_some() => Filter::ByArgument,
        _ => Filter::Always,
    };
    let known = position(image);
    for (index, argument) in arguments.iter_mut().enumerate() {
        let is_read = matches!(argument.kind, ArgumentKind::Image(it) if it.access == Access::Read);
        if is_read && known.is_none_or(|known| known == index) {
            argument.filter = argument.filter.max(filter);
        }
    }
}

//! Makes a stackless coroutine of each kernel whose work-items wait (`cl_sluice_wait`) or poll.
//!
//! An *item function* is the code of one work-item. At a *stop*, such as a wait, it saves its live
//! values in a *frame* and returns. The kernel's *continuation* is a hidden block that restores the
//! frame and goes on. It is enqueued like any child, and waits for events like one. So a waiting
//! work-item holds no thread. The library's `wait.cl` has the functions that are called here.
//!
//! | Module | What it does |
//! | --- | --- |
//! | `polls` | makes loops that poll memory yield, which is to wait for nothing but a turn |
//! | `joins` | counts a work-item's children in an event that it can wait for |
//! | `stops` | finds the stops, and cuts the function there |
//! | `frame` | saves and restores what is live at each |
//! | `alone` | suspends a work-item that shares nothing with its group |
//! | `together` | suspends a whole group, which has barriers or local memory |

mod alone;
mod frame;
mod joins;
mod polls;
mod stops;
mod together;

use std::collections::HashMap;

use sluice_abi::compile::Target;
use sluice_abi::gpu::GPU_MAX_LOCAL_BYTES;
use sluice_abi::nested::GROUP_CONTROL_BYTES;
use sluice_abi::program::Kernel;

pub use self::frame::mark_argument_block;
use super::{assembly, item, slots};
use crate::ir::{Builder, Module, Place, Type, Value};
use crate::{Error, LoweredKernel, Primitive, Result, local_variables};

/// Simplifies a function enough for its loops to be analysed, and its frames to be small.
const SIMPLIFY: &str =
    "early-cse,simplifycfg,instcombine<no-verify-fixpoint>,sroa,simplifycfg,adce";

/// Transforms the kernels that may be suspended, and adds their continuations to `kernels`.
/// `is_checked` says that they will be instrumented for `sluice check`.
pub fn lower(
    module: &Module,
    target: &Target,
    kernels: &mut Vec<LoweredKernel>,
    is_checked: bool,
) -> Result<()> {
    for index in 0..kernels.len() {
        let LoweredKernel { item, kernel } = &kernels[index];
        let waits = Primitive::any_in(*item, |primitive| primitive == Primitive::Suspend);
        let is_nested = kernel.is_block || Primitive::any_in(*item, Primitive::is_nested);
        if !(waits || is_nested && polls::may_wait_for_kernel(*item)) {
            continue;
        }
        slots::declare(module, target);
        match obstacle(module, target, &kernels[index]) {
            None => transform(module, target, kernels, index, is_checked),
            Some(why) if waits => {
                let name = kernel.display_name();
                return Err(Error::new(format!("kernel `{name}` cannot wait, because {why}")));
            }
            // A loop that polls is valid code, which then runs as it was written.
            Some(_) => {}
        }
    }
    Ok(())
}

/// Why a kernel cannot be suspended, if it cannot.
fn obstacle(module: &Module, target: &Target, lowered: &LoweredKernel) -> Option<&'static str> {
    let LoweredKernel { item, kernel } = lowered;
    if let Target::Cpu { .. } = target {
        let is_wide = kernel.required_sub_group.is_some_and(|size| size > 1);
        return is_wide.then_some("it requires sub-groups of more than one work-item");
    }
    if item.instructions().into_iter().any(assembly::reads_gpu_ids) {
        return Some("its assembly reads the GPU's own ids");
    }
    // A parent's entry needs a little more, and the sum is rounded up.
    let room = GPU_MAX_LOCAL_BYTES - GROUP_CONTROL_BYTES.next_power_of_two();
    let is_too_large = local_variables::bytes(module, *item) > room.into();
    is_too_large.then_some("it declares more than 47 KiB of local memory")
}

fn transform(
    module: &Module,
    target: &Target,
    kernels: &mut Vec<LoweredKernel>,
    index: usize,
    is_checked: bool,
) {
    let continuation_index = kernels.len() as u32;
    let LoweredKernel { item, kernel } = &mut kernels[index];
    let item = *item;
    (kernel.suspends, kernel.is_gated) = (true, frame::has_late_children(item));
    polls::add_yields(module, item);
    joins::add(module, item, is_checked);
    read_arguments_first(item, kernel);
    let is_together = together::is_needed(module, item);
    ask_ids_first(item, is_together);

    let argument_bytes = match is_together {
        true => together::build(module, item, continuation_index),
        false => alone::build(module, target, item, continuation_index),
    };
    let resumed = Kernel {
        name: format!("{}.resumed.{continuation_index}", kernel.name),
        is_block: true,
        argument_bytes,
        uniform_groups: true,
        suspends: true,
        is_gated: kernel.is_gated,
        ..Kernel::default()
    };
    let waker = Kernel {
        name: format!("{}.waker.{continuation_index}", kernel.name),
        is_block: true,
        argument_bytes: 8,
        ..Kernel::default()
    };
    kernels.push(split_off_continuation(item, resumed));
    if is_together {
        let wake = module.declare("__sluice_wake", Type::void().function(&[Type::ptr()]));
        kernels.push(item::calling(module, wake, waker));
    }
}

/// The item function has both ways in, and its entry block chooses by a constant. This gives the
/// continuation a copy that takes the other way.
fn split_off_continuation(item: Value, kernel: Kernel) -> LoweredKernel {
    // Lifetimes and `restrict` say nothing of code that is entered in its middle.
    item.forget_scopes();
    let copy = item.clone_function();
    copy.set_name(&format!("{}{}", item::PREFIX, kernel.name));
    copy.remove_attribute(Place::Parameter(0), "dereferenceable");
    let choice = copy.entry_block().terminator().expect("the block is finished");
    choice.replace_operand(Value::bool(false), Value::bool(true));
    for function in [item, copy] {
        function.run_passes("simplifycfg,sroa,adce", None);
    }
    LoweredKernel { item: copy, kernel }
}

/// Makes the arguments values like any other, since a continuation has another argument block.
fn read_arguments_first(item: Value, kernel: &Kernel) {
    let (block, bytes) = (item.parameters()[0], kernel.argument_bytes.into());
    let builder = Builder::at_start(item);
    let copy = builder.alloca(Type::i8().array(bytes), 8);
    block.replace_uses_with(copy);
    builder.memcpy(copy, block, Value::u64(bytes), 8);
    item.instructions().into_iter().for_each(|load| load.remove_metadata("invariant.load"));
    item.run_passes("sroa", None);
}

/// Does the same for the ids and sizes that a continuation would be given other answers for.
fn ask_ids_first(item: Value, keeps_group: bool) {
    use Primitive::*;
    let mut answers = HashMap::new();
    for (call, primitive) in Primitive::calls_in(item) {
        let changes = match primitive {
            LocalId(_) | LocalSize(_) => !keeps_group,
            EnqueuedLocalSize(_) | GroupId(_) | GroupCount(_) | WorkDim => true,
            GlobalSize(_) | GlobalOffset(_) | GlobalId(_) => true,
            _ => false,
        };
        if changes {
            let ask = || Builder::at_start(item).insert(call.copy());
            call.replace_with(*answers.entry(primitive).or_insert_with(ask));
        }
    }
}

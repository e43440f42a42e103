//! Compiles kernels that use sub-groups, by making each sub-group one SIMD vector.
//!
//! Invariant: a vector holds a run of [`Kernel::width`] local linear ids, whichever version of the
//! kernel runs. The *full* version puts neighbours in dimension 0 side by side, which does that if
//! a group's rows are whole vectors. Any other group runs in the *flat* version, which takes it as
//! one row and divides to find each work-item's real ids.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! A `forced` width overrides the cost model, and a `Group` is the compiled function of one
//! version.

use sluice_abi::program::Kernel;

use super::entry::Versions;
use super::flatten::flatten;
use super::group::Group;
use super::placeholder::Placeholder;
use super::target::Target;
use super::widen::Role;
use super::{MOST_LANES, versions};
use crate::Error;
use crate::Primitive::{self, *};
use crate::ir::{Builder, IntPredicate, Linkage, Module, Type, Value};
use crate::vectorised::ScalarReason;

/// Removes the code that the built-in functions have only for wider sub-groups.
const FOLD: &str = "instsimplify,simplifycfg,early-cse,adce";

/// What [`versions::build`] does for other kernels. Scalar code has sub-groups of one.
pub fn build(
    target: &Target,
    item: Value,
    kernel: &mut Kernel,
    forced: Option<u32>,
) -> crate::Result<(Versions, Option<ScalarReason>)> {
    let usual = forced.unwrap_or(u32::MAX).min(target.register_lanes());
    let width = kernel.required_sub_group.unwrap_or(usual);
    let name = kernel.name.clone();
    let unmet = |why: String| {
        Error::new(format!("kernel `{name}` requires sub-groups of {width}, but {why}"))
    };
    if !width.is_power_of_two() || width > MOST_LANES {
        return Err(unmet(format!(
            "the CPU's have a power of two of work-items, up to {MOST_LANES}"
        )));
    }
    let mut shaped = kernel.clone();
    let versions = match kernel.fixed_group() {
        Some(size) => {
            shaped.cpu.is_flat = size[0] % width != 0;
            let is_full = size.into_iter().product::<u32>() % width == 0;
            vector_group(target, item, &shaped, width, is_full).map(|group| {
                let (full, masked) =
                    if is_full { (Some(group), None) } else { (None, Some(group)) };
                Versions { full, masked, ..Versions::default() }
            })
        }
        None => {
            shaped.required_group = None;
            let mut flat = shaped.clone();
            flat.cpu.is_flat = true;
            vector_group(target, item, &flat, width, false).and_then(|flat| {
                let full = vector_group(target, item, &shaped, width, true)?;
                Ok(Versions { full: Some(full), flat: Some(flat), ..Versions::default() })
            })
        }
    };
    match versions {
        Ok(versions) => {
            item.erase();
            kernel.cpu.is_flat = shaped.cpu.is_flat;
            versions::reserve_scratch(kernel, &versions);
            Ok((versions, None))
        }
        Err(scalar_reason) if kernel.required_sub_group.is_some_and(|size| size > 1) => {
            Err(unmet(format!("cannot be vectorised: {scalar_reason}")))
        }
        Err(scalar_reason) => {
            answer_alone(item);
            answer(target, item, 1, |builder| Primitive::local_linear_id(target.module, builder));
            Ok((versions::build(target, item, kernel, Some(1)).0, Some(scalar_reason)))
        }
    }
}

fn vector_group(
    target: &Target,
    item: Value,
    kernel: &Kernel,
    width: u32,
    is_full: bool,
) -> Result<Group, ScalarReason> {
    let (module, copy) = (target.module, item.clone_function());
    if kernel.cpu.is_flat {
        flatten(module, copy, kernel.fixed_group());
        answer(target, copy, width, |builder| LocalId(0).ask(module, builder));
    } else {
        answer(target, copy, width, |builder| Primitive::local_linear_id(module, builder));
    }
    let group = versions::plan(target, copy, kernel, Some(width), |_| ()).and_then(|_| {
        versions::vector_group(
            target,
            copy,
            kernel,
            width,
            if is_full { Role::Full } else { Role::Any },
        )
    });
    copy.erase();
    group
}

/// Replaces the calls for which `new` gives a value.
fn replace(item: Value, new: impl Fn(&Builder, Primitive, Value) -> Option<Value>) {
    for (call, primitive) in Primitive::calls_in(item) {
        if let Some(value) = new(&Builder::before(call), primitive, call) {
            call.replace_with(value);
        }
    }
}

/// Replaces the queries about sub-groups of `width`.
fn answer(target: &Target, item: Value, width: u32, linear_id: impl Fn(&Builder) -> Value) {
    let lane = |builder: &Builder| match width {
        1 => Value::u32(0),
        _ => builder.trunc(Placeholder::Lane.call(target.module, builder), Type::i32()),
    };
    replace(item, |builder, primitive, _| match primitive {
        SubGroupWidth => Some(Value::u32(width)),
        Lane => Some(lane(builder)),
        // Subtracting the lane lets divergence analysis see that the result is uniform.
        SubGroupId => {
            Some(builder.udiv(builder.sub(linear_id(builder), lane(builder)), Value::u32(width)))
        }
        _ => None,
    });
    target.run(item, FOLD);
}

/// Replaces the ballots, shuffles and sub-group barriers of a work-item that has no other in its
/// sub-group.
fn answer_alone(item: Value) {
    replace(item, |builder, primitive, call| match primitive {
        ActiveLanes => Some(Value::u32(1)),
        Shuffle => Some(call.operand(1)),
        Ballot => {
            let holds = builder.icmp(IntPredicate::LLVMIntNE, call.operand(1), Value::u32(0));
            Some(builder.zext(holds, Type::i32()))
        }
        _ => None,
    });
    let is_barrier = |call: &Value| Primitive::called_by(*call) == Some(SubGroupBarrier);
    item.instructions().into_iter().filter(is_barrier).for_each(Value::erase);
}

/// A table of each kernel's width, for kernels that ask for the sub-group size of an OpenCL C block
/// that is not yet compiled.
pub struct Widths(Option<Value>);

impl Widths {
    /// Turns each query for a block's sub-group size into a load from the table.
    pub fn new(module: &Module, kernels: usize) -> Self {
        Self(module.function(BlockWidth.name()).map(|query| {
            let table = module.add_variable("sluice.widths", Type::i32().array(kernels as u64), 0);
            for call in query.calls() {
                let builder = Builder::before(call);
                let entry = builder.gep(Type::i32(), table, &[call.operand(0)]);
                call.replace_with(builder.load(Type::i32(), entry, 4));
            }
            table
        }))
    }

    /// Fills in the table, once every kernel has been compiled.
    pub fn fill(self, kernels: &[Kernel]) {
        let Some(table) = self.0 else { return };
        let widths: Vec<_> = kernels.iter().map(|kernel| Value::u32(kernel.width)).collect();
        table.set_initializer(Type::i32().const_array(&widths));
        table.set_linkage(Linkage::LLVMInternalLinkage);
    }
}

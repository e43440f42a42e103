//! Thread coarsening: one CUDA block runs several neighbouring work-groups, and each thread runs
//! one work-item from each.
//!
//! The work-items are interleaved instruction by instruction. So their loads are under way
//! together, and what is uniform among them is done once: a barrier, a loop's counter, a test on
//! the local id, a load from one address. Groups may run in any order, so this is one of the orders
//! that the program must allow for. Only waiting for another group could go wrong, and a kernel in
//! which the work-items might leave a loop at different times is not coarsened.
//!
//! This file chooses the dimension and the factor by a cost model, and computes the ids. It works
//! on an *item function*, the IR of one work-item, which asks for its ids by calling
//! placeholder functions, the *primitives*.
//!
//! A `Plan` is the divergence analysis for one dimension. Its *repeated* instructions are those
//! done for each work-item. It has *adjacent rows* if a thread takes neighbouring rows, and not the
//! same row of each group. A *slow load* reads a buffer.

mod interleave;
mod plan;

use sluice_abi::gpu::{Coarsening, GPU_MAX_COARSENED_LOCAL_BYTES};
use sluice_abi::grid::MAX_PLAIN_SIZE;
use sluice_abi::program::Kernel;

use super::entry::within;
use super::pointers::is_slow_load;
use super::unroll::{keep_rolled, unroll_fully};
use crate::Primitive::{self, *};
use crate::cfg::{Cfg, Node};
use crate::ir::{Builder, IntPredicate, Linkage, Machine, Module, Opcode, Place, Type, Value};
use crate::local_variables;
use crate::lower::textures;
use plan::Plan;

/// The most instructions in a coarsened function.
const MAX_SIZE: usize = 4000;

/// What came of coarsening a kernel.
pub enum Outcome {
    /// The item function for a block of several groups. In it the primitives for the group id and
    /// the global id refer to CUDA blocks and threads.
    Done(Coarsening, Value),
    /// It would pay, but the launch has too few groups.
    TooFewGroups,
    /// No launch would get it.
    Never,
}

/// Coarsens `item` if that is possible and likely to pay.
pub fn threads(module: &Module, item: Value, kernel: &Kernel, machine: &Machine) -> Outcome {
    let item = item.clone_function();
    item.set_linkage(Linkage::LLVMInternalLinkage);
    unroll_fully(item, machine);
    item.run_passes("lower-switch,mergereturn,loop-simplify", None);
    let variables = local_variables::used_by(module, item);
    let Some(cfg) = Cfg::of(item) else { return Outcome::Never };
    let factor = |plan: &Plan, most: u32| {
        let fits = |&groups: &u32| {
            let size = cfg.instructions().count() + groups as usize * plan.repeated().count();
            size <= MAX_SIZE && groups * kernel.local_bytes <= GPU_MAX_COARSENED_LOCAL_BYTES
        };
        let most = most.min(best_factor(plan, kernel));
        [4, 2].into_iter().filter(|&groups| groups <= most).find(fits)
    };
    let plans = [1, 0].map(|dim| Plan::new(item, &cfg, &variables, dim));
    if plans.iter().flatten().all(|plan| factor(plan, u32::MAX).is_none()) {
        return Outcome::Never;
    }
    let allowed = |plan: &Plan| kernel.geometry.grid.most_coarsening[plan.dimension].into();
    // Along dimension 1 the work-items of an image filter share rows, which no plan can see.
    let plan = plans.iter().flatten().filter(|plan| allowed(plan) > 1).reduce(|rows, columns| {
        if share_repeated(columns) < 0.8 * share_repeated(rows) { columns } else { rows }
    });
    let Some((plan, groups)) = plan.and_then(|plan| Some((plan, factor(plan, allowed(plan))?)))
    else {
        return Outcome::TooFewGroups;
    };
    Outcome::Done(
        Coarsening { groups, dimension: plan.dimension },
        build(module, item, plan, groups),
    )
}

/// The coarsening factor: how many groups a block should run. Short work-items gain because more
/// loads are under way and fewer blocks are started. Long ones gain only what they have in common.
fn best_factor(plan: &Plan, kernel: &Kernel) -> u32 {
    let has_loops = !plan.cfg.loops().is_empty();
    let loads = plan.repeated().filter(|&(_, instruction)| is_slow_load(instruction)).count();
    match plan.repeated().count() {
        _ if plan.serialises_loads_in_a_loop() => 1,
        _ if has_loops && plan.repeated().any(|(_, it)| textures::is_read(it)) => 1,
        _ if share_repeated(plan) < 0.7 => 4,
        _ if has_loops && !kernel.has_barriers => 1,
        _ if plan.has_adjacent_rows() && loads > 4 => 4,
        ..=48 => 4,
        49..=400 if !has_loops => 2,
        _ => 1,
    }
}

/// A guess at the share of a work-item's time that coarsening does not save.
fn share_repeated(plan: &Plan) -> f64 {
    let cost = |(node, instruction): (Node, Value)| {
        let iterations = 8f64.powi(plan.cfg.enclosing_loops(node).count() as i32);
        let reads_data = instruction.is(Opcode::LLVMLoad) && !instruction.ty().is_pointer();
        let is_barrier = Primitive::called_by(instruction) == Some(Barrier);
        iterations * if reads_data || is_barrier { 8.0 } else { 1.0 }
    };
    plan.repeated().map(cost).sum::<f64>() / plan.cfg.instructions().map(cost).sum::<f64>()
}

fn build(module: &Module, item: Value, plan: &Plan, groups: u32) -> Value {
    let coarsened = module.add_function(&format!("{}_merged", item.name()), item.value_type());
    coarsened.set_linkage(Linkage::LLVMInternalLinkage);
    coarsened.add_attribute(Place::Function, "convergent");
    let [start, together, serial] =
        ["entry", "together", "in_turn"].map(|name| coarsened.append_block(name));
    let builder = Builder::at_end(start);
    let ids = Ids::new(module, &builder, plan, groups);
    builder.branch(ids.is_coarsened, together, serial);

    builder.move_to_end(serial);
    run_serially(&builder, item, plan, &ids);
    builder.move_to_end(together);
    interleave::interleave(module, builder, item, plan, &ids, serial);
    coarsened
}

/// Which work-items a thread runs. All values are 32-bit.
struct Ids {
    dimension: usize,
    groups: u32,
    /// False in the blocks that run one of the groups that are left over.
    is_coarsened: Value,
    first_group: Value,
    first_id: Value,
    /// The difference between the global ids of a thread's successive work-items.
    step: Value,
    /// The ids in a block that is not coarsened.
    only_group: Value,
    only_id: Value,
}

impl Ids {
    fn new(module: &Module, builder: &Builder, plan: &Plan, groups: u32) -> Self {
        let ask = |primitive: fn(usize) -> Primitive| {
            builder.trunc(primitive(plan.dimension).ask(module, builder), Type::i32())
        };
        let (block, items, thread) = (ask(GroupId), ask(LocalSize), ask(LocalId));
        let coarsened_blocks = builder.udiv(ask(GroupCount), Value::u32(groups));
        let id_in = |group| builder.add(builder.mul(group, items), thread);
        let first_group = builder.mul(block, Value::u32(groups));
        let only_group = builder.add(block, builder.mul(coarsened_blocks, Value::u32(groups - 1)));
        let (first_id, step) = if plan.has_adjacent_rows() {
            (builder.mul(ask(GlobalId), Value::u32(groups)), Value::u32(1))
        } else {
            (id_in(first_group), items)
        };
        Self {
            dimension: plan.dimension,
            groups,
            is_coarsened: builder.icmp(IntPredicate::LLVMIntULT, block, coarsened_blocks),
            first_group,
            first_id,
            step,
            only_group,
            only_id: id_in(only_group),
        }
    }

    /// The group id and the global id of one of a coarsened thread's work-items.
    fn of_copy(&self, builder: &Builder, copy: Value) -> [Value; 2] {
        [
            builder.add(self.first_group, copy),
            builder.add(self.first_id, builder.mul(copy, self.step)),
        ]
    }

    /// Pairs such ids with the primitives that give them.
    fn answers(&self, builder: &Builder, [group, id]: [Value; 2]) -> [(Primitive, Value); 2] {
        [(GroupId(self.dimension), group), (GlobalId(self.dimension), id)]
            .map(|(primitive, value)| (primitive, within(builder, value, 0..MAX_PLAIN_SIZE)))
    }
}

/// Runs a thread's work-items one after another: the only one in a block that is not coarsened, or
/// all of them after they disagreed at a *guard*, an early test on their ids such as `if (i < n)`.
fn run_serially(builder: &Builder, item: Value, plan: &Plan, ids: &Ids) {
    let (before, coarsened) = (builder.block(), builder.block().function());
    let own_calls = Primitive::calls_in(coarsened);
    let [body, end] = ["turn", ""].map(|name| coarsened.append_block(name));
    builder.jump(body);

    builder.move_to_end(body);
    let copy = builder.phi(Type::i32());
    let repeats = if plan.has_guards() { ids.is_coarsened } else { Value::bool(false) };
    let ([group, id], only) = (ids.of_copy(builder, copy), [ids.only_group, ids.only_id]);
    let chosen = [builder.select(repeats, group, only[0]), builder.select(repeats, id, only[1])];
    let answers = ids.answers(builder, chosen);
    let call = builder.call(item, &coarsened.parameters());
    let next = builder.add(copy, Value::u32(1));
    copy.add_incoming(Value::u32(0), before);
    copy.add_incoming(next, body);
    let has_more = builder.icmp(IntPredicate::LLVMIntULT, next, Value::u32(ids.groups));
    keep_rolled(builder.branch(builder.and(repeats, has_more), body, end));
    Builder::at_end(end).ret_void();

    call.inline();
    for (call, primitive) in
        Primitive::calls_in(coarsened).into_iter().filter(|it| !own_calls.contains(it))
    {
        if let Some(&(_, answer)) = answers.iter().find(|(asked, _)| *asked == primitive) {
            call.replace_with(answer);
        }
    }
}

//! Thins out the calls by which `sluice check` counts work-items in at each barrier.
//!
//! If divergence analysis shows that a group's work-items all reach the same barriers, there is
//! nothing to count. One call then stands for the group. The first work-item makes it just after
//! the barrier, since that one leaves a barrier first. So idle work-items stay idle, as in the
//! steps of a tree reduction. `item` is the IR of one work-item of a kernel.

use sluice_abi::item_checks::WHOLE_GROUP;

use super::analysis::{Divergence, Scope};
use super::build::{continue_if, equal};
use super::loops;
use super::target::Target;
use crate::Primitive;
use crate::ir::{Builder, Value};
use crate::reports::{
    self,
    operand::{FIRST, ITEM},
};

pub fn thin(target: &Target, item: Value) {
    let is_arrival = |&call: &Value| reports::is_arrival(call);
    // The analysis takes what a sub-group shares to be the same in the whole group.
    if !item.instructions().iter().any(is_arrival)
        || Primitive::any_in(item, Primitive::needs_sub_group)
    {
        return;
    }
    let cfg = loops::normalise(target, item);
    let divergence = Divergence::of(&cfg, Scope::Group, target.layout);
    let mut pairs = Vec::new();
    for (node, call) in cfg.instructions().filter(|(_, call)| is_arrival(call)) {
        let mut rest = std::iter::successors(call.next(), |instruction| instruction.next());
        let barrier = rest.find(|&it| Primitive::called_by(it) == Some(Primitive::Barrier));
        let is_uniform =
            !divergence.is_under_divergent_control(node) && call.operand(FIRST).is_constant();
        let Some(barrier) = barrier.filter(|_| is_uniform) else { return };
        pairs.push((call, barrier));
    }
    for (call, barrier) in pairs {
        let rest = barrier.next().expect("a call ends no block").split_before();
        let builder = Builder::at_end(barrier.block());
        barrier.block().terminator().expect("the block was just split").erase();
        // A test of only the first id lets the rest of an idle row be skipped.
        let id = |dim| Primitive::LocalId(dim).ask(target.module, &builder);
        continue_if(&builder, equal(&builder, id(0), Value::u32(0)), rest);
        let row = builder.or(id(1), id(2));
        let once = builder.insert(call.copy());
        once.set_operand(FIRST, builder.or(call.operand(FIRST), Value::u64(WHOLE_GROUP)));
        once.set_operand(ITEM, row);
        builder.jump(rest);
        call.erase();
    }
}

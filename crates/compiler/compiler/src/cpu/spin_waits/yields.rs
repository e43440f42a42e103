//! *Yields*: the points in a spin loop at which a work-item, or a SIMD vector of them, stops as at
//! a barrier, and goes on after each of the group's others has run as far as it can.
//!
//! A yield is a call of the barrier with a mark, which says on one trip in how many it is taken.

use crate::Primitive;
use crate::cpu::build::{Variable, equal};
use crate::cpu::target::Target;
use crate::ir::{Builder, Type, Value};

const MARK: &str = "sluice.yield";

/// Emits a yield that is taken once in `period` times.
pub fn emit(target: &Target, builder: &Builder, period: u32) {
    let barrier = target.module.declare(Primitive::Barrier.name(), Type::void().function(&[]));
    builder.call(barrier, &[]).set_metadata(MARK, Value::node(&[Value::u32(period)]));
}

/// Whether `barrier` is a yield. Work-items reach a yield at different times, and those that wait
/// at a real barrier must wait for them.
pub fn is_yield(barrier: Value) -> bool {
    barrier.metadata(MARK).is_some()
}

/// Whether `instruction` is a barrier that the program has.
pub fn is_real_barrier(instruction: Value) -> bool {
    Primitive::called_by(instruction) == Some(Primitive::Barrier) && !is_yield(instruction)
}

/// The yields of `function`.
pub fn all(function: Value) -> Vec<Value> {
    function.instructions().into_iter().filter(|&found| is_yield(found)).collect()
}

/// Makes the code of a work-item or a vector count its yields, and skip those that are not due. It
/// comes after vectorising, so that a vector has one count for all its lanes.
pub fn thin_yields(target: &Target, function: Value) {
    let period = |barrier: Value| barrier.metadata(MARK).expect("it is a yield").operand(0);
    let mut yields = all(function);
    yields.retain(|&barrier| period(barrier).as_uint() != Some(1));
    if yields.is_empty() {
        return;
    }
    let builder = Builder::at_start(function);
    let trips = Variable::holding(&builder, Value::u32(0));
    for barrier in yields {
        let (before, pause) = (barrier.block(), barrier.split_before());
        let rest = barrier.next().expect("a call ends no block").split_before();
        before.terminator().expect("the block was just split").erase();
        builder.move_to_end(before);
        let count = builder.add(trips.get(&builder), Value::u32(1));
        trips.set(&builder, count);
        let is_due = equal(&builder, builder.urem(count, period(barrier)), Value::u32(0));
        builder.branch(is_due, pause, rest);
    }
    target.run(function, "mem2reg");
}

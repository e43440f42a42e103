//! Strip mining: emits the loop that runs a counted loop's iterations a vector at a time.
//!
//! For each *strip* of iterations, it runs the widened parallel part once, and then the serial part
//! for each lane that has work, the first lane first. The original loop stays, for when there are
//! few iterations or a test of their addresses fails.

use super::dependence::are_apart;
use super::outline::{Extra, Input, Iteration, component_of, with_component};
use super::partition::Partition;
use crate::Primitive;
use crate::cpu::build::equal;
use crate::cpu::build::{below, continue_if, count, for_each_bit, minimum, only_if, stack_slot};
use crate::cpu::placeholder::Placeholder;
use crate::cpu::target::LINE_BYTES;
use crate::ir::{Builder, Type, Value};
use crate::simple_loop::SimpleLoop;

/// Longer loops stay scalar, so that an index cannot wrap all the way round unnoticed.
const MOST_ITERATIONS: u64 = 1 << 31;

/// All that the new loop is made from.
pub struct Strips<'a> {
    pub looped: &'a SimpleLoop,
    pub iteration: &'a Iteration,
    pub partition: &'a Partition,
    /// The parallel part, for a vector of `width`.
    pub wide: Value,
    pub serial: Value,
    pub width: u32,
    pub buffer_bytes: u64,
}

impl Strips<'_> {
    /// Emits them in front of the loop, which takes its back edge `back_edges` times.
    pub fn emit(&self, back_edges: Value) {
        let mut before = self.looped.header().predecessors();
        before.retain(|&block| block != self.looped.latch);
        let entering = before[0].terminator().expect("the block is finished");
        let original = entering.split_before();
        before[0].terminator().expect("splitting adds a jump").erase();

        let builder = &Builder::at_end(before[0]);
        let last = builder.zext(back_edges, Type::i64());
        let fewest = u64::from(self.width / 4);
        let above_fewest = builder.sub(last, Value::u64(fewest));
        let is_worthwhile = below(builder, above_fewest, Value::u64(MOST_ITERATIONS - fewest));
        continue_if(builder, is_worthwhile, original);
        let tests = self.partition.tests.iter();
        let apart = tests.map(|pair| are_apart(builder, self.iteration, pair, last));
        continue_if(
            builder,
            apart.fold(Value::bool(true), |all, it| builder.and(all, it)),
            original,
        );

        let carriers: Vec<_> =
            self.iteration.inputs.iter().map(|it| carrier(builder, it)).collect();
        let buffer = stack_slot(builder, Type::i8().array(self.buffer_bytes), LINE_BYTES as u32);
        let extra =
            Extra { buffer, lanes: stack_slot(builder, Type::i32(), 4), lane: Value::u64(0) };
        let (total, mut calls) = (builder.add(last, Value::u64(1)), Vec::new());
        count(builder, Value::u64(0), total, self.width, |first| {
            let live = minimum(builder, builder.sub(total, first), Value::u64(self.width.into()));
            calls = self.strip(builder, &carriers, extra, first, live);
        });
        for phi in self.looped.exit.phis() {
            phi.add_incoming(self.result(builder, &carriers, phi.operand(0)), builder.block());
        }
        builder.jump(self.looped.exit);
        for call in calls {
            assert!(call.inline(), "both parts are plain functions");
        }
    }

    /// Emits `live` iterations from the `first`. Returns the calls of the two parts.
    fn strip(
        &self,
        builder: &Builder,
        carriers: &[Option<Value>],
        extra: Extra,
        first: Value,
        live: Value,
    ) -> Vec<Value> {
        let call = |part, index, lane| {
            let argument = |(input, carrier): (&Input, &Option<Value>)| match *input {
                Input::Invariant(value) => value,
                Input::Induction { induction, start } => induction.after(builder, start, index),
                Input::Carried { .. } => carrier.expect("a carried value has a variable"),
            };
            let inputs = self.iteration.inputs.iter().zip(carriers).map(argument);
            builder.call(part, &inputs.chain(Extra { lane, ..extra }.list()).collect::<Vec<_>>())
        };
        self.answer_queries();
        builder.store(Value::u32(0), extra.lanes, 4);
        let mut calls = vec![call(self.wide, first, live)];
        let serial = |lane| calls.push(call(self.serial, builder.add(first, lane), lane));
        if self.partition.guard.is_some() {
            let lanes = builder.zext(builder.load(Type::i32(), extra.lanes, 4), Type::i64());
            let has_work = builder.not(equal(builder, lanes, Value::u64(0)));
            only_if(builder, has_work, || for_each_bit(builder, lanes, serial));
        } else {
            count(builder, Value::u64(0), live, 1, serial);
        }
        calls
    }

    /// Tells vector code the number of its first lane, and how many lanes have an iteration. Since
    /// it runs for no single lane, its parameter for that holds the latter.
    fn answer_queries(&self) {
        for call in self.wide.instructions() {
            if Primitive::called_by(call) == Some(Primitive::LocalId(0)) {
                call.replace_with(Value::u32(0));
            } else if Placeholder::called_by(call) == Some(Placeholder::LiveLanes) {
                call.replace_with(
                    Builder::before(call).trunc(Extra::of(self.wide).lane, Type::i32()),
                );
            }
        }
    }

    /// What `value` is after the last iteration.
    fn result(&self, builder: &Builder, carriers: &[Option<Value>], value: Value) -> Value {
        if !self.looped.defines(value) {
            return value;
        }
        let mut result = value.ty().poison();
        for (input, carrier) in self.iteration.inputs.iter().zip(carriers) {
            if let (&Input::Carried { next, component, .. }, &Some(carrier)) = (input, carrier)
                && next == value
            {
                let part = builder.load(value.ty().scalar(), carrier, 1);
                result = with_component(builder, result, component, part);
            }
        }
        result
    }
}

/// For a carried value, a variable that holds it.
fn carrier(builder: &Builder, input: &Input) -> Option<Value> {
    let &Input::Carried { start, component, .. } = input else { return None };
    let variable = stack_slot(builder, start.ty().scalar(), 1);
    builder.store(component_of(builder, start, component), variable, 1);
    Some(variable)
}

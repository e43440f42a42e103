//! Loop fission: makes two functions from one iteration of a loop, as a [`Partition`] says.
//!
//! The *parallel part* is the code of one SIMD lane, which the widener takes as it does a
//! work-item's. It leaves the values that it hands over in a buffer, with an array for each. The
//! *serial part* loads them from there. Both have the iteration's parameters.

use std::collections::HashMap;

use super::outline::{Extra, Input, Iteration};
use super::partition::{Branch, Partition, is_recomputed};
use crate::Primitive;
use crate::cpu::build::{Variable, advance};
use crate::cpu::target::{LINE_BYTES, Target};
use crate::cpu::widen::storable;
use crate::ir::{Builder, Opcode, Type, Value};
use crate::packer::Packer;

/// Makes the parts of one iteration.
pub struct Fission<'a> {
    target: &'a Target<'a>,
    iteration: &'a Iteration,
    partition: &'a Partition,
    width: u32,
    /// Where the array of each value that is handed over starts.
    offsets: Vec<u64>,
    pub buffer_bytes: u64,
}

impl<'a> Fission<'a> {
    pub fn new(
        target: &'a Target,
        iteration: &'a Iteration,
        partition: &'a Partition,
        width: u32,
    ) -> Self {
        let mut buffer = Packer::default();
        let bytes = |value: &Value| target.layout.size(storable(value.ty())) * u64::from(width);
        let offsets =
            partition.handed.iter().map(|it| buffer.add(bytes(it), LINE_BYTES as u32)).collect();
        Self { target, iteration, partition, width, offsets, buffer_bytes: buffer.end() }
    }

    /// Its induction variables are those of the first lane, and it asks for its own lane with
    /// `get_local_id(0)`. It has the values of none of the carried variables.
    pub fn parallel_part(&self) -> Value {
        let (module, partition) = (self.target.module, self.partition);
        let (function, copies) = self.copy();
        let extra = Extra::of(function);
        let builder = &Builder::at_start(function);
        let lane = Primitive::LocalId(0).ask(module, builder);
        lane.set_metadata("range", Value::node(&[Value::u32(0), Value::u32(self.width)]));
        for (input, first) in self.iteration.inputs.iter().zip(function.parameters()) {
            if let Input::Induction { induction, .. } = input {
                let users = first.users();
                let own = induction.in_lane(builder, first, lane);
                users.into_iter().for_each(|user| user.replace_operand(first, own));
            }
        }
        let lane = builder.zext(lane, Type::i64());

        let last_in = |instruction: Value| {
            Builder::before(instruction.block().terminator().expect("the block is finished"))
        };
        if let Some(block) = partition.guard.and_then(|guard| partition.cfg.block(guard)) {
            let builder = last_in(copies[&block.instructions()[0]]);
            let ask = module.declare(Primitive::ActiveLanes.name(), Type::i32().function(&[]));
            builder.store(builder.call(ask, &[]), extra.lanes, 4);
        }
        // The stores come last, where they need no mask.
        let end = function.instructions().into_iter().find(|it| it.is(Opcode::LLVMRet));
        let end = &Builder::before(end.expect("an iteration returns"));
        let handed = partition.handed.iter().map(|value| {
            let variable = Variable::new(end, value.ty());
            variable.set(&last_in(copies[value]), copies[value]);
            variable
        });
        for (index, variable) in handed.enumerate() {
            let value = end.zext(variable.get(end), storable(variable.ty()));
            end.store(value, self.slot(end, index, extra.buffer, lane), 1);
        }

        for (_, original) in partition.cfg.instructions().filter(|it| partition.is_serial(it.1)) {
            match original.condition() {
                Some(condition) => copies[&original].set_operand(0, condition.ty().zero()),
                None if Some(original) == original.block().terminator() => {}
                None => copies[&original].erase(),
            }
        }
        self.target.run(function, "mem2reg,adce,simplifycfg,early-cse");
        function
    }

    /// It runs one iteration that comes to the guard.
    pub fn serial_part(&self) -> Value {
        let (partition, layout) = (self.partition, self.target.layout);
        let (function, copies) = self.copy();
        let Extra { buffer, lane, .. } = Extra::of(function);
        let builder = &Builder::at_start(function);
        for (index, value) in partition.handed.iter().enumerate() {
            let stored =
                builder.load(storable(value.ty()), self.slot(builder, index, buffer, lane), 1);
            copies[value].replace_uses_with(builder.trunc(stored, value.ty()));
        }
        let (branches, others): (Vec<_>, Vec<_>) = (partition.cfg.instructions())
            .map(|(_, original)| original)
            .partition(|&original| Some(original) == original.block().terminator());
        for original in others {
            if !partition.is_serial(original) && !is_recomputed(self.iteration, original, layout) {
                copies[&original].erase();
            }
        }
        for original in branches.into_iter().filter(|it| it.condition().is_some()) {
            let copy = copies[&original];
            match partition.branch(original) {
                Branch::Decides => {}
                Branch::Takes(side) => copy.set_operand(0, Value::bool(side == 0)),
                Branch::SkipsTo(join) => {
                    let last = join.terminator().expect("the block is finished");
                    let join = copies[&last].block();
                    (0..copy.successors().len()).for_each(|side| copy.set_successor(side, join));
                    copy.set_operand(0, copy.operand(0).ty().zero());
                }
            }
        }
        self.target.run(function, "simplifycfg,adce,instcombine");
        function
    }

    /// A copy of the iteration, and that of each of its instructions.
    fn copy(&self) -> (Value, HashMap<Value, Value>) {
        let original = self.iteration.function;
        let copy = original.clone_function();
        (copy, original.instructions().into_iter().zip(copy.instructions()).collect())
    }

    /// Where `lane` has the value that is handed over with this `index`.
    fn slot(&self, builder: &Builder, index: usize, buffer: Value, lane: Value) -> Value {
        let array = advance(builder, buffer, Value::u64(self.offsets[index]));
        builder.gep(storable(self.partition.handed[index].ty()), array, &[lane])
    }
}

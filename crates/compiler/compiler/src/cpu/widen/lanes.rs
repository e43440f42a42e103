//! Scalarisation: runs an instruction that has no vector form once for each active lane, the first
//! lane first. Part of the widener, which emits SIMD code with one work-item in each lane.
//!
//! Operands and results pass through stack slots, which is cheaper on x86 than moving single lanes
//! in and out of registers. A *linear* value has a constant stride from lane to lane, and a
//! *speculative* one only probably does.
//!
//! For a value of the scalar code, `vector` gives all its lanes, and `first` its first lane as a
//! scalar.

use std::collections::HashMap;

use super::Widener;
use super::vectors::storable;
use crate::cpu::build::{advance, copy_with, count, enter_new_block, for_each_bit, stack_slot};
use crate::ir::{Builder, Opcode, Type, Value};

/// One lane, and what has been computed for it.
pub struct Lane {
    /// Its number, as `i64`.
    index: Value,
    /// In a loop over lanes, the place before it, where vectors are put on the stack.
    before_loop: Option<Builder>,
    /// Whether it may be idle, and have been given the `values` of an active lane. Its addresses
    /// must come from those.
    may_stand_in: bool,
    values: HashMap<Value, Value>,
}

impl Lane {
    fn new(index: Value, before_loop: Option<Builder>) -> Self {
        Self { index, before_loop, may_stand_in: false, values: HashMap::new() }
    }
}

impl Widener<'_> {
    /// Emits a loop over the active lanes. Returns the wide result, if there is one.
    pub(super) fn lane_by_lane(&self, instruction: Value) -> Option<Value> {
        self.lane_by_lane_with(instruction, &[])
    }

    /// The same, with the first of each pair of `changes` replaced by the second as an operand.
    pub(super) fn lane_by_lane_with(
        &self,
        instruction: Value,
        changes: &[(Value, Value)],
    ) -> Option<Value> {
        let (builder, ty) = (&self.builder, instruction.ty());
        let fields = if ty.is_struct() { ty.fields() } else { vec![ty] };
        let fields = if instruction.is_used() { fields } else { Vec::new() };
        let slots: Vec<_> = fields.iter().map(|&field| self.lane_slot(field)).collect();
        self.for_each_lane(|lane| {
            let made = copy_with(builder, instruction, |operand| {
                let change = changes.iter().find(|change| change.0 == operand);
                change.map_or_else(|| self.lane_value(operand, lane), |change| change.1)
            });
            for (at, &slot) in (0..).zip(&slots) {
                let field = if ty.is_struct() { builder.extract_value(made, at) } else { made };
                let field = builder.zext(field, storable(field.ty()));
                builder.store(field, self.lane_address(slot, field.ty(), lane), 1);
            }
        });
        let gathered = |at: u32| {
            let wide = self.wide_type(fields[at as usize]);
            builder.trunc(builder.load(storable(wide), slots[at as usize], 1), wide)
        };
        instruction.is_used().then(|| {
            if ty.is_struct() { self.assemble(self.wide_type(ty), gathered) } else { gathered(0) }
        })
    }

    /// Each lane, ready for [`lane_value`](Self::lane_value) of the scalars that are `needed`. An
    /// idle lane gets those of an active one, which spares a branch.
    pub(super) fn active_lanes(&self, needed: &[Value]) -> impl Iterator<Item = Lane> + use<'_> {
        self.lanes_under(self.mask, needed)
    }

    /// The same, where only the lanes of `mask` are active.
    pub(super) fn lanes_under(
        &self,
        mask: Option<Value>,
        needed: &[Value],
    ) -> impl Iterator<Item = Lane> + use<'_> {
        let builder = &self.builder;
        let (mut indices, mut work) = (Vec::new(), needed.to_vec());
        while let Some(value) = work.pop() {
            let shape = self.divergence.shape(value);
            if shape.is_uniform()
                || mask.is_none() && shape.linear().is_some_and(|step| !step.is_speculative)
            {
                continue;
            }
            if is_address_step(value) {
                work.extend(value.operands());
            } else if !indices.contains(&value) {
                indices.push(value);
            }
        }
        // Loading an index from the stack is cheaper than extracting it from a register.
        let spill = |index: Value| {
            let (slot, ty) = (self.lane_slot(index.ty()), storable(index.ty()));
            let mut vector = builder.zext(self.vector(index), self.wide_type(ty));
            if let Some(mask) = mask {
                let bits = builder.zext(self.bits(mask), Type::i64());
                let active = builder.extract_element(vector, self.lowest(bits));
                vector = builder.select(mask, vector, self.splat(active));
            }
            builder.store(vector, slot, 1).set_volatile(true);
            (index, slot)
        };
        let slots: Vec<_> = indices.into_iter().map(spill).collect();
        (0..self.width).map(move |index| {
            let mut lane = Lane::new(Value::u64(index.into()), None);
            lane.may_stand_in = mask.is_some();
            for &(index, slot) in &slots {
                lane.values.insert(index, self.reload(slot, index.ty(), &lane));
            }
            lane
        })
    }

    /// What an original value is in one lane. Addresses and speculative values are computed again
    /// as scalars, so that their vectors are needed nowhere.
    pub(super) fn lane_value(&self, value: Value, lane: &mut Lane) -> Value {
        use Opcode::*;
        if self.is_uniform(value) {
            return self.first(value);
        }
        if let Some(&known) = lane.values.get(&value) {
            return known;
        }
        let (builder, ty, linear) =
            (&self.builder, value.ty(), self.divergence.shape(value).linear());

        let found = match linear {
            Some(linear) if !linear.is_speculative && !lane.may_stand_in => {
                let offset = builder.mul(lane.index, Value::u64(linear.stride as u64));
                if ty.is_pointer() {
                    advance(builder, self.first(value), offset)
                } else {
                    builder.add(self.first(value), builder.trunc(offset, ty))
                }
            }
            // A `freeze` must give all its users the same, and a division is cheaper as a vector.
            _ if is_address_step(value)
                || linear.is_some()
                    && value.is_instruction()
                    && !value.has_side_effects()
                    && !value.is(LLVMPHI)
                    && !value.is(LLVMFreeze)
                    && !value.is_integer_division() =>
            {
                self.scalar_copy(value, |operand| self.lane_value(operand, lane))
            }
            _ => self.extract(self.vector(value), ty, lane),
        };
        lane.values.insert(value, found);
        found
    }

    /// The `ty` in one lane of `wide`.
    fn extract(&self, wide: Value, ty: Type, lane: &Lane) -> Value {
        let builder = &self.builder;
        if ty.is_struct() {
            let fields = ty.fields();
            let outside = lane.before_loop.as_ref().unwrap_or(builder);
            return self.assemble(ty, |at| {
                self.extract(outside.extract_value(wide, at), fields[at as usize], lane)
            });
        }
        if let Some(before) = &lane.before_loop {
            let slot = self.lane_slot(ty);
            before.store(before.zext(wide, storable(wide.ty())), slot, 1);
            return self.reload(slot, ty, lane);
        }
        if !ty.is_vector() {
            return builder.extract_element(wide, lane.index);
        }
        let start = lane.index.as_uint().expect("the lane is fixed") as u32 * ty.lanes();
        self.pick(wide, start..start + ty.lanes())
    }

    fn for_each_lane(&self, body: impl FnOnce(&mut Lane)) {
        let builder = &self.builder;
        let before = builder.block();
        enter_new_block(builder);
        let before_loop = before.terminator().map(Builder::before);
        let body = |index| body(&mut Lane::new(index, before_loop));
        let Some(mask) = self.mask else {
            return count(builder, Value::u64(0), Value::u64(self.width.into()), 1, body);
        };
        for_each_bit(builder, builder.zext(self.bits(mask), Type::i64()), body);
    }

    fn reload(&self, slot: Value, ty: Type, lane: &Lane) -> Value {
        let address = self.lane_address(slot, storable(ty), lane);
        self.builder.trunc(self.builder.load(storable(ty), address, 1), ty)
    }

    fn lane_slot(&self, ty: Type) -> Value {
        stack_slot(&self.builder, storable(self.wide_type(ty)), 16)
    }

    fn lane_address(&self, slot: Value, ty: Type, lane: &Lane) -> Value {
        self.builder.gep(ty.scalar().array(ty.components().into()), slot, &[lane.index])
    }
}

fn is_address_step(value: Value) -> bool {
    use Opcode::*;
    matches!(value.opcode(), Some(LLVMGetElementPtr | LLVMAddrSpaceCast | LLVMSExt | LLVMZExt))
}

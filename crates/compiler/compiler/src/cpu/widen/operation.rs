//! Widens instructions that compute something different in each lane: arithmetic, conversions,
//! selects, intrinsics, and operations on OpenCL's short vectors such as `float4`. Part of the
//! widener, which emits SIMD code with one work-item in each lane.
//!
//! The lanes' short vectors lie end to end in one wide vector.
//!
//! For a value of the scalar code, `vector` gives all its lanes, and `first` its first lane as a
//! scalar.

use super::Widener;
use crate::cpu::build::equal;
use crate::cpu::spin_waits::Retry;
use crate::ir::{Opcode, Type, Value};
use crate::lower::opaque::Opaque;

/// Which types an intrinsic that works on each element is overloaded on.
#[derive(Clone, Copy)]
enum Signature {
    /// That of its first argument.
    Plain,
    /// The same, and its second argument stays a scalar constant.
    Flagged,
    /// That of its result, then that of this argument.
    Converting(usize),
}

fn signature(call: Value) -> Option<(String, Signature)> {
    let name = call.called_intrinsic()?;
    let signature = match name.strip_prefix("llvm.")? {
        "abs" | "ctlz" | "cttz" | "is.fpclass" => Signature::Flagged,
        "fptosi.sat" | "fptoui.sat" | "scmp" | "ucmp" => Signature::Converting(0),
        "ldexp" => Signature::Converting(1),
        "fma" | "fmuladd" | "sqrt" | "fabs" | "copysign" | "canonicalize" | "floor" | "ceil"
        | "trunc" | "rint" | "nearbyint" | "round" | "roundeven" | "minnum" | "maxnum"
        | "minimum" | "maximum" | "minimumnum" | "maximumnum" | "smin" | "smax" | "umin"
        | "umax" | "ctpop" | "bswap" | "bitreverse" | "fshl" | "fshr" | "sadd.sat" | "uadd.sat"
        | "ssub.sat" | "usub.sat" => Signature::Plain,
        other if other.ends_with(".with.overflow") => Signature::Plain,
        _ => return None,
    };
    Some((name, signature))
}

/// Whether a call has a vector form.
pub fn is_elementwise_call(call: Value) -> bool {
    signature(call).is_some() || Opaque::called_by(call).is_some()
}

impl Widener<'_> {
    /// Emits an instruction for all lanes. Returns its wide result, if anything needs one.
    pub(super) fn varying(&self, instruction: Value) -> Option<Value> {
        use Opcode::*;
        let (builder, opcode) = (&self.builder, instruction.opcode()?);
        let vector = |index| self.vector(instruction.operand(index));
        let made = match opcode {
            LLVMLoad => return self.load(instruction),
            LLVMStore => return self.store(instruction),
            LLVMAtomicRMW => return self.atomic_update(instruction),
            LLVMAtomicCmpXchg => return self.scattered_atomic(instruction, instruction.operand(0)),
            LLVMCall => return self.call(instruction),
            LLVMSelect => return Some(self.select(instruction)),
            LLVMGetElementPtr => return Some(self.addresses(instruction)),
            LLVMExtractElement => return Some(self.extract_element(instruction)),
            LLVMInsertElement => return self.insert_element(instruction),
            LLVMShuffleVector => return Some(self.shuffle(instruction)),
            LLVMExtractValue => {
                return Some(builder.extract_value(vector(0), instruction.indices()[0]));
            }
            LLVMInsertValue => builder.insert_value(vector(0), vector(1), instruction.indices()[0]),
            LLVMFreeze => builder.freeze(vector(0)),
            LLVMFNeg => builder.fneg(vector(0)),
            LLVMICmp => builder.icmp(instruction.int_predicate(), vector(0), vector(1)),
            LLVMFCmp => builder.fcmp(instruction.float_predicate(), vector(0), vector(1)),
            _ if instruction.operand_count() == 2 => builder.binary(opcode, vector(0), vector(1)),
            _ => builder.cast(opcode, vector(0), self.wide_type(instruction.ty())),
        };
        if made.opcode() == Some(opcode) {
            made.copy_flags_from(instruction);
        }
        Some(made)
    }

    fn call(&self, call: Value) -> Option<Value> {
        if let Some(form) = self.callees.get(&call) {
            return self.call_form(call, form);
        }
        if let Some(retry) = Retry::of(self.target, call) {
            return self.retry(call, &retry);
        }
        let is_table = |argument: Value| argument.ty().is_pointer();
        if let Some(operation) = Opaque::called_by(call)
            && call.arguments().into_iter().all(|it| !is_table(it) || self.is_uniform(it))
        {
            let widen = |it| if is_table(it) { self.first(it) } else { self.vector(it) };
            let arguments: Vec<_> = call.arguments().into_iter().map(widen).collect();
            let ty = self.wide_type(call.ty());
            return Some(operation.call(self.target.module, &self.builder, ty, &arguments));
        }
        let Some((name, signature)) = signature(call) else {
            let name = call.called_intrinsic();
            let is_hint = matches!(name.as_deref(), Some("llvm.assume" | "llvm.prefetch"));
            return if is_hint { None } else { self.lane_by_lane(call) };
        };
        let mut arguments: Vec<_> = call.arguments().into_iter().map(|a| self.vector(a)).collect();
        let overloads = match signature {
            Signature::Plain => vec![arguments[0].ty()],
            Signature::Flagged => {
                arguments[1] = call.operand(1);
                vec![arguments[0].ty()]
            }
            Signature::Converting(from) => vec![self.wide_type(call.ty()), arguments[from].ty()],
        };
        let made = self.builder.intrinsic(&name, &overloads, &arguments);
        made.copy_flags_from(call);
        Some(made)
    }

    fn select(&self, select: Value) -> Value {
        let condition = select.operand(0);
        let [then, otherwise] = [1, 2].map(|index| self.vector(select.operand(index)));
        if condition.ty().is_vector() {
            self.builder.select(self.vector(condition), then, otherwise)
        } else if self.is_uniform(condition) {
            self.builder.select(self.first(condition), then, otherwise)
        } else {
            self.blend(self.vector(condition), then, otherwise)
        }
    }

    /// Applies uniform offsets to a scalar base where it can, which is what gathers want.
    fn addresses(&self, address: Value) -> Value {
        let mut chain = vec![address];
        let mut base = address.operand(0);
        while base.is(Opcode::LLVMGetElementPtr) && !self.is_uniform(base) {
            chain.push(base);
            base = base.operand(0);
        }
        chain.sort_by_key(|link| !link.operands()[1..].iter().all(|&index| self.is_uniform(index)));
        chain.into_iter().fold(self.narrowest(base), |pointer, link| {
            let indices: Vec<_> = link.operands()[1..].iter().map(|&i| self.narrowest(i)).collect();
            self.builder.gep(link.gep_source_type(), pointer, &indices)
        })
    }

    fn extract_element(&self, extract: Value) -> Value {
        let (wide, index) = (self.vector(extract.operand(0)), extract.operand(1));
        let count = extract.operand(0).ty().components();
        if let Some(index) = index.as_uint() {
            return self.component(wide, index.min(u64::from(count) - 1) as u32);
        }
        (1..count).fold(self.component(wide, 0), |found, at| {
            self.blend(self.is_index(index, at), self.component(wide, at), found)
        })
    }

    /// A chain of insertions is done all at once, at its end.
    fn insert_element(&self, insert: Value) -> Option<Value> {
        let continues = |user: &Value| user.is(Opcode::LLVMInsertElement);
        if insert.users().iter().all(continues) {
            return None;
        }
        let parts: Vec<_> = (0..insert.ty().lanes()).map(|at| self.inserted(insert, at)).collect();
        Some(self.interleave(&parts))
    }

    /// One component of a short vector.
    fn inserted(&self, value: Value, at: u32) -> Value {
        if self.is_uniform(value) {
            return self.splat(self.builder.extract_element(self.first(value), Value::u32(at)));
        }
        if !value.is(Opcode::LLVMInsertElement) {
            return self.component(self.vector(value), at);
        }
        let (before, element, index) = (value.operand(0), value.operand(1), value.operand(2));
        match index.as_uint() {
            Some(index) if index == at.into() => self.vector(element),
            Some(_) => self.inserted(before, at),
            None => self.blend(
                self.is_index(index, at),
                self.vector(element),
                self.inserted(before, at),
            ),
        }
    }

    fn is_index(&self, index: Value, at: u32) -> Value {
        let ty = Type::i32().vector(self.width);
        equal(
            &self.builder,
            self.builder.resize(self.vector(index), ty, false),
            ty.const_int(at.into()),
        )
    }

    fn shuffle(&self, shuffle: Value) -> Value {
        let (count, picks) = (shuffle.operand(0).ty().lanes(), shuffle.shuffle_mask());
        let place =
            |lane: u32, pick: u32| (pick / count * self.width + lane) * count + pick % count;
        let places: Vec<_> = (0..self.width)
            .flat_map(|lane| picks.iter().map(move |pick| place(lane, pick.unwrap_or(0))))
            .collect();
        let [left, right] = [0, 1].map(|index| self.vector(shuffle.operand(index)));
        self.builder.shuffle(left, right, &places)
    }
}

//! Dependence analysis: whether two accesses to memory, made by different iterations of a loop, can
//! touch the same bytes.
//!
//! An address is *affine* if it moves by a constant stride from one iteration to the next. Two that
//! differ by a constant are compared here. For any other two, a test before the loop compares the
//! ranges that they will cover, which is known as loop versioning.

use super::outline::{Input, Iteration};
use crate::cpu::analysis::Address;
use crate::cpu::build::{advance, below, copy_with, equal};
use crate::cpu::pointers::origin;
use crate::induction::Induction;
use crate::ir::{Builder, Layout, OffsetTerm, Opcode, Type, Value, space};

/// How far into its operands an address is followed.
const DEEPEST: u32 = 10;

/// A load, a store, an atomic update, or a call that reads memory.
#[derive(Clone)]
pub struct Access {
    pub instruction: Value,
    pub writes: bool,
    /// The pointer from before the loop that its address is made from, if any.
    object: Option<Value>,
    /// The address space of that memory, with the generic one for private memory.
    memory: Option<u32>,
    affine: Option<Affine>,
}

#[derive(Clone)]
struct Affine {
    pointer: Value,
    address: Address,
    stride: i64,
    bytes: i64,
}

/// When two accesses touch the same bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overlap {
    Never,
    /// At most within one iteration, or between two that are too far apart to share a vector.
    WithinIteration,
    /// That can be [tested](are_apart) before the loop.
    Testable,
    Unknown,
}

impl Access {
    pub fn of(iteration: &Iteration, instruction: Value, layout: Layout) -> Option<Self> {
        let writes = instruction.has_side_effects();
        if !writes && !instruction.may_read_memory()
            || instruction.is_invariant()
            || iteration.carries(instruction)
        {
            return None;
        }
        let pointer = instruction.address();
        let object = pointer.map(origin).map(|root| match iteration.input(root) {
            Some(Input::Invariant(outer) | Input::Induction { start: outer, .. }) => origin(outer),
            _ => root,
        });
        let memory = object.and_then(|object| {
            let memory = object.ty().address_space();
            (memory != space::GENERIC || object.is(Opcode::LLVMAlloca)).then_some(memory)
        });
        let affine = pointer.filter(|_| !instruction.is_atomic()).and_then(|pointer| {
            Some(Affine {
                pointer,
                stride: stride(iteration, pointer, layout, 0).filter(|&it| it.abs() < 1 << 24)?,
                address: Address::of(pointer, layout),
                bytes: layout.store_size(instruction.moved().ty()) as i64,
            })
        });
        Some(Self { instruction, writes, object, memory, affine })
    }

    /// Whether the values of consecutive iterations lie end to end.
    pub fn is_dense(&self) -> bool {
        self.affine.as_ref().is_some_and(|it| it.stride.abs() == it.bytes)
    }

    /// Whether `width` iterations span more bytes than the array that they access has. LLVM would
    /// take one access for them all to be of some other memory.
    pub fn outgrows_array(&self, width: u32, layout: Layout) -> bool {
        let (Some(object), Some(affine)) = (self.object, &self.affine) else { return false };
        let array = match object {
            _ if object.is(Opcode::LLVMAlloca) => object.allocated_type(),
            _ if object.is_variable() => object.value_type(),
            _ => return false,
        };
        (layout.size(array) as i64) < affine.stride.abs() * i64::from(width - 1) + affine.bytes
    }

    /// When it overlaps `other`, which may be itself, among `width` consecutive iterations.
    pub fn overlap(&self, other: &Self, width: u32) -> Overlap {
        let is_array = |it: &Self| it.object.is_some_and(|object| object.is(Opcode::LLVMAlloca));
        if self.memory.zip(other.memory).is_some_and(|(left, right)| left != right)
            || is_array(self) && is_array(other) && self.object != other.object
        {
            return Overlap::Never;
        }
        let (Some(left), Some(right)) = (&self.affine, &other.affine) else {
            return Overlap::Unknown;
        };
        if !left.address.is_near(&right.address) {
            return Overlap::Testable;
        }
        let meet = |apart: i64| {
            let gap = left.address.offset.wrapping_sub(right.address.offset);
            (1 - left.bytes..right.bytes).contains(&gap.wrapping_add(apart * left.stride))
        };
        if (1..width.into()).any(|apart: i64| meet(apart) || meet(-apart)) {
            Overlap::Unknown
        } else if meet(0) {
            Overlap::WithinIteration
        } else {
            Overlap::Never
        }
    }
}

/// What an integer or a pointer gains in each iteration, as long as nothing wraps. It is `None`
/// unless the value can be computed before the loop.
pub fn stride(iteration: &Iteration, value: Value, layout: Layout, depth: u32) -> Option<i64> {
    use Opcode::*;
    if !value.is_instruction() {
        return match iteration.input(value) {
            None | Some(Input::Invariant(_)) => Some(0),
            Some(Input::Induction { induction: Induction::Linear { step, .. }, .. }) => Some(step),
            Some(_) => None,
        };
    }
    let of = |operand| stride(iteration, operand, layout, depth + 1);
    let operand = |index| of(value.operand(index));
    let factor = || value.operand(1).as_int();
    match value.opcode().filter(|_| depth < DEEPEST && !value.ty().is_vector())? {
        LLVMSExt | LLVMZExt | LLVMTrunc | LLVMAddrSpaceCast => operand(0),
        LLVMAdd => operand(0)?.checked_add(operand(1)?),
        LLVMOr if value.is_disjoint() => operand(0)?.checked_add(operand(1)?),
        LLVMSub => operand(0)?.checked_sub(operand(1)?),
        LLVMMul => operand(0)?.checked_mul(factor()?),
        LLVMShl => operand(0)?.checked_mul(1 << factor().filter(|by| (0..31).contains(by))?),
        LLVMGetElementPtr => {
            layout.offset_terms(value).into_iter().try_fold(operand(0)?, |sum, term| match term {
                OffsetTerm::Field(_) => Some(sum),
                OffsetTerm::Scaled(index, size) => {
                    sum.checked_add(of(index)?.checked_mul(size as i64)?)
                }
            })
        }
        _ => None,
    }
    // A narrow integer may wrap so often that the test before the loop would miss it.
    .filter(|&stride| stride == 0 || value.ty().is_pointer() || value.ty().bits() >= 32)
}

/// Two [testable](Overlap::Testable) accesses.
pub struct Pair {
    pub accesses: [Access; 2],
    /// Whether they keep their order within an iteration, so that each may use the same bytes.
    pub keeps_order: bool,
}

/// Emits the test that a pair does not overlap from the first iteration to the `last`, an `i64`
/// below 2³¹.
pub fn are_apart(builder: &Builder, iteration: &Iteration, pair: &Pair, last: Value) -> Value {
    let affine = |index: usize| pair.accesses[index].affine.as_ref().expect("it is testable");
    let [left, right] = [0, 1].map(|index| Span::of(builder, iteration, affine(index), last));
    let is_before =
        |first: Span, second: Span| builder.not(below(builder, second.start, first.end));
    let mut apart = builder.or(is_before(left, right), is_before(right, left));
    let (one, other) = (affine(0), affine(1));
    if pair.keeps_order
        && (one.stride, one.bytes) == (other.stride, other.bytes)
        && one.bytes <= one.stride.abs()
    {
        apart = builder.or(apart, equal(builder, left.start, right.start));
    }
    builder.freeze(builder.and(apart, builder.and(left.is_exact, right.is_exact)))
}

/// The addresses that an access covers in a whole loop, as `i64`.
#[derive(Clone, Copy)]
struct Span {
    start: Value,
    end: Value,
    /// Whether no index wraps on the way.
    is_exact: Value,
}

impl Span {
    fn of(builder: &Builder, iteration: &Iteration, affine: &Affine, last: Value) -> Self {
        let [first, final_one] =
            [Value::u64(0), last].map(|index| evaluate(builder, iteration, affine.pointer, index));
        let distance = builder.mul(last, Type::i64().const_int(affine.stride));
        let number = |pointer| builder.ptrtoint(pointer, Type::i64());
        let is_exact = equal(builder, number(advance(builder, first, distance)), number(final_one));
        let [low, high] = if affine.stride < 0 { [final_one, first] } else { [first, final_one] };
        let end = builder.add(number(high), Type::i64().const_int(affine.bytes));
        Self { start: number(low), end, is_exact }
    }
}

/// Computes, before the loop, what a value with a [`stride`] is in the iteration `index`.
fn evaluate(builder: &Builder, iteration: &Iteration, value: Value, index: Value) -> Value {
    match iteration.input(value) {
        Some(Input::Invariant(outer)) => outer,
        Some(Input::Induction { induction, start }) => induction.after(builder, start, index),
        _ if !value.is_instruction() => value,
        _ => {
            let operand = |operand| evaluate(builder, iteration, operand, index);
            if value.is(Opcode::LLVMOr) {
                return builder.add(operand(value.operand(0)), operand(value.operand(1)));
            }
            // That iteration may not reach the access, and then need not keep these promises.
            let copy = copy_with(builder, value, operand);
            copy.drop_poison_flags();
            copy
        }
    }
}

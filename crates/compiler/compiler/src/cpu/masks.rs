//! Keeps SIMD masks as vectors of `i32` on processors with no mask registers, which is all before
//! AVX-512.
//!
//! Left alone, LLVM packs a vector of `i1` into bytes or shorts wherever it leaves its block, and
//! unpacks it at each use. So each *web*, a set of masks that are connected by logic and phi nodes,
//! is rewritten in the wide form. This runs after all other passes, which would undo it.

use std::collections::{HashMap, HashSet};

use super::target::Target;
use crate::ir::{Builder, IntPredicate, Opcode, Type, Value};

/// Rewrites each web of masks that comes from comparing 32-bit or wider numbers.
pub fn unpack(target: &Target, function: Value) {
    function.instructions().into_iter().for_each(unpack_repetition);
    let mut seen = HashSet::new();
    for start in function.instructions() {
        let is_comparison = start.is(Opcode::LLVMICmp) || start.is(Opcode::LLVMFCmp);
        if is_comparison
            && is_mask(start)
            && target.layout.size(start.operand(0).ty().element()) >= 4
            && !seen.contains(&start)
        {
            let web = web(start, &mut seen);
            if web.iter().any(|&mask| leaves_block(mask)) {
                rewrite(&web);
            }
        }
    }
    target.run(function, "adce");
}

/// Unpacks a mask before `shuffle` repeats its lanes, as it does for each component of a `float4`.
/// LLVM would move the packed lanes one at a time.
fn unpack_repetition(shuffle: Value) {
    if !shuffle.is(Opcode::LLVMShuffleVector) || !is_mask(shuffle) {
        return;
    }
    let (mask, places) = (shuffle.operand(0), shuffle.shuffle_mask());
    let places: Vec<_> = places.into_iter().map(Option::unwrap_or_default).collect();
    let is_repetition = places.len() as u32 > mask.ty().lanes()
        && places.iter().all(|&place| place < mask.ty().lanes())
        && places.iter().any(|&place| place != places[0]);
    if is_repetition {
        let builder = Builder::before(shuffle);
        let wide = builder.sext(mask, Type::i32().vector(mask.ty().lanes()));
        let wide = builder.shuffle(wide, wide.ty().poison(), &places);
        shuffle.replace_with(builder.icmp(IntPredicate::LLVMIntSLT, wide, wide.ty().zero()));
    }
}

fn is_mask(value: Value) -> bool {
    value.is_instruction() && value.ty().is_vector() && value.ty().element() == Type::bool()
}

/// Whether an instruction makes a mask from masks, lane by lane.
fn is_logic(value: Value) -> bool {
    use Opcode::*;
    is_mask(value)
        && matches!(value.opcode(), Some(LLVMAnd | LLVMOr | LLVMXor | LLVMSelect | LLVMPHI))
}

/// Whether a value is used beyond its own block.
pub fn leaves_block(value: Value) -> bool {
    value.users().iter().any(|user| user.is(Opcode::LLVMPHI) || user.block() != value.block())
}

/// The masks that logic connects with `start`.
fn web(start: Value, seen: &mut HashSet<Value>) -> Vec<Value> {
    let (mut web, mut work) = (Vec::new(), vec![start]);
    while let Some(mask) = work.pop() {
        if seen.insert(mask) {
            web.push(mask);
            work.extend(mask.users().into_iter().filter(|&user| is_logic(user)));
            work.extend(
                mask.operands().into_iter().filter(|&from| is_logic(mask) && is_mask(from)),
            );
        }
    }
    web
}

fn rewrite(web: &[Value]) {
    let ty = Type::i32().vector(web[0].ty().lanes());
    let users: Vec<_> = web.iter().map(|mask| mask.users()).collect();
    let mut unpacker = Unpacker { ty, made: HashMap::new() };
    for (&mask, users) in web.iter().zip(users) {
        let wide = unpacker.wide(mask);
        let is_served = |user: Value| !is_logic(mask) && user.block() == mask.block();
        for user in users.into_iter().filter(|&user| !is_logic(user) && !is_served(user)) {
            let packed = Builder::before(user).icmp(IntPredicate::LLVMIntSLT, wide, ty.zero());
            user.replace_operand(mask, packed);
        }
    }
    for &phi in web.iter().filter(|mask| mask.is(Opcode::LLVMPHI)) {
        for (value, from) in phi.incoming() {
            let value = if value.is_instruction() {
                unpacker.made[&value]
            } else {
                unpacker.constant(value)
            };
            unpacker.made[&phi].add_incoming(value, from);
        }
    }
}

/// No unpacked mask has poison in it, so `and` and `or` can stand for the `select` forms that
/// short-circuit.
struct Unpacker {
    ty: Type,
    made: HashMap<Value, Value>,
}

impl Unpacker {
    fn wide(&mut self, mask: Value) -> Value {
        if let Some(&made) = self.made.get(&mask) {
            return made;
        }
        let made = if mask.is(Opcode::LLVMPHI) {
            Builder::before(mask).phi(self.ty)
        } else if is_logic(mask) {
            self.logic(mask)
        } else {
            let builder = Builder::before(mask.next().expect("a mask ends no block"));
            builder.sext(builder.freeze(mask), self.ty)
        };
        self.made.insert(mask, made);
        made
    }

    fn logic(&mut self, mask: Value) -> Value {
        let operand = |from: Value| match from.ty().is_vector() {
            true if from.is_instruction() => self.wide(from),
            true => self.constant(from),
            false => from,
        };
        let (operands, builder) = (mask.operands().into_iter().map(operand), Builder::before(mask));
        match operands.collect::<Vec<_>>()[..] {
            [left, right] => builder.binary(mask.opcode().expect("it is logic"), left, right),
            [condition, then, otherwise] if !condition.ty().is_vector() => {
                builder.select(condition, then, otherwise)
            }
            [condition, then, otherwise] if then == self.ty.all_ones() => {
                builder.or(condition, otherwise)
            }
            [condition, then, otherwise] => builder
                .or(builder.and(condition, then), builder.and(builder.not(condition), otherwise)),
            _ => unreachable!("logic has two or three operands"),
        }
    }

    fn constant(&self, mask: Value) -> Value {
        let is_set = |lane| mask.const_element(lane).and_then(Value::as_uint) == Some(1);
        let lane = |lane| Type::i32().const_int(-i64::from(is_set(lane)));
        Value::vector(&(0..self.ty.lanes()).map(lane).collect::<Vec<_>>())
    }
}

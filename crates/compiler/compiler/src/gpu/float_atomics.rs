//! Turns a floating-point addition by compare-and-swap into the GPU's atomic addition.
//!
//! OpenCL C has no atomic sum of floats, so programs load a value, add to it, and swap the sum in if
//! the value is still there, retrying if not. Under contention that is very slow. One of the ways
//! in which it may run is that no other work-item comes between the load and the swap, and an atomic
//! addition does exactly that. So the load becomes the addition, and the first swap just succeeds.
//! The code around them stays as it is, however it retries.
//!
//! `item` is the IR of one work-item.

use super::pointers::is_private;
use crate::ir::{Block, Builder, FloatPredicate, Opcode, Ordering, Type, Value, space};

/// In global memory the instruction takes a subnormal `float` for zero. With a term at least this
/// large, such a value would be rounded away, and the sum cannot be one.
const LEAST_TERM: f64 = 1.0 / (1u128 << 100) as f64;

/// A swap that adds `term` to the value that `load` has read.
struct Addition {
    load: Value,
    term: Value,
    swap: Value,
    /// The first instruction that needs the loaded value.
    place: Value,
}

/// Rewrites each such addition in `item`.
pub fn fuse(item: Value) {
    let mut has_changed = false;
    for swap in item.instructions().into_iter().filter(|it| it.is(Opcode::LLVMAtomicCmpXchg)) {
        if let Some(addition) = Addition::of(swap) {
            addition.rewrite();
            has_changed = true;
        }
    }
    if has_changed {
        item.run_passes("instcombine<no-verify-fixpoint>,sccp,jump-threading,simplifycfg", None);
    }
}

impl Addition {
    fn of(swap: Value) -> Option<Self> {
        let [pointer, expected, sum] = swap.operands()[..] else { return None };
        let (old, sum) = (uncast(expected), uncast(sum));
        if !sum.is(Opcode::LLVMFAdd) || ![Type::f32(), Type::f64()].contains(&sum.ty()) {
            return None;
        }
        let side = (0..2).find(|&side| uncast(sum.operand(side)) == old)?;
        let (term, block) = (sum.operand(1 - side), swap.block());
        // The addition orders no other access, and needs its term before it has the old value.
        if swap.success_ordering() != Ordering::LLVMAtomicOrderingMonotonic || uncast(term) == old {
            return None;
        }

        // The value comes straight from the load, or on the first trip of a loop that starts here.
        let load = if old.is(Opcode::LLVMPHI) && old.block() == block {
            let is_entry = |&(value, from): &(Value, Block)| {
                let load = uncast(value);
                load.is(Opcode::LLVMLoad) && load.block() == from && from.successors() == [block]
            };
            uncast(old.incoming().into_iter().find(is_entry)?.0)
        } else {
            Some(old).filter(|old| old.is(Opcode::LLVMLoad) && old.block() == block)?
        };
        let is_relaxed =
            !load.is_atomic() || load.ordering() == Ordering::LLVMAtomicOrderingMonotonic;
        if !is_relaxed || ungeneric(load.operand(0)) != ungeneric(pointer) || is_private(pointer) {
            return None;
        }
        let mut path: Vec<_> =
            load.block().instructions().into_iter().skip_while(|&it| it != load).skip(1).collect();
        let is_use = |it: &Value| it.operands().contains(&load) || it.next().is_none();
        let first_use = path.iter().position(is_use)?;
        if load.block() != block {
            path.extend(block.instructions());
        }
        path.truncate(path.iter().position(|&it| it == swap)?);
        let is_straight = !path.iter().any(|it| it.has_side_effects());
        // A read of the same place after the addition would see the sum too early.
        let rest = path.get(first_use..)?;
        let is_free = !rest.iter().any(|&it| it == term || it.may_read_memory());
        (is_straight && is_free).then(|| Self { load, term, swap, place: path[first_use] })
    }

    fn rewrite(self) {
        let Self { load, term, swap, place } = self;
        let (pointer, is_in_loop) = (ungeneric(load.operand(0)), load.block() != swap.block());
        let builder = Builder::before(place);
        let may_flush = term.ty() == Type::f32() && pointer.ty().address_space() != space::LOCAL;
        let is_fused = if may_flush {
            let size = builder.intrinsic("llvm.fabs", &[term.ty()], &[term]);
            builder.fcmp(FloatPredicate::LLVMRealUGE, size, term.ty().const_float(LEAST_TERM))
        } else {
            Value::bool(true)
        };
        let add =
            |builder: &Builder| builder.bitcast(builder.atomic_add_float(pointer, term), load.ty());
        load.replace_with(either(place, is_fused, add, load));

        let mut is_done = is_fused;
        if is_in_loop {
            let header = swap.block();
            is_done = Builder::before(header.instructions()[0]).phi(Type::bool());
            for from in header.predecessors() {
                is_done.add_incoming(
                    if from == place.block() { is_fused } else { Value::bool(false) },
                    from,
                );
            }
        }
        let succeed = |builder: &Builder| {
            let result = builder.insert_value(swap.ty().poison(), swap.operand(1), 0);
            builder.insert_value(result, Value::bool(true), 1)
        };
        swap.replace_with(either(swap, is_done, succeed, swap));
    }
}

/// Just before `place`, gives what `then` makes if `condition` holds, and otherwise runs a copy of
/// the instruction `otherwise`.
fn either(
    place: Value,
    condition: Value,
    then: impl Fn(&Builder) -> Value,
    otherwise: Value,
) -> Value {
    let before = place.block();
    let after = place.split_before();
    before.terminator().expect("the block was just split").erase();
    let arms = [(); 2].map(|()| before.function().append_block(""));
    Builder::at_end(before).branch(condition, arms[0], arms[1]);
    let values =
        [then(&Builder::at_end(arms[0])), Builder::at_end(arms[1]).insert(otherwise.copy())];
    let result = Builder::before(place).phi(otherwise.ty());
    for (value, arm) in values.into_iter().zip(arms) {
        Builder::at_end(arm).jump(after);
        result.add_incoming(value, arm);
    }
    result
}

fn uncast(mut value: Value) -> Value {
    while value.is(Opcode::LLVMBitCast) {
        value = value.operand(0);
    }
    value
}

/// A pointer as it was before any cast to the generic address space, which `atomic_load` and
/// `atomic_compare_exchange_strong` take.
fn ungeneric(pointer: Value) -> Value {
    let is_cast =
        pointer.is(Opcode::LLVMAddrSpaceCast) && pointer.ty().address_space() == space::GENERIC;
    if is_cast { pointer.operand(0) } else { pointer }
}

//! Has a work-item run its own small children as it ends, so that they cost no more than a loop.
//!
//! A child that has no event, no wait list and `CLK_ENQUEUE_FLAGS_NO_WAIT` may run at any time after
//! its enqueue. So the enqueue only keeps its range and captures in private memory, and the child's
//! code is inlined before the parent's return. There it is vectorised with the parent, and its
//! accesses have the strides that they would have in a plain kernel.
//!
//! Whether that is done is decided for each call at run time. Any other child goes to the device.
//! An *item function* is the code of one work-item, and a *block* is the code of a child.

use std::mem::offset_of;

use sluice_abi::cpu::Worker;
use sluice_abi::nested::{ChildRequest, NO_WAIT};

use crate::branches::cut_before;
use crate::cpu::build::{
    Variable, below, continue_if, enter_new_block, equal, minimum, new_block, stack_slot,
};
use crate::cpu::legalise::ONE_THREAD;
use crate::cpu::placeholder::Placeholder;
use crate::cpu::request::Request;
use crate::cpu::target::Target;
use crate::ir::{Block, Builder, Opcode, Place, Type, Value};
use crate::pointers::origin;
use crate::spin_loops::cycle::Cycle;
use crate::spin_loops::polls::is_poll;
use crate::{LoweredKernel, Primitive, local_variables};

/// The most instructions that are inlined into one parent.
const MOST_GROWTH: usize = 4000;
/// The most work-items of a child that is inlined, if its block is brief. The device would make them
/// one group too.
const MOST_ITEMS: u64 = 32;
/// How many children a work-item keeps of one call in a loop.
const MOST_KEPT: u64 = 16;
/// A block is *brief* if its loops are known to have at most this many trips.
const BRIEF_TRIPS: u32 = 64;
/// Any other may be long. It is inlined only as one work-item for each of the parent's, and only if
/// the parent has this many, which keeps all cores busy.
const WIDE_PARENT_ITEMS: u64 = 1 << 14;

const TIDY: &str =
    "sroa,early-cse,instcombine,simplifycfg,sccp,loop(loop-deletion),instcombine,simplifycfg,adce";

/// Inlines what it can into each of `kernels`, whose enqueues must be [`Request`]s.
pub fn run(target: &Target, kernels: &[LoweredKernel]) {
    let counts = |it| matches!(it, Primitive::ChildrenPending | Primitive::ChildrenRoom);
    if kernels.iter().any(|it| Primitive::any_in(it.item, counts)) {
        return;
    }
    for parent in kernels.iter().filter(|it| it.kernel.enqueues && !it.kernel.suspends) {
        let cycles = Cycle::all(parent.item);
        // A loop that seemed to be at work, and so does not yield, may yet look for a child's write.
        if cycles.iter().any(|cycle| cycle.instructions().any(is_poll)) {
            continue;
        }
        let is_inert = !parent.kernel.is_block && is_inert(parent.item);
        let (mut sites, mut growth) = (Vec::new(), 0);
        for request in parent.item.instructions().into_iter().filter_map(Request::of) {
            let Some(block) = request.kernel().map(|index| &kernels[index]) else { continue };
            let (is_brief, size) = (is_brief(block.item), block.item.instructions().len());
            let repeats = cycles.iter().any(|cycle| cycle.makes(request.call()));
            let most_items = if is_brief { MOST_ITEMS } else { 1 };
            if is_unawaited(request, is_inert)
                && is_self_contained(target, block)
                && request.items().is_none_or(|items| items <= most_items)
                && (is_brief || !repeats)
                && growth + size <= MOST_GROWTH
            {
                growth += size;
                sites.push(Site { request, block: block.item, is_brief, most_items, repeats });
            }
        }
        if !sites.is_empty() {
            let end = one_return(parent.item);
            sites.iter().for_each(|site| site.inline(target, end));
            target.run(parent.item, TIDY);
        }
    }
}

/// Whether nothing can tell when the child runs. A child may also start before the end of an inert
/// parent that it should wait for.
fn is_unawaited(request: Request, is_inert: bool) -> bool {
    let unused = [
        offset_of!(ChildRequest, wait_count),
        offset_of!(ChildRequest, event_out),
        offset_of!(ChildRequest, local_bytes),
    ];
    (is_inert || !is_late(request))
        && unused.into_iter().all(|offset| request.field(offset).is_zero())
        && request.words().is_some()
}

/// Whether the child may be one that waits for the end of its parent.
fn is_late(request: Request) -> bool {
    request.field(offset_of!(ChildRequest, flags)) != Value::u32(NO_WAIT)
}

/// Whether `item` does nothing but enqueue, and reads no memory that a child could write.
fn is_inert(item: Value) -> bool {
    item.instructions().into_iter().all(|it| {
        let is_own = it.address().is_some_and(|at| origin(at).is(Opcode::LLVMAlloca));
        !it.has_side_effects() && !it.may_read_memory()
            || is_own
            || it.is_invariant()
            || it.is_lifetime_marker()
            || Request::of(it).is_some()
            || Primitive::called_by(it) == Some(Primitive::IgnoredRefusal)
    })
}

/// Whether a block needs nothing of a group or of the device.
fn is_self_contained(target: &Target, LoweredKernel { item, kernel }: &LoweredKernel) -> bool {
    let needs_group = |it: Primitive| !it.is_pure() || it == Primitive::LocalArguments;
    !kernel.enqueues
        && !kernel.sees_sub_groups
        && !Primitive::any_in(*item, needs_group)
        && local_variables::used_by(target.module, *item).is_empty()
}

fn is_brief(function: Value) -> bool {
    let headers: Vec<_> = Cycle::all(function).iter().map(Cycle::header).collect();
    let mut trips = function.trip_counts(&headers).into_iter();
    // A function that stays a call is large, or is a rare path of the library's.
    let is_large =
        |callee: Value| !callee.is_declaration() && !callee.has_attribute(Place::Function, "cold");
    trips.try_fold(1u32, |all, it| all.checked_mul(it?)).is_some_and(|all| all <= BRIEF_TRIPS)
        && !function.callees().into_iter().any(is_large)
}

/// `value` as computed in the entry block of `item`, if it can be.
fn hoisted(item: Value, value: Value, depth: u32) -> Option<Value> {
    const DEEPEST: u32 = 8;
    if !value.is_instruction() || value.block() == item.entry_block() {
        return Some(value);
    }
    let is_safe = match Primitive::called_by(value) {
        Some(primitive) => primitive.is_pure(),
        None => value.is_speculatable() && (!value.may_read_memory() || value.is_invariant()),
    };
    if !is_safe || value.is(Opcode::LLVMPHI) || depth == DEEPEST {
        return None;
    }
    let operands = value.operands().into_iter().map(|it| hoisted(item, it, depth + 1));
    let operands: Vec<_> = operands.collect::<Option<_>>()?;
    let copy = Builder::before(item.entry_block().terminator()?).insert(value.copy());
    operands.into_iter().enumerate().for_each(|(index, it)| copy.set_operand(index, it));
    Some(copy)
}

/// Leads every return of `item` to a new one.
fn one_return(item: Value) -> Value {
    let returns: Vec<_> =
        item.instructions().into_iter().filter(|it| it.is(Opcode::LLVMRet)).collect();
    let end = item.append_block("");
    for old in returns {
        let block = old.block();
        old.erase();
        Builder::at_end(block).jump(end);
    }
    Builder::at_end(end).ret_void()
}

/// A call of `enqueue_kernel` whose children may be inlined.
struct Site {
    request: Request,
    /// The block's item function.
    block: Value,
    is_brief: bool,
    most_items: u64,
    /// Whether it is in a loop.
    repeats: bool,
}

/// Where a [`ChildRequest`] has the numbers of its range, for dimension 0.
const OFFSET: usize = offset_of!(ChildRequest, range.global_offset);
const SIZE: usize = offset_of!(ChildRequest, range.global_size);
const GROUP: usize = offset_of!(ChildRequest, range.local_size);
const WORK_DIM: usize = offset_of!(ChildRequest, range.work_dim);

impl Site {
    /// Keeps the children at the call, and runs them before the instruction `end`.
    fn inline(&self, target: &Target, end: Value) {
        let (call, int) = (self.request.call(), Type::i32());
        let (item, is_late) = (end.block().function(), is_late(self.request));
        let capacity = if self.repeats { MOST_KEPT } else { 1 };
        let count = Variable::holding(&Builder::at_start(item), int.zero());
        let offsets =
            [OFFSET, OFFSET + 8, OFFSET + 16, SIZE, GROUP, GROUP + 4, GROUP + 8, WORK_DIM];
        let mut values = Vec::from(offsets.map(|offset| self.request.field(offset)));
        values.extend(self.request.words().expect("the words are operands"));

        // What is known in the entry block is still known at the end, with its stride.
        values.iter_mut().for_each(|value| *value = hoisted(item, *value, 0).unwrap_or(*value));
        let (builder, enqueue) = cut_before(call);
        let rest = call.next().expect("a call ends no block").split_before();
        let needs_slot = |it: Value| it.is_instruction() && it.block() != item.entry_block();
        let new_slot = |it: Value| stack_slot(&builder, it.ty().array(capacity), 8);
        let slots: Vec<_> = values.iter().map(|&it| needs_slot(it).then(|| new_slot(it))).collect();
        let place = |builder: &Builder, slot, ty, index| {
            builder.gep(ty, slot, &[if self.repeats { index } else { int.zero() }])
        };

        continue_if(&builder, self.may_inline(target, &builder), enqueue);
        let kept = count.get(&builder);
        continue_if(&builder, below(&builder, kept, Value::u32(capacity as u32)), enqueue);
        for (&value, slot) in values.iter().zip(&slots) {
            slot.map(|slot| builder.store(value, place(&builder, slot, value.ty(), kept), 4));
        }
        count.set(&builder, builder.add(kept, Value::u32(1)));
        builder.jump(rest);
        let code = Builder::before(rest.first().expect("the block is finished")).phi(int);
        call.replace_uses_with(code);
        code.add_incoming(call, enqueue);
        code.add_incoming(int.zero(), builder.block());

        let (builder, done) = cut_before(end);
        let kept = count.get(&builder);
        let total = match is_late {
            true => worker_field(target, &builder, offset_of!(Worker, inlined_late_children)),
            false => worker_field(target, &builder, offset_of!(Worker, inlined_children)),
        };
        builder.atomic_add(total, builder.zext(kept, Type::i64())).set_sync_scope(ONE_THREAD);
        repeat(&builder, kept, self.repeats, done, |index| {
            let recall = |(&value, slot): (&Value, &Option<Value>)| match *slot {
                Some(slot) => builder.load(value.ty(), place(&builder, slot, value.ty(), index), 4),
                None => value,
            };
            self.run_child(
                target,
                &builder,
                &Vec::from_iter(values.iter().zip(&slots).map(recall)),
            );
        });
    }

    /// Whether the queue is known to be valid, and the child is small.
    fn may_inline(&self, target: &Target, builder: &Builder) -> Value {
        let field = |offset| self.request.field(offset);
        let is_queue = |index: usize| {
            let place =
                worker_field(target, builder, offset_of!(Worker, inline_queues) + 8 * index);
            let known = builder.load_invariant(Type::i64(), place, 8);
            equal(builder, known, field(offset_of!(ChildRequest, queue)))
        };
        let mut tests = vec![
            builder.or(is_queue(0), is_queue(1)),
            below(builder, field(SIZE), Value::u64(self.most_items + 1)),
            equal(builder, field(SIZE + 8), Value::u64(1)),
            equal(builder, field(SIZE + 16), Value::u64(1)),
        ];
        if !self.is_brief {
            let sizes = [0, 1, 2].map(|dim| Primitive::GlobalSize(dim).ask(target.module, builder));
            let items = builder.mul(builder.mul(sizes[0], sizes[1]), sizes[2]);
            tests.push(below(builder, Value::u64(WIDE_PARENT_ITEMS - 1), items));
        }
        tests.into_iter().reduce(|all, test| builder.and(all, test)).expect("there are some")
    }

    /// Runs each work-item of one child. `values` are its range and then its argument block.
    fn run_child(&self, target: &Target, builder: &Builder, values: &[Value]) {
        let (range, words) = values.split_at(8);
        let arguments = stack_slot(builder, Type::i64().array(words.len() as u64), 8);
        for (index, &word) in (0..).zip(words) {
            builder.store(word, builder.offset(arguments, Value::u64(8 * index)), 8);
        }
        let (size, done) = (builder.trunc(range[3], Type::i32()), new_block(builder));
        let has_many = self.most_items > 1 && self.request.items() != Some(1);
        repeat(builder, size, has_many, done, |position| {
            let passed = [range, &[size, position]].concat();
            let body = with_range_as_parameters(target, self.block, &passed);
            let call = builder.call(body, &[&[arguments], &passed[..]].concat());
            enter_new_block(builder);
            call.inline();
            body.erase();
        });
        builder.move_to_end(done);
    }
}

/// A copy of the item function `block` that computes its ids from more parameters, of the types of
/// `passed`: three offsets, the size, three local sizes, the dimensions, then the size and the
/// work-item's position as `i32`.
fn with_range_as_parameters(target: &Target, block: Value, passed: &[Value]) -> Value {
    let types: Vec<_> = [Type::ptr()].into_iter().chain(passed.iter().map(|it| it.ty())).collect();
    let body = target.module.add_function("", Type::void().function(&types));
    let parameters = body.parameters();
    let builder = Builder::at_end(body.append_block(""));
    let call = builder.call(block, &parameters[..1]);
    builder.ret_void();
    call.inline();
    body.forget_scopes();
    // The argument block is now private memory, which is written for each child.
    body.instructions().into_iter().for_each(|load| load.remove_metadata("invariant.load"));
    for (call, primitive) in Primitive::calls_in(body) {
        let builder = Builder::before(call);
        if let Some(answer) = answer(&builder, primitive, &parameters[1..]) {
            call.replace_with(builder.resize(answer, call.ty(), false));
        }
    }
    body
}

/// What a work-item of an inlined child gets for `primitive`, unless it is what its parent would.
fn answer(builder: &Builder, primitive: Primitive, passed: &[Value]) -> Option<Value> {
    use Primitive::*;
    let (zero, one) = (Value::u32(0), Value::u32(1));
    let size = |dim| if dim == 0 { passed[8] } else { one };
    let position = |dim| if dim == 0 { passed[9] } else { zero };
    let group =
        |dim: usize| builder.select(equal(builder, passed[4], zero), size(dim), passed[4 + dim]);
    let group_id = |dim| builder.udiv(position(dim), group(dim));
    Some(match primitive {
        GlobalOffset(dim) => passed[dim],
        GlobalId(dim) => builder.add(passed[dim], builder.zext(position(dim), Type::i64())),
        GlobalSize(dim) => size(dim),
        EnqueuedLocalSize(dim) => group(dim),
        GroupId(dim) => group_id(dim),
        LocalId(dim) => builder.urem(position(dim), group(dim)),
        GroupCount(dim) => builder.add(builder.udiv(builder.sub(size(dim), one), group(dim)), one),
        LocalSize(dim) => minimum(
            builder,
            group(dim),
            builder.sub(size(dim), builder.mul(group_id(dim), group(dim))),
        ),
        WorkDim => passed[7],
        _ => return None,
    })
}

/// Emits `body` for each index below `count`, and then jumps to `done`. Unless it `may_loop`, the
/// count is 0 or 1.
fn repeat(builder: &Builder, count: Value, may_loop: bool, done: Block, body: impl FnOnce(Value)) {
    let index = Variable::holding(builder, Value::u32(0));
    continue_if(builder, below(builder, Value::u32(0), count), done);
    let start = enter_new_block(builder);
    let current = index.get(builder);
    body(current);
    let next = builder.add(current, Value::u32(1));
    next.set_no_wrap();
    index.set(builder, next);
    _ = if may_loop {
        builder.branch(below(builder, next, count), start, done)
    } else {
        builder.jump(done)
    };
}

fn worker_field(target: &Target, builder: &Builder, offset: usize) -> Value {
    builder.offset(Placeholder::Worker.call(target.module, builder), Value::u64(offset as u64))
}

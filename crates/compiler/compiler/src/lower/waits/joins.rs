//! Gives a work-item that waits for its children a *join*: an event in which they count.
//!
//! The join is a variable, which is 0 until a child is enqueued. `wait_for_children_sluice` takes it
//! through the primitive `TakeJoin`.
//!
//! Under `sluice check` the join is a chain of markers instead. That is slower, but made only of
//! standard calls, from which the race detector learns the order.

use crate::Primitive;
use crate::ir::{Block, Builder, Module, Opcode, Type, Value};
use crate::lower::library;
use crate::spin_loops::cycle::reach;

/// Replaces each `TakeJoin` in the item function `item`.
pub fn add(module: &Module, item: Value, is_checked: bool) {
    let calls = Primitive::calls_in(item);
    let of = |wanted| calls.iter().filter(move |(_, it)| *it == wanted).map(|(call, _)| *call);
    let waiting: Vec<_> = of(Primitive::TakeJoin).map(Value::block).collect();
    if waiting.is_empty() {
        return;
    }
    let (long, builder) = (Type::i64(), Builder::at_start(item));
    let join = builder.alloca(long, 8);
    builder.store(long.zero(), join, 8);

    let spare = builder.alloca(long, 8);
    let call = |name, to, with: &[Value]| library::call(module, &builder, name, to, with);
    let take = || {
        let taken = builder.load(long, join, 8);
        if !is_checked {
            call("__sluice_close_join", Type::void(), &[taken]);
        }
        builder.store(long.zero(), join, 8);
        taken
    };
    let may_wait = reach(waiting, Block::predecessors, |_| false);
    for enqueue in of(Primitive::Enqueue).filter(|call| may_wait.contains(&call.block())) {
        builder.move_before(enqueue);
        let (before, request) = (builder.load(long, join, 8), enqueue.operand(0));
        let joined = if is_checked {
            call("__sluice_ask_for_event", Type::void(), &[request, spare]);
            builder.move_before(enqueue.next().expect("a call ends no block"));
            call("__sluice_chain_child", long, &[before, request, spare, enqueue])
        } else {
            call("__sluice_join_child", long, &[before, request])
        };
        builder.store(joined, join, 8);
    }
    for primitive in of(Primitive::TakeJoin) {
        builder.move_before(primitive);
        primitive.replace_with(take());
    }
    for end in item.instructions().into_iter().filter(|it| it.is(Opcode::LLVMRet)) {
        builder.move_before(end);
        call("__sluice_drop_join", Type::void(), &[take()]);
    }
}

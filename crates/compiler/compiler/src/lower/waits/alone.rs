//! Suspends a work-item that has no barrier and no local memory, and so needs nothing of its group.
//!
//! Its continuation is a child of one work-item. The *frame*, which has the number of the stop and
//! the values that are live there, is that child's argument block.

use sluice_abi::compile::Target;

use super::frame::Frames;
use super::stops::{self, Stop};
use crate::Primitive;
use crate::ir::{Builder, Module, Type, Value};
use crate::lower::library;

/// On a GPU every child's record is as large as the largest argument block. So a frame of more words
/// than this is in a *stash*, a copy that the device keeps, and the argument block only names that.
const MOST_GPU_WORDS: u32 = 16;

/// Gives `item` both ways in: a new work-item's, and that of the block with index `continuation`.
/// Returns the size of that block's arguments.
pub fn build(module: &Module, target: &Target, item: Value, continuation: u32) -> u32 {
    let (int, long, void) = (Type::i32(), Type::i64(), Type::void());
    let cut = stops::cut(item, false);
    let frames = Frames::new(module, &cut, 4, None);
    let is_stashed = matches!(target, Target::Gpu { .. }) && frames.words > MOST_GPU_WORDS;
    let (words, argument_words) = (frames.words, if is_stashed { 1 } else { frames.words });
    let frame = Builder::at_start(item).alloca(long.array(words.into()), 8);
    let (suspend, resume) = (item.append_block("suspend"), item.append_block("resume"));
    for stop in &cut.stops {
        let builder = stop.leave();
        builder.store(stop.point, frame, 4);
        frames.save(&builder, stop, frame);
        builder.jump(suspend);
    }

    let builder = Builder::at_end(suspend);
    let call = |name, to, with: &[Value]| library::call(module, &builder, name, to, with);
    if is_stashed {
        builder.store(call(Primitive::Stash.name(), long, &[frame, Value::u32(words)]), frame, 8);
    }
    let event = builder.load(long, cut.event, 8);
    let arguments = [Value::u32(continuation), frame, Value::u32(argument_words), event];
    call("__sluice_suspend_item", void, &arguments);
    builder.ret_void();

    builder.move_to_end(resume);
    let mut saved = item.parameters()[0];
    if is_stashed {
        let stash = builder.load(long, saved, 8);
        call(Primitive::Unstash.name(), void, &[stash, frame, Value::u32(words)]);
        saved = frame;
    }
    builder.store(call(Primitive::WaitStatus.name(), int, &[]), cut.status, 4);
    cut.switch(&builder, builder.load(int, saved, 4), None, |builder, stop: &Stop| {
        frames.restore(builder, stop, saved);
        stop.after
    });
    cut.enter(resume, cut.start);
    8 * argument_words
}

//! Finds the *stops* of an item function, the code of one work-item, and cuts it there.
//!
//! A stop is a place from which a work-item may go on in a later call. Each wait is one. In a group
//! that is suspended together, so is each place where its work-items must meet: a barrier, or a
//! sub-group function. They run in the order of their *keys*, which `sluice_abi::nested` lists.

use std::collections::HashSet;

use sluice_abi::nested::{KEY_AT_BARRIER, KEY_CONVERGING, KEY_SUSPENDED};

use crate::Primitive;
use crate::cfg::Cfg;
use crate::ir::{Block, Builder, Opcode, Type, Value};

/// One stop. Until it is [left](Stop::leave), it is the jump from `before` to `after`.
pub struct Stop {
    /// Its number, from 1.
    pub point: Value,
    pub key: u32,
    pub before: Block,
    pub after: Block,
}

impl Stop {
    /// Removes the jump, and returns a builder for what takes its place.
    pub fn leave(&self) -> Builder {
        self.before.terminator().expect("the block is finished").erase();
        Builder::at_end(self.before)
    }
}

/// An item function that is cut at its stops. Between blocks, each value is in a stack slot.
pub struct Cut {
    pub stops: Vec<Stop>,
    /// The slots that hold those values.
    pub slots: Vec<Value>,
    /// The private memory that it had before.
    pub arrays: Vec<Value>,
    /// The slot for what a wait is for, and for its result.
    pub event: Value,
    pub status: Value,
    /// Where a new work-item starts. The entry block has only slots and arrays.
    pub start: Block,
}

impl Cut {
    /// Ends the block of `builder` with a switch on `point`. For each stop, `case` adds code and
    /// says where to go on. Any other number leads to `otherwise`, if it can occur.
    pub fn switch(
        &self,
        builder: &Builder,
        point: Value,
        otherwise: Option<Block>,
        case: impl Fn(&Builder, &Stop) -> Block,
    ) {
        let new = || Builder::at_end(self.start.function().append_block(""));
        let add_case = |stop: &Stop| {
            let builder = new();
            builder.jump(case(&builder, stop));
            (stop.point, builder.block())
        };
        let cases: Vec<_> = self.stops.iter().map(add_case).collect();
        builder.switch(point, otherwise.unwrap_or_else(|| new().unreachable().block()), &cases);
    }

    /// Ends the entry block with a branch whose condition is false, and is true in the continuation.
    pub fn enter(&self, continuation: Block, new_item: Block) {
        let entry = self.start.function().entry_block();
        entry.terminator().expect("the block is finished").erase();
        Builder::at_end(entry).branch(Value::bool(false), continuation, new_item);
    }
}

/// Cuts `item`. If it `meets` the rest of its group, its barriers become stops and are removed.
pub fn cut(item: Value, meets: bool) -> Cut {
    let start = keep_only_allocas_in_entry(item);
    let arrays = allocas(item);
    let mut places = if meets { meetings(item) } else { Vec::new() };
    let builder = Builder::at_start(item);
    let (event, status) = (builder.alloca(Type::i64(), 8), builder.alloca(Type::i32(), 4));
    for (call, primitive) in Primitive::calls_in(item) {
        if primitive == Primitive::Suspend {
            builder.move_before(call);
            builder.store(call.operand(0), event, 8);
            let result = builder.load(Type::i32(), status, 4);
            call.replace_with(result);
            places.push((result, KEY_SUSPENDED));
        }
    }

    let mut stops = Vec::new();
    for (number, (place, key)) in (1..).zip(places) {
        // The block in the middle keeps the two ends apart from any other stop's.
        let (before, after) = (place.split_before(), place.split_before());
        if key == KEY_AT_BARRIER {
            place.erase();
        }
        stops.push(Stop { point: Value::u32(number), key, before, after });
    }
    item.run_passes("reg2mem", None);
    // That pass leaves a marker in the entry block.
    item.entry_block()
        .instructions()
        .into_iter()
        .filter(|it| it.is(Opcode::LLVMBitCast))
        .for_each(Value::erase);
    let others: HashSet<_> = arrays.iter().chain([&event, &status]).collect();
    let slots = allocas(item).into_iter().filter(|it| !others.contains(it)).collect();
    Cut { stops, slots, arrays, event, status, start }
}

fn allocas(item: Value) -> Vec<Value> {
    item.instructions().into_iter().filter(|it| it.is(Opcode::LLVMAlloca)).collect()
}

fn keep_only_allocas_in_entry(item: Value) -> Block {
    let entry = item.entry_block();
    let code = entry.instructions().into_iter().find(|it| !it.is(Opcode::LLVMAlloca));
    let start = code.expect("the block is finished").split_before();
    let builder = Builder::before(entry.terminator().expect("the block was just split"));
    allocas(item)
        .into_iter()
        .filter(|it| it.block() != entry)
        .for_each(|it| it.replace_with(builder.insert(it.copy())));
    start
}

/// The instructions before which work-items meet, with their keys.
///
/// Lanes that a wait has parted must come together again for a sub-group function. Keys that rise
/// in topological order do that: the lanes that are behind run first. A loop's back edge is a stop
/// too, so that no lane starts the next trip early.
fn meetings(item: Value) -> Vec<(Value, u32)> {
    let is_exchange = |it: &Value| Primitive::called_by(*it).is_some_and(Primitive::is_exchange);
    item.run_passes("loop-simplify", None);
    let cfg = Cfg::of(item);
    let postorder = item.reverse_postorder();
    let order = cfg.as_ref().map_or(0..postorder.len(), Cfg::nodes);
    let mut places = Vec::new();
    for node in order {
        let key = |places: &Vec<_>| KEY_CONVERGING + places.len() as u32;
        let block = cfg.as_ref().map_or_else(|| Some(postorder[node]), |cfg| cfg.block(node));
        if let Some(block) = block {
            // Lanes that have met stay together until their next stop or branch.
            let mut have_met = false;
            for instruction in block.instructions() {
                match Primitive::called_by(instruction) {
                    Some(Primitive::Barrier) => {
                        places.push((instruction, KEY_AT_BARRIER));
                        have_met = true;
                    }
                    Some(Primitive::Suspend) => have_met = false,
                    _ if is_exchange(&instruction) && !have_met => {
                        places.push((instruction, key(&places)));
                        have_met = true;
                    }
                    _ => {}
                }
            }
        } else if let Some(cfg) = &cfg
            && let Some(found) = cfg.loop_at(node)
            && cfg.body_instructions(found).any(|it| is_exchange(&it))
        {
            let back_edge = cfg.latch(found).terminator().expect("the block is finished");
            places.push((back_edge, key(&places)));
        }
    }
    places
}

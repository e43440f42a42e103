//! Makes a stackless coroutine of a *serial region*, a part of a kernel that SIMD lanes run one at
//! a time.
//!
//! At a *yield* in a spin loop, the region saves its live values in the lane's *state*, and
//! returns. The state starts with the number of the point at which to resume, or 0. The vector
//! calls the region again for each lane that is not done, and itself yields in between:
//!
//! ```text
//! state.point = 0;
//! while (region(&state, ...), state.point != 0)
//!   yield;
//! ```

use super::yields;
use crate::cpu::build::{equal, new_block, stack_slot};
use crate::cpu::target::Target;
use crate::cpu::{legalise, private, serial};
use crate::ir::{Block, Builder, Type, Value};
use crate::liveness::live_in;
use crate::packer::Packer;

/// Makes lanes run `blocks` one at a time, and take turns at the yields there.
pub fn take_turns(target: &Target, blocks: &[Block]) -> Option<()> {
    // The size of the state is not known yet. A use of this stand-in makes it a parameter.
    let builder = Builder::before(blocks[0].terminator().expect("the block is finished"));
    let stand_in = stack_slot(&builder, Type::i32(), 4);
    let usage = builder.load(Type::i32(), stand_in, 4);
    let call = serial::outline(blocks)?;
    let parameter = usage.operand(0);
    usage.erase();
    let bytes = make_resumable(target, call.callee(), parameter);
    let state = stack_slot(&Builder::before(call), Type::i8().array(bytes), 4);
    stand_in.replace_with(state);

    Builder::before(call).store(Value::u32(0), state, 4);
    let again = call.split_before();
    let done = call.next().expect("a call ends no block").split_before();
    again.terminator().expect("the block was just split").erase();
    let builder = Builder::at_end(again);
    let (point, pause) = (builder.load(Type::i32(), state, 4), new_block(&builder));
    builder.branch(equal(&builder, point, Value::u32(0)), done, pause);
    builder.move_to_end(pause);
    // The region has already spun for a while.
    yields::emit(target, &builder, 1);
    builder.jump(again);
    Some(())
}

/// Turns each yield of `region` into a return, from which the next call resumes. Returns how many
/// bytes `state` must point to.
fn make_resumable(target: &Target, region: Value, state: Value) -> u64 {
    legalise::finish(target, region);
    yields::thin_yields(target, region);
    // With every value in a stack slot between blocks, a jump into a loop needs no phis.
    target.run(region, "reg2mem");
    let slots: Vec<_> = private::arrays(region).into_iter().map(|it| (it, live_in(it))).collect();
    let (entry, result) = (region.entry_block(), region.value_type().result());
    let start = entry.terminator().expect("the block is finished").split_before();
    entry.terminator().expect("the block was just split").erase();

    let (mut cases, mut bytes) = (Vec::new(), 0);
    for (number, barrier) in (1..).map(Value::u32).zip(yields::all(region)) {
        // Thinning gave the yield a block of its own, which only jumps on.
        let (pause, rest) = (barrier.block(), barrier.block().successors()[0]);
        pause.terminator().expect("the block is finished").erase();
        barrier.erase();
        let suspend = Builder::at_end(pause);
        let resume = Builder::at_end(new_block(&suspend));
        let mut layout = Packer::default();
        layout.add(4, 4);
        suspend.store(number, state, 4);
        resume.store(Value::u32(0), state, 4);
        for (slot, _) in slots.iter().filter(|(_, live)| live.contains(&rest)) {
            let ty = slot.allocated_type();
            let offset = Value::u64(layout.add(target.layout.size(ty), 4));
            suspend.store(suspend.load(ty, *slot, 1), suspend.offset(state, offset), 4);
            resume.store(resume.load(ty, resume.offset(state, offset), 4), *slot, 1);
        }
        _ = if result.is_sized() { suspend.ret(result.zero()) } else { suspend.ret_void() };
        resume.jump(rest);
        cases.push((number, resume.block()));
        bytes = bytes.max(layout.end());
    }
    let builder = Builder::at_end(entry);
    builder.switch(builder.load(Type::i32(), state, 4), start, &cases);
    target.run(region, "mem2reg,instsimplify,simplifycfg");
    bytes
}

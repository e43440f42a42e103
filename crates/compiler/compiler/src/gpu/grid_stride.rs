//! Strip-mines grid-stride loops, such as `for (; i < end; i += get_global_size(0))`.
//!
//! LLVM cannot find their trip count, and so leaves them rolled, with one load under way at a time.
//! Each becomes an outer loop that keeps the test, around a counted inner loop that LLVM can
//! unroll.
//!
//! A loop *streams from a buffer* if it reads one, other than to fill local memory.

use super::pointers::streams_from_buffer;
use crate::cfg::{Cfg, Loop};
use crate::ir::{Block, Builder, IntPredicate, Machine, Opcode, Value};

/// The inner loop's trip count is a multiple of this, or else 1.
const STRIP: i64 = 8;
/// A loop of more instructions has enough to do while it waits for a load.
const MAX_BODY: usize = 100;

/// Strip-mines each such loop that reads a buffer. Says whether there was one.
pub fn strip_mine(entry: Value, machine: &Machine) -> bool {
    if Cfg::of(entry).is_some_and(|cfg| cfg.loops().is_empty()) {
        return false;
    }
    let hoist = "instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm)";
    entry.run_passes(hoist, Some(machine));
    let Some(cfg) = Cfg::of(entry) else { return false };
    let loops: Vec<_> = cfg.loops().iter().filter_map(|it| GridStrideLoop::of(&cfg, it)).collect();
    let has_any = !loops.is_empty();
    loops.into_iter().for_each(GridStrideLoop::split);
    has_any
}

/// An innermost loop that ends with `index += stride`, and repeats while `index < end`.
struct GridStrideLoop {
    header: Block,
    latch: Block,
    index: Value,
    stride: Value,
    end: Value,
    below: IntPredicate,
}

impl GridStrideLoop {
    fn of(cfg: &Cfg, found: &Loop) -> Option<Self> {
        use IntPredicate::*;
        let blocks: Vec<_> = cfg.body(found).collect();
        let (header, latch) = (cfg.header(found), cfg.latch(found));
        let is_fixed = |value: Value| !value.is_instruction() || !blocks.contains(&value.block());
        let leaves = |block: Block| block.successors().iter().any(|to| !blocks.contains(to));
        let body: Vec<_> = cfg.body_instructions(found).collect();
        if !cfg.is_innermost(found)
            || blocks.iter().any(|&block| leaves(block) != (block == latch))
            || body.len() > MAX_BODY
            || !streams_from_buffer(cfg, found)
            || body.iter().any(|call| call.is(Opcode::LLVMCall) && call.has_side_effects())
        {
            return None;
        }

        let branch = latch.terminator()?;
        let test = branch.condition().filter(|test| test.is(Opcode::LLVMICmp))?;
        let (below, next, end) = match (test.int_predicate(), test.operand(0), test.operand(1)) {
            (below @ (LLVMIntSLT | LLVMIntULT), next, end) => (below, next, end),
            (LLVMIntSGT, end, next) => (LLVMIntSLT, next, end),
            (LLVMIntUGT, end, next) => (LLVMIntULT, next, end),
            _ => return None,
        };
        let is_index = |phi: &Value| phi.incoming().contains(&(next, latch));
        let index = header.phis().into_iter().find(is_index)?;
        let stride = match next.is(Opcode::LLVMAdd).then(|| next.operands())?[..] {
            [left, stride] | [stride, left] if left == index => stride,
            _ => return None,
        };
        let repeats = branch.is(Opcode::LLVMBr) && branch.successors()[0] == header;
        (repeats && is_fixed(end) && is_fixed(stride) && !stride.is_constant()).then_some(Self {
            header,
            latch,
            index,
            stride,
            end,
            below,
        })
    }

    /// How many iterations are sure to come: whole strips, or else one. It rounds the stride up to
    /// a power of two, since a division would cost a short loop more than its iterations do.
    fn certain_iterations(&self, builder: &Builder) -> Value {
        let Self { index, stride, end, below, .. } = *self;
        let ty = index.ty();
        let [one, bits, whole_strips] = [1, ty.bits().into(), -STRIP].map(|it| ty.const_int(it));
        let call = |name, left, right| builder.intrinsic(name, &[ty], &[left, right]);
        let zeros = call("llvm.ctlz", builder.sub(stride, one), Value::bool(false));
        // With no leading zero the stride is 0 or huge, and a shift by all but one bit gives 1
        // iteration.
        let shift = builder.sub(bits, call("llvm.umax", zeros, one));
        let further = builder.lshr(builder.sub(builder.sub(end, index), one), shift);
        let iterations = builder.and(builder.add(further, one), whole_strips);
        builder.select(builder.icmp(below, index, end), call("llvm.umax", iterations, one), one)
    }

    /// Makes it two loops. The inner one counts the iterations that are sure to come, and the outer
    /// one keeps the test.
    fn split(self) {
        let Self { header: outer, latch, index, .. } = self;
        let (phis, ty) = (outer.phis(), index.ty());
        let branch = latch.terminator().expect("the block is finished");
        let outer_latch = branch.split_before();
        let inner = outer.instructions()[phis.len()].split_before();
        let inner_latch = if latch == outer { inner } else { latch };

        let builder = Builder::before(inner.first().expect("the block is finished"));
        for &phi in &phis {
            let is_next = |(_, from): &(Value, Block)| *from == outer_latch;
            let (next, _) = phi.incoming().into_iter().find(is_next).expect("a loop has a latch");
            let own = builder.phi(phi.ty());
            phi.replace_uses_with(own);
            own.add_incoming(phi, outer);
            own.add_incoming(next, inner_latch);
        }
        let iteration = builder.phi(ty);

        builder.move_before(outer.terminator().expect("the block is finished"));
        let iterations = self.certain_iterations(&builder);

        inner_latch.terminator().expect("the block is finished").erase();
        builder.move_to_end(inner_latch);
        let done = builder.add(iteration, ty.const_int(1));
        iteration.add_incoming(ty.zero(), outer);
        iteration.add_incoming(done, inner_latch);
        let is_last = builder.icmp(IntPredicate::LLVMIntEQ, done, iterations);
        let repeat = builder.branch(is_last, outer_latch, inner);
        if let Some(hints) = branch.metadata("llvm.loop") {
            repeat.set_metadata("llvm.loop", hints);
        }
        branch.remove_metadata("llvm.loop");
    }
}

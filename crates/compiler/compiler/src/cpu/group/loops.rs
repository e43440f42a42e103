//! Emits the work-item loops: those that run the code between two barriers for each SIMD vector of
//! a work-group.
//!
//! A *row* is the work-items that differ only in `get_local_id(0)`, and a vector holds neighbours
//! in one row. With barriers, each vector has its own *frame* in scratch memory, and the loops step
//! through those too.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! A `GroupFunction` is the function being built. Its parameters, a `Call`, have the group's size
//! and the `columns` to run, a range of local ids in dimension 0. The `RegionPlan` says where the
//! code is cut at barriers, and how large a frame is.

use super::function::{Call, GroupFunction, Position};
use super::live_values::RegionPlan;
use crate::Primitive;
use crate::cpu::build::{
    Variable, advance, below, continue_if, count, enter_new_block, equal, new_block,
};
use crate::ir::{Builder, Type, Value};

/// How to visit each vector, row by row.
#[derive(Debug)]
pub struct WorkItemLoops {
    call: Call,
    width: u32,
    /// From one vector's frame to the next.
    frame_step: u64,
    /// Whether the kernel seems to work on a two-dimensional tile in local memory. A row is then
    /// only a vector or two, and values hoisted out of a loop over it would just be spilled, so one
    /// flat loop is used.
    is_tiled: bool,
}

impl WorkItemLoops {
    pub fn new(group: &GroupFunction, item: Value, plan: &RegionPlan) -> Self {
        let has_barriers = plan.starts.len() > 1;
        Self {
            call: group.call,
            width: group.width,
            frame_step: if has_barriers { plan.frame.stride() } else { 0 },
            is_tiled: has_barriers
                && group.width > 1
                && Primitive::any_in(item, |it| it == Primitive::LocalId(1)),
        }
    }

    /// Emits `body`, which gives whether the rest of its row must run.
    pub fn for_each_vector(&self, builder: &Builder, body: impl FnOnce(Position) -> Value) {
        let (zero, one, width) = (Value::u64(0), Value::u64(1), Value::u64(self.width.into()));
        let Call { columns: [first, end], size, scratch, .. } = self.call;
        let step = Value::u64(self.frame_step);
        let vectors = builder.udiv(builder.add(end, builder.sub(width, one)), width);
        let (rows, row_bytes) = (builder.mul(size[1], size[2]), builder.mul(vectors, step));
        let [y, z] = [zero; 2].map(|start| Variable::holding(builder, start));
        // One count serves both outer dimensions, which keeps the code small.
        let add_rows = |rows| {
            let row = builder.add(y.get(builder), rows);
            let wraps = equal(builder, row, size[1]);
            y.set(builder, builder.select(wraps, zero, row));
            z.set(builder, builder.add(z.get(builder), builder.zext(wraps, Type::i64())));
        };
        let row_frame = |row| advance(builder, scratch, builder.mul(row, row_bytes));
        let run =
            |x, frame| body(Position { local_id: [x, y.get(builder), z.get(builder)], frame });

        if self.is_tiled {
            let [x, row] = [first, zero].map(|start| Variable::holding(builder, start));
            let header = enter_new_block(builder);
            let (column, done) = (x.get(builder), row.get(builder));
            let along = builder.mul(builder.udiv(column, width), step);
            let goes_on = run(column, advance(builder, row_frame(done), along));
            let next = builder.add(column, width);
            let stays = builder.and(goes_on, below(builder, next, end));
            x.set(builder, builder.select(stays, next, first));
            let ended = builder.zext(builder.not(stays), Type::i64());
            add_rows(ended);
            row.set(builder, builder.add(done, ended));
            continue_if(builder, equal(builder, row.get(builder), rows), header);
            return;
        }
        count(builder, zero, rows, 1, |row| {
            let (frame, row_end) = (Variable::holding(builder, row_frame(row)), new_block(builder));
            count(builder, first, end, self.width, |x| {
                let here = frame.get(builder);
                continue_if(builder, run(x, here), row_end);
                frame.set(builder, advance(builder, here, step));
            });
            builder.jump(row_end);
            builder.move_to_end(row_end);
            add_rows(one);
        });
    }
}

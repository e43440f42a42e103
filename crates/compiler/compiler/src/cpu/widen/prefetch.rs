//! Software prefetching, for the loads that the hardware prefetcher cannot see coming.
//! Part of the widener, which emits SIMD code with one work-item in each lane.
//!
//! A *row* is the addresses that one load reads as successive vectors of work-items run it.
//!
//! A load is *dense* if its lanes' values lie end to end. A thread's *own memory* is local and
//! private memory.

use std::collections::{HashMap, HashSet};

use super::Widener;
use super::strided::{is_dense_access, is_wide_access};
use crate::Primitive;
use crate::cfg::Loop;
use crate::cpu::analysis::{Address, Cfg, Divergence};
use crate::cpu::build::{Variable, advance};
use crate::cpu::pointers::is_own_memory;
use crate::cpu::target::LINE_BYTES;
use crate::ir::{Layout, Opcode, Type, Value};

/// How many iterations ahead to prefetch in a loop. It is few, since steps of a power of two all
/// map to one cache set.
const ITERATIONS: u64 = 4;
/// The same for a gather, whose many rows crowd the cache sooner.
const TILES: u64 = 2;
/// A lane's shorter loads do not repay a prefetch each.
const LEAST_TILE_BYTES: u64 = 16;
/// How far ahead to prefetch along a row.
const ROW_BYTES: u64 = 256;
/// Rows beyond these are not prefetched, as they would push each other out.
const MOST_ROWS: usize = 32;

/// Where a load will be soon.
#[derive(Clone, Copy, Debug)]
pub enum Ahead {
    /// Further along its row, for a later vector or group.
    Row,
    /// Where the last iteration's step leads.
    Loop,
    /// The same for each lane of a gather, which reads its part of a tile from a row of its own.
    Tile,
}

/// The loads to prefetch. A divergent loop over neighbouring addresses steps by the size of the
/// grid, which is too far for the processor's prefetcher. With barriers or gathers, so much comes
/// between two loads that the processor's prefetcher does not run ahead.
pub fn choose(cfg: &Cfg, divergence: &Divergence, layout: Layout) -> HashMap<Value, Ahead> {
    let is_barrier = |call| Primitive::called_by(call) == Some(Primitive::Barrier);
    let is_gather = |load: Value| {
        load.is(Opcode::LLVMLoad)
            && !divergence.shape(load).is_uniform()
            && !is_wide_access(load, divergence, layout)
    };
    let hindrances = cfg.instructions().filter(|&(_, it)| is_barrier(it) || is_gather(it));
    let hindrances: Vec<_> = hindrances.map(|(node, _)| node).collect();
    let barriers = cfg.instructions().filter(|&(_, it)| is_barrier(it));
    let barriers: Vec<_> = barriers.map(|(node, _)| node).collect();
    let (mut chosen, mut rows) = (HashMap::new(), Vec::<Address>::new());
    for (node, load) in cfg.instructions().filter(|(_, found)| found.is(Opcode::LLVMLoad)) {
        if is_own_memory(load.operand(0)) {
            continue;
        }
        if !is_dense_access(load, divergence, layout) {
            let has_barrier =
                |it: &Loop| barriers.iter().any(|at| (it.header..it.end).contains(at));
            if is_gather(load)
                && layout.size(load.ty()) >= LEAST_TILE_BYTES
                && cfg.enclosing_loops(node).next().is_some_and(has_barrier)
                && !depends_on_data(load.operand(0), divergence)
            {
                chosen.insert(load, Ahead::Tile);
            }
            continue;
        }
        let ahead = match cfg.enclosing_loops(node).next() {
            None if !hindrances.is_empty() && rows.len() < MOST_ROWS => Ahead::Row,
            Some(around)
                if divergence.is_divergent(around.end)
                    || hindrances.iter().any(|at| (around.header..around.end).contains(at)) =>
            {
                Ahead::Loop
            }
            _ => continue,
        };
        let row = Address::of(load.operand(0), layout);
        if !rows.iter().any(|it| it.is_near(&row) && it.offset.abs_diff(row.offset) < LINE_BYTES) {
            rows.push(row);
            chosen.insert(load, ahead);
        }
    }
    chosen
}

/// Whether the lanes' addresses differ by something that they have loaded, and so cannot be foreseen.
fn depends_on_data(pointer: Value, divergence: &Divergence) -> bool {
    let (mut work, mut seen) = (vec![pointer], HashSet::new());
    while let Some(value) = work.pop() {
        if !divergence.shape(value).is_uniform() && seen.insert(value) {
            if value.address().is_some() {
                return true;
            }
            work.extend(value.operands());
        }
    }
    false
}

impl Widener<'_> {
    /// Prefetches for a load of `bytes` from `start`.
    pub(super) fn prefetch(&self, start: Value, bytes: u64, ahead: Ahead) {
        let builder = &self.builder;
        let first = advance(builder, start, self.distance(start, ahead));
        for offset in (0..bytes).step_by(LINE_BYTES as usize) {
            self.fetch_line(advance(builder, first, Value::u64(offset)), false);
        }
    }

    /// The bytes from `address` to where its load will be soon.
    pub(super) fn distance(&self, address: Value, ahead: Ahead) -> Value {
        let builder = &self.builder;
        let iterations = match ahead {
            Ahead::Row => return Value::u64(ROW_BYTES),
            Ahead::Loop => ITERATIONS,
            Ahead::Tile => TILES,
        };
        let last = Variable::new(builder, Type::i64());
        let now = builder.ptrtoint(address, Type::i64());
        let step = builder.sub(now, builder.freeze(last.get(builder)));
        last.set(builder, now);
        builder.mul(step, Value::u64(iterations))
    }

    /// Asks for a cache line, at any address.
    pub(super) fn fetch_line(&self, address: Value, to_write: bool) {
        let (every_level, as_data) = (Value::u32(3), Value::u32(1));
        let arguments = [address, Value::u32(to_write.into()), every_level, as_data];
        self.builder.intrinsic("llvm.prefetch", &[address.ty()], &arguments);
    }
}

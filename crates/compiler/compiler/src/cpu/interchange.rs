//! Dimension interchange: chooses the dimension of the range along which neighbouring work-items
//! share a SIMD vector.
//!
//! This is loop interchange, for the implicit loops over work-items. Later stages know only vectors
//! along dimension 0. If the cost model prefers another, the two are exchanged in each query for an
//! id or a size, and again wherever the launch's range is read. A *row* is the work-items of a
//! group that differ only in that dimension. If no row is long enough to fill a vector, a group
//! whose size is known may be [flattened](super::flatten) into one row instead.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! A kernel that `is_block` is an OpenCL C block, the closure that `enqueue_kernel` launches.

use sluice_abi::program::Kernel;

use super::cost::Cost;
use super::flatten::flatten;
use super::ids::{bound_ids, longest_row, sees_groups};
use super::legality::Analysis;
use super::target::Target;
use crate::Primitive::{self, *};
use crate::ir::{Builder, Value};

/// Another layout must cost less than this fraction of dimension 0's cost, since most launches are
/// longest in dimension 0.
const MARGIN: f64 = 0.8;

/// Which work-items are neighbours in a vector.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// Those along this dimension.
    Along(usize),
    /// Those whose local linear ids follow each other, in a group of this size.
    Flat([u32; 3]),
}

/// Sets the lane dimension of `kernel` or makes it flat, and rewrites `item` to suit.
pub fn choose(target: &Target, item: Value, kernel: &mut Kernel) {
    let lanes = target.register_lanes();
    // The part of the lanes that a row keeps busy.
    let occupancy = |layout| {
        let row = match layout {
            Layout::Along(dim) => longest_row(item, kernel, dim),
            Layout::Flat(size) => Some(size.into_iter().product()),
        };
        row.map_or(1.0, |row| f64::from(row) / f64::from(row.next_multiple_of(lanes)))
    };
    let (usual, is_long) = (Layout::Along(0), |dim: &usize| may_be_long(item, kernel, *dim));
    let flat = kernel.fixed_group().map(Layout::Flat);
    let flat = flat.filter(|&flat| occupancy(usual) < MARGIN * occupancy(flat));
    let others: Vec<_> = (1..3).filter(is_long).map(Layout::Along).chain(flat).collect();
    if kernel.is_block || others.is_empty() {
        return;
    }
    let (mut best, mut least) = (usual, f64::INFINITY);
    if is_long(&0) {
        let Some(cost) = cost(target, item, usual) else { return };
        if !cost.is_mostly_serial() && occupancy(usual) > MARGIN {
            return;
        }
        least = MARGIN * cost.at_occupancy(occupancy(usual)).relative();
    }
    for layout in others {
        let Some(cost) = cost(target, item, layout) else { continue };
        let relative = cost.at_occupancy(occupancy(layout)).relative();
        if relative < least {
            (best, least) = (layout, relative);
        }
    }
    match best {
        Layout::Along(dim) => kernel.cpu.lane_dimension = dim,
        Layout::Flat(_) => kernel.cpu.is_flat = true,
    }
    rewrite(target, item, best);
}

/// Whether there is a sign that rows along `dim` would have several work-items.
fn may_be_long(item: Value, kernel: &Kernel, dim: usize) -> bool {
    let asks = |wanted| Primitive::any_in(item, |primitive| primitive == wanted);
    match longest_row(item, kernel, dim) {
        Some(row) => row > 1,
        None if asks(LocalId(dim)) => true,
        None => asks(GlobalId(dim)) && (dim == 0 || !asks(LocalId(0)) && !sees_groups(item, dim)),
    }
}

/// The cost of vectors with this layout, if there can be any.
fn cost(target: &Target, item: Value, layout: Layout) -> Option<Cost> {
    let copy = item.clone_function();
    rewrite(target, copy, layout);
    bound_ids(target, copy);
    target.run(copy, "instcombine");
    let analysis = Analysis::of(target, copy, target.register_lanes());
    let cost = analysis.ok().map(|analysis| Cost::of(target, &analysis));
    copy.erase();
    cost
}

fn rewrite(target: &Target, item: Value, layout: Layout) {
    match layout {
        Layout::Along(dim) => interchange(target, item, dim),
        Layout::Flat(size) => flatten(target.module, item, Some(size)),
    }
}

fn interchange(target: &Target, item: Value, dim: usize) {
    for call in item.instructions() {
        if let Some(old) = Primitive::called_by(call).filter(|&old| old.interchanged(dim) != old) {
            let builder = Builder::before(call);
            let new = old.interchanged(dim).ask(target.module, &builder);
            if let Some(range) = call.metadata("range") {
                new.set_metadata("range", range);
            }
            call.replace_with(new);
        }
    }
}

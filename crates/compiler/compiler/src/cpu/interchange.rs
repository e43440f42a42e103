//! Dimension interchange: chooses the dimension of the range along which neighbouring work-items
//! share a SIMD vector.
//!
//! This is loop interchange, for the implicit loops over work-items. Later stages know only vectors
//! along dimension 0. If the cost model prefers another, the two are exchanged in each query for an
//! id or a size, and again wherever the launch's range is read. A *row* is the work-items of a
//! group that differ only in that dimension.
//!
//! A *primitive* is a call of an undefined function that stands for a built-in, such as
//! `get_local_id` or `barrier`, until a back end replaces it.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.
//!
//! A kernel that `is_block` is an OpenCL C block, the closure that `enqueue_kernel` launches.

use sluice_abi::program::Kernel;

use super::cost::Cost;
use super::ids::{bound_ids, sees_groups};
use super::legality::Analysis;
use super::target::Target;
use crate::Primitive::{self, *};
use crate::ir::{Builder, Value};

/// Another dimension must cost less than this fraction of dimension 0's cost, since most launches
/// are longest in dimension 0.
const MARGIN: f64 = 0.8;

/// Sets the lane dimension of `kernel`, and interchanges the dimensions in `item` to suit.
pub fn choose(target: &Target, item: Value, kernel: &mut Kernel) {
    let mut others = (1..3).filter(|&dim| may_be_long(item, kernel, dim)).peekable();
    if kernel.is_block || others.peek().is_none() {
        return;
    }
    let mut least = f64::INFINITY;
    if may_be_long(item, kernel, 0) {
        let Some(cost) = cost(target, item, 0).filter(|cost| cost.is_mostly_serial()) else {
            return;
        };
        least = MARGIN * cost.relative();
    }
    let mut best = 0;
    for dim in others {
        if let Some(cost) = cost(target, item, dim).filter(|cost| cost.relative() < least) {
            (best, least) = (dim, cost.relative());
        }
    }
    kernel.cpu.lane_dimension = best;
    interchange(target, item, best);
}

/// Whether there is a sign that rows along `dim` would have several work-items.
fn may_be_long(item: Value, kernel: &Kernel, dim: usize) -> bool {
    let asks = |wanted| Primitive::any_in(item, |primitive| primitive == wanted);
    match kernel.required_group {
        Some(size) => size[dim] > 1,
        None if asks(LocalId(dim)) => true,
        None => asks(GlobalId(dim)) && (dim == 0 || !asks(LocalId(0)) && !sees_groups(item, dim)),
    }
}

/// The cost of vectors along `dim`, if there can be any.
fn cost(target: &Target, item: Value, dim: usize) -> Option<Cost> {
    let copy = item.clone_function();
    interchange(target, copy, dim);
    bound_ids(target, copy);
    target.run(copy, "instcombine");
    let analysis = Analysis::of(target, copy, target.register_lanes());
    let cost = analysis.ok().map(|analysis| Cost::of(target, &analysis));
    copy.erase();
    cost
}

fn interchange(target: &Target, item: Value, dim: usize) {
    for call in item.instructions() {
        if let Some(old) = Primitive::called_by(call).filter(|&old| old.interchanged(dim) != old) {
            let builder = Builder::before(call);
            call.replace_with(old.interchanged(dim).ask(target.module, &builder));
        }
    }
}

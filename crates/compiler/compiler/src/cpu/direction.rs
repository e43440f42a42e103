//! The dimension along which neighbours share a vector.
//!
//! Later stages know only vectors along dimension 0. For another, the two are exchanged in the
//! item function, and again wherever the launch is read.

use sluice_abi::program::Kernel;

use super::analysed::Analysed;
use super::cost::Cost;
use super::ids::{bound_ids, sees_groups};
use super::target::Target;
use crate::Primitive::{self, *};
use crate::ir::{Builder, Value};

/// Another dimension must cost less than this part, since launches are mostly longest in the first.
const MARGIN: f64 = 0.8;

/// Sets the lane dimension of `kernel`, and turns `item` to suit.
pub fn choose(target: &Target, item: Value, kernel: &mut Kernel) {
    let mut others = (1..3).filter(|&dim| may_be_long(item, kernel, dim)).peekable();
    if kernel.is_block || others.peek().is_none() {
        return;
    }
    let mut least = f64::INFINITY;
    if may_be_long(item, kernel, 0) {
        let Some(cost) = cost(target, item, 0).filter(|cost| cost.is_doubtful()) else { return };
        least = MARGIN * cost.relative();
    }
    let mut best = 0;
    for dim in others {
        if let Some(cost) = cost(target, item, dim).filter(|cost| cost.relative() < least) {
            (best, least) = (dim, cost.relative());
        }
    }
    kernel.lane_dimension = best;
    turn(target, item, best);
}

/// Whether there is a sign that rows along `dim` would have several items.
fn may_be_long(item: Value, kernel: &Kernel, dim: usize) -> bool {
    let asks = |wanted| Primitive::any_in(item, |primitive| primitive == wanted);
    match kernel.required_group {
        Some(size) => size[dim] > 1,
        None if asks(LocalId(dim)) => true,
        None => asks(GlobalId(dim)) && (dim == 0 || !asks(LocalId(0)) && !sees_groups(item, dim)),
    }
}

/// That of vectors along `dim`, if there can be any.
fn cost(target: &Target, item: Value, dim: usize) -> Option<Cost> {
    let copy = item.clone_function();
    turn(target, copy, dim);
    bound_ids(target, copy);
    target.run(copy, "instcombine");
    let analysed = Analysed::of(target, copy, target.register_lanes());
    let cost = analysed.ok().map(|analysed| Cost::of(target, &analysed));
    copy.erase();
    cost
}

fn turn(target: &Target, item: Value, dim: usize) {
    for call in item.instructions() {
        if let Some(old) = Primitive::called_by(call).filter(|&old| old.turned(dim) != old) {
            let builder = Builder::before(call);
            call.replace_with(old.turned(dim).ask(target.module, &builder));
        }
    }
}

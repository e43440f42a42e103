//! What the CPU back end does for device-side enqueue, in which a kernel launches a *block* (OpenCL
//! C's closure) as a child kernel.
//!
//! [`request`] turns each `enqueue_kernel` into one call with plain values, which is cheap to
//! vectorise and shows how large its child is. Most blocks prove to be enqueued with one work-item
//! only. Those have no use for a work-item in each SIMD lane, so `batch` gives them a child in each
//! lane instead. `inline` goes further, and has a parent run its small children itself.
//!
//! `item` is an *item function*: the IR of one work-item of a kernel.

pub mod batch;
mod inline;

use super::request::{self, Request};
use super::target::Target;
use crate::LoweredKernel;

/// Brings every enqueue into the form of a [`Request`], and inlines small children. Returns, for
/// each kernel, the most work-items that it is ever run with, if that is known.
pub fn largest_ranges(target: &Target, kernels: &[LoweredKernel]) -> Vec<Option<u64>> {
    let mut most: Vec<_> = kernels.iter().map(|it| it.kernel.is_block.then_some(0)).collect();
    for LoweredKernel { item, .. } in kernels.iter().filter(|it| it.kernel.enqueues) {
        request::gather(target, *item);
        for request in item.instructions().into_iter().filter_map(Request::of) {
            match request.kernel() {
                Some(block) => {
                    most[block] = most[block].zip(request.items()).map(|(a, b)| a.max(b))
                }
                None => most.fill(None),
            }
        }
    }
    inline::run(target, kernels);
    // Code that is instrumented for `sluice check` enqueues through thunks, so none of its requests
    // were found, and its blocks still have 0.
    most.into_iter().map(|items| items.filter(|&items| items > 0)).collect()
}

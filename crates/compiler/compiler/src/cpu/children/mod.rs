//! What the back end does for the blocks that kernels enqueue.
//!
//! [`request`] turns each enqueue into one call with plain values, which is cheap to vectorise and
//! shows how large its child is. Most blocks prove to be enqueued with one work-item only. Those
//! have no use for vectors of work-items, so `batch` gives them vectors of children instead.

pub mod batch;

use super::request::{self, Request};
use super::target::Target;
use crate::LoweredKernel;

/// Brings every enqueue into the form of a [`Request`]. Returns, for each kernel, the most
/// work-items that it is ever run with, if that is known.
pub fn survey(target: &Target, kernels: &[LoweredKernel]) -> Vec<Option<u64>> {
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
    // Checked code makes its requests where they cannot be seen.
    most.into_iter().map(|items| items.filter(|&items| items > 0)).collect()
}

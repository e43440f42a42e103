//! A kernel launch, as grids on a stream.

use std::ffi::c_void;

use sluice_abi::gpu::GpuLaunch;
use sluice_abi::launch::Range;
use sluice_device::{Error, KernelLaunch};

use crate::context::{Current, StreamHandle};
use crate::driver::cuda;
use crate::module::GpuModule;

/// The most blocks in a grid, for each dimension.
const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];

/// A run of equal groups along one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Span {
    first_group: u64,
    groups: u32,
    items: u32,
}

fn spans(range: &Range, dim: usize) -> impl Iterator<Item = Span> {
    let (size, items) = (range.global_size[dim], range.local_size[dim]);
    let (full, rest) = (size / u64::from(items), (size % u64::from(items)) as u32);
    let whole = (0..full).step_by(MAX_GRID[dim] as usize).map(move |first_group| Span {
        first_group,
        groups: (full - first_group).min(MAX_GRID[dim]) as u32,
        items,
    });
    whole.chain((rest > 0).then_some(Span { first_group: full, groups: 1, items: rest }))
}

/// Puts the launch on a stream, and returns how many grids it took.
///
/// # Safety
/// The launch must be valid, and its addresses must stay so until the stream has passed it.
pub(crate) unsafe fn on_stream(
    _: &Current,
    stream: StreamHandle,
    launch: &KernelLaunch,
    child_store: u64,
) -> Result<usize, Error> {
    let function = GpuModule::of(&*launch.module).entry(launch.kernel).handle;
    let arguments = if launch.arguments.is_empty() { &[0][..] } else { &launch.arguments };
    let range = &launch.launch.range;
    let mut grids = 0;
    for z in spans(range, 2) {
        for y in spans(range, 1) {
            for x in spans(range, 0) {
                let first_group = [x, y, z].map(|span| span.first_group);
                let header = GpuLaunch { launch: launch.launch, first_group, child_store };
                let mut parameters: [*const c_void; 2] =
                    [(&raw const header).cast(), arguments.as_ptr().cast()];
                // SAFETY: these are the two parameters of every entry, and the driver copies them.
                unsafe {
                    cuda!(cuLaunchKernel(
                        function.0,
                        x.groups,
                        y.groups,
                        z.groups,
                        x.items,
                        y.items,
                        z.items,
                        launch.local_bytes,
                        stream.0,
                        parameters.as_mut_ptr().cast(),
                        std::ptr::null_mut(),
                    ))?;
                }
                grids += 1;
            }
        }
    }
    Ok(grids)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tall_and_partial_ranges_are_split() {
        let range =
            Range { global_size: [3, 140_001, 1], local_size: [8, 2, 1], ..Range::default() };
        let split = |dim| -> Vec<_> {
            spans(&range, dim).map(|span| (span.first_group, span.groups, span.items)).collect()
        };
        assert_eq!(split(0), [(0, 1, 3)]);
        assert_eq!(split(1), [(0, 65_535, 2), (65_535, 4465, 2), (70_000, 1, 1)]);
        assert_eq!(split(2), [(0, 1, 1)]);
    }
}

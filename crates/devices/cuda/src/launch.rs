//! An NDRange as CUDA grids on a stream.
//!
//! All blocks of a grid have one size, and a grid has limits. So a range with partial work-groups,
//! or with too many, is tiled: each dimension is cut into *spans* of equal groups, and each
//! combination of spans is one grid. Most launches are a single grid.
//!
//! An *entry* is the CUDA function that was compiled from a kernel. It takes two parameters: a
//! `GpuLaunch`, the *header*, which describes the whole NDRange and this grid's place in it, and a
//! block of the kernel's arguments. A `CurrentContext` is proof that the CUDA context is current on
//! this thread.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUDA_KERNEL_NODE_PARAMS};
use sluice_abi::facts::GridFacts;
use sluice_abi::gpu::{Coarsening, GpuLaunch, REPORT_ONLY};
use sluice_abi::grid::MAX_GRID;
use sluice_abi::launch::{Launch, MEMORY_ALIGN, Range};
use sluice_device::{Error, KernelLaunch};

use crate::context::{CurrentContext, Handle, StreamHandle};
use crate::driver::cuda;
use crate::module::{Function, GpuModule};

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

/// A grid's launch configuration: what the driver must work out again if it changes from one launch
/// to the next.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub function: Handle<sys::CUfunc_st>,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
}

/// One CUDA launch.
#[derive(Clone, Copy)]
pub(crate) struct Grid<'a> {
    pub shape: Shape,
    pub header: GpuLaunch,
    pub arguments: &'a [u64],
}

/// The blocks and threads of a launch that is one span in each dimension.
fn single_grid_size(Launch { range, group_count, .. }: &Launch) -> Option<([u32; 3], [u32; 3])> {
    let is_whole = |dim: usize| {
        let (groups, items) = (group_count[dim], u64::from(range.local_size[dim]));
        groups == 1 || groups <= MAX_GRID[dim] && groups * items == range.global_size[dim]
    };
    let threads = |dim: usize| range.global_size[dim].min(range.local_size[dim].into()) as u32;
    let blocks = group_count.map(|groups| groups as u32);
    (0..3).all(is_whole).then(|| (blocks, std::array::from_fn(threads)))
}

/// The shape of one of a launch's grids, which has this many `groups` of `threads`.
#[inline]
fn shape(launch: &KernelLaunch, entry: Function, groups: [u32; 3], threads: [u32; 3]) -> Shape {
    let kernel = &launch.module.program().kernels[launch.kernel];
    let (function, code) = (entry.handle, &kernel.gpu);
    let threads = if code.has_warp_per_item { [kernel.width, 1, 1] } else { threads };
    let (coarsening, area) = (code.coarsening, launch.local_bytes.next_multiple_of(MEMORY_ALIGN));
    let shared_bytes = match (coarsening, code.dynamic_variable_bytes) {
        (Coarsening::NONE, 0) => launch.local_bytes,
        (_, variables) => area * coarsening.groups + variables,
    };
    Shape { function, blocks: coarsening.blocks(groups), threads, shared_bytes }
}

/// The shape of a launch that is exactly one grid.
#[inline]
pub(crate) fn single_grid_shape(launch: &KernelLaunch) -> Option<Shape> {
    single_grid_size(&launch.launch)
        .map(|(groups, threads)| shape(launch, entry_of(launch), groups, threads))
}

#[inline]
fn entry_of(launch: &KernelLaunch) -> Function {
    GpuModule::of(&*launch.module).entry(launch.kernel)
}

/// What the launch's code is like, for the log.
pub(crate) fn variant_name(launch: &KernelLaunch) -> String {
    let kernel = &launch.module.program().kernels[launch.kernel];
    let GridFacts { is_plain, are_buffers_apart, .. } = kernel.geometry.grid;
    match kernel.gpu.coarsening {
        _ if kernel.gpu.has_warp_per_item => "a variant with a warp for each work-item".into(),
        Coarsening::NONE if is_plain && are_buffers_apart => "a specialised variant".into(),
        Coarsening::NONE => "a general variant".into(),
        Coarsening { groups, dimension } => {
            format!("a variant coarsened by {groups} along dimension {dimension}")
        }
    }
}

/// The grids that make up a launch.
fn grids(launch: &KernelLaunch, entry: Function) -> impl Iterator<Item = Grid<'_>> {
    let range = &launch.launch.range;
    let planes = spans(range, 2).flat_map(|z| spans(range, 1).map(move |y| (y, z)));
    planes.flat_map(|(y, z)| spans(range, 0).map(move |x| [x, y, z])).map(move |spans| {
        let (groups, threads) = (spans.map(|span| span.groups), spans.map(|span| span.items));
        let mut grid = Grid::new(launch, shape(launch, entry, groups, threads));
        grid.header.first_group = spans.map(|span| span.first_group);
        grid
    })
}

impl<'a> Grid<'a> {
    /// The grid that starts at the launch's first group.
    pub fn new(launch: &'a KernelLaunch, shape: Shape) -> Self {
        let header = GpuLaunch { launch: launch.launch, ..GpuLaunch::default() };
        // The second parameter needs something to point at, even if the kernel has no arguments.
        let arguments = if launch.arguments.is_empty() { &[0][..] } else { &launch.arguments };
        Self { shape, header, arguments }
    }

    /// A grid of one thread that runs none of this one's kernel. It only stores the time at `stamp`,
    /// and then `number` at `counter`. Either address may be 0.
    pub fn report_only(mut self, stamp: u64, counter: u64, number: u64) -> Self {
        self.shape = Shape { blocks: [1; 3], threads: [1; 3], shared_bytes: 0, ..self.shape };
        self.header.stamp_address = stamp;
        (self.header.signal_address, self.header.signal_value) = (counter, number | REPORT_ONLY);
        self
    }

    /// Lends the driver's description of it.
    pub fn described<T>(&self, call: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> T) -> T {
        let Shape { function, blocks, threads, shared_bytes } = self.shape;
        let mut parameters: [*const c_void; 2] =
            [(&raw const self.header).cast(), self.arguments.as_ptr().cast()];
        call(&CUDA_KERNEL_NODE_PARAMS {
            func: function.0,
            gridDimX: blocks[0],
            gridDimY: blocks[1],
            gridDimZ: blocks[2],
            blockDimX: threads[0],
            blockDimY: threads[1],
            blockDimZ: threads[2],
            sharedMemBytes: shared_bytes,
            kernelParams: parameters.as_mut_ptr().cast(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        })
    }

    /// Puts it on a stream.
    ///
    /// # Safety
    /// Its launch must be valid, and its addresses must stay so until the stream has finished it.
    pub unsafe fn on_stream(&self, _: &CurrentContext, stream: StreamHandle) -> Result<(), Error> {
        // SAFETY: these are the two parameters of every entry, and the driver copies them.
        self.described(|it| unsafe {
            cuda!(cuLaunchKernel(
                it.func,
                it.gridDimX,
                it.gridDimY,
                it.gridDimZ,
                it.blockDimX,
                it.blockDimY,
                it.blockDimZ,
                it.sharedMemBytes,
                stream.0,
                it.kernelParams,
                it.extra,
            ))
        })
    }

    /// Puts it on a stream. If it `may_overlap`, that is by *programmatic dependent launch*, so that
    /// its start overlaps the end of the kernel before it. Its entry waits for that kernel's writes
    /// before it does anything else.
    ///
    /// # Safety
    /// As for [`Self::on_stream`]. To overlap, the GPU must have compute capability 9.0 or later.
    pub unsafe fn launch(
        &self,
        current: &CurrentContext,
        stream: StreamHandle,
        may_overlap: bool,
    ) -> Result<(), Error> {
        if !may_overlap {
            // SAFETY: the caller's promise.
            return unsafe { self.on_stream(current, stream) };
        }
        let mut attribute = sys::CUlaunchAttribute {
            id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
        };
        self.described(|it| {
            let configuration = sys::CUlaunchConfig {
                gridDimX: it.gridDimX,
                gridDimY: it.gridDimY,
                gridDimZ: it.gridDimZ,
                blockDimX: it.blockDimX,
                blockDimY: it.blockDimY,
                blockDimZ: it.blockDimZ,
                sharedMemBytes: it.sharedMemBytes,
                hStream: stream.0,
                attrs: &raw mut attribute,
                numAttrs: 1,
            };
            // SAFETY: as in `on_stream`, and the driver copies the configuration too.
            unsafe {
                cuda!(cuLaunchKernelEx(
                    &raw const configuration,
                    it.func,
                    it.kernelParams,
                    it.extra
                ))
            }
        })
    }
}

/// Puts the launch on a stream, and returns how many grids it took. `child_store` is the address of
/// the device memory for its child kernels, or 0 if it enqueues none.
///
/// # Safety
/// As for [`Grid::on_stream`].
pub(crate) unsafe fn on_stream(
    current: &CurrentContext,
    stream: StreamHandle,
    launch: &KernelLaunch,
    child_store: u64,
) -> Result<usize, Error> {
    // SAFETY: the caller's promise.
    unsafe { of_entry(current, stream, launch, entry_of(launch), child_store) }
}

/// As [`on_stream`], with the kernel's `entry` in the current context.
///
/// # Safety
/// As for [`Grid::on_stream`].
pub(crate) unsafe fn of_entry(
    current: &CurrentContext,
    stream: StreamHandle,
    launch: &KernelLaunch,
    entry: Function,
    child_store: u64,
) -> Result<usize, Error> {
    grids(launch, entry).try_fold(0, |count, mut grid| {
        grid.header.child_store = child_store;
        // SAFETY: the caller vouches for the launch.
        unsafe { grid.on_stream(current, stream) }.map(|()| count + 1)
    })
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

    #[test]
    fn a_launch_is_one_grid_exactly_when_it_is_not_split() {
        for rows in [1, 3, 4, 5, 8, 4 * 65_535, 4 * 65_536] {
            let range =
                Range { global_size: [6, rows, 1], local_size: [2, 4, 1], ..Range::default() };
            let expected = match Vec::from_iter(spans(&range, 1))[..] {
                [only] => Some(([3, only.groups, 1], [2, only.items, 1])),
                _ => None,
            };
            assert_eq!(single_grid_size(&Launch::new(range, 0)), expected, "{rows} rows");
        }
    }
}

//! Decides whether a *parent*, a kernel that calls `enqueue_kernel`, is a CUDA launch of its own.
//!
//! Such a launch ends before any of its children starts, so all that it enqueues must fit in memory
//! at once. A parent with too many work-items for that to be likely is given to the *dispatcher*,
//! the persistent kernel that runs children. That runs it a part at a time, with the children of
//! each part in between. It also runs every parent whose work-items may be suspended.
//!
//! A *cell* is the fixed-size record that holds one child.

use sluice_abi::gpu::{
    GPU_CAUTIOUS_CELLS, GPU_CAUTIOUS_FAN_OUT, GPU_CHUNK_CELLS, GPU_MAX_LOCAL_BYTES,
    GPU_PARENT_OFFSET, GPU_STORE_HEADER_BYTES, GPU_USUAL_FAN_OUT, GpuParent, GpuSetup,
};
use sluice_abi::launch::MEMORY_ALIGN;
use sluice_device::{Error, KernelLaunch};

const ARGUMENT_WORDS: usize =
    ((GPU_STORE_HEADER_BYTES - GPU_PARENT_OFFSET) as usize - size_of::<GpuParent>()) / 8;

/// What the dispatcher needs to run a parent, as it lies in device memory.
#[repr(C)]
pub(super) struct DispatchedParent {
    header: GpuParent,
    arguments: [u64; ARGUMENT_WORDS],
}

impl DispatchedParent {
    /// Describes `launch`, if the dispatcher should run it and can.
    pub fn of(launch: &KernelLaunch, setup: &GpuSetup) -> Result<Option<Box<Self>>, Error> {
        let kernel = &launch.module.program().kernels[launch.kernel];
        let items = launch.launch.range.global_size.into_iter().fold(1, u64::saturating_mul);
        if !kernel.suspends && items <= most_items_at_once(setup.cap_cells) {
            return Ok(None);
        }
        match Self::if_possible(launch, setup) {
            None if kernel.suspends => Err(Error::OutOfResources(format!(
                "kernel `{}` waits, so on a GPU it may have at most {GPU_MAX_LOCAL_BYTES} bytes of \
                 local memory and {} of arguments, and no assembly that reads its ids",
                kernel.name,
                8 * ARGUMENT_WORDS
            ))),
            parent => Ok(parent),
        }
    }

    fn if_possible(launch: &KernelLaunch, setup: &GpuSetup) -> Option<Box<Self>> {
        let range = launch.launch.range;
        // The parent's own record takes a cell, which a very small store cannot spare.
        if setup.cell_limit < GPU_CHUNK_CELLS {
            return None;
        }
        let kernel = &launch.module.program().kernels[launch.kernel];
        let local_bytes = kernel.local_bytes.next_multiple_of(MEMORY_ALIGN) + launch.local_bytes;
        // Assembly that reads its ids may count on being a CUDA block in other ways too, such as
        // by using its barrier.
        if kernel.reads_gpu_ids
            || local_bytes > GPU_MAX_LOCAL_BYTES
            || launch.arguments.len() > ARGUMENT_WORDS
        {
            return None;
        }
        let header =
            GpuParent { range, kernel: launch.kernel as u32, local_bytes: launch.local_bytes };
        let mut parent = Box::new(Self { header, arguments: [0; ARGUMENT_WORDS] });
        parent.arguments[..launch.arguments.len()].copy_from_slice(&launch.arguments);
        Some(parent)
    }
}

/// The dispatcher's own bound on work-items whose need for cells is not known.
fn most_items_at_once(cells: u32) -> u64 {
    let cautious = cells.min(GPU_CAUTIOUS_CELLS);
    (cautious / GPU_CAUTIOUS_FAN_OUT + (cells - cautious) / GPU_USUAL_FAN_OUT).max(1).into()
}

//! Small transfers, done by a kernel of Sluice's own and not by a copy engine.
//!
//! A stream loses several microseconds each time that it passes between the multiprocessors and a
//! copy engine. A kernel can instead overlap its neighbours and join their launch batch, and it can
//! tell the host of its own end.
//!
//! Assembling the kernel takes milliseconds. So that is done on another thread, and only once a
//! program has made a number of small transfers.
//!
//! A `Grid` is one CUDA launch, and a `Shape` is its function and sizes. A `CurrentContext` is proof
//! that the CUDA context is current on this thread.

use std::mem::offset_of;

use cudarc::driver::sys;
use sluice_abi::gpu::{GPU_MAX_GROUP_ITEMS, GpuLaunch};
use sluice_device::{Error, Memory, Region, Transfer};

use crate::context::{CurrentContext, Handle};
use crate::driver::cuda_get;
use crate::launch::{Grid, Shape};

/// The kernel's PTX, for a GPU of this compute capability.
pub(crate) fn ptx(capability: u32) -> String {
    let (target, wait) =
        if capability >= 90 { ("sm_90", "griddepcontrol.wait;") } else { ("sm_70", "") };
    include_str!("copy_kernel.ptx")
        .replace("$TARGET", target)
        .replace("$WAIT", wait)
        .replace("$HEADER_BYTES", &size_of::<GpuLaunch>().to_string())
        .replace("$STAMP_ADDRESS", &offset_of!(GpuLaunch, stamp_address).to_string())
        .replace("$SIGNAL_ADDRESS", &offset_of!(GpuLaunch, signal_address).to_string())
        .replace("$SIGNAL_VALUE", &offset_of!(GpuLaunch, signal_value).to_string())
}

/// How many bytes each thread would copy, if one block can do all of `transfer`. Pageable memory is
/// reached through a pinned slot, which is aligned for any unit.
pub(crate) fn unit(
    &Transfer { source, target, extent: [bytes, rows, slices] }: &Transfer,
) -> Option<u64> {
    let address = |region: Region| if region.memory == Memory::Host { 0 } else { region.address };
    let all = bytes | address(source) | address(target);
    let unit = [16, 4, 1].into_iter().find(|&unit| all.is_multiple_of(unit))?;
    (rows == 1 && slices == 1 && bytes / unit <= GPU_MAX_GROUP_ITEMS.into()).then_some(unit)
}

/// The loaded kernel. Its module lasts as long as the CUDA context.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CopyKernel(Handle<sys::CUfunc_st>);

impl CopyKernel {
    /// Loads what [`ptx`] has been assembled to. This waits for running kernels.
    pub fn load(_: &CurrentContext, cubin: &[u8]) -> Result<Self, Error> {
        // SAFETY: the cubin is the assembler's, and says its own length.
        unsafe {
            let module = cuda_get!(cuModuleLoadData(cubin.as_ptr().cast()))?;
            Ok(Self(Handle(cuda_get!(cuModuleGetFunction(module, c"sluice_copy".as_ptr()))?)))
        }
    }

    /// The launch for a `transfer` that has this [`unit`], and whose host memory is a slot.
    pub fn launch(self, Transfer { source, target, extent }: Transfer, unit: u64) -> CopyLaunch {
        let is_download = u64::from(target.memory == Memory::Host);
        let arguments = [target.address, source.address, unit, is_download, 0, 0];
        CopyLaunch { shape: self.shape((extent[0] / unit) as u32), arguments }
    }

    /// A grid that copies nothing.
    pub fn empty_grid(self) -> Grid<'static> {
        const NONE: Arguments = [0; _];
        Grid { shape: self.shape(1), header: GpuLaunch::default(), arguments: &NONE }
    }

    fn shape(self, threads: u32) -> Shape {
        Shape { function: self.0, blocks: [1; 3], threads: [threads, 1, 1], shared_bytes: 0 }
    }
}

/// The target, the source, the bytes for each thread, and whether the target is the host's. Then come
/// the address of a counter, or 0, and the number to store there at the end.
type Arguments = [u64; 6];

/// One launch of the copy kernel.
pub(crate) struct CopyLaunch {
    pub shape: Shape,
    arguments: Arguments,
}

impl CopyLaunch {
    /// Has it store `number` in a stream's `counter` once the host can see all that it has copied.
    pub fn signal_at_end(&mut self, counter: u64, number: u64) {
        self.arguments[4..].copy_from_slice(&[counter, number]);
    }

    pub fn grid(&self) -> Grid<'_> {
        Grid { shape: self.shape, header: GpuLaunch::default(), arguments: &self.arguments }
    }
}

#[cfg(test)]
mod tests {
    use sluice_sched::Domain;

    use super::*;

    #[test]
    fn nvidias_assembler_takes_it_for_old_and_new_gpus() {
        let folder = tempfile::tempdir().unwrap();
        let ptxas = std::env::var_os("PTXAS").unwrap_or("ptxas".into());
        for capability in [75, 89, 90, 120] {
            std::fs::write(folder.path().join("copy.ptx"), ptx(capability)).unwrap();
            let status = std::process::Command::new(&ptxas)
                .args([&format!("-arch=sm_{capability}"), "copy.ptx"])
                .current_dir(&folder)
                .status();
            assert!(status.expect("run `cargo xtask test`, or set PTXAS").success());
        }
    }

    #[test]
    fn the_unit_is_the_widest_that_is_aligned_and_one_block_must_be_enough() {
        let upload = |address, extent| {
            let target = Region::linear(Memory::Device(Domain::unique()), address);
            unit(&Transfer { source: Region::linear(Memory::Host, 1), target, extent })
        };
        assert_eq!(
            [16384, 4092, 1023].map(|bytes| upload(256, [bytes, 1, 1])),
            [16, 4, 1].map(Some)
        );
        assert_eq!([16400, 4100, 1025].map(|bytes| upload(256, [bytes, 1, 1])), [None; 3]);
        assert_eq!([260, 257].map(|address| upload(address, [64, 1, 1])), [Some(4), Some(1)]);
        assert_eq!(upload(256, [16, 2, 1]), None);
    }
}

//! Gets the [copy kernel](crate::copy_kernel) ready, once a program has shown that it would gain.
//!
//! The `Engine` is the state of one GPU. In its `State`, `operations` counts what is on the streams.

use std::sync::OnceLock;

use sluice_device::AssemblyCache;

use super::{Engine, State};
use crate::assembler::assemble;
use crate::context::CurrentContext;
use crate::copy_kernel::{self, CopyKernel};

/// A program that could have used it so often is likely to do so often enough to repay the assembler.
const USES_WORTH_ASSEMBLING: u32 = 32;

/// The kernel's machine code, which outlives the CUDA context.
#[derive(Default)]
pub(super) struct CopyCode {
    cubin: OnceLock<Vec<u8>>,
    pub cache: OnceLock<&'static dyn AssemblyCache>,
}

/// How far the kernel is from being usable in the present CUDA context.
pub(super) enum Readiness {
    /// It has been wanted so many times.
    Wanted(u32),
    Loaded(CopyKernel),
    /// The driver has refused it, so the copy engines go on doing its work.
    Refused,
}

impl Engine {
    /// Counts a job that could use the copy kernel, and gives that if it is ready.
    pub(super) fn want_copy_kernel(
        &'static self,
        state: &mut State,
        current: &CurrentContext,
    ) -> Option<CopyKernel> {
        if let Readiness::Wanted(times) = &mut state.copy_kernel {
            *times = times.saturating_add(1);
            match self.copy_code.cubin.get() {
                // Loading waits for running kernels.
                Some(cubin) if state.operations == 0 => {
                    let loaded = CopyKernel::load(current, cubin);
                    state.copy_kernel = loaded.map_or(Readiness::Refused, Readiness::Loaded);
                }
                None if *times == USES_WORTH_ASSEMBLING => self.assemble_copy_kernel(),
                _ => {}
            }
        }
        match state.copy_kernel {
            Readiness::Loaded(kernel) => Some(kernel),
            _ => None,
        }
    }

    /// If this fails, the copy engines go on doing the kernel's work.
    fn assemble_copy_kernel(&'static self) {
        let lease = self.lease();
        let _ = sluice_os::spawn("sluice-gpu-copy", move || {
            let ptx = copy_kernel::ptx(lease.description.capability);
            let (ptx, version) = (ptx.as_bytes(), &lease.description.assembler);
            let make = || Ok(assemble(&lease.enter()?, ptx, Default::default())?.0);
            let cache = lease.copy_code.cache.get();
            if let Ok(cubin) = cache.map_or_else(make, |it| it.assembled(ptx, version, &make)) {
                lease.copy_code.cubin.get_or_init(|| cubin);
            }
        });
    }
}

//! Runs a kernel's first launch in a *spare* CUDA context, when the GPU will not become idle.
//!
//! A module can be loaded only once its context runs no kernel. But a running kernel may take very
//! long, or may even wait for the new one. Another context loads at once, and the GPU gives the two
//! turns of about 2 ms. Each spare takes about 100 ms to make, and some of the GPU's memory until
//! the GPU is stopped, so this is a last resort.
//!
//! The `Engine` is the state of one GPU. A *job* is a submitted command.

use std::sync::Mutex;

use cudarc::driver::sys::CUdevice;
use sluice_device::{Command, Error, Job, KernelLaunch, catch_panic};
use sluice_os::lock;

use super::{Engine, finish};
use crate::context::{Context, StreamHandle};
use crate::driver::cuda;
use crate::launch;
use crate::module::GpuModule;

/// How many launches may run in spare contexts at once. Each needs its own, since it too keeps any
/// other module from being loaded there.
pub(super) const MOST_SPARES: usize = 2;

/// The spare contexts that no launch is using.
#[derive(Default)]
pub(super) struct Spares(Mutex<Vec<Spare>>);

struct Spare {
    context: Context,
    stream: StreamHandle,
}

/// Whether `job` is a launch that needs nothing which belongs to the GPU's own context.
pub(super) fn can_run(job: &Job) -> bool {
    let Command::Launch(launch) = &job.command else { return false };
    let has_variables = launch.module.program().variable_bytes > 0
        || !launch.module.program().variable_references.is_empty();
    launch.nested.is_none() && launch.textures.is_none() && !launch.prints() && !has_variables
}

impl Spares {
    /// Destroys them. No launch is using any.
    pub fn destroy(&self) {
        for spare in lock(&self.0).drain(..) {
            // SAFETY: a thread is in a spare only while it has taken that from the list.
            unsafe { spare.context.destroy() };
        }
    }

    fn take(&self, device: CUdevice) -> Result<Spare, Error> {
        if let Some(spare) = lock(&self.0).pop() {
            return Ok(spare);
        }
        let (_deferral, context) = (sluice_os::defer_forks(), Context::default());
        let stream = context.create(device)?.new_stream();
        // SAFETY: only this thread has been in the context.
        let stream = stream.inspect_err(|_| unsafe { context.destroy() })?;
        Ok(Spare { context, stream })
    }
}

impl Engine {
    /// Has another thread run a job that [can run](can_run) in a spare context, and whose
    /// predecessors have all ended. With no thread to be had, dropping the job fails it.
    pub(super) fn run_in_spare(&'static self, job: Job) {
        let slot = Slot(self.lease());
        let _ = sluice_os::spawn("sluice-gpu-spare", move || {
            let Ok(spare) = self.spares.take(self.description.handle) else {
                // There may be no room for another context, so the job goes back to waiting.
                lock(&self.state).may_use_spares = false;
                self.give_up_on_panic(|| self.submit(Box::new(job)));
                return;
            };
            job.completion.running();
            let Command::Launch(launch) = &job.command else { unreachable!("it is a launch") };
            let result = catch_panic(|| spare.run(launch)).flatten();
            lock(&self.spares.0).push(spare);
            drop(slot);
            finish(job, result);
        });
    }
}

/// Counts in the engine's `spare_launches` until it is dropped.
struct Slot(super::Lease);

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.0.state).spare_launches -= 1;
    }
}

impl Spare {
    fn run(&self, launch: &KernelLaunch) -> Result<(), Error> {
        let current = self.context.enter()?;
        GpuModule::of(&*launch.module).with_copy(&current, launch.kernel, |entry| {
            // SAFETY: the launch's job keeps it valid, and the stream is empty on return.
            unsafe {
                let launched = launch::of_entry(&current, self.stream, launch, entry, 0);
                launched.and(cuda!(cuStreamSynchronize(self.stream.0)))
            }
        })
    }
}

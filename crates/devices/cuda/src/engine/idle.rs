//! Loading and unloading modules, which is done only when the GPU is idle.
//!
//! These driver calls wait for running kernels, and hold up other threads' calls while they do. So
//! a load first drains the GPU of its jobs (submitted commands), waiting here where that stops
//! nobody. An unload is deferred until the progress thread, which polls the GPU, finds it idle.
//!
//! The `Engine` is the state of one GPU, and a *lease* keeps it started. A job is *issued* when it
//! is put on a stream, and *retired* when it is taken off. In the engine's `State`, `operations`
//! counts what is on the streams, `loaders` the threads that wait here, and `pauses` those of them
//! that hold new jobs back. *Outcomes* are what must be done for jobs once the lock is released.

use std::sync::{MutexGuard, PoisonError};

use sluice_abi::program::Executable;
use sluice_device::{Error, catch_panic};
use sluice_os::lock;

use super::{Engine, State};
use crate::context::CurrentContext;
use crate::driver::cuda;
use crate::module::GpuModule;

impl Engine {
    pub fn load(&'static self, executable: &Executable) -> Result<GpuModule, Error> {
        let engine = self.lease();
        let unload = move |module| engine.free_later(|| lock(&engine.state).to_unload.push(module));
        self.when_idle(|current| GpuModule::load(current, self.description, executable, unload))
    }

    /// Makes `call` once the GPU is idle. It drains the GPU in two steps. New jobs are still issued
    /// until the present ones, which may be long, have ended. Only then are new jobs held back,
    /// while the rest end.
    fn when_idle<T>(
        &'static self,
        call: impl FnOnce(&CurrentContext) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut state = lock(&self.state);
        state.loaders += 1;
        state = self.await_present_jobs(state);
        state.pauses += 1;
        state = self.await_present_jobs(state);
        debug_assert_eq!(state.operations, 0, "the GPU is idle");
        drop(state);
        // A panic must not leave jobs held back for ever.
        let result = self.enter().and_then(|current| catch_panic(|| call(&current))?);

        let mut outcomes = Vec::new();
        let mut state = lock(&self.state);
        state.loaders -= 1;
        state.pauses -= 1;
        self.issue_held_back(&mut state, &mut outcomes);
        self.unlock_and_apply(state, outcomes);
        self.progress_thread.wake();
        result
    }

    /// Waits for the jobs that are on streams now. The progress thread sees to it that each is
    /// taken off, also after a fault.
    fn await_present_jobs<'a>(&self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let ends = state.streams.ends();
        let is_running =
            |state: &mut State| !ends.iter().all(|&end| state.streams.has_retired(end));
        self.has_drained.wait_while(state, is_running).unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives back dropped memory, and dropped modules if that would not wait. A GPU that was given
    /// up after a fault may still be using either, so it keeps them.
    pub(super) fn collect_garbage(&'static self) {
        let mut state = lock(&self.state);
        if state.pauses > 0 {
            return;
        }
        let modules =
            if state.operations == 0 { std::mem::take(&mut state.to_unload) } else { Vec::new() };
        if !modules.is_empty()
            && let Ok(current) = self.enter()
        {
            // The streams cache CUDA graphs, which refer to the functions of these modules.
            state.streams.forget_kernels(&current);
            for module in modules {
                // SAFETY: each launch held its module, and the lock keeps the GPU idle.
                let _ = unsafe { cuda!(cuModuleUnload(module.0)) };
            }
        }
        drop(state);
        self.free_released();
    }
}

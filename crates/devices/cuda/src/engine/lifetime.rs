//! Starting the GPU at its first use, and stopping it when nothing uses it, by reference counting.
//! A [`Lease`] is one reference.
//!
//! Invariant: a thread is in the CUDA context only while a lease exists, or while it holds one of
//! the locks that [`Engine::stop`] takes.
//!
//! Each OpenCL context, allocation and module has a lease, and a job (a submitted command) keeps
//! its OpenCL context. So without one, only the progress thread, which polls the GPU, and a thread
//! that is returning from a submission can still be here.
//!
//! The `Engine` is the state of one GPU. Its `Counters` are the words in pinned memory in which
//! streams count their finished jobs. Its `pool` and `svm_arena` hold buffers and shared virtual
//! memory, its *stores* hold child kernels, and `staging` holds the pinned buffers for large
//! transfers. A GPU is *inherited* in a forked child, where CUDA cannot be used.

use std::ops::Deref;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use sluice_device::{AssemblyCache, Error};
use sluice_os::{defer_forks, lock};

use super::{Engine, State};
use crate::assembler;
use crate::context::CurrentContext;
use crate::streams::{Counters, Streams};

/// Keeps the GPU from being stopped.
pub(crate) struct Lease(&'static Engine);

impl Deref for Lease {
    type Target = &'static Engine;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl sluice_device::Lease for Lease {
    /// Starts the GPU on another thread, ahead of its first use.
    fn warm_up(&self, cache: &'static dyn AssemblyCache) {
        sluice_os::fill_once(&self.copy_code.cache, || cache);
        if !self.description.is_inherited() && !self.is_started() {
            // If there is no thread to be had, the first use starts the engine.
            let own = self.0.lease();
            let _ = sluice_os::spawn("sluice-gpu-start", move || drop(own.start()));
            assembler::preload();
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.0.leases.fetch_sub(1, SeqCst) == 1 && !self.0.description.is_inherited() {
            self.0.stop();
        }
    }
}

impl Engine {
    pub fn lease(&'static self) -> Lease {
        self.leases.fetch_add(1, SeqCst);
        Lease(self)
    }

    pub fn is_started(&self) -> bool {
        self.is_started.load(SeqCst)
    }

    /// Starts the GPU, unless another thread has. The caller holds a lease. A start that fails, as
    /// when others have taken the GPU's memory, is tried again at the next use.
    #[cold]
    pub fn start(&'static self) -> Result<(), Error> {
        // The driver opens libraries, and a forked child could not use a dynamic loader that was
        // half way through that.
        let (_deferral, _exclusive) = (defer_forks(), lock(&self.starting));
        if self.is_started() {
            return Ok(());
        }
        let created = self.create_resources(&self.context.create(self.description.handle)?);
        let counters = created.inspect_err(|_| {
            // SAFETY: only this thread has been in the context, and nothing of it was kept.
            unsafe { self.context.destroy() }
        })?;
        let mut shared_counters = self.counters.write().unwrap_or_else(PoisonError::into_inner);
        let mut state = lock(&self.state);
        *shared_counters = Some(counters);
        state.streams = Streams::new(counters, self.description.capability);
        self.counter_sum.store(0, Relaxed);
        self.is_started.store(true, SeqCst);
        // If there is no thread to be had, the first job tries again.
        let _ = self.ensure_progress_thread(&state);
        Ok(())
    }

    fn create_resources(&self, current: &CurrentContext) -> Result<Counters, Error> {
        let counters = Counters::new(current)?;
        if self.description.has_memory_pools {
            let most_kept = self.description.info.memory_bytes / 4;
            self.pool.create(current, self.description.handle, most_kept)?;
        }
        Ok(counters)
    }

    /// Gives all of the GPU's memory back before it returns, since the application may want it
    /// next.
    #[cold]
    fn stop(&self) {
        let (_deferral, _exclusive) = (defer_forks(), lock(&self.starting));
        // This is Dekker's protocol. A new user takes its lease and then reads this flag, and here
        // the order is the reverse. So either its lease is seen here, or it waits for its turn to
        // start the GPU.
        if !self.is_started.swap(false, SeqCst) {
            return;
        }
        // A GPU that was given up after a fault cannot be entered, and may still be using its
        // memory.
        let unused = if self.leases.load(SeqCst) == 0 { self.enter().ok() } else { None };
        let Some(current) = unused else { return self.is_started.store(true, SeqCst) };

        *self.counters.write().unwrap_or_else(PoisonError::into_inner) = None;
        let (_freeing, mut state) = (lock(&self.freeing), lock(&self.state));
        let mut last = std::mem::replace(&mut *state, State::new(self.context));
        debug_assert!(last.operations == 0 && last.held_back.is_empty(), "a job keeps a lease");
        // These belong to the device or the process, so they would outlive the context.
        last.streams.forget_kernels(&current);
        last.pools.stores.free(&current);
        self.pool.destroy(&current);
        self.svm_arena.free_all(&current);
        self.host_memory.trim(Some(&current), true);
        self.staging.forget_buffers();
        drop(current);
        self.spares.destroy();
        // SAFETY: the invariant keeps other threads out, and every handle has just been forgotten.
        unsafe { self.context.destroy() };
    }
}

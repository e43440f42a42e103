//! The device for NVIDIA GPUs, on the CUDA driver API, which is loaded at run time.
//!
//! A ready job is put on a CUDA stream by the thread that submits it, and ended by whichever thread
//! first sees the stream's counter pass it. Large transfers go to threads of their own. All that is
//! the [`engine`]. No call that can wait for a running kernel is made on the way of a submission.

mod context;
mod copy;
mod discover;
mod driver;
mod engine;
mod flight;
mod graph;
mod launch;
mod launcher;
mod memory;
mod mirror;
mod module;
mod nested;
mod pinned;
mod print;
mod stream;
mod streams;
mod timing;
mod virtual_memory;

use std::sync::{Arc, Mutex, Once, OnceLock};

use cudarc::driver::sys::CUdevice;
use sluice_abi::compile::Target;
use sluice_abi::program::Executable;
use sluice_device::{Allocation, Device, Error, Info, Job, Lease, Memory, Module};
use sluice_sched::{Domain, Event, Process, defer_forks, lock};

pub use discover::discover;
use engine::Engine;

/// One GPU. It costs nothing until it is used.
struct Gpu {
    description: &'static Description,
    start: &'static Start,
    warming: Once,
}

/// A start that fails, as when others have taken the GPU's memory, is tried again at the next use.
#[derive(Default)]
struct Start {
    engine: OnceLock<&'static Engine>,
    turn: Mutex<()>,
}

/// What is known of a GPU before it is started.
struct Description {
    handle: CUdevice,
    domain: Domain,
    capability: u32,
    info: Info,
    /// The one that started the driver.
    process: Process,
}

impl Description {
    /// In a forked child the driver is dead, and the parent's threads may hold any lock here.
    fn is_inherited(&self) -> bool {
        self.process != Process::current()
    }
}

impl Start {
    #[cold]
    fn attempt(&self, description: &'static Description) -> Result<&'static Engine, Error> {
        // The driver opens libraries, and a child could not use a loader that was half done.
        let (_deferral, _turn) = (defer_forks(), lock(&self.turn));
        let engine = self.engine.get().copied().map_or_else(|| Engine::start(description), Ok)?;
        Ok(self.engine.get_or_init(|| engine))
    }
}

impl Gpu {
    fn engine(&self) -> Result<&'static Engine, Error> {
        if self.description.is_inherited() {
            return Err(Error::OutOfResources(
                "CUDA does not work in a forked child; use the CPU device, or start the process \
                 afresh, as Python's `spawn` method does"
                    .into(),
            ));
        }
        driver::wait_out_exit();
        self.start.engine.get().copied().map_or_else(|| self.start.attempt(self.description), Ok)
    }
}

impl Device for Gpu {
    fn info(&self) -> &Info {
        &self.description.info
    }

    fn target(&self) -> Target {
        Target::Gpu { capability: self.description.capability }
    }

    fn memory(&self) -> Memory {
        Memory::Device(self.description.domain)
    }

    fn domain(&self) -> Option<Domain> {
        Some(self.description.domain)
    }

    fn open(&self) -> Option<Box<dyn Lease>> {
        let Self { description, start, .. } = *self;
        if !description.is_inherited() {
            // If there is no thread to be had, the first use starts the engine.
            let begin = move || drop(start.attempt(description));
            self.warming.call_once(|| drop(sluice_sched::spawn("sluice-gpu-start", begin)));
        }
        None
    }

    fn allocate(&self, size: usize) -> Result<Arc<dyn Allocation>, Error> {
        Ok(Arc::new(self.engine()?.allocate(size)?))
    }

    fn allocate_shared(
        &self,
        size: usize,
        others: &[Memory],
    ) -> Result<Arc<dyn Allocation>, Error> {
        let peers = others.iter().filter_map(|memory| match memory {
            Memory::Host => None,
            Memory::Device(Domain(ordinal)) => Some(ordinal.cast_signed()),
        });
        Ok(Arc::new(self.engine()?.allocate_mirror(size, &Vec::from_iter(peers))?))
    }

    unsafe fn load(&self, executable: &Executable) -> Result<Arc<dyn Module>, Error> {
        Ok(Arc::new(self.engine()?.load(executable)?))
    }

    unsafe fn submit(&self, job: Job) {
        match self.engine() {
            Ok(engine) => engine.submit(job),
            Err(error) => engine::finish(job, Err(error)),
        }
    }

    fn help(&self, event: &Event) {
        if self.start.engine.get().is_some()
            && let Ok(engine) = self.engine()
        {
            engine.help(event);
        }
    }
}

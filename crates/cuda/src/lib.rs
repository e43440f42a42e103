//! The device for NVIDIA GPUs, on the CUDA driver API, which is loaded at run time.
//!
//! A ready job is put on a CUDA stream by the thread that submits it ([`engine`]), and ended by
//! whichever thread first sees the stream's counter pass it ([`progress`]). Large transfers go to
//! threads of their own ([`staging`]). No call that can wait for a running kernel is made on the
//! way of a submission.

mod context;
mod copy;
mod discover;
mod driver;
mod engine;
mod flight;
mod graph;
mod launch;
mod launcher;
mod local_size;
mod memory;
mod mirror;
mod module;
mod nested;
mod pinned;
mod print;
mod progress;
mod shortcut;
mod staging;
mod stream;
mod streams;
mod timing;
mod virtual_memory;

use std::sync::{Arc, Once, OnceLock};

use cudarc::driver::sys::CUdevice;
use sluice_abi::compile::Target;
use sluice_abi::program::Executable;
use sluice_device::{Allocation, Device, Error, Info, Job, Memory, Module};
use sluice_sched::{Domain, Event, Process};

pub use discover::discover;
use engine::Engine;

/// One GPU. It costs nothing until it is used.
struct Gpu {
    description: &'static Description,
    engine: Arc<OnceLock<Result<&'static Engine, Error>>>,
    warming: Once,
    /// The one that started the driver.
    process: Process,
}

/// What is known of a GPU before it is started.
struct Description {
    handle: CUdevice,
    domain: Domain,
    capability: u32,
    info: Info,
}

impl Gpu {
    fn engine(&self) -> Result<&'static Engine, Error> {
        if self.process != Process::current() {
            return Err(Error::OutOfResources("CUDA does not work in a forked child".into()));
        }
        driver::wait_out_exit();
        self.engine.get_or_init(|| Engine::start(self.description)).clone()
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

    fn warm_up(&self) {
        self.warming.call_once(|| {
            let (engine, description) = (self.engine.clone(), self.description);
            // If there is no thread to be had, the first use starts the engine.
            let _ = sluice_sched::spawn("sluice-gpu-start", move || {
                engine.get_or_init(|| Engine::start(description));
            });
        });
    }

    fn allocate(&self, size: usize) -> Result<Arc<dyn Allocation>, Error> {
        Ok(Arc::new(memory::DeviceMemory::new(self.engine()?, size)?))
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
        Ok(Arc::new(mirror::Mirror::new(self.engine()?, size, peers.collect())?))
    }

    unsafe fn load(&self, executable: &Executable) -> Result<Arc<dyn Module>, Error> {
        Ok(Arc::new(module::GpuModule::load(self.engine()?, executable)?))
    }

    unsafe fn submit(&self, job: Job) {
        match self.engine() {
            Ok(engine) => engine.submit(job),
            Err(error) => engine::finish(job, Err(error)),
        }
    }

    fn help(&self, event: &Event) {
        if self.engine.get().is_some()
            && let Ok(engine) = self.engine()
        {
            progress::help(engine, event);
        }
    }
}

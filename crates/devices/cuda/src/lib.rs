//! The device for NVIDIA GPUs, on the CUDA driver API, which is loaded at run time.
//!
//! A *job* is an OpenCL command that is ready to run, with its event. The thread that submits it
//! puts it on a CUDA stream. Each stream counts its finished jobs in pinned memory, and whichever
//! thread first sees the count reach a job ends that job's event. Large transfers go to threads of
//! their own. The `engine` does all that. Submitting makes no driver call that can wait for a
//! running kernel.

mod assembler;
mod context;
mod copy;
mod copy_kernel;
mod discover;
mod driver;
mod engine;
mod graph;
mod host_memory;
mod in_flight;
mod launch;
mod launcher;
mod library;
mod local_size;
mod memory;
mod module;
mod nested;
mod pinned;
mod print;
mod stream;
mod streams;
mod svm_arena;
mod textures;
mod timing;
mod virtual_memory;

use std::sync::Arc;

use cudarc::driver::sys::CUdevice;
use sluice_abi::compile::Target;
use sluice_abi::facts::Geometry;
use sluice_abi::grid::{self, GridLaunch, ROOMY_GROUP_ITEMS};
use sluice_abi::language::AssemblerOptions;
use sluice_abi::program::{Executable, Kernel};
use sluice_device::{
    Allocation, Assembler, Command, Device, Error, Info, Job, Lease, Memory, Module, Pixels,
    Textures,
};
use sluice_os::Process;
use sluice_sched::{Domain, Event};

pub use discover::{Survey, survey};
use engine::Engine;
use module::GpuModule;

/// One GPU. It costs nothing until it is used.
struct Gpu {
    description: &'static Description,
    /// Every GPU that was found with it, itself included.
    all: &'static [Description],
    engine: &'static Engine,
}

/// What is known of a GPU before it is started.
struct Description {
    handle: CUdevice,
    /// An id for this GPU. It names the GPU's memory, and tells the scheduler which commands the
    /// GPU can keep in order itself, so that one may be submitted before its predecessors end.
    domain: Domain,
    /// Its compute capability, as 10 times the major version plus the minor.
    capability: u32,
    /// The version of the driver and the capability, which together decide what PTX assembles to.
    assembler: String,
    info: Info,
    /// The shared memory that a block can opt in to.
    most_local_bytes: u32,
    has_memory_pools: bool,
    has_cooperative_launch: bool,
    /// The process that started the driver.
    process: Process,
}

impl Description {
    /// Whether this process is a forked child of the one that found the GPU. There the driver
    /// cannot be used, and the parent's threads may hold any lock here.
    fn is_inherited(&self) -> bool {
        self.process != Process::current()
    }
}

impl Gpu {
    /// The engine, started. The caller holds a lease, which is a counted reference that keeps the
    /// GPU started, or a job that holds one.
    fn engine(&self) -> Result<&'static Engine, Error> {
        if self.description.is_inherited() {
            return Err(Error::OutOfResources(
                "CUDA does not work in a forked child; use the CPU device, or start the process \
                 afresh, as Python's `spawn` method does"
                    .into(),
            ));
        }
        // If the process is exiting, wait for a while, so that it usually ends before the
        // application sees the failures that the driver's teardown causes.
        driver::wait_out_exit();
        if !self.engine.is_started() {
            self.engine.start()?;
        }
        Ok(self.engine)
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
        Some(Box::new(self.engine.lease()))
    }

    fn allocate(&self, size: usize) -> Result<Arc<dyn Allocation>, Error> {
        let _lease = self.engine.lease();
        self.engine()?.allocate(size)
    }

    /// Allocates shared virtual memory, which the memories `others` must be able to reach too.
    fn allocate_svm(&self, size: usize, others: &[Memory]) -> Result<Arc<dyn Allocation>, Error> {
        let mut peers = Vec::new();
        for &memory in others {
            let Memory::Device(domain) = memory else { continue };
            let Some(peer) = self.all.iter().find(|gpu| gpu.domain == domain) else {
                let why = "an NVIDIA GPU shares virtual memory only with the host and its own kind";
                return Err(Error::OutOfResources(why.into()));
            };
            peers.push(peer.handle);
        }
        let _lease = self.engine.lease();
        self.engine()?.allocate_svm(size, peers)
    }

    fn allocate_host(&self, size: usize) -> Option<Arc<dyn Allocation>> {
        if self.description.is_inherited() { None } else { self.engine.allocate_host(size) }
    }

    fn textures(&self, pixels: Pixels) -> Option<Arc<dyn Textures>> {
        let _lease = self.engine.lease();
        Some(Arc::new(self.engine().ok()?.textures(pixels)?))
    }

    fn assembler(&self) -> Option<&dyn Assembler> {
        Some(self)
    }

    unsafe fn load(&self, executable: &Executable) -> Result<Arc<dyn Module>, Error> {
        Ok(Arc::new(GpuModule::new(Box::new(self.engine.lease()), self.description, executable)))
    }

    fn largest_group(&self, kernel: &Kernel) -> u32 {
        local_size::largest(self.info(), kernel)
    }

    fn most_local_bytes(&self) -> u32 {
        self.description.most_local_bytes
    }

    fn choose_local_size(&self, kernel: &Kernel, global_size: [u64; 3]) -> [u32; 3] {
        local_size::choose(self.info(), kernel, global_size)
    }

    fn exploits_no_aliasing(&self) -> bool {
        true
    }

    fn geometry(&self, launch: &GridLaunch) -> Geometry {
        launch.geometry(self.info().compute_units)
    }

    /// The code of a kernel with barriers depends on the exact size of its groups.
    fn likely_geometry(&self, kernel: &Kernel) -> Option<Geometry> {
        let usual = (!kernel.has_barriers).then_some([ROOMY_GROUP_ITEMS, 1, 1]);
        let group = kernel.required_group.or(usual).filter(|_| kernel.dimensions == 1)?;
        Some(grid::typical(kernel, 1, group))
    }

    unsafe fn submit(&self, job: Job) {
        if let Command::Launch(command) = &job.command {
            command.log(|| launch::variant_name(command));
        }
        match self.engine() {
            Ok(engine) => _ = engine.give_up_on_panic(|| engine.submit(Box::new(job))),
            Err(error) => engine::finish(job, Err(error)),
        }
    }

    /// Has a thread that waits for `event` poll the GPU for a while before it sleeps. After a panic
    /// there, the GPU is given up and its jobs fail.
    fn help(&self, event: &Event) {
        if self.engine.is_started() && !self.description.is_inherited() {
            driver::wait_out_exit();
            self.engine.give_up_on_panic(|| self.engine.help(event));
        }
    }
}

impl Assembler for Gpu {
    fn version(&self) -> &str {
        &self.description.assembler
    }

    fn assemble(&self, code: &[u8], options: AssemblerOptions) -> Result<(Vec<u8>, String), Error> {
        let _lease = self.engine.lease();
        assembler::assemble(&self.engine()?.enter()?, code, options)
    }
}

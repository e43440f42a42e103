//! The device that runs commands on the host's own processor.
//!
//! A command goes from `submit` to the `pool`, and the thread that takes it there starts it in
//! `command`. Work that several threads can share becomes a team: a plain `launch`, a large
//! `transfer`, or a `nested` launch with all its descendants. What is particular to Linux is in
//! `os`, and to x86-64 in `arch`.

mod arch;
mod command;
mod info;
mod launch;
mod local_size;
mod memory;
mod module;
mod nested;
mod observe;
mod os;
mod pool;
mod shared_object;
mod transfer;
mod trial;
mod workspace;

use std::sync::Arc;

use sluice_abi::compile::Target;
use sluice_abi::program::Executable;
use sluice_device::{Allocation, Command, Device, Error, Info, Job, Memory, Module};
use sluice_sched::{Domain, Event, PerProcess};
use sluice_settings::{Settings, Threads, Width};

use crate::memory::Buffer;
use crate::module::CpuModule;
use crate::pool::Pool;

/// Makes a CPU device. It starts no thread until it has work.
pub fn device(settings: &Settings) -> &'static dyn Device {
    let pool = PerProcess::empty();
    let cores = pool.get(|| Pool::new(settings.threads.map(|Threads(count)| count))).cores();
    let simd = settings.simd_within(arch::simd());
    let width = settings.vector_width.map(|Width(lanes)| lanes);
    let info = info::describe(cores, simd);
    Box::leak(Box::new(Cpu { info, target: Target::Cpu { simd, width }, cores, pool }))
}

struct Cpu {
    info: Info,
    target: Target,
    cores: usize,
    pool: PerProcess<Pool>,
}

impl Cpu {
    fn pool(&self) -> &'static Pool {
        self.pool.get(|| Pool::new(Some(self.cores)))
    }
}

impl Device for Cpu {
    fn info(&self) -> &Info {
        &self.info
    }

    fn target(&self) -> Target {
        self.target.clone()
    }

    fn memory(&self) -> Memory {
        Memory::Host
    }

    fn domain(&self) -> Option<Domain> {
        None
    }

    /// A thread starts in microseconds, so there is nothing to do ahead.
    fn warm_up(&self) {}

    fn allocate(&self, size: usize) -> Result<Arc<dyn Allocation>, Error> {
        Ok(Arc::new(Buffer::new(size)?))
    }

    /// A context that has other memories asks one of those.
    fn allocate_shared(&self, size: usize, _: &[Memory]) -> Result<Arc<dyn Allocation>, Error> {
        self.allocate(size)
    }

    unsafe fn load(&self, executable: &Executable) -> Result<Arc<dyn Module>, Error> {
        // SAFETY: the caller promises that this is the compiler's output for this device.
        Ok(Arc::new(unsafe { CpuModule::load(executable, self.cores, self.info.cache_bytes) }?))
    }

    unsafe fn submit(&self, mut job: Job) {
        if matches!(&job.command, Command::Launch(launch) if launch.observed.is_some()) {
            observe::attach(&mut job);
        }
        command::submit(self.pool(), job);
    }

    fn help(&self, event: &Event) {
        self.pool().help(event);
    }
}

//! The device that runs commands on the host's own processor.
//!
//! A command goes from `submit` to the thread `pool`, and the thread that takes it there starts it
//! in `command`. Several threads may then share it, as a *team*. They divide a plain `launch` or a
//! large `transfer` by guided self-scheduling. They run a `nested` launch, one whose kernel
//! enqueues children, by work stealing. What is particular to x86-64 is in `arch`.

mod arch;
mod autotune;
mod command;
mod info;
mod launch;
mod local_size;
mod memory;
mod module;
mod nested;
mod pool;
mod run_time;
mod transfer;
mod workspace;

use std::sync::{Arc, LazyLock};

use sluice_abi::compile::Target;
use sluice_abi::facts::Geometry;
use sluice_abi::program::{Executable, Kernel};
use sluice_device::{
    AffinityDomain, Allocation, Command, Device, Error, Info, Job, Memory, Module, Partitioner,
};
use sluice_os::PerProcess;
use sluice_os::affinity::Affinity;
use sluice_os::topology::Shared;
use sluice_sched::{Callbacks, Domain, Event};
use sluice_settings::{Settings, Threads, Width};

use crate::memory::Buffer;
pub use crate::memory::free_spare_memory;
use crate::module::CpuModule;
use crate::pool::Pool;

/// Makes a CPU device. It starts no thread until it has work.
pub fn device(settings: &Settings) -> &'static dyn Device {
    make(settings, settings.threads.map(|Threads(count)| count), None)
}

/// The processors that the process could use when it made its first device.
static FIRST_AFFINITY: LazyLock<Affinity> = LazyLock::new(Affinity::current);

fn make(
    settings: &Settings,
    threads: Option<usize>,
    affinity: Option<Affinity>,
) -> &'static dyn Device {
    LazyLock::force(&FIRST_AFFINITY);
    let pool = PerProcess::empty();
    let cores = pool.get(|| Pool::new(threads, affinity, command::serve)).cores();
    let simd = settings.simd_within(arch::simd());
    let width = settings.vector_width.map(|Width(lanes)| lanes);
    let info = info::describe(cores, simd);
    Box::leak(Box::new(Cpu { info, target: Target::Cpu { simd, width }, cores, affinity, pool }))
}

struct Cpu {
    info: Info,
    target: Target,
    cores: usize,
    affinity: Option<Affinity>,
    /// The worker threads. A forked process inherits none of them, so it makes a pool of its own.
    pool: PerProcess<Pool>,
}

impl Cpu {
    fn pool(&self) -> &'static Pool {
        self.pool.get(|| Pool::new(Some(self.cores), self.affinity, command::serve))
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

    fn allocate(&self, size: usize) -> Result<Arc<dyn Allocation>, Error> {
        Ok(Arc::new(Buffer::new(size)?))
    }

    /// This is an ordinary allocation in host memory. A context that also has a device with memory
    /// of its own, such as a GPU, asks that device instead.
    fn allocate_svm(&self, size: usize, _: &[Memory]) -> Result<Arc<dyn Allocation>, Error> {
        self.allocate(size)
    }

    unsafe fn load(&self, executable: &Executable) -> Result<Arc<dyn Module>, Error> {
        // SAFETY: the caller promises that this is the compiler's output for this device.
        Ok(Arc::new(unsafe { CpuModule::load(executable, self.cores, self.info.cache_bytes) }?))
    }

    /// Which variant runs may depend on timing, so it must not decide what the kernel sees.
    fn choose_local_size(&self, kernel: &Kernel, global_size: [u64; 3]) -> [u32; 3] {
        if kernel.sees_groups {
            local_size::choose(kernel, global_size, self.cores)
        } else {
            [0; 3]
        }
    }

    /// The code of other kernels depends much on the shape of their range or their groups.
    fn likely_geometry(&self, kernel: &Kernel) -> Option<Geometry> {
        let (group, any) = (kernel.required_group, Geometry::typical_in(1, [0; 3]));
        (kernel.dimensions == 1 && !kernel.sees_groups).then_some(Geometry {
            group,
            whole_vectors: [false; 3],
            ..any
        })
    }

    unsafe fn submit(&self, mut job: Job) {
        // A tool, `sluice check` or `sluice trace`, is observing this launch. `intercepted` has the
        // kernels' original entry points, which were replaced by ones that report to it.
        if matches!(&job.command, Command::Launch(launch) if launch.observed.is_some()) {
            sluice_kernel_checks::attach(&mut job, |launch| {
                CpuModule::of(launch).intercepted.clone()
            });
        }
        command::submit(self.pool(), job);
    }

    fn runs_at_once(&self, command: &Command) -> bool {
        command::runs_at_once(command)
    }

    fn help(&self, event: &Event) {
        self.pool().help(event, command::start);
    }

    fn call_back(&self, due: Callbacks) {
        self.pool().call_back(due);
    }

    fn partitioner(&self) -> Option<&dyn Partitioner> {
        Some(self)
    }
}

impl Partitioner for Cpu {
    fn processors(&self) -> Vec<usize> {
        FIRST_AFFINITY.processors()
    }

    fn groups(&self, domain: AffinityDomain, processors: &[usize]) -> Option<Vec<Vec<usize>>> {
        match domain {
            AffinityDomain::Numa => Shared::Node.groups(processors),
            AffinityDomain::Cache(level) => Shared::Cache(level).groups(processors),
        }
    }

    fn sub_device(&self, threads: usize, processors: &[usize]) -> &'static dyn Device {
        make(sluice_settings::get(), Some(threads), Some(Affinity::of(processors)))
    }
}

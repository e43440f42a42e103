//! The interface between the core and a back end: the [`Device`] trait, and commands as plain data.
//! The core is the part of the driver that holds OpenCL's objects. It validates everything first,
//! against what the device's [`Info`] states. A device trusts what it is given, and reports only
//! what could not be foreseen, such as exhausted memory.
//!
//! A *back end* implements the trait for one kind of device. A *job* is a command whose
//! dependencies are met, together with the means to end its event.

mod command;
mod error;
mod info;
mod memory;
mod observe;
mod print_records;
mod textures;

use std::any::Any;
use std::sync::Arc;

use sluice_abi::compile::Target;
use sluice_abi::facts::Geometry;
use sluice_abi::grid::GridLaunch;
use sluice_abi::language::AssemblerOptions;
use sluice_abi::program::{Executable, Kernel, Program};
use sluice_sched::{Callbacks, Domain, Event};

pub use command::{
    ArgumentBlock, ChildCounts, Command, Fill, Job, KernelLaunch, Nested, PRINT_BUFFER_BYTES,
    Printed, ReportedRefusals, Reporter, Transfer,
};
pub use error::{Error, catch_panic};
pub use info::{Capabilities, Info, Kind, Limits, NameVersion, NvidiaAttributes, PciAddress};
pub use memory::{Allocation, Memory, Region};
pub use observe::{Observed, observe, observer};
pub use print_records::format_records;
pub use textures::{ImageTextures, Pixels, Textures, Version, Write};

/// Something that runs commands. Devices live as long as the process.
pub trait Device: Send + Sync {
    /// What it is. Asking does not start it.
    fn info(&self) -> &Info;

    /// What to compile for.
    fn target(&self) -> Target;

    /// The memory that its kernels use.
    fn memory(&self) -> Memory;

    /// A number that identifies the device. It is set if the device keeps its own jobs in order, as
    /// a GPU stream does. It is then given a job as soon as it has taken that job's predecessors,
    /// before they end. Each device makes its own with [`Domain::unique`].
    fn domain(&self) -> Option<Domain>;

    /// Says that a context may use the device. The resources that the device takes when it starts
    /// are given back once every lease, allocation and module has been dropped. Jobs may be
    /// submitted only until then.
    fn open(&self) -> Option<Box<dyn Lease>> {
        None
    }

    /// Uninitialised bytes in [`memory`](Self::memory), aligned to
    /// [`MEMORY_ALIGN`](sluice_abi::launch::MEMORY_ALIGN). `size` is not 0.
    fn allocate(&self, size: usize) -> Result<Arc<dyn Allocation>, Error>;

    /// Coarse-grained shared virtual memory: as [`allocate`](Self::allocate), but the address is
    /// also valid in `others`, the context's other memories. At that address the host has a
    /// separate copy of the bytes, while other devices may use this device's copy.
    fn allocate_svm(&self, size: usize, others: &[Memory]) -> Result<Arc<dyn Allocation>, Error>;

    /// Uninitialised bytes of the host's, which the device copies faster than others, if it has
    /// such. They are aligned as for [`allocate`](Self::allocate), and are shared with a forked
    /// child instead of being copied for it. This does not start the device.
    fn allocate_host(&self, _size: usize) -> Option<Arc<dyn Allocation>> {
        None
    }

    /// Texture objects for an image in its memory, if it has texture units that can filter those
    /// pixels.
    fn textures(&self, _pixels: Pixels) -> Option<Arc<dyn Textures>> {
        None
    }

    /// Set if the compiler's code must be assembled before it is loaded.
    fn assembler(&self) -> Option<&dyn Assembler> {
        None
    }

    /// Makes a new instance of a program, with its own program-scope variables. This never waits
    /// for running kernels.
    ///
    /// # Safety
    /// `executable` must be the compiler's output for [`target`](Self::target), and have been
    /// through any [`assembler`](Self::assembler).
    unsafe fn load(&self, executable: &Executable) -> Result<Arc<dyn Module>, Error>;

    /// The largest group that suits `kernel`, for `CL_KERNEL_WORK_GROUP_SIZE`. Any group that the
    /// device allows still runs.
    fn largest_group(&self, _kernel: &Kernel) -> u32 {
        self.info().max_group_items
    }

    /// The most local memory that a group can have, which may be more than its [`Info`] states.
    fn most_local_bytes(&self) -> u32 {
        self.info().local_bytes
    }

    /// As [`Module::choose_local_size`], for a kernel that may have no code yet. Zeros leave the
    /// choice to its module.
    fn choose_local_size(&self, _kernel: &Kernel, _global_size: [u64; 3]) -> [u32; 3] {
        [0; 3]
    }

    /// Whether it has faster code for launches whose buffers do not overlap. Only then does the core
    /// work out [`GridLaunch::are_buffers_apart`].
    fn exploits_no_aliasing(&self) -> bool {
        false
    }

    /// The facts of a launch for which it would have a variant compiled.
    fn geometry(&self, launch: &GridLaunch) -> Geometry {
        Geometry::of(launch.range)
    }

    /// The geometry that a large launch of `kernel` is likely to have, if that can be foreseen.
    fn likely_geometry(&self, _kernel: &Kernel) -> Option<Geometry> {
        None
    }

    /// Runs a job, now if it is small and otherwise later. This never waits for other work.
    ///
    /// # Safety
    /// The command must be valid for this device, and every address in it must stay valid until
    /// the job is finished or dropped.
    unsafe fn submit(&self, job: Job);

    /// Whether [`submit`](Self::submit) is sure to run this command before it returns.
    fn runs_at_once(&self, _command: &Command) -> bool {
        false
    }

    /// Lends the device a thread that waits for `event`. Returns when the event has ended or the
    /// thread may as well sleep.
    fn help(&self, event: &Event);

    /// Offers it callbacks that were set on an event which had already reached their status, in
    /// case it has an idle thread to run them. Dropping them sends them to the callback threads.
    fn call_back(&self, due: Callbacks) {
        drop(due);
    }

    /// Set if it can be partitioned into sub-devices.
    fn partitioner(&self) -> Option<&dyn Partitioner> {
        None
    }
}

/// Makes a device's machine code from the compiler's code. Any number of threads may use it at once.
pub trait Assembler {
    /// Tells it from any assembler that would give other machine code.
    fn version(&self) -> &str;

    /// This may take long, but never waits for running kernels. It gives the machine code, and a
    /// report if `options` ask for one. An error has the assembler's log.
    fn assemble(&self, code: &[u8], options: AssemblerOptions) -> Result<(Vec<u8>, String), Error>;
}

/// What a device provides for `clCreateSubDevices`. Its compute units run on numbered processors.
pub trait Partitioner {
    /// The processors of the whole device.
    fn processors(&self) -> Vec<usize>;

    /// Sorts `processors` into groups that share `domain`, unless the hardware has no such thing.
    fn groups(&self, domain: AffinityDomain, processors: &[usize]) -> Option<Vec<Vec<usize>>>;

    /// Makes a device with this many compute units, which keep to `processors`.
    fn sub_device(&self, compute_units: usize, processors: &[usize]) -> &'static dyn Device;
}

/// Hardware that processors may share: a `cl_device_affinity_domain`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AffinityDomain {
    /// A NUMA node.
    Numa,
    /// The data cache of this level.
    Cache(u32),
}

/// A guard that keeps a device started.
pub trait Lease: Send + Sync {
    /// Says that work is on its way, which begins any slow start-up in the background. The
    /// device may keep its own kernels in `cache`.
    fn warm_up(&self, cache: &'static dyn AssemblyCache);
}

/// The disk cache of what [assemblers](Assembler) have made.
pub trait AssemblyCache: Sync {
    /// What the assembler of this `version` has made of `code`. Failing that, it calls `assemble`,
    /// and keeps the result.
    fn assembled(&self, code: &[u8], version: &str, assemble: &dyn Fn() -> Assembled) -> Assembled;
}

/// Machine code, or why the assembler gave none.
pub type Assembled = Result<Vec<u8>, Error>;

/// The totals over a kernel's launches.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunTime {
    /// How long they took.
    pub nanos: u64,
    /// How many work-items they had.
    pub items: u64,
}

/// A program loaded on a device. Dropping it never waits.
pub trait Module: Any + Send + Sync {
    /// What is in it. Kernels are named by their index here.
    fn program(&self) -> &Program;

    /// Whether a launch could start without first waiting for other kernels to end, as a GPU's must
    /// before it takes new code.
    fn is_ready(&self) -> bool {
        true
    }

    /// Points a variant's [references](Program::variable_references) at the program-scope variables
    /// of `owner`, and keeps that alive. Only devices that compile on demand need it.
    ///
    /// # Safety
    /// `owner` must be the code that this program's build gave, on the same device. This must be
    /// called once, before any launch.
    unsafe fn bind_variables(&self, _owner: &Arc<dyn Module>) -> Result<(), Error> {
        Ok(())
    }

    /// About how much this kernel has run, or zeros if the device does not time it.
    fn run_time(&self, _kernel: usize) -> RunTime {
        RunTime::default()
    }

    /// A good local size when the application gives none. It divides `global_size`, which has no
    /// zero, if the kernel needs uniform groups.
    fn choose_local_size(&self, kernel: usize, global_size: [u64; 3]) -> [u32; 3];
}

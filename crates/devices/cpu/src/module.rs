//! A program that is loaded for the CPU: its shared object, the entry point of each kernel, and
//! what has been learnt of each kernel from timing its launches.
//!
//! An *entry point* is the compiled function that runs a range of a kernel's work-groups. A *child
//! kernel* is one that another kernel starts with `enqueue_kernel`. `cfg(models)` is the build for
//! the model checker `loom`.

use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use sluice_abi::cpu::Entry;
use sluice_abi::program::{Executable, Kernel, Program};
use sluice_device::{Error, KernelLaunch, Module, RunTime};
use sluice_kernel_checks::InterceptedProgram;
use sluice_os::{SharedObject, defer_forks};

use crate::autotune::Autotuner;
use crate::local_size;
use crate::run_time::Stopwatch;

/// The least that the last-level cache is taken to hold, since some systems do not say.
const LEAST_CACHE_BYTES: u64 = 8 << 20;
/// The most that it is taken to hold for each core, since a virtual machine reports the cache of
/// all the host's cores.
const MOST_CACHE_BYTES_PER_CORE: u64 = 16 << 20;

/// One instance of a program, with its own program-scope variables.
///
/// Each launch changes its reference count on two threads. The alignment keeps that count off the
/// cache lines that launches read.
#[repr(align(128))]
pub struct CpuModule {
    program: Program,
    code: Vec<Code>,
    cores: usize,
    cache_bytes: u64,
    /// The original entry points, which were replaced by ones that report each call. Present if
    /// `sluice check` or `sluice trace` was observing the process when this was loaded.
    pub intercepted: Option<Arc<InterceptedProgram>>,
    object: SharedObject,
    /// For a variant, the module that holds its program's variables.
    variables: OnceLock<Arc<dyn Module>>,
}

/// One kernel's entry points, and what has been measured of it.
pub struct Code {
    pub entry: Entry,
    /// Its [batch entry](Kernel::batch_name), which runs many child kernels of one work-item each
    /// in a single call.
    pub batch: Option<Entry>,
    /// A launch of up to this many work-items would end too soon for a second thread to help, going
    /// by the time that the kernel's last launch took.
    pub short_items: AtomicU64,
    /// How long it has run.
    pub stopwatch: Stopwatch,
    /// Chooses among the vector widths that it was compiled for.
    pub autotuner: Autotuner,
}

impl CpuModule {
    /// # Safety
    /// `executable` must be the compiler's output for this processor.
    pub unsafe fn load(
        executable: &Executable,
        cores: usize,
        cache_bytes: u64,
    ) -> Result<Self, Error> {
        let Program { variable_bytes, variable_references, .. } = &executable.program;
        let has_variables = *variable_bytes > 0 || !variable_references.is_empty();
        let file = executable.file.as_deref();
        // SAFETY: the compiler's shared objects run nothing when loaded or unloaded, and the cache
        // of compiled programs has checked that the file holds this one.
        let object = unsafe { SharedObject::load(&executable.code, file, has_variables) };
        let object = object.map_err(|e| failed(&*e))?;
        let entry = |name: &str| {
            // SAFETY: each such symbol is an `Entry`, and the module keeps the object loaded.
            let entry =
                unsafe { object.library().get::<Entry>(Kernel::symbol_of(name).as_bytes()) };
            entry.map(|entry| *entry).map_err(|e| failed(&e))
        };
        let find = |kernel: &Kernel| {
            let batch = (kernel.cpu.batch_width > 0).then(|| entry(&kernel.batch_name()));
            Ok(Code {
                entry: entry(&kernel.name)?,
                batch: batch.transpose()?,
                short_items: AtomicU64::new(0),
                stopwatch: Stopwatch::default(),
                autotuner: Autotuner::new(kernel),
            })
        };
        let mut program = executable.program.clone();
        let mut code = program.kernels.iter().map(find).collect::<Result<Vec<_>, Error>>()?;
        let entries = code.iter_mut().map(|code| (&mut code.entry, &mut code.batch));
        let intercepted = sluice_kernel_checks::intercept(&mut program, entries);
        Ok(Self {
            program,
            code,
            cores,
            cache_bytes,
            intercepted,
            object,
            variables: OnceLock::new(),
        })
    }

    /// The module that `launch` is from.
    pub fn of(launch: &KernelLaunch) -> &Self {
        let module: &dyn Any = &*launch.module;
        module.downcast_ref().expect("a launch's module is its device's")
    }

    /// Like [`of`](Self::of), but returns a counted reference.
    pub fn shared(launch: &KernelLaunch) -> Arc<Self> {
        let module: Arc<dyn Any + Send + Sync> = launch.module.clone();
        module.downcast().expect("a launch's module is its device's")
    }

    pub fn kernel(&self, index: usize) -> &Kernel {
        &self.program.kernels[index]
    }

    /// How many threads work at once.
    pub fn cores(&self) -> usize {
        self.cores
    }

    pub fn code(&self, index: usize) -> &Code {
        &self.code[index]
    }

    /// Whether a launch of so many work-items should use non-temporal stores, because its results
    /// would leave the cache before anything reads them.
    pub fn should_stream(&self, index: usize, items: u64) -> bool {
        // `streamed_bytes` is how much a work-item writes in whole cache lines that it does not
        // read.
        let bytes = items.saturating_mul(self.kernel(index).cpu.streamed_bytes.into());
        let most = MOST_CACHE_BYTES_PER_CORE * self.cores as u64;
        bytes >= self.cache_bytes.clamp(LEAST_CACHE_BYTES, most) / 2
    }
}

impl Module for CpuModule {
    fn program(&self) -> &Program {
        &self.program
    }

    unsafe fn bind_variables(&self, owner: &Arc<dyn Module>) -> Result<(), Error> {
        let owner: &dyn Any = &**self.variables.get_or_init(|| owner.clone());
        let owner: &Self = owner.downcast_ref().expect("the owner is of the same device");
        // A forked child could not use a loader that was copied in the middle of its work.
        let _no_forks = defer_forks();
        for (offset, symbol) in &self.program.variable_references {
            // SAFETY: only the symbol's address is taken, and this module keeps the owner loaded.
            // The linker has listed places in writable data, so this instance was loaded alone.
            unsafe {
                let address = owner.object.library().get::<*mut u8>(symbol.as_bytes());
                let address = address.map_err(|e| failed(&e))?.addr() as u64;
                self.object.relocate(*offset, address);
            }
        }
        Ok(())
    }

    fn run_time(&self, kernel: usize) -> RunTime {
        self.code[kernel].stopwatch.total()
    }

    #[inline]
    fn choose_local_size(&self, kernel: usize, global_size: [u64; 3]) -> [u32; 3] {
        local_size::choose(self.kernel(kernel), global_size, self.cores)
    }
}

fn failed(cause: &dyn std::error::Error) -> Error {
    let cause = cause.source().unwrap_or(cause);
    Error::OutOfResources(format!("cannot load the program's code: {cause}"))
}

#[cfg(all(test, models))]
impl CpuModule {
    /// A module whose one kernel is a Rust function. The library that it loads goes unused.
    pub fn around(entry: Entry, cores: usize) -> Self {
        let file = Some("libm.so.6".into());
        let executable = Executable { file, ..Executable::default() };
        // SAFETY: the library is safe to load, and no symbol is taken from it.
        let mut module = unsafe { Self::load(&executable, cores, 0) }.expect("the C library");
        let kernel = Kernel { width: 1, enqueues: true, ..Kernel::default() };
        let (short_items, autotuner) = (AtomicU64::new(0), Autotuner::new(&kernel));
        module.code.push(Code {
            entry,
            batch: None,
            short_items,
            stopwatch: Stopwatch::default(),
            autotuner,
        });
        module.program.kernels.push(kernel);
        module
    }
}

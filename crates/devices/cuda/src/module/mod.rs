//! Code on a GPU: a cubin, and the CUDA module that is loaded from it when a launch first needs it.
//!
//! Each kernel has an entry point. A *block*, the OpenCL C closure that `enqueue_kernel` takes, has
//! none. The module's dispatcher, a persistent kernel, runs those.
//!
//! A `CurrentContext` is proof that the CUDA context is current on this thread.

mod dispatcher;
mod sampler;

use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{self, CUfunction_attribute};
use sluice_abi::gpu::{DISPATCHER, INITIALISER, VARIABLE_TABLE};
use sluice_abi::grid::ROOMY_GROUP_ITEMS;
use sluice_abi::program::{ArgumentKind, Executable, Kernel, Program};
use sluice_device::{Error, Module, RunTime};

use crate::context::{CurrentContext, Handle};
use crate::driver::{cuda, cuda_get};
use crate::{Description, local_size};
pub(crate) use dispatcher::Dispatcher;
use sampler::Sampler;

pub(crate) type ModuleHandle = Handle<sys::CUmod_st>;

/// What a module asks of its GPU, which can load and unload only while it is idle.
pub(crate) trait Loader: Send + Sync {
    /// Loads `module` if that would not wait, and returns whether it did.
    fn load_if_idle(&self, module: &GpuModule) -> bool;

    /// Has a module unloaded later. No launch is using it.
    fn unload(&self, module: ModuleHandle);
}

pub(crate) struct GpuModule {
    loader: Box<dyn Loader>,
    description: &'static Description,
    program: Program,
    cubin: Vec<u8>,
    /// The module that holds the program-scope variables, if this one has only their addresses.
    owner: OnceLock<Arc<dyn Module>>,
    /// It is set under the engine's lock.
    loaded: OnceLock<Loaded>,
    /// How long its launches take.
    pub sampler: Sampler,
}

struct Loaded {
    handle: ModuleHandle,
    /// By kernel index. A block has no entry of its own.
    entries: Vec<Option<Function>>,
    /// Present if any kernel enqueues.
    dispatcher: Option<Dispatcher>,
}

/// An entry of a loaded module.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub handle: Handle<sys::CUfunc_st>,
}

impl GpuModule {
    /// The code of `executable` is a cubin.
    pub fn new(
        loader: Box<dyn Loader>,
        description: &'static Description,
        executable: &Executable,
    ) -> Self {
        let (program, cubin) = (executable.program.clone(), executable.code.clone());
        let (owner, loaded, sampler) = Default::default();
        Self { loader, description, program, cubin, owner, loaded, sampler }
    }

    /// The module that a launch for this device names.
    pub fn of(module: &dyn Module) -> &Self {
        (module as &dyn std::any::Any).downcast_ref().expect("a GPU runs only its own modules")
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded.get().is_some()
    }

    /// Loads it, unless that has been done. The caller holds the engine's lock, and the GPU is
    /// idle, since loading waits for running kernels.
    pub fn load(&self, current: &CurrentContext) -> Result<(), Error> {
        if self.is_loaded() {
            return Ok(());
        }
        let loaded = self.load_copy(current)?;
        self.loaded.get_or_init(|| loaded);
        Ok(())
    }

    /// Loads it into another context than the engine's, for as long as `launch` runs. That is given
    /// the entry of `kernel` there, and must leave no launch of it running.
    pub fn with_copy(
        &self,
        current: &CurrentContext,
        kernel: usize,
        launch: impl FnOnce(Function) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Loaded { handle, entries, .. } = self.load_copy(current)?;
        let result = launch(entries[kernel].expect("the host launches no block"));
        // SAFETY: nothing else has learnt of the module.
        let _ = unsafe { cuda!(cuModuleUnload(handle.0)) };
        result
    }

    fn load_copy(&self, current: &CurrentContext) -> Result<Loaded, Error> {
        // SAFETY: the cubin is the assembler's, and says its own length.
        let handle = Handle(unsafe { cuda_get!(cuModuleLoadData(self.cubin.as_ptr().cast()))? });
        self.prepare(current, handle).inspect_err(|_| {
            // SAFETY: nothing else has learnt of the module.
            let _ = unsafe { cuda!(cuModuleUnload(handle.0)) };
        })
    }

    pub fn entry(&self, kernel: usize) -> Function {
        self.loaded().entries[kernel].expect("the host launches no block")
    }

    pub fn dispatcher(&self) -> Option<&Dispatcher> {
        self.loaded().dispatcher.as_ref()
    }

    fn loaded(&self) -> &Loaded {
        self.loaded.get().expect("a module is loaded before its launch is issued")
    }

    /// Does all that must come between loading a module and launching its kernels.
    fn prepare(&self, current: &CurrentContext, handle: ModuleHandle) -> Result<Loaded, Error> {
        let (program, description) = (&self.program, self.description);
        // Looking a function up also loads it, which a first launch would otherwise wait for.
        let entry_of = |kernel: &Kernel| {
            let entry = function(current, handle, &kernel.symbol())?;
            self.allow_local_memory(current, kernel, entry)?;
            prefer_shared_memory(current, kernel, entry).map(|()| entry)
        };
        let entries =
            program.kernels.iter().map(|it| (!it.is_block).then(|| entry_of(it)).transpose());
        let (entries, mut dispatcher) = (entries.collect::<Result<_, _>>()?, None);
        if program.kernels.iter().any(|kernel| kernel.enqueues) {
            let entry = function(current, handle, DISPATCHER)?;
            dispatcher = Some(Dispatcher::new(current, description, program, entry)?);
        }
        if let Some(owner) = self.owner.get().filter(|_| !program.variable_references.is_empty()) {
            self.fill_variable_table(current, handle, Self::of(&**owner))?;
        }
        // The initialiser is an entry that one thread must run before any of the program's kernels.
        if program.has_initialiser {
            let (entry, none) = (function(current, handle, INITIALISER)?.handle.0, null_mut());
            // SAFETY: the entry takes no parameters, and has ended before anything can unload it.
            unsafe {
                cuda!(cuLaunchKernel(entry, 1, 1, 1, 1, 1, 1, 0, null_mut(), none, none))?;
                cuda!(cuStreamSynchronize(null_mut()))?;
            }
        }
        Ok(Loaded { handle, entries, dispatcher })
    }

    /// Lets the launches of `entry` have all the GPU's shared memory. CUDA's default is 48 KiB.
    fn allow_local_memory(
        &self,
        _: &CurrentContext,
        kernel: &Kernel,
        entry: Function,
    ) -> Result<(), Error> {
        use CUfunction_attribute::*;
        let has_arguments = kernel.arguments.iter().any(|it| it.kind == ArgumentKind::Local);
        if !has_arguments && kernel.gpu.dynamic_variable_bytes == 0 {
            return Ok(());
        }
        let (entry, all) = (entry.handle.0, self.description.most_local_bytes.cast_signed());
        // SAFETY: the function is of a loaded module.
        unsafe {
            let fixed: i32 =
                cuda_get!(cuFuncGetAttribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, entry))?;
            cuda!(cuFuncSetAttribute(
                entry,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                all - fixed
            ))
        }
    }

    fn fill_variable_table(
        &self,
        current: &CurrentContext,
        handle: ModuleHandle,
        owner: &Self,
    ) -> Result<(), Error> {
        owner.load(current)?;
        let references = &self.program.variable_references;
        let mut table = vec![0; references.len()];
        for (offset, symbol) in references {
            table[*offset as usize / size_of::<u64>()] =
                variable(current, owner.loaded().handle, symbol)?;
        }
        let (target, bytes) = (variable(current, handle, VARIABLE_TABLE)?, size_of_val(&*table));
        // SAFETY: the module's table has this size, and the copy has ended before `table` goes.
        unsafe {
            cuda!(cuMemcpyHtoDAsync_v2(target, table.as_ptr().cast(), bytes, null_mut()))?;
            cuda!(cuStreamSynchronize(null_mut()))
        }
    }
}

/// Gives shared memory all the storage that it divides with the L1 cache, if `kernel` has so much
/// for each work-item that few threads fit on a multiprocessor. Each further block then counts.
fn prefer_shared_memory(_: &CurrentContext, kernel: &Kernel, entry: Function) -> Result<(), Error> {
    const MANY_BYTES_FOR_AN_ITEM: u32 = 512;
    let group = kernel.required_group.or(kernel.geometry.group);
    let items = group.map_or(ROOMY_GROUP_ITEMS, |sides| sides.iter().product());
    if kernel.local_bytes / items.max(1) < MANY_BYTES_FOR_AN_ITEM {
        return Ok(());
    }
    let carveout = CUfunction_attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
    // SAFETY: the function is of a loaded module, and the value is a percentage.
    unsafe { cuda!(cuFuncSetAttribute(entry.handle.0, carveout, 100)) }
}

fn function(_: &CurrentContext, module: ModuleHandle, symbol: &str) -> Result<Function, Error> {
    let symbol = CString::new(symbol).unwrap_or_default();
    // SAFETY: the module is loaded, and the name is terminated.
    let handle = unsafe { cuda_get!(cuModuleGetFunction(module.0, symbol.as_ptr())) }?;
    Ok(Function { handle: Handle(handle) })
}

/// The address of a variable.
fn variable(_: &CurrentContext, module: ModuleHandle, symbol: &str) -> Result<u64, Error> {
    let symbol = CString::new(symbol).unwrap_or_default();
    // SAFETY: the module is loaded, the name is terminated, and the size need not be asked for.
    unsafe { cuda_get!(cuModuleGetGlobal_v2(null_mut(), module.0, symbol.as_ptr())) }
}

impl Module for GpuModule {
    fn program(&self) -> &Program {
        &self.program
    }

    fn is_ready(&self) -> bool {
        self.is_loaded() || self.loader.load_if_idle(self)
    }

    unsafe fn bind_variables(&self, owner: &Arc<dyn Module>) -> Result<(), Error> {
        self.owner.get_or_init(|| owner.clone());
        Ok(())
    }

    fn run_time(&self, _kernel: usize) -> RunTime {
        self.sampler.run_time()
    }

    fn choose_local_size(&self, kernel: usize, global_size: [u64; 3]) -> [u32; 3] {
        local_size::choose(&self.description.info, &self.program.kernels[kernel], global_size)
    }
}

impl Drop for GpuModule {
    fn drop(&mut self) {
        if let Some(loaded) = self.loaded.get() {
            self.loader.unload(loaded.handle);
        }
    }
}

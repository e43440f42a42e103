//! Programs that are loaded on a GPU: a CUDA module, compiled by the driver from PTX, and its entry
//! points.
//!
//! Each kernel has a general entry, and may have specialised entries for common launches. A
//! *block*, the OpenCL C closure that `enqueue_kernel` takes, has none. The program's dispatcher, a
//! persistent kernel, runs those.
//!
//! A GPU's `Description` is what was learnt of it before it was started. A `CurrentContext` is
//! proof that the CUDA context is current on this thread.

mod dispatcher;
mod local_size;

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUfunction_attribute, CUjit_option};
use sluice_abi::gpu::{DISPATCHER, INITIALISER, SpecialisedEntry};
use sluice_abi::program::{Executable, Program};
use sluice_device::{Error, Module};

use crate::Description;
use crate::context::{CurrentContext, Handle};
use crate::driver::{cuda, cuda_get};
pub(crate) use dispatcher::Dispatcher;

pub(crate) type ModuleHandle = Handle<sys::CUmod_st>;

pub(crate) struct GpuModule {
    description: &'static Description,
    handle: ModuleHandle,
    /// Called with the handle on drop. It has the module unloaded once the GPU is idle.
    unload: Box<dyn Fn(ModuleHandle) + Send + Sync>,
    program: Program,
    /// By kernel index. A block has no entry of its own.
    entries: Vec<Option<Function>>,
    /// By kernel index, then in the order of the kernel's specialised entries.
    specialised_entries: Vec<Vec<Function>>,
    /// Present if any kernel enqueues.
    dispatcher: Option<Dispatcher>,
}

/// An entry of a loaded module.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub handle: Handle<sys::CUfunc_st>,
    pub max_threads: u32,
    pub registers: u32,
    /// The memory that each thread needs, for arrays and for what does not fit in registers.
    pub private_bytes: u32,
}

impl GpuModule {
    /// Loading waits for running kernels.
    pub fn load(
        current: &CurrentContext,
        description: &'static Description,
        executable: &Executable,
        unload: impl Fn(ModuleHandle) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let program = &executable.program;

        let handle = load_ptx(current, &executable.code)?;
        let mut module = Self {
            description,
            handle,
            unload: Box::new(unload),
            program: program.clone(),
            entries: Vec::new(),
            specialised_entries: Vec::new(),
            dispatcher: None,
        };
        // Looking a function up also loads it, which a first launch would otherwise wait for.
        for kernel in &program.kernels {
            let entry = (!kernel.is_block).then(|| module.function(current, &kernel.symbol()));
            module.entries.push(entry.transpose()?);
            let symbols =
                kernel.gpu.specialised_entries.iter().map(|specialised| specialised.symbol(kernel));
            let found = symbols.map(|symbol| module.function(current, &symbol));
            module.specialised_entries.push(found.collect::<Result<_, _>>()?);
        }
        if program.kernels.iter().any(|kernel| kernel.enqueues) {
            let entry = module.function(current, DISPATCHER)?;
            module.dispatcher = Some(Dispatcher::new(current, description, program, entry)?);
        }
        // The initialiser is an entry that one thread must run before any of the program's kernels.
        if program.has_initialiser {
            let entry = module.function(current, INITIALISER)?.handle.0;
            let (stream, no_parameters) = (null_mut(), null_mut());
            // SAFETY: the entry takes no parameters, and has ended before anything can unload it.
            unsafe {
                cuda!(cuLaunchKernel(
                    entry,
                    1,
                    1,
                    1,
                    1,
                    1,
                    1,
                    0,
                    stream,
                    no_parameters,
                    null_mut()
                ))?;
                cuda!(cuStreamSynchronize(stream))?;
            }
        }
        Ok(module)
    }

    /// The module that a launch for this device names.
    pub fn of(module: &dyn Module) -> &Self {
        (module as &dyn std::any::Any).downcast_ref().expect("a GPU runs only its own modules")
    }

    pub fn entry(&self, kernel: usize) -> Function {
        self.entries[kernel].expect("the host launches no block")
    }

    pub fn specialised_entries(
        &self,
        kernel: usize,
    ) -> impl Iterator<Item = (SpecialisedEntry, Function)> {
        let described = self.program.kernels[kernel].gpu.specialised_entries.iter().copied();
        described.zip(self.specialised_entries[kernel].iter().copied())
    }

    pub fn multiprocessors(&self) -> u32 {
        self.description.info.compute_units
    }

    pub fn dispatcher(&self) -> Option<&Dispatcher> {
        self.dispatcher.as_ref()
    }

    fn function(&self, _: &CurrentContext, symbol: &str) -> Result<Function, Error> {
        let symbol = CString::new(symbol).unwrap_or_default();
        // SAFETY: the module is loaded, and the name is terminated.
        let handle = unsafe { cuda_get!(cuModuleGetFunction(self.handle.0, symbol.as_ptr())) }?;
        // SAFETY: the function was just found.
        let ask =
            |what| unsafe { cuda_get!(cuFuncGetAttribute(what, handle)) }.map(i32::cast_unsigned);
        Ok(Function {
            handle: Handle(handle),
            max_threads: ask(CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            registers: ask(CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            private_bytes: ask(CUfunction_attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
        })
    }
}

fn load_ptx(_: &CurrentContext, ptx: &[u8]) -> Result<ModuleHandle, Error> {
    let text = [ptx, b"\0"].concat();
    let mut log = [0u8; 4096];
    let mut options =
        [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast(), (log.len() - 1) as *mut c_void];
    let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
    // SAFETY: the text is terminated, and the options describe `log`.
    let loaded = unsafe { cuda_get!(cuModuleLoadDataEx(text.as_ptr().cast(), 2, options, values)) };
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
    loaded.map(Handle).map_err(|error| match log.trim() {
        "" => error,
        log => Error::OutOfResources(format!("{error}: {log}")),
    })
}

impl Module for GpuModule {
    fn program(&self) -> &Program {
        &self.program
    }

    fn max_group_items(&self, kernel: usize) -> u32 {
        self.entry(kernel).max_threads
    }

    /// Specialised entries assume that a launch's buffers do not overlap, so the caller must work
    /// out whether they do.
    fn exploits_no_aliasing(&self, kernel: usize) -> bool {
        !self.specialised_entries[kernel].is_empty()
    }

    fn choose_local_size(&self, kernel: usize, global_size: [u64; 3]) -> [u32; 3] {
        let info = &self.description.info;
        let must_divide = self.program.kernels[kernel].uniform_groups;
        local_size::choose(info, self.entry(kernel).max_threads, global_size, must_divide)
    }
}

impl Drop for GpuModule {
    fn drop(&mut self) {
        (self.unload)(self.handle);
    }
}

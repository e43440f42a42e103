//! Launching the *dispatcher*: a persistent kernel, compiled into each program that calls
//! `enqueue_kernel`, which runs all the descendants of a launch.
//!
//! It finds them in the launch's *store*, a region of device memory made of fixed-size records
//! called *cells*.
//!
//! A GPU's `Description` is what was learnt of it before it was started. `local_bytes` is the
//! dispatcher's dynamic shared memory, which serves as its children's `local` memory. A
//! `CurrentContext` is proof that the CUDA context is current on this thread.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys::{CUdevice_attribute, CUfunction_attribute};
use sluice_abi::gpu::{GPU_CELL_BYTES, GPU_DISPATCHER_LOCAL_BYTES, GPU_MAX_GROUP_ITEMS};
use sluice_abi::program::Program;
use sluice_device::Error;

use super::Function;
use crate::Description;
use crate::context::{CurrentContext, StreamHandle};
use crate::driver::{cuda, cuda_get};

/// Shared memory is taken from the cache, so only children with barriers get this much. It lets a
/// multiprocessor run more of their groups at once.
const AMPLE_LOCAL_BYTES: u32 = 99 << 10;

pub(crate) struct Dispatcher {
    pub description: &'static Description,
    /// The size of a cell, which has room for a child of any of the program's OpenCL C blocks.
    pub cell_bytes: u32,
    function: Function,
    local_bytes: u32,
}

impl Dispatcher {
    /// `function` is the dispatcher's entry in the module of `program`.
    pub fn new(
        _: &CurrentContext,
        description: &'static Description,
        program: &Program,
        function: Function,
    ) -> Result<Self, Error> {
        let blocks = || program.kernels.iter().filter(|kernel| kernel.is_block);
        let argument_bytes = blocks().map(|block| block.argument_bytes).max().unwrap_or(0);
        let has_barriers = blocks().any(|block| block.has_barriers);
        let wanted = if has_barriers { AMPLE_LOCAL_BYTES } else { GPU_DISPATCHER_LOCAL_BYTES };

        let available = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
        let allowed = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: both handles are the driver's.
        let local_bytes = unsafe {
            let available: i32 = cuda_get!(cuDeviceGetAttribute(available, description.handle))?;
            let bytes = available.min(wanted.cast_signed());
            cuda!(cuFuncSetAttribute(function.handle.0, allowed, bytes))?;
            bytes.cast_unsigned()
        };
        let cell_bytes = (GPU_CELL_BYTES + argument_bytes).next_multiple_of(16);
        Ok(Self { description, cell_bytes, function, local_bytes })
    }

    /// Launches it with a block on each multiprocessor. Blocks wait for each other, which only a
    /// cooperative launch makes safe, so a GPU without that gets a single block.
    ///
    /// # Safety
    /// `store` must be prepared for this launch, and it and the module must stay valid until the
    /// stream has reached this point.
    pub unsafe fn launch(
        &self,
        _: &CurrentContext,
        stream: StreamHandle,
        store: u64,
    ) -> Result<(), Error> {
        let mut parameters: [*const c_void; 2] =
            [(&raw const store).cast(), (&raw const self.local_bytes).cast()];
        let (function, parameters) = (self.function.handle.0, parameters.as_mut_ptr().cast());
        let (blocks, threads) = (self.description.info.compute_units, GPU_MAX_GROUP_ITEMS);
        let (bytes, stream) = (self.local_bytes, stream.0);
        // SAFETY: these are the dispatcher's parameters, and the driver copies them.
        unsafe {
            if self.description.has_cooperative_launch {
                cuda!(cuLaunchCooperativeKernel(
                    function, blocks, 1, 1, threads, 1, 1, bytes, stream, parameters
                ))
            } else {
                cuda!(cuLaunchKernel(
                    function,
                    1,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    bytes,
                    stream,
                    parameters,
                    null_mut()
                ))
            }
        }
    }
}

//! Entry points for shared virtual memory (SVM).
//!
//! `#[entry(clName)]` generates the C function. It checks handles, and converts the C arguments
//! into the types of the parameters, some of which stand for several arguments.
//!
//! A `Schedule` is a call's wait list and the place for its event. Its `enqueue` gives the closure
//! a request on the queue, `it`, whose methods check and enqueue one command. `on_svm` declares
//! that the command may write any host memory, so that a later write command does not copy its
//! source too early. `heap::copy` collects a `Vec`, and returns an error if memory has run out.

use std::ffi::c_void;
use std::sync::Arc;

use opencl_sys as cl;
use sluice_core::{Context, Error, Kernel, Queue, Result, require};
use sluice_icd_macros::entry;

use crate::ffi::{
    self, Pointer, Readable, Schedule, SvmCopy, SvmFill, SvmFreeList, SvmRanges, Value,
};
use crate::heap;

#[entry(allocate_with_code)]
fn allocate(context: Arc<Context>, flags: u64, size: usize, alignment: u32) -> Result<Pointer> {
    context.allocate_svm(flags, size as u64, alignment).map(Pointer)
}

/// `clSVMAlloc`, which has no error code.
pub unsafe extern "C" fn allocate_or_null(
    context: *mut c_void,
    flags: u64,
    size: usize,
    alignment: u32,
) -> *mut c_void {
    // SAFETY: these are the application's arguments.
    unsafe { allocate_with_code(context, flags, size, alignment, std::ptr::null_mut()) }
}

#[entry(free_with_code)]
fn free(context: Arc<Context>, Pointer(address): Pointer) -> Result<()> {
    context.free_svm(address);
    Ok(())
}

/// `clSVMFree`, which has no error code.
pub unsafe extern "C" fn free_quietly(context: *mut c_void, pointer: *mut c_void) {
    // SAFETY: these are the application's arguments.
    unsafe { free_with_code(context, pointer) };
}

#[entry(clEnqueueSVMFree)]
fn enqueue_free(queue: Arc<Queue>, list: SvmFreeList, when: Schedule) -> Result<()> {
    when.enqueue(queue.clone(), cl::CL_COMMAND_SVM_FREE, |it| {
        let it = it.on_svm();
        Ok(if list.has_function() {
            it.free_svm_with(move || list.call(ffi::handle_of(&*queue)))
        } else {
            it.free_svm(list.addresses)
        })
    })
}

#[entry(clEnqueueSVMMemcpy)]
fn copy(
    queue: Arc<Queue>,
    is_blocking: bool,
    SvmCopy { to, from }: SvmCopy,
    when: Schedule,
) -> Result<()> {
    when.blocking(is_blocking)
        .enqueue(queue, cl::CL_COMMAND_SVM_MEMCPY, |it| it.on_svm().copy_svm(from, to))
}

#[entry(clEnqueueSVMMemFill)]
fn fill(queue: Arc<Queue>, SvmFill(to, pattern): SvmFill, when: Schedule) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_SVM_MEMFILL, |it| it.on_svm().fill_svm(to, pattern.bytes()))
}

#[entry(clEnqueueSVMMap)]
fn map(
    queue: Arc<Queue>,
    is_blocking: bool,
    flags: u64,
    Pointer(address): Pointer,
    size: usize,
    when: Schedule,
) -> Result<()> {
    let mut is_open = false;
    let result = when.blocking(is_blocking).enqueue(queue.clone(), cl::CL_COMMAND_SVM_MAP, |it| {
        it.on_svm().map_svm(flags, address, size as u64).inspect(|_| is_open = true)
    });
    // After a failed wait the application will not unmap.
    if is_open && result.is_err() {
        queue.context().forget_svm_mapping(address);
    }
    result
}

#[entry(clEnqueueSVMUnmap)]
fn unmap(queue: Arc<Queue>, Pointer(address): Pointer, when: Schedule) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_SVM_UNMAP, |it| it.on_svm().unmap_svm(address))
}

#[entry(clEnqueueSVMMigrateMem)]
fn migrate(
    queue: Arc<Queue>,
    SvmRanges(ranges): SvmRanges,
    flags: u64,
    when: Schedule,
) -> Result<()> {
    when.enqueue(queue, cl::CL_COMMAND_SVM_MIGRATE_MEM, |it| {
        it.on_svm().migrate_svm(&ranges, flags)
    })
}

#[entry(clSetKernelArgSVMPointer)]
fn set_argument(kernel: Arc<Kernel>, index: u32, pointer: Option<Readable>) -> Result<()> {
    kernel.set_svm(index, pointer.map(|Readable(address)| address))
}

#[entry(clSetKernelExecInfo)]
fn set_info(kernel: Arc<Kernel>, name: u32, value: Value) -> Result<()> {
    let bytes = |size| value.bytes(size).map_err(|_| Error::InvalidValue);
    match name {
        cl::CL_KERNEL_EXEC_INFO_SVM_PTRS => {
            let list = if value.size == 0 { &[] } else { bytes(value.size)? };
            let (pointers, rest) = list.as_chunks();
            require(rest.is_empty(), Error::InvalidValue)?;
            kernel.set_indirect_svm(heap::copy(pointers.iter().copied().map(u64::from_ne_bytes))?);
            Ok(())
        }
        cl::CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => {
            // The flag only declares that the kernel may use any host memory. A device that allows
            // this allows it for every kernel, so nothing is stored.
            let is_wanted = bytes(size_of::<cl::cl_bool>())?.iter().any(|&byte| byte != 0);
            let is_possible = kernel.program().context().has_fine_grained_svm();
            require(is_possible || !is_wanted, Error::InvalidOperation)
        }
        _ => Err(Error::InvalidValue),
    }
}

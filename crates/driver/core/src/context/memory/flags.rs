//! The rules for `cl_mem_flags`.

use opencl_sys::{
    CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR, CL_MEM_HOST_NO_ACCESS, CL_MEM_HOST_READ_ONLY,
    CL_MEM_HOST_WRITE_ONLY, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR,
    CL_MEM_WRITE_ONLY,
};

use crate::{Error, Result, require};

const KERNEL_ACCESS: u64 = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: u64 = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: u64 = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

/// Checks the flags for a new buffer, and applies the default.
pub fn of_buffer(flags: u64) -> Result<u64> {
    // Every flag is one that the specification defines.
    require(flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER) == 0, Error::InvalidValue)?;
    // The flags for access by kernels exclude each other.
    require((flags & KERNEL_ACCESS).count_ones() <= 1, Error::InvalidValue)?;
    // So do those for access by the host.
    require((flags & HOST_ACCESS).count_ones() <= 1, Error::InvalidValue)?;
    // To use the host's memory excludes allocating it and copying it.
    if flags & CL_MEM_USE_HOST_PTR != 0 {
        require(flags & HOST_POINTER == CL_MEM_USE_HOST_PTR, Error::InvalidValue)?;
    }
    Ok(if flags == 0 { CL_MEM_READ_WRITE } else { flags })
}

/// Checks the flags for a view of another object (a sub-buffer, or an image over a buffer or an
/// image), and adds those that it inherits.
pub fn of_view(flags: u64, parent: u64) -> Result<u64> {
    of_buffer(flags)?;
    let own_or_inherited = |group| if flags & group == 0 { parent & group } else { flags & group };
    let (kernel, host) = (own_or_inherited(KERNEL_ACCESS), own_or_inherited(HOST_ACCESS));
    // The flags about the host pointer can only be inherited.
    require(flags & HOST_POINTER == 0, Error::InvalidValue)?;
    // A view allows kernels no more than its parent does.
    require(
        [0, CL_MEM_READ_WRITE, kernel].contains(&(parent & KERNEL_ACCESS)),
        Error::InvalidValue,
    )?;
    // It allows the host no more either.
    let is_within = [0, host].contains(&(parent & HOST_ACCESS)) || host == CL_MEM_HOST_NO_ACCESS;
    require(is_within, Error::InvalidValue)?;
    Ok(kernel | host | parent & HOST_POINTER)
}

/// Whether the flags say at most how kernels may use some memory.
pub fn is_kernel_access(flags: u64) -> bool {
    flags & !KERNEL_ACCESS == 0 && flags.count_ones() <= 1
}

/// Whether the host may use an object in this way.
pub fn let_host(flags: u64, reads: bool, writes: bool) -> bool {
    match flags & HOST_ACCESS {
        0 => true,
        CL_MEM_HOST_READ_ONLY => !writes,
        CL_MEM_HOST_WRITE_ONLY => !reads,
        _ => false,
    }
}

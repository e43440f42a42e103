//! Entry points for kernel objects: making them, setting their arguments, and queries.
//!
//! `#[entry(clName)]` generates the C function. It checks handles, and converts the C arguments
//! into the types of the parameters, some of which stand for several arguments.
//!
//! A kernel's *description* is what the compiler recorded of it. Its `width` is the number of
//! work-items that run side by side: the vector width on a CPU, and a warp on a GPU.

use std::sync::Arc;

use opencl_sys as cl;
use sluice_abi::program::ArgumentKind;
use sluice_core::{Device, Error, Kernel, Mem, Program, Queue, Result, Sampler, require};
use sluice_icd_macros::entry;

use crate::ffi::{self, Answer, OutList, Query, Text, Value};

#[entry(clCreateKernel)]
fn create(program: Arc<Program>, Text(name): Text) -> Result<Arc<Kernel>> {
    Kernel::new(&program, &name.ok_or(Error::InvalidValue)?)
}

#[entry(clCreateKernelsInProgram)]
fn create_all(program: Arc<Program>, out: OutList) -> Result<()> {
    let kernels = Kernel::all_in(&program)?;
    out.require_room(kernels.len())?;
    out.fill(kernels.into_iter().map(ffi::retain));
    Ok(())
}

#[entry(clCloneKernel)]
fn duplicate(kernel: Arc<Kernel>) -> Result<Arc<Kernel>> {
    Ok(kernel.duplicate())
}

#[entry(clSetKernelArg)]
fn set_argument(kernel: Arc<Kernel>, index: u32, value: Value) -> Result<()> {
    let parameter = kernel.parameter(index)?;
    // The handle that the value holds.
    macro_rules! handle {
        ($type:ty) => {
            // SAFETY: it is read only for a parameter whose kind takes a handle.
            unsafe { value.handle::<$type>() }
        };
    }
    match parameter.kind {
        ArgumentKind::Value => kernel.set_value(index, value.bytes(parameter.size as usize)?),
        ArgumentKind::Global { .. } | ArgumentKind::Constant => {
            kernel.set_buffer(index, handle!(Option<Arc<Mem>>)?.as_ref())
        }
        ArgumentKind::Local => {
            // A `local` argument has a size, and no value.
            require(value.is_null(), Error::InvalidArgValue)?;
            kernel.set_local(index, value.size as u64)
        }
        ArgumentKind::Image(wanted) => kernel.set_image(index, wanted, &handle!(Arc<Mem>)?),
        ArgumentKind::Pipe(_) => kernel.set_pipe(index, &handle!(Arc<Mem>)?),
        ArgumentKind::Sampler => kernel.set_sampler(index, &*handle!(Arc<Sampler>)?),
        ArgumentKind::Queue => match handle!(Arc<Queue>) {
            Err(Error::InvalidCommandQueue) => Err(Error::InvalidDeviceQueue),
            queue => kernel.set_queue(index, &*queue?),
        },
    }
}

#[entry(clGetKernelInfo)]
fn info(kernel: Arc<Kernel>, query: Query) -> Result<()> {
    let description = kernel.description();
    match query.name {
        cl::CL_KERNEL_FUNCTION_NAME => query.text(&description.name),
        cl::CL_KERNEL_NUM_ARGS => query.uint(description.arguments.len() as u32),
        cl::CL_KERNEL_REFERENCE_COUNT => query.uint(ffi::references(&*kernel)),
        cl::CL_KERNEL_CONTEXT => query.handle(&**kernel.program().context()),
        cl::CL_KERNEL_PROGRAM => query.handle(&**kernel.program()),
        // Only a program with source reports them.
        cl::CL_KERNEL_ATTRIBUTES => {
            query.text(kernel.program().source().map_or("", |_| &description.attributes))
        }
        _ => Err(Error::InvalidValue),
    }
}

#[entry(clGetKernelArgInfo)]
fn argument_info(kernel: Arc<Kernel>, index: u32, query: Query) -> Result<()> {
    let parameter = kernel.parameter(index)?;
    let qualifier = |word| match word {
        "const" => cl::CL_KERNEL_ARG_TYPE_CONST,
        "restrict" => cl::CL_KERNEL_ARG_TYPE_RESTRICT,
        "volatile" => cl::CL_KERNEL_ARG_TYPE_VOLATILE,
        "pipe" => cl::CL_KERNEL_ARG_TYPE_PIPE,
        _ => cl::CL_KERNEL_ARG_TYPE_NONE,
    };
    match query.name {
        cl::CL_KERNEL_ARG_ADDRESS_QUALIFIER => query.uint(match parameter.kind {
            ArgumentKind::Global { .. } | ArgumentKind::Image(_) | ArgumentKind::Pipe(_) => {
                cl::CL_KERNEL_ARG_ADDRESS_GLOBAL
            }
            ArgumentKind::Constant => cl::CL_KERNEL_ARG_ADDRESS_CONSTANT,
            ArgumentKind::Local => cl::CL_KERNEL_ARG_ADDRESS_LOCAL,
            ArgumentKind::Value | ArgumentKind::Sampler | ArgumentKind::Queue => {
                cl::CL_KERNEL_ARG_ADDRESS_PRIVATE
            }
        }),
        cl::CL_KERNEL_ARG_ACCESS_QUALIFIER => query.uint(match parameter.kind {
            ArgumentKind::Image(image) => image.access as u32,
            ArgumentKind::Pipe(access) => access as u32,
            _ => cl::CL_KERNEL_ARG_ACCESS_NONE,
        }),
        cl::CL_KERNEL_ARG_TYPE_NAME => query.text(&parameter.type_name),
        // This is a 64-bit field, though the constants of `opencl_sys` are narrower.
        cl::CL_KERNEL_ARG_TYPE_QUALIFIER => {
            let words = parameter.qualifiers.split(' ');
            query.ulong(words.fold(0, |bits, word| bits | u64::from(qualifier(word))))
        }
        cl::CL_KERNEL_ARG_NAME => query.text(&parameter.name),
        _ => Err(Error::InvalidValue),
    }
}

#[entry(clGetKernelWorkGroupInfo)]
fn group_info(kernel: Arc<Kernel>, device: Option<Arc<Device>>, query: Query) -> Result<()> {
    let device = device.map_or_else(|| kernel.only_device().cloned(), Ok)?;
    let (description, max_group_items) = kernel.on_device(&device)?;
    match query.name {
        cl::CL_KERNEL_WORK_GROUP_SIZE => query.size(max_group_items),
        cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
            query.array(&description.required_group.unwrap_or_default().map(|size| size as usize))
        }
        cl::CL_KERNEL_LOCAL_MEM_SIZE => query
            .ulong(kernel.local_argument_bytes().saturating_add(description.local_bytes.into())),
        cl::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
            query.size(max_group_items.min(description.width.into()))
        }
        cl::CL_KERNEL_PRIVATE_MEM_SIZE => query.ulong(description.private_bytes),
        _ => Err(Error::InvalidValue),
    }
}

/// A sub-group has as many work-items as the kernel's *width*, which is its vector width on a CPU
/// and a warp on a GPU. The shape of the work-group makes no difference.
#[entry(clGetKernelSubGroupInfo)]
fn sub_group_info(
    kernel: Arc<Kernel>,
    device: Option<Arc<Device>>,
    name: u32,
    input: Value,
    answer: Answer,
) -> Result<()> {
    let device = device.map_or_else(|| kernel.only_device().cloned(), Ok)?;
    let (description, max_group_items) = kernel.on_device(&device)?;
    let (query, width) = (answer.to(name), u64::from(description.width));
    let items = || Ok(input.sizes(3)?.into_iter().fold(1, usize::saturating_mul) as u64);
    match name {
        cl::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => items().and_then(|_| query.size(width)),
        cl::CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => query.size(items()?.div_ceil(width)),
        cl::CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            // The size must give whole sub-groups, and is all zeros if none does.
            let items = (input.sizes(1)?[0] as u64).saturating_mul(width);
            let size = description.required_group.map_or([items, 1, 1], |it| it.map(u64::from));
            let size = &size[..query.room_for_sizes().clamp(1, 3)];
            let fits = (1..=max_group_items).contains(&items) && items == size.iter().product();
            query.array(&Vec::from_iter(size.iter().map(|&it| if fits { it as usize } else { 0 })))
        }
        cl::CL_KERNEL_MAX_NUM_SUB_GROUPS => query.size(max_group_items.div_ceil(width)),
        // OpenCL C has no attribute for it.
        cl::CL_KERNEL_COMPILE_NUM_SUB_GROUPS => query.size(0),
        _ => Err(Error::InvalidValue),
    }
}

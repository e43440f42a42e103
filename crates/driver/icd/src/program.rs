//! Entry points for programs. Builds end before their call returns, even with a callback.
//!
//! `#[entry(clName)]` generates the C function. It checks handles, and converts the C arguments
//! into the types of the parameters, some of which stand for several arguments.
//!
//! `heap::require_room` fails unless there is memory for a few copies of that many bytes, which a
//! build makes. `notify` has another thread run a closure, a `Reservation` keeps that thread alive
//! until then, and `await_notifications` waits a limited time for the closure to return.
//! `Published` is a handle that is returned even if the call fails.

use std::sync::Arc;

use opencl_sys as cl;
use sluice_core::{Context, Device, Error, Program, Result, reserve_thread};
use sluice_icd_macros::entry;
use sluice_sched::{Reservation, await_notifications, notify};

use crate::ffi::{
    self, Binaries, Callback, Headers, List, OnObject, Published, Query, Source, Text,
};
use crate::heap;

#[entry(clCreateProgramWithSource)]
fn create_with_source(context: Arc<Context>, Source(source): Source) -> Result<Arc<Program>> {
    Ok(Program::from_source(context, source))
}

#[entry(clCreateProgramWithBinary)]
fn create_with_binary(
    context: Arc<Context>,
    Binaries(devices, binaries): Binaries,
) -> Result<Arc<Program>> {
    Program::from_binaries(context, &devices, binaries)
}

#[entry(clBuildProgram)]
fn build(
    program: Arc<Program>,
    devices: List<Arc<Device>>,
    options: Text,
    callback: Callback<OnObject>,
) -> Result<()> {
    heap::require_room(source_bytes(&program) + options.or_empty().len())?;
    BuildCallback::new(callback)?.announce(&program, program.build(&devices, options.or_empty()))
}

#[entry(clCompileProgram)]
fn compile(
    program: Arc<Program>,
    devices: List<Arc<Device>>,
    options: Text,
    Headers(headers): Headers,
    callback: Callback<OnObject>,
) -> Result<()> {
    let header_bytes: usize = headers.iter().map(|(_, header)| source_bytes(header)).sum();
    heap::require_room(source_bytes(&program) + header_bytes + options.or_empty().len())?;
    BuildCallback::new(callback)?
        .announce(&program, program.compile(&devices, options.or_empty(), &headers))
}

#[entry(clLinkProgram)]
fn link(
    context: Arc<Context>,
    devices: List<Arc<Device>>,
    options: Text,
    inputs: List<Arc<Program>>,
    callback: Callback<OnObject>,
) -> Result<Published> {
    let callback = BuildCallback::new(callback)?;
    let (program, result) = Program::link(context, &devices, options.or_empty(), &inputs)?;
    // The callback may release the program, so the application must hold it by then.
    let handle = ffi::retain(program.clone());
    Ok(Published(handle, callback.announce(&program, result)))
}

fn source_bytes(program: &Program) -> usize {
    program.source().map_or(0, <[u8]>::len)
}

/// A build's callback, if it has one, and the thread that will run it.
struct BuildCallback(Option<(Callback<OnObject>, Reservation)>);

impl BuildCallback {
    fn new(callback: Callback<OnObject>) -> Result<Self> {
        let thread = callback.is_given().then(reserve_thread).transpose()?;
        Ok(Self(thread.map(|thread| (callback, thread))))
    }

    /// If a build began, however it ended, has another thread call back, and waits briefly for
    /// that. Returns `result`.
    fn announce(self, program: &Arc<Program>, result: Result<()>) -> Result<()> {
        use Error::{BuildProgramFailure, CompileProgramFailure, LinkProgramFailure};
        if let Ok(()) | Err(BuildProgramFailure | CompileProgramFailure | LinkProgramFailure) =
            result
            && let Some((callback, thread)) = self.0
        {
            let program = program.clone();
            notify(move || {
                callback.call(ffi::handle_of(&*program));
                drop(thread);
            });
            await_notifications();
        }
        result
    }
}

#[entry(clGetProgramInfo)]
fn info(program: Arc<Program>, query: Query) -> Result<()> {
    match query.name {
        cl::CL_PROGRAM_REFERENCE_COUNT => query.uint(ffi::references(&*program)),
        cl::CL_PROGRAM_CONTEXT => query.handle(&**program.context()),
        cl::CL_PROGRAM_NUM_DEVICES => query.uint(program.devices().len() as u32),
        cl::CL_PROGRAM_DEVICES => query.handles(program.devices().iter().map(Arc::as_ref)),
        cl::CL_PROGRAM_SOURCE => query.text(program.source().unwrap_or_default()),
        cl::CL_PROGRAM_IL => query.array::<u8>(&[]),
        cl::CL_PROGRAM_BINARY_SIZES => {
            query.array(&Vec::from_iter(program.binaries().iter().map(Vec::len)))
        }
        // SAFETY: the value of this query is an array of pointers, to buffers of the sizes above.
        cl::CL_PROGRAM_BINARIES => unsafe { query.scatter(&program.binaries()) },
        cl::CL_PROGRAM_NUM_KERNELS => query.size(program.kernel_names()?.len() as u64),
        cl::CL_PROGRAM_KERNEL_NAMES => query.text(program.kernel_names()?.join(";")),
        cl::CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | cl::CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
            query.boolean(false)
        }
        _ => Err(Error::InvalidValue),
    }
}

#[entry(clGetProgramBuildInfo)]
fn build_info(program: Arc<Program>, device: Arc<Device>, query: Query) -> Result<()> {
    let build = program.build_for(&device)?;
    match query.name {
        cl::CL_PROGRAM_BUILD_STATUS => query.int(build.status as i32),
        cl::CL_PROGRAM_BUILD_OPTIONS => query.text(build.options),
        cl::CL_PROGRAM_BUILD_LOG => query.text(build.log),
        cl::CL_PROGRAM_BINARY_TYPE => {
            query.uint(build.binary.map_or(cl::CL_PROGRAM_BINARY_TYPE_NONE, |it| it.kind() as u32))
        }
        cl::CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => query.size(build.variable_bytes()),
        _ => Err(Error::InvalidValue),
    }
}

//! Entry points for pipes.
//!
//! `#[entry(clName)]` generates the C function. It checks handles, and converts the C arguments
//! into the types of the parameters, some of which stand for several arguments.

use std::sync::Arc;

use opencl_sys as cl;
use sluice_core::{Context, Error, Mem, MemKind, Result};
use sluice_icd_macros::entry;

use crate::ffi::{Properties, Query};

#[entry(clCreatePipe)]
fn create(
    context: Arc<Context>,
    flags: u64,
    packet_bytes: u32,
    capacity: u32,
    Properties(properties): Properties<isize>,
) -> Result<Arc<Mem>> {
    let properties = properties.into_iter().map(|word| word as u64).collect();
    Mem::pipe(context, properties, flags, packet_bytes, capacity)
}

#[entry(clGetPipeInfo)]
fn info(pipe: Arc<Mem>, query: Query) -> Result<()> {
    let &MemKind::Pipe { packet_bytes, capacity } = pipe.kind() else {
        return Err(Error::InvalidMemObject);
    };
    match query.name {
        cl::CL_PIPE_PACKET_SIZE => query.uint(packet_bytes),
        cl::CL_PIPE_MAX_PACKETS => query.uint(capacity),
        cl::CL_PIPE_PROPERTIES => query.array(pipe.properties()),
        _ => Err(Error::InvalidValue),
    }
}

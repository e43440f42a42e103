//! Entry points for buffers, and those that serve every memory object.
//!
//! `#[entry(clName)]` generates the C function. It checks handles, and converts the C arguments
//! into the types of the parameters, some of which stand for several arguments.

use std::sync::Arc;

use opencl_sys as cl;
use sluice_core::{Context, Error, Mem, MemKind, Result};
use sluice_icd_macros::entry;

use crate::ffi::{self, BufferContents, Callback, OnObject, Properties, Query, SubRegion};

#[entry(clCreateBuffer)]
fn create_buffer(
    context: Arc<Context>,
    flags: u64,
    BufferContents(size, host): BufferContents,
) -> Result<Arc<Mem>> {
    Mem::buffer(context, Vec::new(), flags, size, host)
}

#[entry(clCreateBufferWithProperties)]
fn create_buffer_with_properties(
    context: Arc<Context>,
    Properties(properties): Properties<u64>,
    flags: u64,
    BufferContents(size, host): BufferContents,
) -> Result<Arc<Mem>> {
    Mem::buffer(context, properties, flags, size, host)
}

#[entry(clCreateSubBuffer)]
fn create_sub_buffer(buffer: Arc<Mem>, flags: u64, SubRegion(part): SubRegion) -> Result<Arc<Mem>> {
    buffer.sub_buffer(flags, part.origin as u64, part.size as u64)
}

#[entry(clGetMemObjectInfo)]
fn info(mem: Arc<Mem>, query: Query) -> Result<()> {
    let (kind, parent) = match mem.kind() {
        MemKind::Buffer => (cl::CL_MEM_OBJECT_BUFFER, None),
        MemKind::SubBuffer { parent } => (cl::CL_MEM_OBJECT_BUFFER, Some(&**parent)),
        MemKind::Image(image) => (image.shape as u32, image.parent.as_deref()),
        MemKind::Pipe { .. } => (cl::CL_MEM_OBJECT_PIPE, None),
    };
    match query.name {
        cl::CL_MEM_TYPE => query.uint(kind),
        cl::CL_MEM_FLAGS => query.ulong(mem.flags()),
        cl::CL_MEM_SIZE => query.size(mem.size()),
        cl::CL_MEM_HOST_PTR => query.size(mem.host_address().unwrap_or(0)),
        cl::CL_MEM_MAP_COUNT => query.uint(mem.map_count() as u32),
        cl::CL_MEM_REFERENCE_COUNT => query.uint(ffi::references(&*mem)),
        cl::CL_MEM_CONTEXT => query.handle(&**mem.context()),
        cl::CL_MEM_ASSOCIATED_MEMOBJECT => query.handle_or_null(parent),
        cl::CL_MEM_OFFSET => query.size(mem.origin()),
        cl::CL_MEM_USES_SVM_POINTER => query.boolean(mem.uses_svm()),
        cl::CL_MEM_PROPERTIES => query.array(mem.properties()),
        _ => Err(Error::InvalidValue),
    }
}

#[entry(clSetMemObjectDestructorCallback)]
fn on_destruction(mem: Arc<Mem>, callback: Callback<OnObject>) -> Result<()> {
    let (callback, handle) = (callback.required()?, ffi::handle_of(&*mem));
    mem.on_destruction(move || callback.call(handle))
}

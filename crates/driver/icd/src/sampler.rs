//! Entry points for samplers.
//!
//! `#[entry(clName)]` generates the C function. It checks handles, and converts the C arguments
//! into the types of the parameters, some of which stand for several arguments.

use std::sync::Arc;

use opencl_sys as cl;
use sluice_core::{Context, Error, Result, Sampler};
use sluice_icd_macros::entry;

use crate::ffi::{self, Properties, Query};

#[entry(clCreateSampler)]
fn create(
    context: Arc<Context>,
    is_normalised: bool,
    addressing: u32,
    filter: u32,
) -> Result<Arc<Sampler>> {
    Sampler::new(context, is_normalised, addressing, filter).map(Arc::new)
}

#[entry(clCreateSamplerWithProperties)]
fn create_with_properties(
    context: Arc<Context>,
    Properties(properties): Properties<u64>,
) -> Result<Arc<Sampler>> {
    Sampler::with_properties(context, properties).map(Arc::new)
}

#[entry(clGetSamplerInfo)]
fn info(sampler: Arc<Sampler>, query: Query) -> Result<()> {
    match query.name {
        cl::CL_SAMPLER_REFERENCE_COUNT => query.uint(ffi::references(&*sampler)),
        cl::CL_SAMPLER_CONTEXT => query.handle(&*sampler.context),
        cl::CL_SAMPLER_NORMALIZED_COORDS => query.boolean(sampler.is_normalised),
        cl::CL_SAMPLER_ADDRESSING_MODE => query.uint(sampler.addressing),
        cl::CL_SAMPLER_FILTER_MODE => query.uint(sampler.filter),
        cl::CL_SAMPLER_PROPERTIES => query.array(&sampler.properties),
        _ => Err(Error::InvalidValue),
    }
}

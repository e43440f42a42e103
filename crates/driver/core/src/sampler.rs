//! Sampler objects: their validation, and the bit field that a kernel gets for a `sampler_t`.

use std::sync::Arc;

use opencl_sys::{
    CL_ADDRESS_CLAMP, CL_ADDRESS_MIRRORED_REPEAT, CL_ADDRESS_NONE, CL_FILTER_LINEAR,
    CL_FILTER_NEAREST, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE,
    CL_SAMPLER_NORMALIZED_COORDS,
};

use crate::{Context, Error, Header, Result, require};

/// A `cl_sampler`.
#[repr(C)]
pub struct Sampler {
    /// Its handle.
    pub header: Header,
    /// Its context.
    pub context: Arc<Context>,
    /// Whether coordinates run from 0 to 1.
    pub is_normalised: bool,
    /// Its `cl_addressing_mode`.
    pub addressing: u32,
    /// Its `cl_filter_mode`.
    pub filter: u32,
    /// The list of properties that it was made with.
    pub properties: Vec<u64>,
}

impl Sampler {
    /// Makes a sampler from its three settings.
    pub fn new(
        context: Arc<Context>,
        is_normalised: bool,
        addressing: u32,
        filter: u32,
    ) -> Result<Self> {
        // The addressing mode is one that the specification defines.
        let modes = CL_ADDRESS_NONE..=CL_ADDRESS_MIRRORED_REPEAT;
        require(modes.contains(&addressing), Error::InvalidValue)?;
        // So is the filter mode.
        require((CL_FILTER_NEAREST..=CL_FILTER_LINEAR).contains(&filter), Error::InvalidValue)?;
        let (header, properties) = Default::default();
        Ok(Self { header, context, is_normalised, addressing, filter, properties })
    }

    /// Makes a sampler from a list that names each setting at most once.
    pub fn with_properties(context: Arc<Context>, properties: Vec<u64>) -> Result<Self> {
        let (mut is_normalised, mut addressing, mut filter) = (None, None, None);
        for pair in properties.as_chunks::<2>().0 {
            let [name, value] = pair.map(|word| u32::try_from(word).unwrap_or(u32::MAX));
            let setting = match name {
                CL_SAMPLER_NORMALIZED_COORDS if value <= 1 => &mut is_normalised,
                CL_SAMPLER_ADDRESSING_MODE => &mut addressing,
                CL_SAMPLER_FILTER_MODE => &mut filter,
                _ => return Err(Error::InvalidValue),
            };
            // No name is given twice.
            require(setting.replace(value).is_none(), Error::InvalidValue)?;
        }
        let (addressing, filter) =
            (addressing.unwrap_or(CL_ADDRESS_CLAMP), filter.unwrap_or(CL_FILTER_NEAREST));
        Ok(Self { properties, ..Self::new(context, is_normalised != Some(0), addressing, filter)? })
    }

    /// Its value in a kernel, as OpenCL C's `CLK_` constants would make it.
    pub(crate) fn bits(&self) -> u64 {
        let addressing = (self.addressing - CL_ADDRESS_NONE) << 1;
        let filter = 0x10 << (self.filter - CL_FILTER_NEAREST);
        (u32::from(self.is_normalised) | addressing | filter).into()
    }
}

//! Describes an image to kernels, through a small hidden buffer whose address is the argument.

use std::sync::Arc;

use opencl_sys::CL_MEM_COPY_HOST_PTR;
use sluice_abi::image::{self as abi, IMAGE_HAS_TEXTURES};
use sluice_device::{Pixels, Region, Textures};

use super::format::linear_from_srgb;
use crate::index::MemoryIndex;
use crate::{HostAddress, Mem, Result};

/// What a launch needs of an image in one memory.
#[derive(Clone)]
pub(crate) struct Descriptor {
    /// It holds an [`abi::Image`], and gets to that memory as any buffer does.
    pub buffer: Arc<Mem>,
    /// The [format](abi::Image::format) there.
    pub format: u32,
    /// What its texture objects belong to, if it has any.
    pub textures: Option<Arc<dyn Textures>>,
}

impl Mem {
    /// Describes this image to a kernel in `memory`. If it `is_filtered`, it gets texture objects
    /// where the device can make them.
    pub(crate) fn image_descriptor(
        &self,
        memory: MemoryIndex,
        is_filtered: bool,
    ) -> Result<Descriptor> {
        let image = self.as_image()?;
        let place = &image.descriptors[memory][usize::from(is_filtered)];
        if let Some(made) = place.get() {
            return Ok(made.clone());
        }
        let (context, [row_pitch, slice_pitch]) = (self.context().clone(), image.strides);
        let region =
            Region { row_pitch, slice_pitch, ..self.storage.region(memory, self.range.start)? };
        let (mut format, mut textures) = (image.format.packed(), None);
        if is_filtered && !image.format.is_srgb() {
            let (shape, extent, version) = (image.shape, image.extent, self.storage.version());
            let pixels = Pixels { shape, format, region, extent, version };
            textures = context.memories[memory].backend.textures(pixels);
            format |= if textures.is_some() { IMAGE_HAS_TEXTURES } else { 0 };
        }
        let described = abi::Image {
            address: region.address,
            row_pitch,
            slice_pitch,
            size: image.extent.map(|size| size as i32),
            format,
            textures: textures.as_ref().map_or([0; 4], |textures| textures.handles()),
        };
        let mut bytes = bytemuck::bytes_of(&described).to_vec();
        // Kernels convert an sRGB channel through a table that follows the descriptor.
        if image.format.is_srgb() {
            bytes.extend((0..=u8::MAX).map(linear_from_srgb).flat_map(f32::to_ne_bytes));
        }
        let (start, size) = (bytes.as_ptr().expose_provenance() as u64, bytes.len() as u64);
        // SAFETY: the vector has this length, and is copied before `buffer` returns.
        let host = HostAddress::new(start).map(|start| unsafe { start.bytes(size) });
        let buffer = Self::buffer(context, Vec::new(), CL_MEM_COPY_HOST_PTR, size, host)?;
        Ok(sluice_os::fill_once(place, || Descriptor { buffer, format, textures }).clone())
    }
}

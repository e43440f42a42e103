//! Texture objects, through which the GPU's texture units apply the linear filter to an image.
//!
//! An image's pixels are rows in ordinary memory. The units read those in place if the image is 2D
//! and well aligned. Otherwise they need a CUDA *array*, which has a layout of the hardware's own.
//! That is a cache: before a launch uses it, it is copied afresh if the pixels may have changed.
//!
//! A `CurrentContext` is proof that the CUDA context is current on this thread. A *fence* is
//! a job's position on a stream.

use std::ptr::{null, null_mut};
use std::sync::Mutex;

use cudarc::driver::sys::{self, CUaddress_mode, CUarray_format, CUfilter_mode, CUresourcetype};
use sluice_abi::image::Shape;
use sluice_device::{Error, Pixels, Region, Textures};
use sluice_os::lock;
use sluice_sched::Fence;

use crate::context::{CurrentContext, Handle, StreamHandle};
use crate::copy;
use crate::driver::{cuda, cuda_get};

/// What every GPU asks of the address and the row pitch of pixels that it reads in place.
const ADDRESS_ALIGN: u64 = 512;
const PITCH_ALIGN: u64 = 32;
const MOST_PITCH: u64 = (1 << 21) - PITCH_ALIGN;

/// The addressing of each of an image's objects, and whether it takes normalised coordinates.
const MODES: [(CUaddress_mode, bool); 4] = [
    (CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP, false),
    (CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER, false),
    (CUaddress_mode::CU_TR_ADDRESS_MODE_WRAP, true),
    (CUaddress_mode::CU_TR_ADDRESS_MODE_MIRROR, true),
];

/// A pixel, as the driver describes it.
pub(crate) struct Layout {
    channel: CUarray_format,
    channels: u32,
}

impl Layout {
    /// `None` for an image of one dimension, or of integers that are not unsigned and normalised.
    /// Signed ones span twice the range, over which the units' 8-bit weights miss the conformance
    /// tests' bound.
    pub fn of(pixels: &Pixels) -> Option<Self> {
        use CUarray_format::*;
        let [pixel_bytes, channel_bytes, _, data_type] = pixels.format.to_le_bytes();
        // These are the low bytes of `CL_UNORM_INT8`, `CL_UNORM_INT16` and so on.
        let channel = match data_type {
            0xD2 => CU_AD_FORMAT_UNSIGNED_INT8,
            0xD3 => CU_AD_FORMAT_UNSIGNED_INT16,
            0xDD => CU_AD_FORMAT_HALF,
            0xDE => CU_AD_FORMAT_FLOAT,
            _ => return None,
        };
        matches!(pixels.shape, Shape::Image2d | Shape::Image2dArray | Shape::Image3d)
            .then_some(Self { channel, channels: (pixel_bytes / channel_bytes).into() })
    }
}

/// What the driver holds for one image. Unused handles are 0 or null.
#[derive(Clone, Copy)]
pub(crate) struct Objects {
    handles: [u64; 4],
    array: Handle<sys::CUarray_st>,
    /// The size of the array's pixels.
    pub array_bytes: u64,
}

impl Objects {
    pub fn new(current: &CurrentContext, layout: &Layout, pixels: &Pixels) -> Result<Self, Error> {
        let mut objects = Self { handles: [0; 4], array: Handle(null_mut()), array_bytes: 0 };
        let created = objects.create(current, layout, pixels);
        created.inspect_err(|_| objects.destroy(current)).map(|()| objects)
    }

    fn create(
        &mut self,
        _: &CurrentContext,
        layout: &Layout,
        pixels: &Pixels,
    ) -> Result<(), Error> {
        let (&Layout { channel, channels }, Region { address, row_pitch, .. }) =
            (layout, pixels.region);
        let [width, height, depth] = pixels.extent.map(|side| side as usize);
        // SAFETY: zero is a valid value of each field.
        let mut resource: sys::CUDA_RESOURCE_DESC = unsafe { std::mem::zeroed() };
        if pixels.shape == Shape::Image2d
            && address.is_multiple_of(ADDRESS_ALIGN)
            && row_pitch.is_multiple_of(PITCH_ALIGN)
            && row_pitch <= MOST_PITCH
        {
            resource.resType = CUresourcetype::CU_RESOURCE_TYPE_PITCH2D;
            resource.res.pitch2D = sys::CUDA_RESOURCE_DESC_st__bindgen_ty_1__bindgen_ty_4 {
                devPtr: address,
                format: channel,
                numChannels: channels,
                width,
                height,
                pitchInBytes: row_pitch as usize,
            };
        } else {
            let array = sys::CUDA_ARRAY3D_DESCRIPTOR {
                Width: width,
                Height: height,
                Depth: if pixels.shape == Shape::Image2d { 0 } else { depth },
                Format: channel,
                NumChannels: channels,
                Flags: if pixels.shape == Shape::Image2dArray {
                    sys::CUDA_ARRAY3D_LAYERED
                } else {
                    0
                },
            };
            // SAFETY: the driver copies the description.
            self.array = Handle(unsafe { cuda_get!(cuArray3DCreate_v2(&raw const array))? });
            self.array_bytes =
                pixels.extent.iter().product::<u64>() * u64::from(pixels.format as u8);
            resource.resType = CUresourcetype::CU_RESOURCE_TYPE_ARRAY;
            resource.res.array.hArray = self.array.0;
        }
        for (handle, (addressing, is_normalised)) in self.handles.iter_mut().zip(MODES) {
            // SAFETY: zero is each field's default, and the driver copies both descriptions.
            unsafe {
                let sampler = sys::CUDA_TEXTURE_DESC {
                    addressMode: [addressing; 3],
                    filterMode: CUfilter_mode::CU_TR_FILTER_MODE_LINEAR,
                    flags: if is_normalised { sys::CU_TRSF_NORMALIZED_COORDINATES } else { 0 },
                    ..std::mem::zeroed()
                };
                *handle =
                    cuda_get!(cuTexObjectCreate(&raw const resource, &raw const sampler, null()))?;
            }
        }
        Ok(())
    }

    /// Frees them. No launch is using them. This waits for running kernels.
    pub fn destroy(self, _: &CurrentContext) {
        // SAFETY: the handles are this image's, and the objects go before their array.
        unsafe {
            for handle in self.handles.into_iter().filter(|&handle| handle != 0) {
                let _ = cuda!(cuTexObjectDestroy(handle));
            }
            if !self.array.0.is_null() {
                let _ = cuda!(cuArrayDestroy(self.array.0));
            }
        }
    }
}

pub(crate) struct GpuTextures {
    /// Called on drop. It has the objects destroyed once the GPU is idle.
    discard: Box<dyn Fn(Objects) + Send + Sync>,
    objects: Objects,
    pixels: Pixels,
    /// The version of the pixels that the array holds, and the job before which it was copied.
    copied: Mutex<Option<(Option<u64>, Fence)>>,
}

impl GpuTextures {
    pub fn new(
        objects: Objects,
        pixels: Pixels,
        discard: impl Fn(Objects) + Send + Sync + 'static,
    ) -> Self {
        Self { discard: Box::new(discard), objects, pixels, copied: Mutex::default() }
    }

    /// Those that a launch for this device names.
    pub fn of(textures: &dyn Textures) -> &Self {
        (textures as &dyn std::any::Any).downcast_ref().expect("a GPU has only its own textures")
    }

    /// What a launch must follow, so as to find the array filled.
    pub fn fence(&self) -> Option<Fence> {
        lock(&self.copied).map(|(_, fence)| fence)
    }

    /// Whether there is an array, and it may lack the latest pixels.
    pub fn is_stale(&self) -> bool {
        let version = self.pixels.version.number();
        !self.objects.array.0.is_null()
            && lock(&self.copied).is_none_or(|(held, _)| held.is_none() || held != version)
    }

    /// Puts a copy of the pixels to the array on `stream`, ahead of the job that will be at `fence`.
    ///
    /// # Safety
    /// That job must keep the pixels valid, and follow all that writes them.
    pub unsafe fn refresh(
        &self,
        current: &CurrentContext,
        stream: StreamHandle,
        fence: Fence,
    ) -> Result<(), Error> {
        let Pixels { region, extent: [width, rows, slices], format, .. } = self.pixels;
        let (version, bytes) = (self.pixels.version.number(), width * u64::from(format as u8));
        // SAFETY: the array has the size of the pixels, for which the caller vouches.
        unsafe {
            copy::to_array(current, stream, region, self.objects.array.0, [bytes, rows, slices])?
        };
        *lock(&self.copied) = Some((version, fence));
        Ok(())
    }
}

impl Textures for GpuTextures {
    fn handles(&self) -> [u64; 4] {
        self.objects.handles
    }
}

impl Drop for GpuTextures {
    fn drop(&mut self) {
        (self.discard)(self.objects);
    }
}

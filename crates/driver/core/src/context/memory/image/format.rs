//! Image formats: which channel orders go with which data types, and how a fill colour is encoded.

use opencl_sys::*;

use crate::{Error, Result, require};

const BYTES: &[u32] = &[CL_UNORM_INT8, CL_SNORM_INT8, CL_SIGNED_INT8, CL_UNSIGNED_INT8];
/// The types that `read_imagef` reads.
const REALS: &[u32] =
    &[CL_UNORM_INT8, CL_UNORM_INT16, CL_SNORM_INT8, CL_SNORM_INT16, CL_HALF_FLOAT, CL_FLOAT];
const ALL: &[u32] = &[
    CL_UNORM_INT8,
    CL_UNORM_INT16,
    CL_SNORM_INT8,
    CL_SNORM_INT16,
    CL_SIGNED_INT8,
    CL_SIGNED_INT16,
    CL_SIGNED_INT32,
    CL_UNSIGNED_INT8,
    CL_UNSIGNED_INT16,
    CL_UNSIGNED_INT32,
    CL_HALF_FLOAT,
    CL_FLOAT,
];

/// Each channel order that kernels' image functions support, which component of a colour (0 to 3
/// for red, green, blue and alpha) each of its channels holds, and the data types that it can have.
const ORDERS: &[(u32, &[usize], &[u32])] = &[
    (CL_RGBA, &[0, 1, 2, 3], ALL),
    (CL_BGRA, &[2, 1, 0, 3], BYTES),
    (CL_ARGB, &[3, 0, 1, 2], BYTES),
    (CL_R, &[0], ALL),
    (CL_A, &[3], ALL),
    (CL_RG, &[0, 1], ALL),
    (CL_RA, &[0, 3], ALL),
    (CL_INTENSITY, &[0], REALS),
    (CL_LUMINANCE, &[0], REALS),
    (CL_DEPTH, &[0], &[CL_UNORM_INT16, CL_FLOAT]),
    (CL_sRGBA, &[0, 1, 2, 3], &[CL_UNORM_INT8]),
    (CL_sBGRA, &[2, 1, 0, 3], &[CL_UNORM_INT8]),
];

/// A `cl_image_format` that the devices support.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    order: u32,
    data_type: u32,
    components: &'static [usize],
}

impl Format {
    /// The format with this `cl_channel_order` and `cl_channel_type`.
    pub fn new(order: u32, data_type: u32) -> Result<Self> {
        let is_named = (CL_R..=CL_ABGR).contains(&order)
            && (CL_SNORM_INT8..=CL_UNORM_INT_101010_2).contains(&data_type);
        require(is_named, Error::InvalidImageFormatDescriptor)?;
        let found = Self::all().find(|format| format.codes() == [order, data_type]);
        found.ok_or(Error::ImageFormatNotSupported)
    }

    pub(super) fn all() -> impl Iterator<Item = Self> {
        ORDERS.iter().flat_map(|&(order, components, types)| {
            types.iter().map(move |&data_type| Self { order, data_type, components })
        })
    }

    /// Its `cl_channel_order` and `cl_channel_type`.
    pub fn codes(self) -> [u32; 2] {
        [self.order, self.data_type]
    }

    /// It as kernels see it: an [`Image::format`](sluice_abi::image::Image::format).
    pub(crate) fn packed(self) -> u32 {
        let sizes = [self.pixel_bytes() as u8, self.channel_bytes() as u8];
        u32::from_le_bytes([sizes[0], sizes[1], self.order as u8, self.data_type as u8])
    }

    /// The size of a pixel.
    pub fn pixel_bytes(self) -> u64 {
        (self.components.len() * self.channel_bytes()) as u64
    }

    pub(super) fn channel_bytes(self) -> usize {
        match self.data_type {
            CL_SIGNED_INT32 | CL_UNSIGNED_INT32 | CL_FLOAT => 4,
            data_type if BYTES.contains(&data_type) => 1,
            _ => 2,
        }
    }

    /// Whether a colour is one depth, and not four components.
    pub fn is_depth(self) -> bool {
        self.order == CL_DEPTH
    }

    pub(super) fn is_srgb(self) -> bool {
        [CL_sRGBA, CL_sBGRA].contains(&self.order)
    }

    /// Whether an image of this format may be a view of one of `other`.
    pub(super) fn can_view(self, other: Self) -> bool {
        let plain = |order| {
            let aliases = [(CL_sRGBA, CL_RGBA), (CL_sBGRA, CL_BGRA), (CL_DEPTH, CL_R)];
            aliases.into_iter().find(|&(alias, _)| alias == order).map_or(order, |(_, plain)| plain)
        };
        self.data_type == other.data_type && plain(self.order) == plain(other.order)
    }

    /// The pixel for a colour, whose components are the bits of floats or integers as the type
    /// says.
    pub(crate) fn encode(self, colour: [u32; 4]) -> impl Iterator<Item = u8> {
        self.components.iter().flat_map(move |&component| {
            let channel = self.encode_channel(colour[component], self.is_srgb() && component < 3);
            channel.to_le_bytes().into_iter().take(self.channel_bytes())
        })
    }

    fn encode_channel(self, bits: u32, is_srgb: bool) -> u32 {
        let real = f32::from_bits(bits);
        let real = if is_srgb { srgb_from_linear(real.into()) as f32 } else { real };
        let unsigned_max = u32::MAX >> (32 - 8 * self.channel_bytes());
        let signed_max = (unsigned_max >> 1).cast_signed();
        let normalised = |least: f32, scale: f32| {
            ((real.clamp(least, 1.0) * scale).round_ties_even() as i32).cast_unsigned()
        };
        match self.data_type {
            CL_UNORM_INT8 | CL_UNORM_INT16 => normalised(0.0, unsigned_max as f32),
            CL_SNORM_INT8 | CL_SNORM_INT16 => normalised(-1.0, signed_max as f32),
            CL_UNSIGNED_INT8 | CL_UNSIGNED_INT16 => bits.min(unsigned_max),
            CL_SIGNED_INT8 | CL_SIGNED_INT16 => {
                bits.cast_signed().clamp(!signed_max, signed_max).cast_unsigned()
            }
            CL_HALF_FLOAT => half::f16::from_f32(real).to_bits().into(),
            _ => bits,
        }
    }
}

fn srgb_from_linear(value: f64) -> f64 {
    if value < 0.003_130_8 { 12.92 * value } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 }
}

/// The linear value of one byte of an sRGB pixel.
pub(super) fn linear_from_srgb(byte: u8) -> f32 {
    let value = f64::from(byte) / 255.0;
    (if value <= 0.040_45 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }) as f32
}

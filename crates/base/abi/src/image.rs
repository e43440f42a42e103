//! Images and samplers, as kernels see them. Pixels are in linear memory. A GPU's texture
//! units apply the linear filter, and all other sampling is in software.
//!
//! An image argument is the address of an [`Image`] in the device's memory, which never changes. A
//! sampler is the integer that OpenCL C's `CLK_` constants make. So both are plain 64-bit values,
//! which a block can capture and a child kernel can use.
//!
//! `c_layout!` declares constants and `repr(C)` structs both in Rust and for device code in OpenCL
//! C.

use serde::{Deserialize, Serialize};

c_layout! {
    constants {
        /// The bit of [`Image::format`] which says that the image has [`Image::textures`].
        pub const IMAGE_HAS_TEXTURES: u32 = 0x80;
    }

    /// Where an image's pixels are, and how to read them. For an sRGB image, 256 floats follow:
    /// the linear value of each byte.
    pub struct Image {
        /// The first pixel.
        pub address: u64,
        /// The bytes from one value of the second coordinate to the next.
        pub row_pitch: u64,
        /// The same for the third.
        pub slice_pitch: u64,
        /// How many values each coordinate has, an array's index included. Unused ones have 1.
        pub size: [i32; 3],
        /// Four bytes, from the lowest: the size of a pixel, the size of a channel, and the low
        /// bytes of the `cl_channel_order` and the `cl_channel_type`. It is one value so that the
        /// compiler can replace it with a constant. The lowest also has [`IMAGE_HAS_TEXTURES`].
        pub format: u32,
        /// A GPU's texture objects with the linear filter, for the addressing modes that clamp to
        /// the edge, clamp to the border, repeat, and repeat mirrored. The last two take normalised
        /// coordinates.
        pub textures: [u64; 4],
    }
}

/// The library's functions that take an [`Image::format`] have names that start so. They branch on
/// it, so the compiler inlines them last, once it may know the format.
pub const FORMAT_FUNCTION_PREFIX: &str = "__sluice_image_";

/// The one of them that reads at coordinates in floating point, and so may filter. Its first
/// parameters are the image, its format and the sampler.
pub const SAMPLING_FUNCTION: &str = "__sluice_image_sample_float";

/// The bit of a sampler that asks for the linear filter: `CLK_FILTER_LINEAR`.
pub const FILTER_LINEAR: u32 = 0x20;

// SAFETY: it is `repr(C)`, holds only integers, and has no gaps.
unsafe impl bytemuck::NoUninit for Image {}

/// What an image's coordinates mean. Each has the value of its `cl_mem_object_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(u32)]
pub enum Shape {
    /// `image2d_t`.
    Image2d = 0x10F1,
    /// `image3d_t`.
    Image3d,
    /// `image2d_array_t`.
    Image2dArray,
    /// `image1d_t`.
    Image1d,
    /// `image1d_array_t`.
    Image1dArray,
    /// `image1d_buffer_t`.
    Image1dBuffer,
}

impl Shape {
    /// The shape with this `cl_mem_object_type`.
    pub fn from_code(code: u32) -> Option<Self> {
        use Shape::*;
        let all = [Image2d, Image3d, Image2dArray, Image1d, Image1dArray, Image1dBuffer];
        all.into_iter().find(|&shape| shape as u32 == code)
    }
}

/// An image parameter's access qualifier. Each has the value of its
/// `cl_kernel_arg_access_qualifier`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(u32)]
pub enum Access {
    /// `read_only`.
    Read = 0x11A0,
    /// `write_only`.
    Write,
    /// `read_write`.
    ReadWrite,
}

/// The type of an image parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageType {
    /// What its coordinates mean.
    pub shape: Shape,
    /// Whether it takes only depth images.
    pub is_depth: bool,
    /// What the kernel may do with it.
    pub access: Access,
}

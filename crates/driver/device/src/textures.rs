//! Images as a device's texture units see them.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use sluice_abi::image::Shape;

use crate::Region;

/// An image in a device's memory.
pub struct Pixels {
    /// What its coordinates mean.
    pub shape: Shape,
    /// As [`Image::format`](sluice_abi::image::Image::format).
    pub format: u32,
    /// Where the pixels are. They stay there for as long as any launch uses their [`Textures`].
    pub region: Region,
    /// How many values each coordinate has.
    pub extent: [u64; 3],
    /// It grows before any command that may change the pixels is submitted.
    pub version: Arc<AtomicU64>,
}

/// The texture objects of one image. Dropping them never waits.
pub trait Textures: Any + Send + Sync {
    /// What [`Image::textures`](sluice_abi::image::Image::textures) is to hold.
    fn handles(&self) -> [u64; 4];
}

/// Those of all the images that one launch filters.
pub struct ImageTextures(pub Vec<Arc<dyn Textures>>);

//! Images as a device's texture units see them.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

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
    /// Tells whether they have changed.
    pub version: Arc<Version>,
}

/// Counts the writes to some memory, so that a copy of it can be known to be current.
#[derive(Default)]
pub struct Version {
    ended: AtomicU64,
    under_way: AtomicU64,
}

/// A write, from before its command is submitted until this is dropped.
pub struct Write(Arc<Version>);

impl Version {
    /// Notes a command that may change the memory, and that keeps the result until it has ended.
    pub fn begin_write(self: &Arc<Self>) -> Write {
        self.under_way.fetch_add(1, SeqCst);
        Write(self.clone())
    }

    /// A number that differs after any write. While one is under way there is none, since a copy
    /// that is made then may hold any part of it.
    pub fn number(&self) -> Option<u64> {
        (self.under_way.load(SeqCst) == 0).then(|| self.ended.load(SeqCst))
    }
}

impl Drop for Write {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, SeqCst);
        self.0.under_way.fetch_sub(1, SeqCst);
    }
}

/// The texture objects of one image. Dropping them never waits.
pub trait Textures: Any + Send + Sync {
    /// What [`Image::textures`](sluice_abi::image::Image::textures) is to hold.
    fn handles(&self) -> [u64; 4];
}

/// Those of all the images that one launch filters.
pub struct ImageTextures(pub Vec<Arc<dyn Textures>>);

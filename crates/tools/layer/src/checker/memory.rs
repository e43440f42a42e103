//! Where the bytes of the program's objects lie.

use crate::region::Region;

/// A buffer with its sub-buffers, or an image.
pub type Storage = u64;
/// The host's address space.
pub const HOST: Storage = 0;

/// A buffer, a sub-buffer, an image, or the rest of a shared allocation from some pointer on.
#[derive(Clone, Copy, PartialEq)]
pub struct Memory {
    pub storage: Storage,
    /// Where in the storage it lies.
    pub window: Region,
    pub is_write_only: bool,
}

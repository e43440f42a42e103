//! Names the bytes of the program's memory objects, so that aliases, such as a buffer and its
//! sub-buffers, can be compared.

use crate::region::Region;

/// Identifies an address space: that of a buffer with all its sub-buffers, or of an image.
pub type Storage = u64;
/// The host's address space, which also holds SVM.
pub const HOST: Storage = 0;

/// A buffer, a sub-buffer, an image, or the rest of an SVM allocation from some pointer on.
#[derive(Clone, Copy, PartialEq)]
pub struct Memory {
    pub storage: Storage,
    /// Where in the storage it lies.
    pub window: Region,
    pub is_write_only: bool,
}

//! The index that says which bitcode module defines each OpenCL C built-in function, which the
//! build script writes and the crate reads.
//!
//! An index is a sorted array of records. Each is a symbol's key, then its module's number.

use std::hash::{DefaultHasher, Hasher};

/// Stands for a symbol. The build script checks that no two in the library share one.
pub(crate) type Key = [u8; 7];

pub(crate) fn key(symbol: &str) -> Key {
    // One toolchain builds both the build script and the crate, so they agree on this hash.
    let mut hasher = DefaultHasher::new();
    hasher.write(symbol.as_bytes());
    let [key @ .., _] = hasher.finish().to_le_bytes();
    key
}

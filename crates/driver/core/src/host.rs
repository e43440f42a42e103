//! The application's own memory, which commands and memory objects read and write.
//!
//! A [`HostAddress`] is only a number. [`HostBytes`] has a length and a promise of validity, so
//! only it lets a safe function touch memory. Where the length follows from a call's other
//! arguments, as for an image, the function takes an address and is `unsafe`.

use std::num::NonZeroU64;

/// An address in the application's memory that is not null. Nothing is known of what is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostAddress(NonZeroU64);

impl HostAddress {
    /// Returns `None` for a null address.
    #[inline]
    pub fn new(address: u64) -> Option<Self> {
        NonZeroU64::new(address).map(Self)
    }

    /// The address as a number.
    #[inline]
    pub fn get(self) -> u64 {
        self.0.get()
    }

    /// The `length` bytes that start here.
    ///
    /// # Safety
    /// The bytes must be valid to read, and to write unless they are only a source. They must stay
    /// so until each command that is given them has ended, and each memory object that uses them in
    /// place is destroyed.
    #[inline]
    pub unsafe fn bytes(self, length: u64) -> HostBytes {
        HostBytes { start: self, length }
    }
}

/// Some of the application's bytes, which [`HostAddress::bytes`] vouches for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostBytes {
    start: HostAddress,
    length: u64,
}

impl HostBytes {
    /// The address of the first.
    #[inline]
    pub fn address(self) -> u64 {
        self.start.get()
    }

    /// How many there are.
    #[inline]
    pub fn length(self) -> u64 {
        self.length
    }
}

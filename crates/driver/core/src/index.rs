//! Typed indices for a context's two lists, its devices and its memories, and tables that only the
//! right kind of index can look into.
//!
//! The lists differ: all devices that work in the host's memory share one entry among the memories,
//! and that entry is there even if no device of the context uses it.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

macro_rules! indexed {
    ($(#[$index_doc:meta])* $index:ident, $(#[$table_doc:meta])* $table:ident($items:ty)) => {
        $(#[$index_doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) struct $index(usize);

        $(#[$table_doc])*
        #[derive(Clone)]
        pub(crate) struct $table<T>($items);

        impl<T> $table<T> {
            pub fn as_slice(&self) -> &[T] {
                &self.0
            }

            pub fn iter(&self) -> std::slice::Iter<'_, T> {
                self.0.iter()
            }

            /// The index of the first item that is `wanted`.
            pub fn position(&self, wanted: impl FnMut(&T) -> bool) -> Option<$index> {
                self.iter().position(wanted).map($index)
            }
        }

        impl<T> FromIterator<T> for $table<T> {
            fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
                Self(items.into_iter().collect())
            }
        }

        impl<T> Index<$index> for $table<T> {
            type Output = T;

            #[inline]
            fn index(&self, index: $index) -> &T {
                &self.0[index.0]
            }
        }

        impl<T> IndexMut<$index> for $table<T> {
            fn index_mut(&mut self, index: $index) -> &mut T {
                &mut self.0[index.0]
            }
        }
    };
}

indexed! {
    /// Where a device is among its context's devices.
    DeviceIndex,
    /// An item for each of a context's devices.
    PerDevice(Vec<T>)
}

indexed! {
    /// Where a memory, which is an address space, is among its context's memories.
    MemoryIndex,
    /// An item for each of a context's memories. Most contexts have one or two.
    PerMemory(SmallVec<[T; 2]>)
}

/// The host's memory comes first in every context.
pub(crate) const HOST: MemoryIndex = MemoryIndex(0);

impl<T> PerDevice<T> {
    pub fn iter_mut(&mut self) -> std::slice::IterMut<'_, T> {
        self.0.iter_mut()
    }
}

impl MemoryIndex {
    /// Its bit in a set of memories.
    #[inline]
    pub fn bit(self) -> u64 {
        1 << self.0
    }

    /// The first memory in a set that is not empty. That is the host's, if the set has it.
    pub fn first_in(set: u64) -> Self {
        debug_assert!(set != 0);
        Self(set.trailing_zeros() as usize)
    }
}

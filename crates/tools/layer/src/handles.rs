//! A map from OpenCL handles to what Sluice's loader layer knows of them, which mirrors the
//! program's reference counts.

use std::collections::hash_map::Entry;

use crate::Map;

/// The address that stands for an OpenCL object. It may outlive the object, so each function that
/// gives one to the driver is `unsafe`.
pub type Handle = usize;

/// A change in the program's references to an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reference {
    Taken,
    Dropped,
}

/// Each entry has a reference count. It is removed with the program's last reference, since the
/// driver may then reuse the handle.
pub struct Handles<T>(Map<Handle, (u32, T)>);

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self(Map::default())
    }
}

impl<T> Handles<T> {
    pub fn insert(&mut self, handle: Handle, value: T) {
        self.0.insert(handle, (1, value));
    }

    pub fn get(&self, handle: Handle) -> Option<&T> {
        self.0.get(&handle).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        self.0.get_mut(&handle).map(|(_, value)| value)
    }

    pub fn count(&mut self, handle: Handle, reference: Reference) {
        let Entry::Occupied(mut entry) = self.0.entry(handle) else { return };
        match (reference, &mut entry.get_mut().0) {
            (Reference::Taken, count) => *count += 1,
            (Reference::Dropped, 1) => drop(entry.remove()),
            (Reference::Dropped, count) => *count -= 1,
        }
    }
}

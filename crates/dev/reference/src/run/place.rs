//! The reference interpreter's lvalues, or *places*, and loading and storing through them. A
//! work-group runs in lockstep, so a place has an address for each work-item.
//!
//! A `Value` holds the bits of each vector component (`at`) for each work-item (`item`) of the
//! group. `items.make(ty, f)` builds one by calling `f(item, at)` for the active work-items.

use super::Machine;
use crate::types::{Type, ULONG};
use crate::value::{Items, Value};

/// A place in memory for each work-item.
pub struct Place {
    pub ty: Type,
    addresses: Value,
    /// After a swizzle, which element at the address each component is.
    pub swizzle: Option<Vec<usize>>,
}

impl Place {
    pub fn new(items: &Items, ty: &Type, address: impl Fn(usize) -> u64) -> Self {
        let misalignment = ty.align() as u64 - 1;
        let addresses = items.make(ULONG, |item, _| {
            let address = address(item);
            assert!(address & misalignment == 0, "a pointer to `{ty:?}` is misaligned");
            address
        });
        Self { ty: ty.clone(), addresses, swizzle: None }
    }

    /// The element or field that starts `offset` bytes in.
    pub fn part(&self, items: &Items, ty: &Type, offset: usize) -> Self {
        Self::new(items, ty, |item| self.addresses.get(item, 0) + offset as u64)
    }

    /// Its address, as a pointer to `target`.
    pub fn pointer(self, target: Type) -> Value {
        assert!(self.swizzle.is_none(), "a swizzle has no address");
        let mut pointer = self.addresses;
        pointer.ty = Type::Pointer(target.into());
        pointer
    }

    fn address(&self, item: usize, component: usize, bytes: usize) -> u64 {
        let element = self.swizzle.as_ref().map_or(component, |swizzle| swizzle[component]);
        self.addresses.get(item, 0) + (element * bytes) as u64
    }
}

impl Machine<'_> {
    pub(super) fn load(&self, place: &Place) -> Value {
        let (scalar, _) = place.ty.components();
        let load = |item, at| self.memory.load(place.address(item, at, scalar.bytes), scalar);
        self.items.make(place.ty.clone(), load)
    }

    /// Returns what was stored, which is `value` converted.
    pub(super) fn store(&mut self, place: &Place, value: Value) -> Value {
        let value = self.items.convert(value, &place.ty);
        for &item in &self.items.active {
            for at in 0..value.length {
                let address = place.address(item, at, value.scalar.bytes);
                self.memory.store(address, value.scalar, value.get(item, at));
            }
        }
        value
    }
}

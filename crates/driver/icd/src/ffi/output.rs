//! C arguments that the driver writes through: single results, arrays of handles, and the answers
//! of the `clGet*Info` calls.
//!
//! `FromC` makes an entry point's parameter from `Raw`, a tuple of the C arguments that it stands
//! for. An `Object` is an OpenCL object, and `handle_of` gives its handle without retaining it.

use std::ffi::c_void;

use bytemuck::Pod;
use sluice_core::{Error, Result, require};

use super::{FromC, Object, array, handle_of};

/// A place for one result, if the application wants it.
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub const UNWANTED: Self = Self(std::ptr::null_mut());

    pub fn is_wanted(&self) -> bool {
        !self.0.is_null()
    }

    pub fn set(&self, value: T) {
        if self.is_wanted() {
            // SAFETY: the application passed room for one.
            unsafe { self.0.write_unaligned(value) };
        }
    }
}

impl<T> FromC for Out<T> {
    type Raw = (*mut T,);

    unsafe fn from_c((place,): Self::Raw) -> Result<Self> {
        Ok(Self(place))
    }
}

/// An array for handles and a place for their number, of which either may be wanted.
pub struct OutList<T = *mut c_void> {
    capacity: usize,
    items: *mut T,
    pub count: Out<u32>,
}

impl<T> OutList<T> {
    pub fn wants_items(&self) -> bool {
        !self.items.is_null()
    }

    /// Fails unless the array, if one is given, has room for all of `count` items.
    pub fn require_room(&self, count: usize) -> Result<()> {
        require(!self.wants_items() || count <= self.capacity, Error::InvalidValue)
    }

    /// Fails unless something is asked for, and the array, if one is given, has some room.
    pub fn require_request(&self) -> Result<()> {
        let is_valid = if self.wants_items() { self.capacity > 0 } else { self.count.is_wanted() };
        require(is_valid, Error::InvalidValue)
    }

    /// Sets the count, and stores as many `items` as fit. The rest are never taken from the
    /// iterator.
    pub fn store(&self, items: impl ExactSizeIterator<Item = T>) {
        self.count.set(items.len() as u32);
        let room = if self.wants_items() { self.capacity } else { 0 };
        for (index, item) in items.take(room).enumerate() {
            // SAFETY: the application passed room for `capacity` items.
            unsafe { self.items.add(index).write(item) };
        }
    }
}

impl OutList {
    /// Like [`store`](Self::store), for handles.
    pub fn fill(&self, handles: impl ExactSizeIterator<Item = usize>) {
        self.store(handles.map(std::ptr::with_exposed_provenance_mut));
    }
}

impl<T> FromC for OutList<T> {
    type Raw = (u32, *mut T, *mut u32);

    unsafe fn from_c((capacity, items, count): Self::Raw) -> Result<Self> {
        Ok(Self { capacity: capacity as usize, items, count: Out(count) })
    }
}

/// The last four parameters of every `clGet*Info`. Each method answers with one C type.
pub struct Query {
    pub name: u32,
    capacity: usize,
    value: *mut u8,
    size: Out<usize>,
}

impl Query {
    /// How many `size_t`s there is room for.
    pub fn room_for_sizes(&self) -> usize {
        self.capacity / size_of::<usize>()
    }

    pub fn uint(self, value: u32) -> Result<()> {
        self.array(&[value])
    }

    pub fn int(self, value: i32) -> Result<()> {
        self.array(&[value])
    }

    /// A `cl_ulong` or a bit field.
    pub fn ulong(self, value: u64) -> Result<()> {
        self.array(&[value])
    }

    /// A `size_t` or a pointer.
    pub fn size(self, value: u64) -> Result<()> {
        self.array(&[value as usize])
    }

    pub fn boolean(self, value: bool) -> Result<()> {
        self.uint(value.into())
    }

    pub fn text(self, text: impl AsRef<[u8]>) -> Result<()> {
        let text = text.as_ref();
        if self.reserve(text.len() + 1)? {
            // SAFETY: the application passed room for `capacity` bytes.
            unsafe {
                self.value.copy_from_nonoverlapping(text.as_ptr(), text.len());
                self.value.add(text.len()).write(0);
            }
        }
        Ok(())
    }

    pub fn handle(self, object: &impl Object) -> Result<()> {
        self.handles([object])
    }

    pub fn handle_or_null(self, object: Option<&impl Object>) -> Result<()> {
        self.array(&[object.map_or(0, handle_of)])
    }

    pub fn handles<'a, T: Object>(self, objects: impl IntoIterator<Item = &'a T>) -> Result<()> {
        self.array(&objects.into_iter().map(handle_of).collect::<Vec<_>>())
    }

    pub fn array<T: Pod>(self, items: &[T]) -> Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(items);
        if self.reserve(bytes.len())? {
            // SAFETY: the application passed room for `capacity` bytes.
            unsafe { self.value.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        Ok(())
    }

    /// For a value that is an array of the application's pointers: copies one of `blobs` through
    /// each that is not null.
    ///
    /// # Safety
    /// The specification must require the value to be such an array, with room for each blob.
    pub unsafe fn scatter(self, blobs: &[Vec<u8>]) -> Result<()> {
        self.reserve(blobs.len() * size_of::<*mut u8>())?;
        // SAFETY: the application passed at least this many pointers, or none.
        let targets = unsafe { array(self.value.cast::<*mut u8>(), blobs.len()) };
        for (target, blob) in targets.iter().zip(blobs).filter(|(target, _)| !target.is_null()) {
            // SAFETY: the application has asked for the sizes, and made that much room.
            unsafe { target.copy_from_nonoverlapping(blob.as_ptr(), blob.len()) };
        }
        Ok(())
    }

    /// Reports the answer's size. Returns whether the answer itself is wanted.
    fn reserve(&self, size: usize) -> Result<bool> {
        require(self.value.is_null() || size <= self.capacity, Error::InvalidValue)?;
        self.size.set(size);
        Ok(!self.value.is_null())
    }
}

impl FromC for Query {
    type Raw = (u32, usize, *mut c_void, *mut usize);

    unsafe fn from_c((name, capacity, value, size): Self::Raw) -> Result<Self> {
        Ok(Self { name, capacity, value: value.cast(), size: Out(size) })
    }
}

/// The last three parameters of a [`Query`], where others come between them and its name.
pub struct Answer(Query);

impl Answer {
    pub fn to(self, name: u32) -> Query {
        Query { name, ..self.0 }
    }
}

impl FromC for Answer {
    type Raw = (usize, *mut c_void, *mut usize);

    unsafe fn from_c((capacity, value, size): Self::Raw) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        unsafe { Query::from_c((0, capacity, value, size)) }.map(Self)
    }
}

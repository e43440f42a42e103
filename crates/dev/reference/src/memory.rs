//! The reference interpreter's memory: buffers and variables, as objects of untyped bytes.
//!
//! An address holds an object's index, then the work-item whose copy it means if the object is
//! private, then a 32-bit offset. So every access is checked against the bounds of its own object.

use std::ops::Range;

use crate::types::Scalar;

/// What each byte holds until it is written. A built-in function whose result is undefined gives
/// these bytes too. A kernel whose results depend on that is unlikely to agree with any device.
pub const UNDEFINED: u8 = 0xa5;

const COPY_SHIFT: u32 = 32;
const OBJECT_SHIFT: u32 = 44;

struct Object {
    /// All copies, one after another.
    bytes: Vec<u8>,
    /// The size of one copy.
    size: usize,
}

/// A stack of objects, with the buffers at the bottom.
pub struct Memory(Vec<Object>);

/// The address of the start of one copy of an object.
pub fn address(object: usize, copy: usize) -> u64 {
    (object as u64) << OBJECT_SHIFT | (copy as u64) << COPY_SHIFT
}

impl Memory {
    pub fn with_buffers(buffers: Vec<Vec<u8>>) -> Self {
        Self(buffers.into_iter().map(|bytes| Object { size: bytes.len(), bytes }).collect())
    }

    pub fn into_buffers(self) -> Vec<Vec<u8>> {
        self.0.into_iter().map(|object| object.bytes).collect()
    }

    /// The index that the next object will get.
    pub fn top(&self) -> usize {
        self.0.len()
    }

    /// Adds an object, all of whose bytes are `fill`, and returns its index.
    pub fn allocate(&mut self, size: usize, copies: usize, fill: u8) -> usize {
        self.0.push(Object { bytes: vec![fill; size * copies], size });
        self.0.len() - 1
    }

    /// Frees the objects that were added since [`top`](Self::top) gave this.
    pub fn free_from(&mut self, top: usize) {
        self.0.truncate(top);
    }

    pub fn load(&self, address: u64, scalar: Scalar) -> u64 {
        let (object, range) = self.locate(address, scalar);
        self.0[object].bytes[range].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    pub fn store(&mut self, address: u64, scalar: Scalar, bits: u64) {
        let (object, range) = self.locate(address, scalar);
        let bytes = self.0[object].bytes[range].iter_mut();
        bytes.zip(bits.to_le_bytes()).for_each(|(to, from)| *to = from);
    }

    fn locate(&self, address: u64, Scalar { bytes, .. }: Scalar) -> (usize, Range<usize>) {
        let object = (address >> OBJECT_SHIFT) as usize;
        let copy = ((address % (1 << OBJECT_SHIFT)) >> COPY_SHIFT) as usize;
        let offset = address as u32 as usize;
        let size = self.0.get(object).map_or(0, |object| object.size);
        assert!(offset + bytes <= size, "an access is out of bounds: byte {offset} of {size}");
        assert!(offset & (bytes - 1) == 0, "an access is misaligned");
        (object, copy * size + offset..copy * size + offset + bytes)
    }
}

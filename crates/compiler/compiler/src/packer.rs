//! Assigns offsets to pieces of memory as C does to a struct's fields: in order, each aligned.

/// The size and alignment of the pieces so far.
#[derive(Clone, Copy, Debug)]
pub struct Packer {
    end: u64,
    align: u64,
}

impl Default for Packer {
    fn default() -> Self {
        Self { end: 0, align: 1 }
    }
}

impl Packer {
    /// The offset of a new piece.
    pub fn add(&mut self, size: u64, align: u32) -> u64 {
        let offset = self.end.next_multiple_of(align.into());
        self.end = offset + size;
        self.align = self.align.max(align.into());
        offset
    }

    /// Where the last piece ends.
    pub fn end(self) -> u64 {
        self.end
    }

    /// The distance between two such layouts in an array.
    pub fn stride(self) -> u64 {
        self.end.next_multiple_of(self.align)
    }
}

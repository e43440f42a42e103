//! The reference interpreter's inputs: the NDRange of a launch, and the kernel's arguments.

/// An index space of three dimensions. The last group in a dimension may be partial.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// The number of work-items.
    pub global: [usize; 3],
    /// The size of a full group.
    pub local: [usize; 3],
    /// The first global id.
    pub offset: [usize; 3],
    /// The size of a full sub-group, which holds consecutive local linear ids.
    pub sub_group_size: usize,
}

impl Launch {
    pub(crate) fn group_count(&self, dim: usize) -> usize {
        self.global[dim].div_ceil(self.local[dim])
    }

    pub(crate) fn group_ids(&self) -> impl Iterator<Item = [usize; 3]> {
        let counts = [0, 1, 2].map(|dim| self.group_count(dim));
        (0..counts.iter().product()).map(move |linear| coordinates(linear, counts))
    }
}

/// The place of element `linear` in a box of `size`, with dimension 0 fastest.
pub(crate) fn coordinates(linear: usize, size: [usize; 3]) -> [usize; 3] {
    [linear % size[0], linear / size[0] % size[1], linear / (size[0] * size[1])]
}

/// One argument of a kernel.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    /// A `uint`.
    Word(u32),
    /// A pointer into a buffer.
    Buffer {
        /// Which buffer.
        index: usize,
        /// How many bytes after its start.
        offset: usize,
    },
    /// A pointer to this many bytes of local memory.
    Local(usize),
    /// An `image2d_t`.
    Image(Image),
}

/// A 2D image of unsigned integers, whose pixels are tightly packed in a buffer.
#[derive(Clone, Copy, Debug)]
pub struct Image {
    /// Which buffer.
    pub index: usize,
    /// The width and the height.
    pub size: [usize; 2],
    /// 1 for `CL_R`, 2 for `CL_RG` or 4 for `CL_RGBA`.
    pub channels: usize,
    /// The size of a channel: 1, 2 or 4.
    pub channel_bytes: usize,
}

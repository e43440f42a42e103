//! What a kernel's code may assume of its launch.
//!
//! A *variant* is the code of one kernel, specialised for some [`Facts`]. It can run any launch of
//! which they hold. Facts form a lattice, whose bottom is the default value: no facts at all, which
//! gives the *general* variant. The [meet](Facts::meet) of two sets is what they have in common.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::cpu::MAX_VECTOR_WIDTH;
use crate::gpu::GPU_MAX_GROUP_ITEMS;
use crate::launch::Range;

/// A side of the index space that is shorter than this cannot fill a vector.
const SHORT_SIDE: u64 = 8;
/// Ids are *short* if they are below this, which leaves room for a vector's idle lanes in an `int`.
pub const SHORT_ID_END: u64 = (1 << 31) - 256;
/// A launch of this many work-items has enough to fill vectors on every core.
const MANY_ITEMS: u64 = 1024;

/// What holds for every launch that a variant runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    /// Of the index space.
    pub geometry: Geometry,
    /// Of the arguments, in their order.
    pub arguments: Vec<KnownArgument>,
}

/// What is known of an index space. A zero, `None` or `false` says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Geometry {
    /// The size of every work-group, none of which is partial.
    pub group: Option<[u32; 3]>,
    /// The global size in each dimension.
    pub sides: [u32; 3],
    /// For each dimension, whether every group's side is a whole number of vectors. If the local
    /// size is left to the device, it can and must choose one that is.
    pub whole_vectors: [bool; 3],
    /// Whether the global offset is 0.
    pub has_no_offset: bool,
    /// Whether every global id is below [`SHORT_ID_END`].
    pub has_short_ids: bool,
    /// Whether there are enough work-items to fill vectors on every core.
    pub has_many_items: bool,
    /// Whether there are not. No code relies on this, but it keeps the code that suits a small
    /// launch from being given a large one.
    pub has_few_items: bool,
    /// What only a GPU's code relies on.
    pub grid: GridFacts,
}

/// What is known of a launch on a GPU, where it runs as CUDA grids. A zero or `false` says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GridFacts {
    /// The number of work-items in a group, rounded up to a power of two and to at least
    /// 256. This is CUDA's *launch bound*, which limits a thread's registers.
    pub group_bound: u32,
    /// Whether the launch is *plain*: one grid of full groups, with no offset and no size above
    /// 2^30.
    pub is_plain: bool,
    /// Whether each buffer is aligned to 128 bytes, and none that the kernel may write
    /// shares a byte with another argument.
    pub are_buffers_apart: bool,
    /// Whether each group is a single work-item. It is known only if the buffers are apart.
    pub has_groups_of_one: bool,
    /// For dimensions 0 and 1, the most neighbouring groups that one block can run and still leave
    /// the GPU full: 1, 2 or 4. It is known only for a plain launch whose buffers are apart.
    pub most_coarsening: [u8; 2],
}

/// The value of an integer or a sampler, or the [format](crate::image::Image::format) of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownArgument {
    /// Which of the kernel's parameters.
    pub index: u32,
    /// Its bits, zero-extended.
    pub value: u64,
}

impl Geometry {
    /// All that is known of `range`. A local size of zeros is left to the device.
    #[inline]
    pub fn of(range: &Range) -> Self {
        let &Range { global_offset: offset, global_size: size, local_size: local, .. } = range;
        // Division is slow, and most groups' sides are powers of two.
        let is_divided = |dim: usize| match u64::from(local[dim]) {
            side if side.is_power_of_two() => size[dim] & (side - 1) == 0,
            side => size[dim].is_multiple_of(side),
        };
        let is_whole = |side: u64| side.is_multiple_of(MAX_VECTOR_WIDTH.into());
        let has_many_items = size.into_iter().fold(1, u64::saturating_mul) >= MANY_ITEMS;
        Self {
            group: (0..3).all(is_divided).then_some(local),
            sides: size.map(|side| side.try_into().unwrap_or(0)),
            whole_vectors: [0, 1, 2].map(|dim| is_whole(size[dim]) && is_whole(local[dim].into())),
            has_no_offset: offset == [0; 3],
            has_short_ids: (0..3).all(|dim| offset[dim].saturating_add(size[dim]) < SHORT_ID_END),
            has_many_items,
            has_few_items: !has_many_items,
            grid: GridFacts::default(),
        }
    }

    /// What is known of a large launch with no offset, in groups of `local_size`, or with zeros in
    /// groups of the device's choosing.
    pub fn typical(local_size: [u32; 3]) -> Self {
        Self::typical_in(3, local_size)
    }

    /// The same, for a launch that has only `work_dim` dimensions.
    pub fn typical_in(work_dim: u32, local_size: [u32; 3]) -> Self {
        let groups = |dim: usize| if dim < work_dim as usize { MANY_ITEMS } else { 1 };
        let global_size = [0, 1, 2].map(|dim| groups(dim) * u64::from(local_size[dim].max(1)));
        Self::of(&Range { global_offset: [0; 3], global_size, local_size, work_dim })
            .lasting(work_dim)
    }

    /// Whether a group is known, and has too few work-items to fill a vector.
    pub fn has_narrow_groups(&self) -> bool {
        self.group.is_some_and(|size| u64::from(size.iter().product::<u32>()) < SHORT_SIDE)
    }

    /// Leaves out what is likely to change from one launch to the next: every side but those that
    /// are too short for vectors in a large launch, and those of a single work-item.
    pub fn lasting(self, dimensions: u32) -> Self {
        let is_telling = |dim: usize| {
            dim >= dimensions as usize
                || self.sides == [1; 3]
                || self.has_many_items && u64::from(self.sides[dim]) < SHORT_SIDE
        };
        Self {
            sides: [0, 1, 2].map(|dim| if is_telling(dim) { self.sides[dim] } else { 0 }),
            ..self
        }
    }

    /// What holds of both.
    #[inline]
    pub fn meet(&self, other: &Self) -> Self {
        let side =
            |dim: usize| if self.sides[dim] == other.sides[dim] { self.sides[dim] } else { 0 };
        Self {
            group: if self.group == other.group { self.group } else { None },
            sides: [0, 1, 2].map(side),
            whole_vectors: [0, 1, 2].map(|dim| self.whole_vectors[dim] && other.whole_vectors[dim]),
            has_no_offset: self.has_no_offset && other.has_no_offset,
            has_short_ids: self.has_short_ids && other.has_short_ids,
            has_many_items: self.has_many_items && other.has_many_items,
            has_few_items: self.has_few_items && other.has_few_items,
            grid: self.grid.meet(&other.grid),
        }
    }

    /// Whether all of this follows from `known`.
    #[inline]
    pub fn follows_from(&self, known: &Self) -> bool {
        self.meet(known) == *self
    }

    fn count(&self) -> usize {
        let flags =
            [self.has_no_offset, self.has_short_ids, self.has_many_items, self.has_few_items];
        let known = flags.into_iter().chain(self.whole_vectors).chain(self.sides.map(|it| it > 0));
        known.chain([self.group.is_some()]).filter(|&is_known| is_known).count() + self.grid.count()
    }
}

impl GridFacts {
    /// What holds of both.
    #[inline]
    pub fn meet(&self, other: &Self) -> Self {
        fn same<T: PartialEq + Default>(one: T, other: T) -> T {
            if one == other { one } else { T::default() }
        }
        Self {
            group_bound: same(self.group_bound, other.group_bound),
            is_plain: self.is_plain && other.is_plain,
            are_buffers_apart: self.are_buffers_apart && other.are_buffers_apart,
            has_groups_of_one: self.has_groups_of_one && other.has_groups_of_one,
            most_coarsening: same(self.most_coarsening, other.most_coarsening),
        }
    }

    /// The most work-items in a group.
    pub fn most_group_items(&self) -> u32 {
        if self.group_bound == 0 { GPU_MAX_GROUP_ITEMS } else { self.group_bound }
    }

    fn count(&self) -> usize {
        let known = [self.group_bound > 0, self.most_coarsening != [0; 2]];
        let flags = [self.is_plain, self.are_buffers_apart, self.has_groups_of_one];
        known.into_iter().chain(flags).filter(|&it| it).count()
    }
}

impl Facts {
    /// What holds of both.
    pub fn meet(&self, other: &Self) -> Self {
        let mut arguments = self.arguments.clone();
        arguments.retain(|argument| other.arguments.contains(argument));
        Self { geometry: self.geometry.meet(&other.geometry), arguments }
    }

    /// How many facts there are. Of two variants that can run a launch, the one with more is the
    /// more specialised.
    pub fn count(&self) -> usize {
        self.geometry.count() + self.arguments.len()
    }
}

/// The facts that matter most to speed, as a phrase for logs and traces.
impl fmt::Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Geometry { group, sides, grid, .. } = self.geometry;
        let side = |side: u32| if side == 0 { "any".into() } else { side.to_string() };
        let size = |sides: [u32; 3]| sides.map(side).join("×");
        let group = match (group, grid.group_bound) {
            (None, _) if grid.has_groups_of_one => size([1; 3]),
            (None, bound @ 1..) => format!("up to {bound}"),
            _ => size(group.unwrap_or_default()),
        };
        write!(f, "a range of {} in groups of {group}", size(sides))?;
        if grid.group_bound > 0 {
            let partial = if grid.is_plain { "" } else { ", with an offset or partial groups" };
            let overlap =
                if grid.are_buffers_apart { "" } else { ", with buffers that may overlap" };
            write!(f, "{partial}{overlap}")?;
        }
        for (position, KnownArgument { index, .. }) in self.arguments.iter().enumerate() {
            write!(f, "{}{index}", if position == 0 { ", and known arguments " } else { ", " })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn geometry(global_size: [u64; 3], local_size: [u32; 3]) -> Geometry {
        Geometry::of(&Range { global_offset: [0; 3], global_size, local_size, work_dim: 2 })
    }

    #[test]
    fn a_group_is_known_only_if_it_is_given_and_none_is_partial() {
        assert_eq!(geometry([250, 8, 1], [125, 2, 1]).group, Some([125, 2, 1]));
        assert_eq!(geometry([251, 8, 1], [125, 2, 1]).group, None);
        assert_eq!(geometry([250, 9, 1], [125, 2, 1]).group, None);
        assert_eq!(geometry([256, 8, 1], [0; 3]).group, None);
    }

    #[test]
    fn rows_are_whole_vectors_if_the_device_can_make_them_so() {
        assert_eq!(geometry([1920, 1080, 1], [0; 3]).whole_vectors, [true, false, false]);
        assert_eq!(geometry([1920, 1024, 1], [48, 32, 1]).whole_vectors, [false, true, false]);
    }

    #[test]
    fn only_short_sides_last() {
        let sides = |global| geometry(global, [0; 3]).lasting(2).sides;
        assert_eq!(sides([3, 5000, 1]), [3, 0, 1]);
        assert_eq!(sides([3, 5, 1]), [0, 0, 1]);
        assert_eq!(sides([1, 1, 1]), [1, 1, 1]);
    }

    #[test]
    fn a_meet_follows_from_both_and_loses_only_what_differs() {
        let (one, other) = (geometry([4096, 2, 1], [64, 1, 1]), geometry([4096, 3, 1], [32, 1, 1]));
        let both = one.meet(&other);
        assert!(both.follows_from(&one) && both.follows_from(&other) && !one.follows_from(&other));
        assert_eq!((both.group, both.sides, both.whole_vectors[0]), (None, [4096, 0, 1], true));
        assert!(Geometry::default().follows_from(&both));
    }

    #[test]
    fn ids_near_the_end_of_an_int_are_not_short() {
        let at = |offset| {
            let (global_size, local_size) = ([1, 64, 1], [0; 3]);
            Geometry::of(&Range {
                global_offset: [0, offset, 0],
                global_size,
                local_size,
                work_dim: 2,
            })
        };
        assert!(at(1 << 30).has_short_ids && !at(1 << 30).has_no_offset);
        assert!(!at((1 << 31) - 100).has_short_ids);
    }
}

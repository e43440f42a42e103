//! Classifies the loads and stores whose SIMD lanes are a constant stride apart, and close enough
//! together for wide accesses. The *span* of one is the elements from its lowest address to its
//! highest.

use super::vectors::storable;
use crate::cpu::analysis::Divergence;
use crate::ir::{Layout, Opcode, Type, Value};

/// The longest step, in values, at which loading the gaps too is faster than gathering.
const LONGEST_STEP: u64 = 4;

/// A load or store of numbers or pointers at linear addresses.
#[derive(Clone, Copy)]
pub struct Strided {
    /// What one lane moves.
    pub ty: Type,
    pub element_bytes: u64,
    /// From lane to lane, in elements.
    pub step: i64,
}

impl Strided {
    pub fn of(access: Value, divergence: &Divergence, layout: Layout) -> Option<Self> {
        let ty = moved_type(access)?;
        let (stride, element_bytes) =
            (divergence.likely_stride(access.address()?)?, layout.size(ty.scalar()));
        let step = stride / element_bytes as i64;
        let strided = Self { ty, element_bytes, step };
        let is_near =
            step.unsigned_abs() <= LONGEST_STEP.max(ty.components().next_power_of_two().into());
        (stride % element_bytes as i64 == 0 && is_near).then_some(strided)
    }

    /// Whether the lanes' values lie end to end, in either direction.
    pub fn is_dense(self) -> bool {
        self.step.unsigned_abs() == self.ty.components().into()
    }

    /// Whether there are elements between the lanes' values.
    pub fn has_gaps(self) -> bool {
        self.step.unsigned_abs() > self.ty.components().into()
    }

    /// How many elements lie from the lowest to the highest.
    pub fn span(self, width: u32) -> u32 {
        self.step.unsigned_abs() as u32 * (width - 1) + self.ty.components()
    }

    /// Where the first lane starts in the span.
    pub fn first(self, width: u32) -> i64 {
        -self.step.min(0) * i64::from(width - 1)
    }

    /// Where each element of the wide value is in the span. If dense, this is its own inverse.
    pub fn places(self, width: u32) -> impl Iterator<Item = u32> {
        (0..width).flat_map(move |lane| {
            let start = (self.first(width) + self.step * i64::from(lane)) as u32;
            start..start + self.ty.components()
        })
    }
}

/// What a load or store moves, if that can be done for several lanes at once.
pub fn moved_type(access: Value) -> Option<Type> {
    let ty = access.moved().ty();
    (!access.is_atomic() && !ty.is_struct() && !ty.is_array() && storable(ty) == ty).then_some(ty)
}

/// Whether a load or store becomes a few wide ones, and not one for each lane.
pub fn is_wide_access(access: Value, divergence: &Divergence, layout: Layout) -> bool {
    Strided::of(access, divergence, layout)
        .is_some_and(|s| s.is_dense() || access.is(Opcode::LLVMLoad))
}

/// Whether the lanes' values of a load or store lie end to end.
pub fn is_dense_access(access: Value, divergence: &Divergence, layout: Layout) -> bool {
    Strided::of(access, divergence, layout).is_some_and(Strided::is_dense)
}

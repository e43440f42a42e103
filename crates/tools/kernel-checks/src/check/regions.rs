//! Finds the bounds of a pointer from its value alone, by binary search among the buffers and SVM
//! allocations that the host gave a launch.
//!
//! Checked code usually carries an [`Extent`] with each pointer: its offset in the *object*
//! (argument, variable or allocation) that it was made from, and that object's size and number.
//! This supplies the extents of a kernel's arguments, and of pointers that were loaded from memory.
//! It also sets [`WATCHED`] in the number of each object that could take part in a race, so that
//! compiled code reports the accesses to it.
//!
//! An *argument block* holds the bytes of a kernel's arguments, and a `Pointer` is the compiler's
//! description of one pointer in it. `Observed` gives the sizes of the launch's buffers and the
//! places of its SVM allocations.

use std::ops::Range;

use sluice_abi::checks::{Extent, NULL_OBJECT, Pointer, SVM_OBJECT, UNKNOWN_OBJECT, WATCHED};
use sluice_abi::program::{ArgumentKind, Kernel};
use sluice_device::{KernelLaunch, Observed};

use super::findings::CheckedProgram;

/// An address below this was made from a null pointer.
const NULL_BYTES: u64 = 4096;

const NULL: Extent = Extent { offset: 0, size: 0, object: NULL_OBJECT };
/// For an address in no known region, which is allowed since the CPU may be given any of the
/// application's memory. A generic pointer may also be to private or local memory, whose addresses
/// are reused by one kernel after another, so only a `global` pointer is checked for races.
const UNKNOWN_GLOBAL: Extent = Extent { object: UNKNOWN_OBJECT | WATCHED, ..Extent::UNBOUNDED };

/// Buffers and allocations that touch or overlap count as one here, since a pointer to where they
/// meet could be from either.
pub struct Regions {
    /// In order of address. Each is stored as the extent that address 0 would have in it, so its
    /// offset is its negated start, and adding any address gives that one's offset.
    sorted: Vec<Extent>,
    /// The object and the address of each argument that is a pointer.
    arguments: Vec<(u64, u64)>,
}

impl Regions {
    /// Also returns the extent of each pointer that the launch's kernel uses.
    pub fn of_launch(
        checked: &CheckedProgram,
        launch: &KernelLaunch,
        kernel: &Kernel,
        observed: &Observed,
    ) -> (Self, Vec<Extent>) {
        let own = &checked.kernels[launch.kernel];
        let numbered = || (own.first_object..).zip(kernel.arguments.iter().zip(&observed.sizes));
        let (mut arguments, mut spans) = (Vec::new(), Vec::new());
        for (object, (argument, size)) in numbered() {
            if matches!(argument.kind, ArgumentKind::Global { .. } | ArgumentKind::Constant) {
                let start = address_at(&launch.arguments, argument.offset);
                arguments.push((object, start));
                spans.extend(size.map(|size| (start, start + size, object)));
            }
        }
        spans.extend(observed.svm.iter().map(|span| (span.start, span.end, SVM_OBJECT)));
        let mut regions = Self { sorted: merge(spans), arguments };
        // Only memory that may be written can race, and only between a kernel and its children.
        if kernel.enqueues {
            let written = own.pointers.iter().filter(|pointer| pointer.may_write);
            let written: Vec<_> =
                written.map(|it| address_at(&launch.arguments, it.offset)).collect();
            for region in &mut regions.sorted {
                if checked.writes_anywhere || written.iter().any(|&it| holds(region, it)) {
                    region.object |= WATCHED;
                }
            }
        }

        // An argument has its own exact bounds. A pointer inside a struct gets its region's.
        let extent = |pointer: &Pointer| {
            let found = regions.extent_of(pointer, &launch.arguments);
            let argument = numbered().find(|(_, (argument, _))| {
                argument.offset == pointer.offset && argument.kind != ArgumentKind::Value
            });
            let Some((object, (argument, size))) = argument else { return found };
            let is_local = argument.kind == ArgumentKind::Local;
            let object = if is_local { object } else { object | found.object & WATCHED };
            size.map_or(Extent { object, ..found }, |size| Extent { offset: 0, size, object })
        };
        let extents = own.pointers.iter().map(extent).collect();
        (regions, extents)
    }

    /// The region that `address` seems to point into, in the form that `sorted` describes.
    pub fn find(&self, address: u64, is_global: bool) -> &Extent {
        let after = self.sorted.partition_point(|region| region.offset.wrapping_neg() <= address);
        match self.sorted[..after].last().filter(|region| holds(region, address)) {
            Some(region) => region,
            None if address < NULL_BYTES => &NULL,
            None if is_global => &UNKNOWN_GLOBAL,
            None => &Extent::UNBOUNDED,
        }
    }

    /// The likely extent of a pointer in an argument block.
    pub fn extent_of(&self, pointer: &Pointer, arguments: &[u64]) -> Extent {
        let address = address_at(arguments, pointer.offset);
        let of_zero = self.find(address, pointer.is_global);
        Extent { offset: of_zero.offset.wrapping_add(address), ..*of_zero }
    }

    /// The addresses of each region.
    pub fn spans(&self) -> impl Iterator<Item = Range<u64>> {
        self.sorted.iter().map(|it| it.offset.wrapping_neg()..it.offset.wrapping_neg() + it.size)
    }

    /// Sets `flag` in the object's number of each region whose start is `wanted`.
    pub fn flag(&mut self, flag: u64, wanted: impl Fn(u64) -> bool) {
        let regions = self.sorted.iter_mut().filter(|region| wanted(region.offset.wrapping_neg()));
        regions.for_each(|region| region.object |= flag);
    }

    /// Where an object starts, if it is one of the host's arguments.
    pub fn start_of(&self, object: u64) -> Option<u64> {
        self.arguments.iter().find(|argument| argument.0 == object).map(|argument| argument.1)
    }
}

/// Whether `address` is in `region`, or just past its end.
fn holds(region: &Extent, address: u64) -> bool {
    region.offset.wrapping_add(address) <= region.size
}

/// Merges the spans that touch or overlap. Each is a start, an end and an object's number, and a
/// merged one keeps the number of its first part.
fn merge(mut spans: Vec<(u64, u64, u64)>) -> Vec<Extent> {
    spans.sort_unstable();
    spans.dedup_by(|later, earlier| {
        let meets = later.0 <= earlier.1;
        if meets {
            earlier.1 = earlier.1.max(later.1);
        }
        meets
    });
    let extent = |(start, end, object): (u64, u64, u64)| Extent {
        offset: start.wrapping_neg(),
        size: end - start,
        object,
    };
    spans.into_iter().map(extent).collect()
}

/// The pointer at `offset`. A `local` argument's slot may end the block with less than 8 bytes, and
/// then the result is 0.
pub fn address_at(arguments: &[u64], offset: u32) -> u64 {
    let bytes: &[u8] = bytemuck::cast_slice(arguments);
    bytes[offset as usize..].first_chunk().map_or(0, |&bytes| u64::from_ne_bytes(bytes))
}

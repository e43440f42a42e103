//! Copies and fills, as operations on a CUDA stream.
//!
//! Both work on *boxes*: three-dimensional regions of bytes, rows and slices, as in
//! `clEnqueueCopyBufferRect`. A fill with a long pattern is done by repeated doubling.
//!
//! A `Region` gives a box's first address and its pitches, and an *extent* gives its size. A
//! `CurrentContext` is proof that the CUDA context is current on this thread.

use std::ops::Range;

use cudarc::driver::sys::{CUDA_MEMCPY3D, CUarray, CUmemorytype};
use sluice_device::{Error, Fill, Memory, Region, Transfer};

use crate::context::{CurrentContext, StreamHandle};
use crate::driver::cuda;

/// The driver refuses a larger pitch.
const MAX_PITCH: u64 = i32::MAX as u64;

/// Splits a transfer into one to the pinned memory at `address`, and one onward from there.
pub(crate) fn by_way_of(address: u64, transfer: Transfer) -> (Transfer, Transfer) {
    let halfway = packed(address, transfer.extent);
    (Transfer { target: halfway, ..transfer }, Transfer { source: halfway, ..transfer })
}

/// A box of `extent` with no gaps.
fn packed(address: u64, [bytes, rows, _]: [u64; 3]) -> Region {
    Region { memory: Memory::Host, address, row_pitch: bytes, slice_pitch: bytes * rows }
}

/// The same layout, starting at `origin`.
pub(crate) fn offset(region: Region, [byte, row, slice]: [u64; 3]) -> Region {
    Region { address: region.row(row, slice) + byte, ..region }
}

/// The addresses from the first byte of a box to its last.
pub(crate) fn span(region: Region, [bytes, rows, slices]: [u64; 3]) -> Range<u64> {
    region.address..region.row(rows - 1, slices - 1) + bytes
}

fn rows([_, rows, slices]: [u64; 3]) -> impl Iterator<Item = (u64, u64)> {
    (0..slices).flat_map(move |slice| (0..rows).map(move |row| (row, slice)))
}

/// Copies on this thread.
///
/// # Safety
/// Both boxes must be valid host memory.
pub(crate) unsafe fn on_host(Transfer { source, target, extent }: Transfer) {
    for (row, slice) in rows(extent) {
        let (from, to) = (source.row(row, slice) as *const u8, target.row(row, slice) as *mut u8);
        // SAFETY: the caller's promise.
        unsafe { std::ptr::copy(from, to, extent[0] as usize) };
    }
}

/// Puts a copy on a stream.
///
/// # Safety
/// Both boxes must be device or pinned memory, valid until the stream has finished the copy.
pub(crate) unsafe fn on_stream(
    _: &CurrentContext,
    stream: StreamHandle,
    transfer: Transfer,
) -> Result<(), Error> {
    let Transfer { source, target, extent } = transfer;
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(whole) = as_one_call(transfer) {
            return cuda!(cuMemcpy3DAsync_v2(&raw const whole, stream.0));
        }
        rows(extent).try_for_each(|(row, slice)| {
            let (from, to) = (source.row(row, slice), target.row(row, slice));
            cuda!(cuMemcpyAsync(to, from, extent[0] as usize, stream.0))
        })
    }
}

/// Puts a copy of a box to the start of a CUDA array on a stream.
///
/// # Safety
/// The box must be device memory and fit in the array. Both must stay valid until the stream has
/// finished the copy.
pub(crate) unsafe fn to_array(
    _: &CurrentContext,
    stream: StreamHandle,
    source: Region,
    array: CUarray,
    [bytes, rows, slices]: [u64; 3],
) -> Result<(), Error> {
    // The driver counts a slice in rows, so slices of another pitch go one at a time.
    let step = if source.slice_pitch.is_multiple_of(source.row_pitch) { slices } else { 1 };
    (0..slices).step_by(step as usize).try_for_each(|slice| {
        let layout =
            (source.row_pitch as usize, (source.slice_pitch / source.row_pitch).max(rows) as usize);
        let call = CUDA_MEMCPY3D {
            dstZ: slice as usize,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_ARRAY,
            dstArray: array,
            ..describe((source.row(0, slice), layout), (0, (0, 0)), [bytes, rows, step])
        };
        // SAFETY: the caller's promise.
        unsafe { cuda!(cuMemcpy3DAsync_v2(&raw const call, stream.0)) }
    })
}

/// Describes a copy of several rows to the driver, if its pitches allow.
fn as_one_call(Transfer { source, target, extent }: Transfer) -> Option<CUDA_MEMCPY3D> {
    let [bytes, rows, slices] = extent;
    // The driver counts a slice in rows.
    let layout = |region: Region| {
        let pitch = if rows == 1 { region.slice_pitch } else { region.row_pitch };
        let slice = if slices == 1 { pitch * rows } else { region.slice_pitch };
        ((bytes..=MAX_PITCH).contains(&pitch) && slice % pitch == 0)
            .then(|| (pitch as usize, (slice / pitch) as usize))
    };
    if rows * slices == 1 {
        return None;
    }
    Some(describe((source.address, layout(source)?), (target.address, layout(target)?), extent))
}

/// Each end is an address, with its pitch and the number of rows in a slice.
fn describe(
    (source, (source_pitch, source_height)): (u64, (usize, usize)),
    (target, (target_pitch, target_height)): (u64, (usize, usize)),
    [bytes, rows, slices]: [u64; 3],
) -> CUDA_MEMCPY3D {
    CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        srcHost: std::ptr::null(),
        srcDevice: source,
        srcArray: std::ptr::null_mut(),
        reserved0: std::ptr::null_mut(),
        srcPitch: source_pitch,
        srcHeight: source_height,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        dstHost: std::ptr::null_mut(),
        dstDevice: target,
        dstArray: std::ptr::null_mut(),
        reserved1: std::ptr::null_mut(),
        dstPitch: target_pitch,
        dstHeight: target_height,
        WidthInBytes: bytes as usize,
        Height: rows as usize,
        Depth: slices as usize,
    }
}

/// Puts a fill on a stream, and returns how many operations it took. The driver repeats patterns
/// of up to four bytes. Anything else is written once, then doubled along each axis in turn.
///
/// # Safety
/// The box must be device memory, valid until the stream has finished the fill.
pub(crate) unsafe fn fill(
    current: &CurrentContext,
    stream: StreamHandle,
    fill: &Fill,
) -> Result<usize, Error> {
    let (address, bytes) = (fill.target.address, fill.extent[0] as usize);
    let pattern = shortest_period(&fill.pattern);
    let mut done = [if pattern.len() > 4 { pattern.len() as u64 } else { fill.extent[0] }, 1, 1];
    let words = pattern.as_chunks::<4>().0;
    // SAFETY: each call stays within the first row, and is aligned as the pattern is.
    unsafe {
        match *pattern {
            [byte] => cuda!(cuMemsetD8Async(address, byte, bytes, stream.0))?,
            [a, b] => {
                cuda!(cuMemsetD16Async(address, u16::from_ne_bytes([a, b]), bytes / 2, stream.0))?;
            }
            _ => {
                let repeats = done[0] as usize / pattern.len();
                for (at, &word) in (address..).step_by(4).zip(words) {
                    cuda!(cuMemsetD32Async(at, u32::from_ne_bytes(word), repeats, stream.0))?;
                }
            }
        }
    }
    let mut operations = words.len().max(1);
    for axis in 0..3 {
        while done[axis] < fill.extent[axis] {
            let (mut origin, mut extent) = ([0; 3], done);
            origin[axis] = done[axis];
            extent[axis] = done[axis].min(fill.extent[axis] - done[axis]);
            let (source, target) = (fill.target, offset(fill.target, origin));
            // SAFETY: both halves lie within the box.
            unsafe { on_stream(current, stream, Transfer { source, target, extent })? };
            done[axis] += extent[axis];
            operations += 1;
        }
    }
    Ok(operations)
}

fn shortest_period(mut pattern: &[u8]) -> &[u8] {
    while let (left, right) = pattern.split_at(pattern.len() / 2)
        && left == right
    {
        pattern = left;
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_shrink_to_their_period() {
        assert_eq!(shortest_period(&[0; 128]), [0]);
        assert_eq!(shortest_period(&[1, 2, 1, 2, 1, 2, 1, 2]), [1, 2]);
        assert_eq!(shortest_period(&[1, 1, 1, 2]), [1, 1, 1, 2]);
    }

    #[test]
    fn boxes_that_the_driver_cannot_describe_go_row_by_row() {
        let describe = |row_pitch, slice_pitch, extent| {
            let source = Region { memory: Memory::Host, address: 0, row_pitch, slice_pitch };
            as_one_call(Transfer { source, target: packed(0, extent), extent })
                .map(|call| (call.srcPitch, call.srcHeight))
        };
        assert_eq!(describe(10, 50, [4, 3, 2]), Some((10, 5)));
        assert_eq!(describe(10, 0, [4, 3, 1]), Some((10, 3)));
        assert_eq!(describe(0, 50, [4, 1, 2]), Some((50, 1)));
        assert_eq!(describe(10, 55, [4, 3, 2]), None);
        assert_eq!(describe(1 << 31, 0, [4, 2, 1]), None);
        assert_eq!(describe(0, 0, [4, 1, 1]), None);
    }
}

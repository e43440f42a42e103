//! The layer's `clEnqueue` entry points. Each describes its arguments as a [`Command`], and hands
//! that to the checker or the tracer, with a closure, `pass_on`, that makes the call on the driver.
//!
//! The *layer* is the library that `sluice check` and `sluice trace` put between a program and its
//! OpenCL driver. Its *observer* is that checker or tracer, and `call` is the OpenCL call in
//! progress. In `|call, pass_on(event)|`, the names in parentheses are the arguments that the body
//! supplies; the rest go to the driver unchanged. `Work` is what a command does to memory, and a
//! `Region` is a run or a box of bytes. `ask` makes a `clGet*Info` query through `next()`, the
//! driver's dispatch table.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys as cl;
use sluice_record::trace::CommandKind::{self, *};

use super::deferred::{Native, NativeKernel, SvmFree};
use super::{Call, Pointer, handles, list};
use crate::command::{Bytes, Command, IMAGE_PITCHES, NdRange, Work};
use crate::driver::{ask, next};
use crate::observer::Change;
use crate::region::Region;

type Source = *const c_void;
type Sizes = *const usize;
type Events = *const Pointer;

/// Defines entry points whose first argument is a queue, and whose last three are a wait list and
/// an event. Each lists only the arguments in between, and then gives the command's kind, whether
/// it blocks, and its [`Work`]. Entry points of any other form go under `others`.
macro_rules! commands {
    ($(
        fn $name:ident($($argument:ident: $type:ty),* $(,)?) = $kind:ident, $blocks:expr, $work:expr;
    )* others { $($others:tt)* }) => {
        entries! {
            $(fn $name(
                queue: Pointer, $($argument: $type,)* count: u32, events: Events, event: *mut Pointer
            ) -> i32 = |call, pass_on(event)| {
                // SAFETY: the pointers that are followed here, and in `$work`, are the program's
                // own arguments, which OpenCL requires to be null or valid.
                unsafe {
                    call.enqueue(
                        &command(queue, $kind, $blocks, (count, events), $work), event, &pass_on,
                    )
                }
            };)*
            $($others)*
        }
    };
}

commands! {
    fn clEnqueueReadBuffer(from: Pointer, blocks: u32, offset: usize, size: usize, to: Pointer) =
        Read, blocks, copy(buffer(from, offset, size), host(to, size));

    fn clEnqueueWriteBuffer(to: Pointer, blocks: u32, offset: usize, size: usize, from: Source) =
        Write, blocks, copy(host(from, size), buffer(to, offset, size));

    fn clEnqueueCopyBuffer(from: Pointer, to: Pointer, from_at: usize, to_at: usize, size: usize) =
        Copy, 0, copy(buffer(from, from_at, size), buffer(to, to_at, size));

    fn clEnqueueFillBuffer(to: Pointer, pattern: Source, unit: usize, offset: usize, size: usize) =
        Fill, 0, fill(buffer(to, offset, size));

    fn clEnqueueReadBufferRect(
        from: Pointer, blocks: u32, from_at: Sizes, to_at: Sizes, size: Sizes, from_row: usize,
        from_slice: usize, to_row: usize, to_slice: usize, to: Pointer,
    ) = Read, blocks, copy(
        Bytes::Buffer(from.addr(), rect(from_at, size, [from_row, from_slice])),
        Bytes::Host(rect(to_at, size, [to_row, to_slice]).shifted(to as u64)),
    );

    fn clEnqueueWriteBufferRect(
        to: Pointer, blocks: u32, to_at: Sizes, from_at: Sizes, size: Sizes, to_row: usize,
        to_slice: usize, from_row: usize, from_slice: usize, from: Source,
    ) = Write, blocks, copy(
        Bytes::Host(rect(from_at, size, [from_row, from_slice]).shifted(from as u64)),
        Bytes::Buffer(to.addr(), rect(to_at, size, [to_row, to_slice])),
    );

    fn clEnqueueCopyBufferRect(
        from: Pointer, to: Pointer, from_at: Sizes, to_at: Sizes, size: Sizes, from_row: usize,
        from_slice: usize, to_row: usize, to_slice: usize,
    ) = Copy, 0, copy(
        Bytes::Buffer(from.addr(), rect(from_at, size, [from_row, from_slice])),
        Bytes::Buffer(to.addr(), rect(to_at, size, [to_row, to_slice])),
    );

    fn clEnqueueReadImage(
        from: Pointer, blocks: u32, at: Sizes, size: Sizes, row: usize, slice: usize, to: Pointer,
    ) = Read, blocks, copy(image(from, at, size), host_pixels(to, from, size, [row, slice]));

    fn clEnqueueWriteImage(
        to: Pointer, blocks: u32, at: Sizes, size: Sizes, row: usize, slice: usize, from: Source,
    ) = Write, blocks, copy(host_pixels(from, to, size, [row, slice]), image(to, at, size));

    fn clEnqueueCopyImage(from: Pointer, to: Pointer, from_at: Sizes, to_at: Sizes, size: Sizes) =
        Copy, 0, copy(image(from, from_at, size), image(to, to_at, size));

    fn clEnqueueCopyImageToBuffer(from: Pointer, to: Pointer, at: Sizes, size: Sizes, to_at: usize) =
        Copy, 0, {
            let from = image(from, at, size);
            copy(from, buffer(to, to_at, from.region().bytes() as usize))
        };

    fn clEnqueueCopyBufferToImage(from: Pointer, to: Pointer, from_at: usize, at: Sizes, size: Sizes) =
        Copy, 0, {
            let to = image(to, at, size);
            copy(buffer(from, from_at, to.region().bytes() as usize), to)
        };

    fn clEnqueueFillImage(to: Pointer, colour: Source, at: Sizes, size: Sizes) =
        Fill, 0, fill(image(to, at, size));

    fn clEnqueueUnmapMemObject(memory: Pointer, pointer: Pointer) =
        Unmap, 0, Work::Unmap { pointer: pointer as u64 };

    fn clEnqueueSVMMemcpy(blocks: u32, to: Pointer, from: Source, size: usize) =
        Copy, blocks, copy(host(from, size), host(to, size));

    fn clEnqueueSVMMemFill(to: Pointer, pattern: Source, unit: usize, size: usize) =
        Fill, 0, fill(host(to, size));

    fn clEnqueueSVMMap(blocks: u32, flags: u64, start: Pointer, size: usize) =
        Map, blocks, Work::Map { bytes: host(start, size), flags, pointer: &Cell::new(start as u64) };

    fn clEnqueueSVMUnmap(pointer: Pointer) = Unmap, 0, Work::Unmap { pointer: pointer as u64 };

    fn clEnqueueNDRangeKernel(
        kernel: Pointer, dimensions: u32, offset: Sizes, global: Sizes, local: Sizes,
    ) = Kernel, 0, {
        let sizes = |given, absent| triple(given, dimensions, absent);
        let local = (!local.is_null()).then(|| sizes(local, 1));
        let range = NdRange { offset: sizes(offset, 0), global: sizes(global, 1), local };
        Work::Launch { kernel: kernel.addr(), range }
    };

    fn clEnqueueTask(kernel: Pointer) = Kernel, 0, {
        let range = NdRange { offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
        Work::Launch { kernel: kernel.addr(), range }
    };

    fn clEnqueueMigrateMemObjects(number: u32, objects: Events, flags: u64) = Other, 0, Work::Nothing;
    fn clEnqueueSVMMigrateMem(number: u32, starts: *mut Source, sizes: Sizes, flags: u64) =
        Other, 0, Work::Nothing;
    fn clEnqueueAcquireGLObjects(number: u32, objects: Events) = Other, 0, Work::Nothing;
    fn clEnqueueReleaseGLObjects(number: u32, objects: Events) = Other, 0, Work::Nothing;
    fn clEnqueueMarkerWithWaitList() = Marker, 0, Work::Nothing;
    fn clEnqueueBarrierWithWaitList() = Barrier, 0, Work::Nothing;

    others {
        fn clEnqueueMapBuffer(
            queue: Pointer, memory: Pointer, blocks: u32, flags: u64, offset: usize, size: usize,
            count: u32, events: Events, event: *mut Pointer, error: *mut i32,
        ) -> Pointer = |call, pass_on(event, error)| {
            let pointer = &Cell::new(0);
            let work = Work::Map { bytes: buffer(memory, offset, size), flags, pointer };
            // SAFETY: OpenCL requires the pointers to be null or valid.
            unsafe {
                let command = command(queue, Map, blocks, (count, events), work);
                call.map(&command, pointer, event, error, pass_on)
            }
        };

        fn clEnqueueMapImage(
            queue: Pointer, memory: Pointer, blocks: u32, flags: u64, at: Sizes, size: Sizes,
            row: *mut usize, slice: *mut usize, count: u32, events: Events, event: *mut Pointer,
            error: *mut i32,
        ) -> Pointer = |call, pass_on(event, error)| {
            let pointer = &Cell::new(0);
            // SAFETY: OpenCL requires a valid image, and three numbers in each size.
            let work = Work::Map { bytes: unsafe { image(memory, at, size) }, flags, pointer };
            // SAFETY: OpenCL requires the pointers to be null or valid.
            unsafe {
                let command = command(queue, Map, blocks, (count, events), work);
                call.map(&command, pointer, event, error, pass_on)
            }
        };

        fn clEnqueueSVMFree(
            queue: Pointer, number: u32, starts: *mut Pointer, free: SvmFree, data: Pointer,
            count: u32, events: Events, event: *mut Pointer,
        ) -> i32 = |call, pass_on(free, data, event)| {
            // SAFETY: OpenCL requires a list of that length.
            for &start in unsafe { handles(starts, number) } {
                call.observer.changed(start, Change::SvmFreed);
            }
            let (callback_id, free, data) = call.wrap_free(free, data);
            let work = Work::HostFunction { callback_id, buffers: &[] };
            // SAFETY: OpenCL requires the pointers to be null or valid.
            unsafe {
                let command = command(queue, Other, 0, (count, events), work);
                call.enqueue(&command, event, &|event| pass_on(free, data, event))
            }
        };

        fn clEnqueueNativeKernel(
            queue: Pointer, function: NativeKernel, arguments: Pointer, size: usize, number: u32,
            objects: Events, places: *mut Source, count: u32, events: Events, event: *mut Pointer,
        ) -> i32 = |call, pass_on(function, arguments, size, places, event)| {
            let native = Native { function, arguments, size, places };
            // SAFETY: OpenCL requires the pointers to be null or valid.
            unsafe {
                native.wrap(call, number, |callback_id, native| {
                    let Native { function, arguments, size, places } = native;
                    let buffers = handles(objects, number);
                    let work = Work::HostFunction { callback_id, buffers };
                    let command = command(queue, Other, 0, (count, events), work);
                    let enqueue = |event| pass_on(function, arguments, size, places, event);
                    call.enqueue(&command, event, &enqueue)
                })
            }
        };

        fn clEnqueueMarker(queue: Pointer, event: *mut Pointer) -> i32 = |call, pass_on(event)| {
            // SAFETY: OpenCL requires `event` to be null or valid.
            unsafe {
                let command = command(queue, Marker, 0, (0, null()), Work::Nothing);
                call.enqueue(&command, event, &pass_on)
            }
        };

        // These two can give no event.
        fn clEnqueueBarrier(queue: Pointer) -> i32 = |call, pass_on()| {
            // SAFETY: both pointers are null.
            unsafe {
                let command = command(queue, Barrier, 0, (0, null()), Work::Nothing);
                call.enqueue(&command, null_mut(), &|_| pass_on())
            }
        };

        fn clEnqueueWaitForEvents(queue: Pointer, count: u32, events: Events) -> i32 =
            |call, pass_on()| {
                // SAFETY: OpenCL requires a list of that length.
                unsafe {
                    let command = command(queue, Barrier, 0, (count, events), Work::Nothing);
                    call.enqueue(&command, null_mut(), &|_| pass_on())
                }
            };
    }
}

impl Call {
    /// # Safety
    /// `event` must be null or valid for writing, and the handles in `command` must be valid.
    unsafe fn enqueue(
        &self,
        command: &Command<'_>,
        event: *mut Pointer,
        pass_on: &dyn Fn(*mut Pointer) -> i32,
    ) -> i32 {
        // SAFETY: the caller vouches for it.
        unsafe { self.observer.enqueue(self, command, event, pass_on) }
    }

    /// Enqueues a map, which returns its pointer and stores its status.
    ///
    /// # Safety
    /// As for [`enqueue`](Self::enqueue), and `error` must be null or valid for writing.
    unsafe fn map(
        &self,
        command: &Command<'_>,
        pointer: &Cell<u64>,
        event: *mut Pointer,
        error: *mut i32,
        pass_on: impl Fn(*mut Pointer, *mut i32) -> Pointer,
    ) -> Pointer {
        let enqueue_map = |event| {
            let mut status = cl::CL_SUCCESS;
            pointer.set(pass_on(event, &mut status) as u64);
            status
        };
        // SAFETY: the caller vouches for it.
        let status = unsafe { self.enqueue(command, event, &enqueue_map) };
        // SAFETY: the caller vouches for it.
        if let Some(error) = unsafe { error.as_mut() } {
            *error = status;
        }
        pointer.get() as Pointer
    }
}

/// # Safety
/// `events` must be null, or point to `count` events for as long as the result is used.
unsafe fn command(
    queue: Pointer,
    kind: CommandKind,
    blocks: u32,
    (count, events): (u32, Events),
    work: Work<'_>,
) -> Command<'_> {
    // SAFETY: the caller vouches for it.
    let wait_list = unsafe { handles(events, count) };
    Command { queue: queue.addr(), kind, is_blocking: blocks != cl::CL_FALSE, wait_list, work }
}

fn copy(from: Bytes, to: Bytes) -> Work<'static> {
    Work::Transfer { from: Some(from), to }
}

fn fill(to: Bytes) -> Work<'static> {
    Work::Transfer { from: None, to }
}

fn host(start: Source, size: usize) -> Bytes {
    Bytes::Host(Region::linear(start as u64, size as u64))
}

fn buffer(memory: Pointer, offset: usize, size: usize) -> Bytes {
    Bytes::Buffer(memory.addr(), Region::linear(offset as u64, size as u64))
}

/// The first `dimensions` numbers at `given`, made up to three with `absent`.
///
/// # Safety
/// `given` must be null, or point to that many numbers.
unsafe fn triple(given: Sizes, dimensions: u32, absent: u64) -> [u64; 3] {
    // SAFETY: the caller vouches for it.
    let given = unsafe { list(given, dimensions.min(3)) };
    std::array::from_fn(|index| given.get(index).map_or(absent, |&size| size as u64))
}

/// One side of a rectangular transfer, with its row pitch and slice pitch.
///
/// # Safety
/// Here and below, each `Sizes` must be null, or point to three numbers, and each image must be
/// valid.
unsafe fn rect(origin: Sizes, size: Sizes, pitches: [usize; 2]) -> Region {
    // SAFETY: the caller vouches for them.
    let (origin, size) = unsafe { (triple(origin, 3, 0), triple(size, 3, 0)) };
    Region::rect(origin, size, pitches.map(|pitch| pitch as u64))
}

/// An origin or a size in the pixels of `image`, with its first coordinate turned into bytes.
unsafe fn in_bytes(image: Pointer, pixels: Sizes) -> [u64; 3] {
    // SAFETY: the caller vouches for it.
    let pixel =
        unsafe { ask(next().clGetImageInfo, image.addr(), cl::CL_IMAGE_ELEMENT_SIZE) }.unwrap_or(0);
    // SAFETY: the caller vouches for it.
    let [x, y, z] = unsafe { triple(pixels, 3, 0) };
    [x.saturating_mul(pixel), y, z]
}

/// The image's side of a transfer. Its real layout is known only to the driver, so it is given
/// `IMAGE_PITCHES`, which are large enough for any image.
unsafe fn image(memory: Pointer, origin: Sizes, size: Sizes) -> Bytes {
    // SAFETY: the caller vouches for them.
    let (origin, size) = unsafe { (in_bytes(memory, origin), in_bytes(memory, size)) };
    Bytes::Image(memory.addr(), Region::rect(origin, size, IMAGE_PITCHES))
}

/// The host's side of an image's transfer.
unsafe fn host_pixels(
    start: Source,
    image: Pointer,
    size: Sizes,
    [row, slice]: [usize; 2],
) -> Bytes {
    // SAFETY: the caller vouches for it.
    let kind = unsafe { ask(next().clGetMemObjectInfo, image.addr(), cl::CL_MEM_TYPE) };
    // The second coordinate of a 1D image array counts its slices.
    let row = if kind == Some(cl::CL_MEM_OBJECT_IMAGE1D_ARRAY) && slice != 0 { slice } else { row };
    // SAFETY: the caller vouches for it.
    let size = unsafe { in_bytes(image, size) };
    Bytes::Host(Region::rect([start as u64, 0, 0], size, [row as u64, slice as u64]))
}

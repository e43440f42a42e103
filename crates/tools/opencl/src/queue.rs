//! OpenCL's command queues, and the commands that go in them.
//!
//! Offsets and counts are in elements, and no command blocks unless it says so. `after` is a
//! command's wait list. A `try_` method asks the driver for an event only if `done` is given; see
//! [`Event::of`].
//!
//! `handle!` defines a type that owns one reference to an object, whose handle is `.0`. `call!` and
//! `create!` call an OpenCL function and give a `Result`. `HostMemory` is memory that stays valid
//! while a command may use it.

use std::ptr::{null, null_mut};

use bytemuck::Pod;
use opencl_sys::*;

use crate::buffer::{Buffer, HostMemory};
use crate::event::{Event, with_wait_list};
use crate::loader::Result;
use crate::program::{Argument, Kernel};
use crate::range::Range;

handle!(
    /// A queue on the host or on a device.
    Queue(cl_command_queue), clRetainCommandQueue, clReleaseCommandQueue
);

/// Calls a `clEnqueue` function, adding the last three arguments from `$after` and `$done`.
macro_rules! enqueue {
    ($name:ident($($argument:expr),*), $after:expr, $done:expr) => {{
        let (mut event, done): (cl_event, Option<&mut Option<Event>>) = (null_mut(), $done);
        let place = if done.is_some() { &raw mut event } else { null_mut() };
        let result = with_wait_list($after, |count, list| {
            call!($name($($argument,)* count, list, place))
        });
        if let (Ok(()), Some(done)) = (result, done) {
            *done = Some(Event::adopt(event));
        }
        result
    }};
}

impl Queue {
    /// Launches a kernel.
    #[inline]
    pub fn try_launch(
        &self,
        kernel: &Kernel,
        range: &Range,
        after: &[&Event],
        done: Option<&mut Option<Event>>,
    ) -> Result<()> {
        let address = |sizes: &Option<[usize; 3]>| sizes.as_ref().map_or(null(), |it| it.as_ptr());
        let (offset, local) = (address(&range.offset), address(&range.local));
        let (queue, rank, global) = (self.0, range.dimensions, range.global.as_ptr());
        // SAFETY: each array has at least `rank` entries. What the kernel does to memory cannot be
        // checked, and is left to the caller.
        unsafe {
            enqueue!(
                clEnqueueNDRangeKernel(queue, kernel.0, rank, offset, global, local),
                after,
                done
            )
        }
    }

    /// Launches a kernel.
    #[track_caller]
    pub fn launch(&self, kernel: &Kernel, range: impl Into<Range>, after: &[&Event]) -> Event {
        Event::of(|done| self.try_launch(kernel, &range.into(), after, done)).unwrap()
    }

    /// Fills all of `to` from the buffer, starting `at` an element.
    pub fn try_read<T: Pod>(
        &self,
        (from, at): (&Buffer<T>, usize),
        to: impl HostMemory<Element = T>,
        blocking: cl_bool,
        after: &[&Event],
        done: Option<&mut Option<Event>>,
    ) -> Result<()> {
        let (from, at, (size, to)) = (from.raw(), at * size_of::<T>(), to.size_and_address());
        // SAFETY: `HostMemory` may be written at any later time.
        unsafe { enqueue!(clEnqueueReadBuffer(self.0, from, blocking, at, size, to), after, done) }
    }

    /// Fills all of `to` from the buffer, starting `at` an element.
    #[track_caller]
    pub fn read<T: Pod>(
        &self,
        from: &Buffer<T>,
        at: usize,
        to: impl HostMemory<Element = T>,
        after: &[&Event],
    ) -> Event {
        Event::of(|done| self.try_read((from, at), to, CL_FALSE, after, done)).unwrap()
    }

    /// Puts all of `from` in the buffer, starting `at` an element.
    pub fn try_write<T: Pod>(
        &self,
        (to, at): (&Buffer<T>, usize),
        from: impl HostMemory<Element = T>,
        after: &[&Event],
        done: Option<&mut Option<Event>>,
    ) -> Result<()> {
        let (to, at, (size, from)) = (to.raw(), at * size_of::<T>(), from.size_and_address());
        // SAFETY: `HostMemory` may be read at any later time.
        unsafe { enqueue!(clEnqueueWriteBuffer(self.0, to, CL_FALSE, at, size, from), after, done) }
    }

    /// Puts all of `from` in the buffer, starting `at` an element.
    #[track_caller]
    pub fn write<T: Pod>(
        &self,
        to: &Buffer<T>,
        at: usize,
        from: impl HostMemory<Element = T>,
        after: &[&Event],
    ) -> Event {
        Event::of(|done| self.try_write((to, at), from, after, done)).unwrap()
    }

    /// Repeats `pattern` over these elements.
    pub fn try_fill<T: Pod>(
        &self,
        buffer: &Buffer<T>,
        elements: std::ops::Range<usize>,
        pattern: &[T],
        after: &[&Event],
        done: Option<&mut Option<Event>>,
    ) -> Result<()> {
        let [at, size] = [elements.start, elements.len()].map(|n| n * size_of::<T>());
        let (to, pattern, length) = (buffer.raw(), pattern.as_ptr().cast(), size_of_val(pattern));
        // SAFETY: the pattern has that length, and the call copies it.
        unsafe { enqueue!(clEnqueueFillBuffer(self.0, to, pattern, length, at, size), after, done) }
    }

    /// Repeats `pattern` over these elements.
    #[track_caller]
    pub fn fill<T: Pod>(
        &self,
        buffer: &Buffer<T>,
        elements: std::ops::Range<usize>,
        pattern: &[T],
        after: &[&Event],
    ) -> Event {
        Event::of(|done| self.try_fill(buffer, elements, pattern, after, done)).unwrap()
    }

    /// Copies `count` elements.
    #[track_caller]
    pub fn copy<T>(
        &self,
        (from, from_at): (&Buffer<T>, usize),
        (to, to_at): (&Buffer<T>, usize),
        count: usize,
        after: &[&Event],
    ) -> Event {
        let [from_at, to_at, size] = [from_at, to_at, count].map(|n| n * size_of::<T>());
        let (from, to) = (from.raw(), to.raw());
        // SAFETY: the handles are live, and the driver checks the bounds.
        let event = Event::of(|done| unsafe {
            enqueue!(clEnqueueCopyBuffer(self.0, from, to, from_at, to_at, size), after, done)
        });
        event.unwrap()
    }

    /// Maps these elements. They may be used once the event has completed.
    #[track_caller]
    pub fn map<T>(
        &self,
        buffer: &Buffer<T>,
        elements: std::ops::Range<usize>,
        flags: cl_map_flags,
        after: &[&Event],
    ) -> (*mut [T], Event) {
        let [at, size] = [elements.start, elements.len()].map(|n| n * size_of::<T>());
        let (memory, mut event) = (buffer.raw(), null_mut());
        // SAFETY: the handles are live, and the driver checks the bounds.
        let start = with_wait_list(after, |count, list| unsafe {
            create!(clEnqueueMapBuffer(self.0, memory, 0, flags, at, size, count, list, &mut event))
        });
        let view = std::ptr::slice_from_raw_parts_mut(start.unwrap().cast(), elements.len());
        // SAFETY: the call succeeded, so it gave one reference to its event.
        (view, unsafe { Event::adopt(event) })
    }

    /// Enqueues a marker.
    #[track_caller]
    pub fn marker(&self, after: &[&Event]) -> Event {
        // SAFETY: the queue is live.
        Event::of(|done| unsafe { enqueue!(clEnqueueMarkerWithWaitList(self.0), after, done) })
            .unwrap()
    }

    /// Enqueues a barrier.
    #[track_caller]
    pub fn barrier(&self, after: &[&Event]) -> Event {
        // SAFETY: the queue is live.
        Event::of(|done| unsafe { enqueue!(clEnqueueBarrierWithWaitList(self.0), after, done) })
            .unwrap()
    }

    /// Fills `values` from the start of a buffer, and blocks.
    pub fn fetch_into<T: Pod>(&self, buffer: &Buffer<T>, values: &mut [T]) -> Result<()> {
        let (from, size, to) = (buffer.raw(), size_of_val(values), values.as_mut_ptr().cast());
        // SAFETY: the call blocks, `values` has the size given, and any bytes are a valid `T`.
        unsafe { enqueue!(clEnqueueReadBuffer(self.0, from, CL_TRUE, 0, size, to), &[], None) }
    }

    /// Reads a whole buffer, and blocks.
    pub fn try_fetch<T: Pod>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); buffer.try_size()? / size_of::<T>()];
        self.fetch_into(buffer, &mut values)?;
        Ok(values)
    }

    /// The same with the bare error code, for a test to compare.
    pub fn fetch<T: Pod>(&self, buffer: &Buffer<T>) -> std::result::Result<Vec<T>, cl_int> {
        self.try_fetch(buffer).map_err(|error| error.code)
    }

    /// Sends its commands to the device.
    #[inline]
    pub fn flush(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(clFlush(self.0)) }
    }

    /// Blocks until every command has ended.
    #[inline]
    pub fn try_finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(clFinish(self.0)) }
    }

    /// Blocks until every command has ended.
    #[track_caller]
    pub fn finish(&self) {
        self.try_finish().unwrap();
    }
}

impl Argument for Queue {
    fn set(&self, kernel: &Kernel, index: u32) -> cl_int {
        (self.0 as usize).set(kernel, index)
    }
}

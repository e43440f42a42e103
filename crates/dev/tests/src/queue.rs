//! Queues and their commands. Offsets are in elements, and no command blocks unless it says so.

use std::ptr::{null, null_mut};

use crate::sys::*;
use crate::{Argument, Buffer, Event, Host, Kernel, Pod};

handle!(
    /// A queue on the host or on a device.
    Queue(cl_command_queue), clRetainCommandQueue, clReleaseCommandQueue
);

/// Enqueues a command, adding the last three arguments from a slice of `&Event`. Gives its event.
#[macro_export]
macro_rules! enqueue {
    ($function:ident($($argument:expr),* $(,)?), $after:expr) => {{
        let mut event = std::ptr::null_mut();
        $crate::with_wait_list($after, |count, list| {
            $crate::check!($function($($argument,)* count, list, &raw mut event));
        });
        $crate::Event(event)
    }};
}

/// Gives `call` the two arguments that make a wait list.
pub fn with_wait_list<R>(after: &[&Event], call: impl FnOnce(u32, *const cl_event) -> R) -> R {
    let list: Vec<_> = after.iter().map(|event| event.0).collect();
    call(list.len() as u32, if list.is_empty() { null() } else { list.as_ptr() })
}

/// An index space. A number or an array converts to one with no local size and no offset.
#[derive(Clone, Debug)]
pub struct Range {
    global: Vec<usize>,
    local: Option<Vec<usize>>,
    offset: Option<Vec<usize>>,
}

impl Range {
    /// One with a local size.
    pub fn grouped<const N: usize>(global: [usize; N], local: [usize; N]) -> Self {
        Self { local: Some(local.into()), ..global.into() }
    }

    /// The same, with a global offset.
    pub fn offset<const N: usize>(self, offset: [usize; N]) -> Self {
        assert_eq!(N, self.global.len());
        Self { offset: Some(offset.into()), ..self }
    }
}

impl<const N: usize> From<[usize; N]> for Range {
    fn from(global: [usize; N]) -> Self {
        Self { global: global.into(), local: None, offset: None }
    }
}

impl From<usize> for Range {
    fn from(items: usize) -> Self {
        [items].into()
    }
}

impl Queue {
    /// A queue with these properties, which end with 0.
    #[track_caller]
    pub fn new(context: cl_context, device: cl_device_id, properties: &[u64]) -> Self {
        Self(create!(clCreateCommandQueueWithProperties(context, device, properties.as_ptr())))
    }

    /// Launches a kernel.
    #[track_caller]
    pub fn launch(&self, kernel: &Kernel, range: impl Into<Range>, after: &[&Event]) -> Event {
        let Range { global, local, offset } = range.into();
        let [local, offset] = [&local, &offset].map(|v| v.as_ref().map_or(null(), Vec::as_ptr));
        let (dimensions, global) = (global.len() as u32, global.as_ptr());
        enqueue!(clEnqueueNDRangeKernel(self.0, kernel.0, dimensions, offset, global, local), after)
    }

    /// Fills all of `to` from the buffer.
    #[track_caller]
    pub fn read<T: Pod>(
        &self,
        from: &Buffer<T>,
        at: usize,
        to: Host<T>,
        after: &[&Event],
    ) -> Event {
        let at = at * size_of::<T>();
        enqueue!(clEnqueueReadBuffer(self.0, from.raw(), 0, at, to.size(), to.pointer()), after)
    }

    /// Puts all of `from` in the buffer.
    #[track_caller]
    pub fn write<T: Pod>(
        &self,
        to: &Buffer<T>,
        at: usize,
        from: Host<T>,
        after: &[&Event],
    ) -> Event {
        let at = at * size_of::<T>();
        enqueue!(clEnqueueWriteBuffer(self.0, to.raw(), 0, at, from.size(), from.pointer()), after)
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
        enqueue!(clEnqueueCopyBuffer(self.0, from.raw(), to.raw(), from_at, to_at, size), after)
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
        let [at, size] = [elements.start, elements.len()].map(|n| n * size_of::<T>());
        let (pattern, length) = (pattern.as_ptr().cast(), size_of_val(pattern));
        enqueue!(clEnqueueFillBuffer(self.0, buffer.raw(), pattern, length, at, size), after)
    }

    /// Maps these elements.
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
        let start = with_wait_list(after, |count, list| {
            create!(clEnqueueMapBuffer(self.0, memory, 0, flags, at, size, count, list, &mut event))
        });
        (std::ptr::slice_from_raw_parts_mut(start.cast(), elements.len()), Event(event))
    }

    /// Enqueues a marker.
    #[track_caller]
    pub fn marker(&self, after: &[&Event]) -> Event {
        enqueue!(clEnqueueMarkerWithWaitList(self.0), after)
    }

    /// Enqueues a barrier.
    #[track_caller]
    pub fn barrier(&self, after: &[&Event]) -> Event {
        enqueue!(clEnqueueBarrierWithWaitList(self.0), after)
    }

    /// Reads a whole buffer, and blocks.
    pub fn fetch<T: Pod>(&self, buffer: &Buffer<T>) -> Result<Vec<T>, cl_int> {
        let (memory, size) = (buffer.raw(), buffer.size());
        let mut values = vec![T::zeroed(); size / size_of::<T>()];
        let host = values.as_mut_ptr().cast();
        match call!(clEnqueueReadBuffer(self.0, memory, 1, 0, size, host, 0, null(), null_mut())) {
            CL_SUCCESS => Ok(values),
            error => Err(error),
        }
    }

    /// Blocks until every command has ended.
    #[track_caller]
    pub fn finish(&self) {
        check!(clFinish(self.0));
    }
}

impl Argument for Queue {
    fn set(&self, kernel: cl_kernel, index: u32) -> cl_int {
        (self.0 as usize).set(kernel, index)
    }
}

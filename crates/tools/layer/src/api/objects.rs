//! The layer's entry points that make, change and release contexts, queues, memory objects,
//! programs and kernels.
//!
//! Each tells the *observer*, which is the checker or the tracer, and calls `pass_on` to make the
//! call on the driver. The tracer needs profiling on every queue, so that is turned on here, and
//! hidden from a program that did not ask for it.
//!
//! The *layer* is the library that `sluice check` and `sluice trace` put between a program and its
//! OpenCL driver. In `|call, pass_on(flags)|`, `call` is the OpenCL call in progress, and the names
//! in parentheses are the arguments that the body supplies; the rest go to the driver unchanged.
//! `ask` makes a `clGet*Info` query through `next()`, the driver's dispatch table. The observer's
//! `copied` is told of host memory that the driver has read during the call, which is a mistake if
//! a pending read has yet to fill it.

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::{Mutex, Once};

use opencl_sys as cl;
use sluice_abi::observe::{OBSERVE_NAME, Observe};
use sluice_os::file::os_string;
use sluice_os::lock;

use super::deferred::BuildNotify;
use super::{Call, Pointer, handles, list};
use crate::callback::{Destructor, register_destructor};
use crate::driver::{ask, next, queue_of};
use crate::handles::{Handle, Reference};
use crate::observer::{Change, Object, ObjectType};

type ContextNotify =
    Option<unsafe extern "C" fn(*const c_char, *const std::ffi::c_void, usize, Pointer)>;
type Format = *const cl::cl_image_format;
type Description = *const cl::cl_image_desc;

/// The queues that keep profiling times only because the layer asked.
static FORCED_PROFILING: Mutex<Vec<Handle>> = Mutex::new(Vec::new());

entries! {
    fn clCreateContext(
        properties: *const isize, count: u32, devices: *const Pointer, notify: ContextNotify,
        data: Pointer, error: *mut i32,
    ) -> Pointer = |call, pass_on()| {
        // SAFETY: the driver has just made it.
        unsafe { call.observe_kernels(pass_on()) }
    };

    fn clCreateContextFromType(
        properties: *const isize, kind: u64, notify: ContextNotify, data: Pointer, error: *mut i32,
    ) -> Pointer = |call, pass_on()| {
        // SAFETY: the driver has just made it.
        unsafe { call.observe_kernels(pass_on()) }
    };

    fn clCreateCommandQueue(
        context: Pointer, device: Pointer, flags: u64, error: *mut i32,
    ) -> Pointer = |call, pass_on(flags)| {
        // SAFETY: `pass_on` makes a queue.
        unsafe { call.make_queue(flags, pass_on) }
    };

    fn clCreateCommandQueueWithProperties(
        context: Pointer, device: Pointer, properties: *const u64, error: *mut i32,
    ) -> Pointer = |call, pass_on(properties)| {
        // SAFETY: OpenCL requires a list that ends in 0.
        let pairs = unsafe { property_pairs(properties) };
        let (given, rest): (Vec<_>, Vec<_>) =
            pairs.into_iter().partition(|pair| pair[0] == u64::from(cl::CL_QUEUE_PROPERTIES));
        let own = given.first().map_or(0, |pair| pair[1]);
        let create = |flags| {
            let changed = [rest.concat(), vec![cl::CL_QUEUE_PROPERTIES.into(), flags, 0]].concat();
            pass_on(if flags == own { properties } else { changed.as_ptr() })
        };
        // SAFETY: `create` makes a queue.
        unsafe { call.make_queue(own, create) }
    };

    fn clGetCommandQueueInfo(
        queue: Pointer, name: u32, room: usize, value: Pointer, size: *mut usize,
    ) -> i32 = |_, pass_on()| {
        let result = pass_on();
        if result == cl::CL_SUCCESS && name == cl::CL_QUEUE_PROPERTIES
            && lock(&FORCED_PROFILING).contains(&queue.addr())
            // SAFETY: the driver has just stored the flags there, unless it is null.
            && let Some(flags) = unsafe { value.cast::<u64>().as_mut() }
        {
            *flags &= !cl::CL_QUEUE_PROFILING_ENABLE;
        }
        result
    };

    fn clCreateBuffer(
        context: Pointer, flags: u64, size: usize, host: Pointer, error: *mut i32,
    ) -> Pointer = |call, pass_on()| {
        // SAFETY: the driver has just made it.
        unsafe { call.made_buffer(pass_on(), flags, host, size) }
    };

    fn clCreateBufferWithProperties(
        context: Pointer, properties: *const u64, flags: u64, size: usize, host: Pointer,
        error: *mut i32,
    ) -> Pointer = |call, pass_on()| {
        // SAFETY: the driver has just made it.
        unsafe { call.made_buffer(pass_on(), flags, host, size) }
    };

    fn clCreateSubBuffer(
        buffer: Pointer, flags: u64, kind: u32, part: *const std::ffi::c_void, error: *mut i32,
    ) -> Pointer = |call, pass_on()| {
        // SAFETY: the driver has just made it.
        unsafe { call.made(pass_on(), Object::Memory) }
    };

    fn clCreateImage(
        context: Pointer, flags: u64, format: Format, description: Description, host: Pointer,
        error: *mut i32,
    ) -> Pointer = |call, pass_on()| {
        // SAFETY: the driver has just made it.
        unsafe { call.made(pass_on(), Object::Memory) }
    };

    fn clCreateImageWithProperties(
        context: Pointer, properties: *const u64, flags: u64, format: Format,
        description: Description, host: Pointer, error: *mut i32,
    ) -> Pointer = |call, pass_on()| {
        // SAFETY: the driver has just made it.
        unsafe { call.made(pass_on(), Object::Memory) }
    };

    fn clCreateImage2D(
        context: Pointer, flags: u64, format: Format, width: usize, height: usize, pitch: usize,
        host: Pointer, error: *mut i32,
    ) -> Pointer = |call, pass_on()| {
        // SAFETY: the driver has just made it.
        unsafe { call.made(pass_on(), Object::Memory) }
    };

    fn clCreateImage3D(
        context: Pointer, flags: u64, format: Format, width: usize, height: usize, depth: usize,
        row_pitch: usize, slice_pitch: usize, host: Pointer, error: *mut i32,
    ) -> Pointer = |call, pass_on()| {
        // SAFETY: the driver has just made it.
        unsafe { call.made(pass_on(), Object::Memory) }
    };

    fn clSetMemObjectDestructorCallback(
        memory: Pointer, function: Option<Destructor>, data: Pointer,
    ) -> i32 = |call, pass_on(function, data)| {
        match function.zip(call.observer.set_destructor(memory.addr())) {
            // SAFETY: OpenCL requires a function that takes `data`.
            Some((function, first)) => unsafe {
                register_destructor((function, data), first, pass_on)
            },
            None => pass_on(function, data),
        }
    };

    fn clSetContextDestructorCallback(
        context: Pointer, function: Option<Destructor>, data: Pointer,
    ) -> i32 = |call, pass_on(function, data)| {
        match function.zip(call.observer.set_context_destructor(context.addr())) {
            // SAFETY: OpenCL requires a function that takes `data`.
            Some((function, first)) => unsafe {
                register_destructor((function, data), first, pass_on)
            },
            None => pass_on(function, data),
        }
    };

    fn clSVMAlloc(context: Pointer, flags: u64, size: usize, align: u32) -> Pointer =
        |call, pass_on()| {
            // SAFETY: the driver has just made it.
            unsafe { call.made(pass_on(), Object::Svm { bytes: size as u64 }) }
        };

    fn clSVMFree(context: Pointer, memory: Pointer) = |call, pass_on()| {
        call.observer.changed(memory.addr(), Change::SvmFreed);
        pass_on()
    };

    fn clCreateProgramWithSource(
        context: Pointer, count: u32, texts: *mut *const c_char, lengths: *const usize,
        error: *mut i32,
    ) -> Pointer = |call, pass_on()| {
        let program = pass_on();
        if program.is_null() {
            return program;
        }
        // SAFETY: the driver has just read the same arrays and strings.
        let pieces = unsafe { source_pieces(count, texts, lengths) };
        // SAFETY: the driver has just made it.
        unsafe { call.made(program, Object::Source(&pieces)) }
    };

    fn clCreateProgramWithBinary(
        context: Pointer, count: u32, devices: *const Pointer, lengths: *const usize,
        binaries: *mut *const u8, statuses: *mut i32, error: *mut i32,
    ) -> Pointer = |call, pass_on()| {
        let program = pass_on();
        // SAFETY: OpenCL requires a binary and its length for each device.
        let bytes = unsafe {
            match (list(binaries, count), list(lengths, count)) {
                ([start, ..], [length, ..]) => list(*start, *length),
                _ => &[],
            }
        };
        // SAFETY: the driver has just made it.
        unsafe { call.made(program, Object::Binary(bytes)) }
    };

    fn clBuildProgram(
        program: Pointer, count: u32, devices: *const Pointer, options: *const c_char,
        notify: BuildNotify, data: Pointer,
    ) -> i32 = |call, pass_on(notify, data)| {
        // SAFETY: OpenCL requires a C string or null.
        let options = unsafe { text(options) };
        // The observer is told first, since the build's callback may already launch kernels.
        call.observer.changed(program.addr(), Change::Built { options, headers: &[] });
        call.build(notify, data, |notify, data| has_begun(pass_on(notify, data)))
    };

    fn clCompileProgram(
        program: Pointer, count: u32, devices: *const Pointer, options: *const c_char,
        header_count: u32, headers: *const Pointer, names: *mut *const c_char, notify: BuildNotify,
        data: Pointer,
    ) -> i32 = |call, pass_on(notify, data)| {
        // SAFETY: OpenCL requires C strings, and two lists of that length.
        let (options, headers) = unsafe {
            let names = list(names, header_count).iter().map(|&it| os_string(text(it).into()));
            (text(options), Vec::from_iter(names.zip(handles(headers, header_count).to_vec())))
        };
        call.observer.changed(program.addr(), Change::Built { options, headers: &headers });
        call.build(notify, data, |notify, data| has_begun(pass_on(notify, data)))
    };

    fn clLinkProgram(
        context: Pointer, count: u32, devices: *const Pointer, options: *const c_char,
        input_count: u32, inputs: *const Pointer, notify: BuildNotify, data: Pointer,
        error: *mut i32,
    ) -> Pointer = |call, pass_on(notify, data)| {
        let program = call.build(notify, data, |notify, data| {
            let program = pass_on(notify, data);
            (program, !program.is_null())
        });
        // SAFETY: the driver has just made the program, and OpenCL requires a list of that length.
        unsafe { call.made(program, Object::Linked { inputs: handles(inputs, input_count) }) }
    };

    fn clGetProgramInfo(
        program: Pointer, name: u32, room: usize, value: Pointer, size: *mut usize,
    ) -> i32 = |call, pass_on()| {
        let result = pass_on();
        if result == cl::CL_SUCCESS && name == cl::CL_PROGRAM_BINARIES {
            // SAFETY: the driver has just accepted the program and the array, and has filled each
            // of its buffers with as many bytes as it says.
            unsafe {
                let getter = next().clGetProgramInfo;
                let sizes = ask::<[usize; 32]>(getter, program.addr(), cl::CL_PROGRAM_BINARY_SIZES);
                let starts = list(value.cast::<*const u8>(), room / size_of::<Pointer>());
                for (&start, size) in starts.iter().zip(sizes.unwrap_or_default()) {
                    if size > 0 {
                        call.observer.changed(program.addr(), Change::Exported(list(start, size)));
                    }
                }
            }
        }
        result
    };

    fn clCreateKernel(program: Pointer, name: *const c_char, error: *mut i32) -> Pointer =
        |call, pass_on()| {
            // SAFETY: the driver has just made it.
            unsafe { call.made(pass_on(), Object::Kernel) }
        };

    fn clCreateKernelsInProgram(
        program: Pointer, room: u32, kernels: *mut Pointer, count: *mut u32,
    ) -> i32 = |call, pass_on(count)| {
        let mut own_count = 0;
        let count = if count.is_null() { &raw mut own_count } else { count };
        let result = pass_on(count);
        if result == cl::CL_SUCCESS {
            // SAFETY: the driver has just stored the count, and that many kernels unless the list
            // is null.
            for &kernel in unsafe { list(kernels, *count) } {
                // SAFETY: the driver has just made it.
                unsafe { call.made(kernel, Object::Kernel) };
            }
        }
        result
    };

    fn clCloneKernel(kernel: Pointer, error: *mut i32) -> Pointer = |call, pass_on()| {
        // SAFETY: the driver has just made it.
        unsafe { call.made(pass_on(), Object::ClonedKernel { original: kernel.addr() }) }
    };

    fn clSetKernelArg(
        kernel: Pointer, index: u32, size: usize, value: *const std::ffi::c_void,
    ) -> i32 = |call, pass_on()| {
        // SAFETY: the bytes are read only if the driver has accepted them.
        call.set_argument(pass_on(), kernel, index, || unsafe { list(value.cast(), size) })
    };

    fn clSetKernelArgSVMPointer(
        kernel: Pointer, index: u32, value: *const std::ffi::c_void,
    ) -> i32 = |call, pass_on()| {
        let address = value.addr().to_ne_bytes();
        call.set_argument(pass_on(), kernel, index, || &address)
    };

    fn clRetainMemObject(memory: Pointer) -> i32 = |call, pass_on()| {
        // SAFETY: OpenCL requires a valid object.
        unsafe { call.change_reference(ObjectType::Memory, memory, Reference::Taken, pass_on) }
    };

    fn clReleaseMemObject(memory: Pointer) -> i32 = |call, pass_on()| {
        // SAFETY: OpenCL requires a valid object.
        unsafe { call.change_reference(ObjectType::Memory, memory, Reference::Dropped, pass_on) }
    };

    fn clRetainProgram(program: Pointer) -> i32 = |call, pass_on()| {
        // SAFETY: OpenCL requires a valid object.
        unsafe { call.change_reference(ObjectType::Program, program, Reference::Taken, pass_on) }
    };

    fn clReleaseProgram(program: Pointer) -> i32 = |call, pass_on()| {
        // SAFETY: OpenCL requires a valid object.
        unsafe { call.change_reference(ObjectType::Program, program, Reference::Dropped, pass_on) }
    };

    fn clRetainKernel(kernel: Pointer) -> i32 = |call, pass_on()| {
        // SAFETY: OpenCL requires a valid object.
        unsafe { call.change_reference(ObjectType::Kernel, kernel, Reference::Taken, pass_on) }
    };

    fn clReleaseKernel(kernel: Pointer) -> i32 = |call, pass_on()| {
        // SAFETY: OpenCL requires a valid object.
        unsafe { call.change_reference(ObjectType::Kernel, kernel, Reference::Dropped, pass_on) }
    };
}

impl Call {
    /// Tells the observer of a new object, unless `handle` is null. Returns the handle.
    ///
    /// # Safety
    /// `handle` must be null, or valid and of the type that `object` says.
    pub(super) unsafe fn made(&self, handle: Pointer, object: Object<'_>) -> Pointer {
        if !handle.is_null() {
            // SAFETY: the caller vouches for it.
            unsafe { self.observer.created(self, handle.addr(), object) };
        }
        handle
    }

    /// # Safety
    /// `buffer` must be null or valid.
    unsafe fn made_buffer(
        &self,
        buffer: Pointer,
        flags: u64,
        host: Pointer,
        size: usize,
    ) -> Pointer {
        if !buffer.is_null() && flags & cl::CL_MEM_COPY_HOST_PTR != 0 {
            self.observer.copied(self, host as u64..host as u64 + size as u64);
        }
        // SAFETY: the caller vouches for it.
        unsafe { self.made(buffer, Object::Memory) }
    }

    /// Retains or releases an object. The observer is told first, since after a release another
    /// thread may be given the same handle.
    ///
    /// # Safety
    /// `handle` must be valid, and of that type.
    pub(super) unsafe fn change_reference(
        &self,
        object_type: ObjectType,
        handle: Pointer,
        reference: Reference,
        pass_on: impl FnOnce() -> i32,
    ) -> i32 {
        // SAFETY: the caller vouches for it.
        unsafe { self.observer.changing_reference(object_type, handle.addr(), reference) };
        pass_on()
    }

    /// Tells the observer of a kernel's new argument, if the driver's `result` says that it was
    /// set. Returns that result.
    fn set_argument<'a>(
        &self,
        result: i32,
        kernel: Pointer,
        index: u32,
        bytes: impl FnOnce() -> &'a [u8],
    ) -> i32 {
        if result == cl::CL_SUCCESS {
            let bytes = bytes();
            let Range { start, end } = bytes.as_ptr_range();
            self.observer.copied(self, start as u64..end as u64);
            self.observer.changed(kernel.addr(), Change::Argument { index, bytes });
        }
        result
    }

    /// Makes a queue through `pass_on`, with profiling added to the program's `flags` if the
    /// observer needs it.
    ///
    /// # Safety
    /// `pass_on` must return null or a valid queue.
    unsafe fn make_queue(&self, flags: u64, pass_on: impl FnOnce(u64) -> Pointer) -> Pointer {
        let is_forced = self.observer.needs_profiling()
            && flags & (cl::CL_QUEUE_PROFILING_ENABLE | cl::CL_QUEUE_ON_DEVICE) == 0;
        let queue = pass_on(if is_forced { flags | cl::CL_QUEUE_PROFILING_ENABLE } else { flags });
        let mut forced = lock(&FORCED_PROFILING);
        // The handle may have been that of a queue which has been released.
        forced.retain(|&other| other != queue.addr());
        if is_forced {
            forced.push(queue.addr());
        }
        drop(forced);
        // SAFETY: the caller vouches for it.
        unsafe { self.made(queue, Object::Queue) }
    }

    /// At the first context, gives Sluice's driver the observer's hooks, through which it reports
    /// what happens inside kernels. Other drivers lack that function. Returns the context.
    ///
    /// # Safety
    /// `context` must be null or valid.
    unsafe fn observe_kernels(&self, context: Pointer) -> Pointer {
        static ASKED: Once = Once::new();
        if !context.is_null() {
            ASKED.call_once(|| {
                // SAFETY: the caller vouches for it.
                if let Some(observe) = unsafe { find_observe(context.addr()) }
                    // SAFETY: it copies the hooks, whose functions last as long as the process.
                    && unsafe { observe(&self.observer.kernel_hooks()) } == cl::CL_SUCCESS
                {
                    self.observer.hooks_accepted();
                }
            });
        }
        context
    }
}

/// The result of starting a build, and whether the driver will call its callback.
fn has_begun(result: i32) -> (i32, bool) {
    (result, result == cl::CL_SUCCESS)
}

/// The extension function that takes the observer's hooks, if the context's driver is Sluice.
///
/// # Safety
/// `context` must be valid.
unsafe fn find_observe(context: Handle) -> Option<Observe> {
    // SAFETY: the caller vouches for it.
    let devices =
        unsafe { ask::<[Handle; 32]>(next().clGetContextInfo, context, cl::CL_CONTEXT_DEVICES) }?;
    // SAFETY: the driver has just named the device.
    let platform: Handle =
        unsafe { ask(next().clGetDeviceInfo, devices[0], cl::CL_DEVICE_PLATFORM) }?;
    let find = next().clGetExtensionFunctionAddressForPlatform?;
    // SAFETY: the platform is the driver's own, and the function of that name has that type.
    unsafe { std::mem::transmute(find(platform as Pointer, OBSERVE_NAME.as_ptr())) }
}

/// Whether the program is to be refused the times of `event`, as it would be without the layer.
///
/// # Safety
/// `event` must be valid.
pub(super) unsafe fn hides_times_of(event: Handle) -> bool {
    // SAFETY: the caller vouches for it.
    unsafe { queue_of(event) }.is_some_and(|queue| lock(&FORCED_PROFILING).contains(&queue))
}

/// The program's string, or an empty one for a null pointer.
///
/// # Safety
/// `start` must be null, or a C string for as long as the result is used.
unsafe fn text<'a>(start: *const c_char) -> &'a [u8] {
    // SAFETY: the caller vouches for it.
    if start.is_null() { &[] } else { unsafe { CStr::from_ptr(start) }.to_bytes() }
}

/// The strings of `clCreateProgramWithSource`. One with no length, or a length of 0, is a C string.
///
/// # Safety
/// The arguments must be valid for that call, for as long as the result is used.
unsafe fn source_pieces<'a>(
    count: u32,
    texts: *const *const c_char,
    lengths: *const usize,
) -> Vec<&'a [u8]> {
    // SAFETY: the caller vouches for them.
    unsafe {
        let lengths = list(lengths, count);
        let piece = |(index, &start): (usize, &*const c_char)| match lengths.get(index) {
            Some(&length) if length > 0 => list(start.cast(), length),
            _ => text(start),
        };
        list(texts, count).iter().enumerate().map(piece).collect()
    }
}

/// The names and values in a list of properties.
///
/// # Safety
/// `next` must be null, or point to pairs that are followed by a 0.
unsafe fn property_pairs(mut next: *const u64) -> Vec<[u64; 2]> {
    let mut pairs = Vec::new();
    // SAFETY: the caller vouches for it, and nothing past the 0 is read.
    unsafe {
        while !next.is_null() && *next != 0 {
            pairs.push([*next, *next.add(1)]);
            next = next.add(2);
        }
    }
    pairs
}

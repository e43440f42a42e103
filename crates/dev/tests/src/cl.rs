//! [`Cl`], the fixture that each test is given: a context, a queue, and short ways to make objects.
//!
//! The objects are those of `sluice-opencl`, a safe wrapper of OpenCL. `call!`, `check!`, `create!`
//! and `info!` call the C API directly. Each test runs under `sluice run`, a command that makes
//! Sluice the only platform, and may hide some devices.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use crate::sys::*;
use crate::{Buffer, Devices, Event, Kernel, Pod, Program, Queue, Range};

static MESSAGES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// A context on the devices under test, and an in-order queue.
pub struct Cl {
    /// What the context holds.
    pub kind: Devices,
    /// The loader's only platform.
    pub platform: cl_platform_id,
    /// The context's devices.
    pub devices: Vec<cl_device_id>,
    /// The first of them.
    pub device: cl_device_id,
    /// Dropping does not release it.
    pub context: cl_context,
    /// On the first device.
    pub queue: Queue,
}

// SAFETY: OpenCL objects may be used from any thread.
unsafe impl Sync for Cl {}

impl Cl {
    /// Makes a context on the devices of `kind`: the CPU, a GPU, or all.
    pub fn open(kind: Devices) -> Self {
        extern "C" fn note(message: *const c_char, _: *const c_void, _: usize, _: *mut c_void) {
            // SAFETY: a context's callback is given a C string.
            let message = unsafe { CStr::from_ptr(message) };
            MESSAGES.lock().unwrap().push(message.to_string_lossy().into());
        }

        let devices = Self::find(kind);
        let (device, count) = (*devices.first().expect("a device"), devices.len() as u32);
        let context =
            create!(clCreateContext(null(), count, devices.as_ptr(), Some(note), null_mut()));
        let queue = Queue::new(context, device, &[0]);
        Self { kind, platform: platform(), devices, device, context, queue }
    }

    pub(crate) fn close(self) {
        check!(clReleaseContext(self.context));
    }

    /// The devices of `kind`. `sluice run` has hidden any other kind already.
    pub(crate) fn find(kind: Devices) -> Vec<cl_device_id> {
        let (mut devices, mut count) = (vec![null_mut(); 64], 0);
        let all = CL_DEVICE_TYPE_ALL;
        let result = call!(clGetDeviceIDs(platform(), all, 64, devices.as_mut_ptr(), &mut count));
        assert!(matches!(result, CL_SUCCESS | CL_DEVICE_NOT_FOUND), "clGetDeviceIDs: {result}");
        devices.truncate(if kind == Devices::Both { count } else { count.min(1) } as usize);
        devices
    }

    /// What the context's callback has been told.
    pub fn messages(&self) -> Vec<String> {
        MESSAGES.lock().unwrap().clone()
    }

    /// A buffer that starts as a copy of `values`.
    #[track_caller]
    pub fn buffer<T: Pod>(&self, values: &[T]) -> Buffer<T> {
        borrow_context(self.context).buffer_of(values).unwrap()
    }

    /// A buffer of `count` zeros.
    #[track_caller]
    pub fn zeroed<T: Pod>(&self, count: usize) -> Buffer<T> {
        self.buffer(&vec![T::zeroed(); count])
    }

    /// How many four-byte elements apart sub-buffers may start, on all the devices.
    pub fn sub_buffer_step(&self) -> usize {
        let bits = |&device| info!(u32, clGetDeviceInfo(device, CL_DEVICE_MEM_BASE_ADDR_ALIGN));
        self.devices.iter().map(bits).max().unwrap() as usize / 32
    }

    /// Builds for every device. The error is the build log.
    pub fn try_program(&self, source: impl AsRef<[u8]>, options: &str) -> Result<Program, String> {
        let program = borrow_context(self.context).program(source.as_ref()).unwrap();
        match program.build(&[], &CString::new(options).unwrap()) {
            Ok(()) => Ok(program),
            Err(error) if error.code == CL_BUILD_PROGRAM_FAILURE => Err(program.log(self.device)),
            Err(error) => panic!("{error}"),
        }
    }

    /// Builds a program that must be valid.
    #[track_caller]
    pub fn program(&self, source: impl AsRef<[u8]>, options: &str) -> Program {
        match self.try_program(source, options) {
            Ok(program) => program,
            Err(log) => panic!("the build failed:\n{log}"),
        }
    }

    /// The kernel named `run`, built as OpenCL C 2.0.
    #[track_caller]
    pub fn kernel(&self, source: &str) -> Kernel {
        self.program(source, "-cl-std=CL2.0").kernel("run")
    }

    /// A queue on the first device.
    #[track_caller]
    pub fn new_queue(&self, flags: cl_command_queue_properties) -> Queue {
        self.queue_on(self.device, flags)
    }

    /// A queue on `device`.
    #[track_caller]
    pub fn queue_on(&self, device: cl_device_id, flags: cl_command_queue_properties) -> Queue {
        Queue::new(self.context, device, &[CL_QUEUE_PROPERTIES.into(), flags, 0])
    }

    /// A queue for child kernels, with further `flags` such as `CL_QUEUE_ON_DEVICE_DEFAULT`.
    #[track_caller]
    pub fn device_queue(&self, flags: cl_command_queue_properties) -> Queue {
        self.new_queue(CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | flags)
    }

    /// A user event. Tests call one a *gate*: it holds commands back until it is opened.
    pub fn gate(&self) -> Event {
        borrow_context(self.context).user_event().unwrap()
    }

    /// Runs a kernel to its end.
    #[track_caller]
    pub fn run(&self, kernel: &Kernel, range: impl Into<Range>) {
        self.queue.launch(kernel, range, &[]).wait();
    }

    /// A buffer's contents, after all earlier commands of [`queue`](Self::queue).
    #[track_caller]
    pub fn read<T: Pod>(&self, buffer: &Buffer<T>) -> Vec<T> {
        self.queue.fetch(buffer).expect("clEnqueueReadBuffer")
    }
}

/// The only platform. Every process asks for it first, so this also sets the wrapper up.
fn platform() -> cl_platform_id {
    // The wrapper finds OpenCL's functions by name. It must find the same ones as direct calls
    // reach, which may be those of a preloaded library.
    // SAFETY: the name is a C string. The program is linked to the loader, so that stays loaded.
    unsafe {
        sluice_opencl::find_functions_with(|name| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()))
    };
    sluice_opencl::panic_if_a_release_fails();

    let (mut platform, mut count) = (null_mut(), 0);
    check!(clGetPlatformIDs(1, &mut platform, &mut count));
    assert_eq!(count, 1, "`sluice run` shows one platform");
    platform
}

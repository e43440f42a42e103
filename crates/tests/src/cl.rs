//! What each test is given.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use crate::sys::*;
use crate::{Buffer, Devices, Kernel, Pod, Queue, Range};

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
    /// Makes a context on those of the devices that `sluice run` shows.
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

    /// `sluice run` has hidden the other kind of device already.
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

fn platform() -> cl_platform_id {
    let (mut platform, mut count) = (null_mut(), 0);
    check!(clGetPlatformIDs(1, &mut platform, &mut count));
    assert_eq!(count, 1, "`sluice run` shows one platform");
    platform
}

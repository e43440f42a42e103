//! The layer's entry points for calls whose arguments do not matter to it, such as most queries.
//! They are wrapped only so that each call is timed, and the driver's code is not taken for the
//! program's.
//!
//! The *layer* is the library that `sluice check` and `sluice trace` put between a program and its
//! OpenCL driver. A *slot* is a function's index in the dispatch table. `Call::run` does the
//! timing, and marks the thread as inside the driver.

use super::Call;
use crate::driver::{self, Table};
use crate::slot;

/// None of these has more than eight arguments, and all are integers or pointers. On x86-64 a
/// function ignores any more that it is given, so this one type serves for them all.
type Function = unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word, Word) -> Word;
type Word = std::mem::MaybeUninit<usize>;

macro_rules! plain {
    ($($name:ident)*) => {
        pub(super) fn install(table: &mut Table) {$(
            if table[slot!($name)] != 0 {
                unsafe extern "C" fn entry(
                    a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word,
                ) -> Word {
                    pass_on(slot!($name), stringify!($name), [a, b, c, d, e, f, g, h])
                }
                table[slot!($name)] = entry as Function as usize;
            }
        )*}
    };
}

fn pass_on(slot: usize, name: &'static str, [a, b, c, d, e, f, g, h]: [Word; 8]) -> Word {
    // SAFETY: the slot holds a function, and the arguments are the program's own.
    Call::run(slot, name, |_| unsafe {
        std::mem::transmute::<usize, Function>(driver::next_function(slot))(a, b, c, d, e, f, g, h)
    })
}

plain! {
    clGetPlatformInfo clGetDeviceIDs clGetDeviceInfo clRetainContext clReleaseContext
    clGetContextInfo clRetainCommandQueue clSetCommandQueueProperty clGetSupportedImageFormats
    clGetMemObjectInfo clGetImageInfo clCreateSampler clRetainSampler clReleaseSampler
    clGetSamplerInfo clGetProgramBuildInfo clGetKernelInfo clGetKernelWorkGroupInfo
    clCreateSubDevices clRetainDevice clReleaseDevice clCreateProgramWithBuiltInKernels
    clUnloadPlatformCompiler clGetKernelArgInfo clCreatePipe clGetPipeInfo
    clCreateSamplerWithProperties clSetKernelExecInfo clCreateProgramWithIL clGetDeviceAndHostTimer
    clGetHostTimer clGetKernelSubGroupInfo clSetDefaultDeviceCommandQueue
    clSetProgramReleaseCallback clSetProgramSpecializationConstant
}

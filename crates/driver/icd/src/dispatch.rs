//! The table through which the loader reaches every entry point.
//!
//! `absent()` fills the slot of a feature that Sluice lacks with a function that returns
//! `CL_INVALID_OPERATION`, and `refuse` with one that returns the given code. `ffi::status` runs a
//! closure, catches its panics, and turns its result into an OpenCL status.

use std::ffi::c_void;
use std::sync::Arc;

use opencl_sys::CL_INVALID_VALUE;
use opencl_sys::cl_icd::cl_icd_dispatch;
use sluice_core::{Context, Event, Kernel, Mem, Program, Queue, Sampler};

use crate::ffi::{self, Handle, Object};
use crate::unsupported::{absent, refuse};
use crate::{
    context, device, enqueue, event, image, kernel, memory, pipe, platform, program, queue,
    sampler, svm,
};

unsafe extern "C" fn retain<T: Object>(handle: *mut c_void) -> i32
where
    Arc<T>: Handle,
{
    // SAFETY: it is the application's handle.
    ffi::status(|| unsafe { Arc::<T>::from_handle(handle) }.map(ffi::retain).map(drop))
}

unsafe extern "C" fn release<T: Object>(handle: *mut c_void) -> i32
where
    Arc<T>: Handle,
{
    // SAFETY: it is the application's handle.
    ffi::status(|| ffi::release(unsafe { Arc::<T>::from_handle(handle) }?))
}

pub const ENTRY_POINTS: cl_icd_dispatch = cl_icd_dispatch {
    clGetPlatformIDs: Some(platform::clGetPlatformIDs),
    clGetPlatformInfo: Some(platform::clGetPlatformInfo),
    clUnloadCompiler: Some(platform::clUnloadCompiler),
    clUnloadPlatformCompiler: Some(platform::clUnloadPlatformCompiler),
    clGetExtensionFunctionAddress: Some(platform::function_address),
    clGetExtensionFunctionAddressForPlatform: Some(platform::platform_function_address),

    clGetDeviceIDs: Some(device::clGetDeviceIDs),
    clGetDeviceInfo: Some(device::clGetDeviceInfo),
    clCreateSubDevices: Some(device::clCreateSubDevices),
    clRetainDevice: Some(device::clRetainDevice),
    clGetDeviceAndHostTimer: Some(device::clGetDeviceAndHostTimer),
    clGetHostTimer: Some(device::clGetHostTimer),
    clReleaseDevice: Some(device::clReleaseDevice),
    clRetainDeviceEXT: Some(device::clRetainDevice),
    clReleaseDeviceEXT: Some(device::clReleaseDevice),

    clCreateContext: Some(context::clCreateContext),
    clCreateContextFromType: Some(context::clCreateContextFromType),
    clGetContextInfo: Some(context::clGetContextInfo),
    clSetContextDestructorCallback: Some(context::clSetContextDestructorCallback),
    clSetDefaultDeviceCommandQueue: Some(context::clSetDefaultDeviceCommandQueue),
    clRetainContext: Some(retain::<Context>),
    clReleaseContext: Some(release::<Context>),

    clCreateCommandQueue: Some(queue::clCreateCommandQueue),
    clCreateCommandQueueWithProperties: Some(queue::clCreateCommandQueueWithProperties),
    clGetCommandQueueInfo: Some(queue::clGetCommandQueueInfo),
    clSetCommandQueueProperty: Some(queue::clSetCommandQueueProperty),
    clFlush: Some(queue::clFlush),
    clFinish: Some(queue::clFinish),
    clRetainCommandQueue: Some(retain::<Queue>),
    clReleaseCommandQueue: Some(release::<Queue>),

    clCreateBuffer: Some(memory::clCreateBuffer),
    clCreateBufferWithProperties: Some(memory::clCreateBufferWithProperties),
    clCreateSubBuffer: Some(memory::clCreateSubBuffer),
    clGetMemObjectInfo: Some(memory::clGetMemObjectInfo),
    clSetMemObjectDestructorCallback: Some(memory::clSetMemObjectDestructorCallback),
    clRetainMemObject: Some(retain::<Mem>),
    clReleaseMemObject: Some(release::<Mem>),

    clCreateProgramWithSource: Some(program::clCreateProgramWithSource),
    clCreateProgramWithBinary: Some(program::clCreateProgramWithBinary),
    clBuildProgram: Some(program::clBuildProgram),
    clCompileProgram: Some(program::clCompileProgram),
    clLinkProgram: Some(program::clLinkProgram),
    clGetProgramInfo: Some(program::clGetProgramInfo),
    clGetProgramBuildInfo: Some(program::clGetProgramBuildInfo),
    clRetainProgram: Some(retain::<Program>),
    clReleaseProgram: Some(release::<Program>),

    clCreateKernel: Some(kernel::clCreateKernel),
    clCreateKernelsInProgram: Some(kernel::clCreateKernelsInProgram),
    clCloneKernel: Some(kernel::clCloneKernel),
    clSetKernelArg: Some(kernel::clSetKernelArg),
    clGetKernelInfo: Some(kernel::clGetKernelInfo),
    clGetKernelArgInfo: Some(kernel::clGetKernelArgInfo),
    clGetKernelWorkGroupInfo: Some(kernel::clGetKernelWorkGroupInfo),
    clRetainKernel: Some(retain::<Kernel>),
    clReleaseKernel: Some(release::<Kernel>),

    clCreateUserEvent: Some(event::clCreateUserEvent),
    clSetUserEventStatus: Some(event::clSetUserEventStatus),
    clWaitForEvents: Some(event::clWaitForEvents),
    clSetEventCallback: Some(event::clSetEventCallback),
    clGetEventInfo: Some(event::clGetEventInfo),
    clGetEventProfilingInfo: Some(event::clGetEventProfilingInfo),
    clRetainEvent: Some(retain::<Event>),
    clReleaseEvent: Some(release::<Event>),

    clEnqueueNDRangeKernel: Some(enqueue::clEnqueueNDRangeKernel),
    clEnqueueTask: Some(enqueue::clEnqueueTask),
    clEnqueueNativeKernel: Some(enqueue::clEnqueueNativeKernel),
    clEnqueueReadBuffer: Some(enqueue::clEnqueueReadBuffer),
    clEnqueueWriteBuffer: Some(enqueue::clEnqueueWriteBuffer),
    clEnqueueCopyBuffer: Some(enqueue::clEnqueueCopyBuffer),
    clEnqueueReadBufferRect: Some(enqueue::clEnqueueReadBufferRect),
    clEnqueueWriteBufferRect: Some(enqueue::clEnqueueWriteBufferRect),
    clEnqueueCopyBufferRect: Some(enqueue::clEnqueueCopyBufferRect),
    clEnqueueFillBuffer: Some(enqueue::clEnqueueFillBuffer),
    clEnqueueMapBuffer: Some(enqueue::clEnqueueMapBuffer),
    clEnqueueUnmapMemObject: Some(enqueue::clEnqueueUnmapMemObject),
    clEnqueueMigrateMemObjects: Some(enqueue::clEnqueueMigrateMemObjects),
    clEnqueueMarkerWithWaitList: Some(enqueue::clEnqueueMarkerWithWaitList),
    clEnqueueBarrierWithWaitList: Some(enqueue::clEnqueueBarrierWithWaitList),
    clEnqueueMarker: Some(enqueue::clEnqueueMarker),
    clEnqueueBarrier: Some(enqueue::clEnqueueBarrier),
    clEnqueueWaitForEvents: Some(enqueue::clEnqueueWaitForEvents),

    clGetSupportedImageFormats: Some(image::clGetSupportedImageFormats),
    clCreateImage2D: Some(image::clCreateImage2D),
    clCreateImage3D: Some(image::clCreateImage3D),
    clCreateImage: Some(image::clCreateImage),
    clCreateImageWithProperties: Some(image::clCreateImageWithProperties),
    clEnqueueCopyBufferToImage: Some(image::clEnqueueCopyBufferToImage),
    clEnqueueCopyImage: Some(image::clEnqueueCopyImage),
    clEnqueueCopyImageToBuffer: Some(image::clEnqueueCopyImageToBuffer),
    clEnqueueFillImage: Some(image::clEnqueueFillImage),
    clEnqueueMapImage: Some(image::clEnqueueMapImage),
    clEnqueueReadImage: Some(image::clEnqueueReadImage),
    clEnqueueWriteImage: Some(image::clEnqueueWriteImage),
    clGetImageInfo: Some(image::clGetImageInfo),

    clCreateSampler: Some(sampler::clCreateSampler),
    clCreateSamplerWithProperties: Some(sampler::clCreateSamplerWithProperties),
    clGetSamplerInfo: Some(sampler::clGetSamplerInfo),
    clReleaseSampler: Some(release::<Sampler>),
    clRetainSampler: Some(retain::<Sampler>),

    // Pipes.
    clCreatePipe: Some(pipe::clCreatePipe),
    clGetPipeInfo: Some(pipe::clGetPipeInfo),

    // Shared virtual memory.
    clSVMAlloc: Some(svm::allocate_or_null),
    clSVMFree: Some(svm::free_quietly),
    clEnqueueSVMFree: Some(svm::clEnqueueSVMFree),
    clEnqueueSVMMemcpy: Some(svm::clEnqueueSVMMemcpy),
    clEnqueueSVMMemFill: Some(svm::clEnqueueSVMMemFill),
    clEnqueueSVMMap: Some(svm::clEnqueueSVMMap),
    clEnqueueSVMUnmap: Some(svm::clEnqueueSVMUnmap),
    clSetKernelArgSVMPointer: Some(svm::clSetKernelArgSVMPointer),
    clSetKernelExecInfo: Some(svm::clSetKernelExecInfo),
    clEnqueueSVMMigrateMem: Some(svm::clEnqueueSVMMigrateMem),

    // Sub-groups, and the extension that came before sub-devices.
    clCreateSubDevicesEXT: refuse::<CL_INVALID_VALUE, _>(),
    clGetKernelSubGroupInfoKHR: Some(kernel::clGetKernelSubGroupInfo),
    clGetKernelSubGroupInfo: Some(kernel::clGetKernelSubGroupInfo),

    // Programs that are not OpenCL C.
    clCreateProgramWithBuiltInKernels: refuse::<CL_INVALID_VALUE, _>(),
    clCreateProgramWithIL: absent(),
    clSetProgramReleaseCallback: absent(),
    clSetProgramSpecializationConstant: absent(),

    // Sharing with graphics APIs.
    clCreateFromGLBuffer: absent(),
    clCreateFromGLTexture2D: absent(),
    clCreateFromGLTexture3D: absent(),
    clCreateFromGLRenderbuffer: absent(),
    clGetGLObjectInfo: absent(),
    clGetGLTextureInfo: absent(),
    clEnqueueAcquireGLObjects: absent(),
    clEnqueueReleaseGLObjects: absent(),
    clGetGLContextInfoKHR: absent(),
    clGetDeviceIDsFromD3D10KHR: absent(),
    clCreateFromD3D10BufferKHR: absent(),
    clCreateFromD3D10Texture2DKHR: absent(),
    clCreateFromD3D10Texture3DKHR: absent(),
    clEnqueueAcquireD3D10ObjectsKHR: absent(),
    clEnqueueReleaseD3D10ObjectsKHR: absent(),
    clCreateEventFromGLsyncKHR: absent(),
    clCreateFromGLTexture: absent(),
    clGetDeviceIDsFromD3D11KHR: absent(),
    clCreateFromD3D11BufferKHR: absent(),
    clCreateFromD3D11Texture2DKHR: absent(),
    clCreateFromD3D11Texture3DKHR: absent(),
    clCreateFromDX9MediaSurfaceKHR: absent(),
    clEnqueueAcquireD3D11ObjectsKHR: absent(),
    clEnqueueReleaseD3D11ObjectsKHR: absent(),
    clGetDeviceIDsFromDX9MediaAdapterKHR: absent(),
    clEnqueueAcquireDX9MediaSurfacesKHR: absent(),
    clEnqueueReleaseDX9MediaSurfacesKHR: absent(),
    clCreateFromEGLImageKHR: absent(),
    clEnqueueAcquireEGLObjectsKHR: absent(),
    clEnqueueReleaseEGLObjectsKHR: absent(),
    clCreateEventFromEGLSyncKHR: absent(),

    // OpenCL 3.1.
    clGetKernelSuggestedLocalWorkSize: 0,
};

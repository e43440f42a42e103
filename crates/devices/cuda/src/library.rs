//! NVIDIA's driver library, and the functions that Sluice takes from it.
//!
//! Only types come from `cudarc`. Its loader tries `libcuda.so` first, which may be the toolkit's
//! stub, and panics at a missing function. Its results are enums, and a newer driver returns values
//! that they lack.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use cudarc::driver::sys::{
    CUDA_ARRAY3D_DESCRIPTOR, CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D, CUDA_RESOURCE_DESC,
    CUDA_TEXTURE_DESC, CUarray, CUcontext, CUdevice, CUdevice_attribute, CUevent, CUfunction,
    CUfunction_attribute, CUgraph, CUgraphExec, CUgraphNode, CUjit_option, CUjitInputType,
    CUlaunchConfig, CUlinkState, CUmemAccessDesc, CUmemAllocationGranularity_flags,
    CUmemAllocationProp, CUmemPool_attribute, CUmemPoolProps, CUmemoryPool, CUmodule, CUstream,
};

/// The name that the driver installs. The toolkit's stub is only ever installed as `libcuda.so`.
const NAME: &str = "libcuda.so.1";

/// A `CUresult`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Status(pub c_uint);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const STUB_LIBRARY: Self = Self(34);
    pub const NOT_READY: Self = Self(600);
    pub const NOT_SUPPORTED: Self = Self(801);
}

/// What a function is needed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Feature {
    Required,
    MemoryPools,
    Graphs,
    /// Edges of a graph that are not plain dependencies.
    EdgeData,
    CooperativeLaunch,
}

macro_rules! functions {
    ($($feature:ident { $($name:ident($($parameter:ty),*);)* })*) => {
        /// The driver's functions. One that it lacks gives [`Status::NOT_SUPPORTED`].
        #[expect(non_snake_case, reason = "these are the driver's names")]
        pub(crate) struct Library {
            $($(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*)*
            missing: Vec<(Feature, &'static str)>,
            _file: libloading::Library,
        }

        impl Library {
            fn new(file: libloading::Library) -> Self {
                let mut missing = Vec::new();
                Self {
                    $($($name: {
                        unsafe extern "C" fn absent($(_: $parameter),*) -> Status {
                            Status::NOT_SUPPORTED
                        }
                        // SAFETY: the type is that of `cuda.h`, and the file stays open.
                        match unsafe { file.get(stringify!($name)) } {
                            Ok(function) => *function,
                            Err(_) => {
                                missing.push((Feature::$feature, stringify!($name)));
                                absent
                            }
                        }
                    },)*)*
                    missing,
                    _file: file,
                }
            }
        }
    };
}

type Parameters = *mut *mut c_void;

functions! {
    Required {
        cuArray3DCreate_v2(*mut CUarray, *const CUDA_ARRAY3D_DESCRIPTOR);
        cuArrayDestroy(CUarray);
        cuCtxCreate_v2(*mut CUcontext, c_uint, CUdevice);
        cuCtxDestroy_v2(CUcontext);
        cuCtxPopCurrent_v2(*mut CUcontext);
        cuCtxPushCurrent_v2(CUcontext);
        cuDeviceGet(*mut CUdevice, c_int);
        cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
        cuDeviceGetCount(*mut c_int);
        cuDeviceGetName(*mut c_char, c_int, CUdevice);
        cuDeviceGetUuid_v2(*mut [u8; 16], CUdevice);
        cuDeviceTotalMem_v2(*mut usize, CUdevice);
        cuDriverGetVersion(*mut c_int);
        cuEventCreate(*mut CUevent, c_uint);
        cuEventElapsedTime(*mut f32, CUevent, CUevent);
        cuEventRecord(CUevent, CUstream);
        cuEventSynchronize(CUevent);
        cuFuncGetAttribute(*mut c_int, CUfunction_attribute, CUfunction);
        cuFuncSetAttribute(CUfunction, CUfunction_attribute, c_int);
        cuGetErrorString(Status, *mut *const c_char);
        cuInit(c_uint);
        cuLaunchKernel(
            CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream,
            Parameters, Parameters
        );
        cuLaunchKernelEx(*const CUlaunchConfig, CUfunction, Parameters, Parameters);
        cuLinkAddData_v2(
            CUlinkState, CUjitInputType, *const c_void, usize, *const c_char, c_uint,
            *mut CUjit_option, Parameters
        );
        cuLinkComplete(CUlinkState, *mut *mut c_void, *mut usize);
        cuLinkCreate_v2(c_uint, *mut CUjit_option, Parameters, *mut CUlinkState);
        cuLinkDestroy(CUlinkState);
        cuMemAddressFree(u64, usize);
        cuMemAddressReserve(*mut u64, usize, usize, u64, u64);
        cuMemCreate(*mut u64, usize, *const CUmemAllocationProp, u64);
        cuMemGetAllocationGranularity(
            *mut usize, *const CUmemAllocationProp, CUmemAllocationGranularity_flags
        );
        cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
        cuMemHostRegister_v2(*mut c_void, usize, c_uint);
        cuMemHostUnregister(*mut c_void);
        cuMemMap(u64, usize, usize, u64, u64);
        cuMemRelease(u64);
        cuMemSetAccess(u64, usize, *const CUmemAccessDesc, usize);
        cuMemUnmap(u64, usize);
        cuMemcpy3DAsync_v2(*const CUDA_MEMCPY3D, CUstream);
        cuMemcpyAsync(u64, u64, usize, CUstream);
        cuMemcpyHtoDAsync_v2(u64, *const c_void, usize, CUstream);
        cuMemsetD16Async(u64, u16, usize, CUstream);
        cuMemsetD32Async(u64, u32, usize, CUstream);
        cuMemsetD8Async(u64, u8, usize, CUstream);
        cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
        cuModuleGetGlobal_v2(*mut u64, *mut usize, CUmodule, *const c_char);
        cuModuleLoadData(*mut CUmodule, *const c_void);
        cuModuleUnload(CUmodule);
        cuStreamCreate(*mut CUstream, c_uint);
        cuStreamQuery(CUstream);
        cuStreamSynchronize(CUstream);
        cuStreamWaitValue32_v2(CUstream, u64, u32, c_uint);
        cuStreamWriteValue32_v2(CUstream, u64, u32, c_uint);
        cuTexObjectCreate(
            *mut u64, *const CUDA_RESOURCE_DESC, *const CUDA_TEXTURE_DESC, *const c_void
        );
        cuTexObjectDestroy(u64);
        cuThreadExchangeStreamCaptureMode(*mut c_uint);
    }
    MemoryPools {
        cuMemAllocFromPoolAsync(*mut u64, usize, CUmemoryPool, CUstream);
        cuMemFreeAsync(u64, CUstream);
        cuMemPoolCreate(*mut CUmemoryPool, *const CUmemPoolProps);
        cuMemPoolDestroy(CUmemoryPool);
        cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, *mut c_void);
        cuMemPoolTrimTo(CUmemoryPool, usize);
    }
    Graphs {
        cuGraphAddKernelNode_v2(
            *mut CUgraphNode, CUgraph, *const CUgraphNode, usize, *const CUDA_KERNEL_NODE_PARAMS
        );
        cuGraphCreate(*mut CUgraph, c_uint);
        cuGraphDestroy(CUgraph);
        cuGraphExecDestroy(CUgraphExec);
        cuGraphExecKernelNodeSetParams_v2(CUgraphExec, CUgraphNode, *const CUDA_KERNEL_NODE_PARAMS);
        cuGraphInstantiateWithFlags(*mut CUgraphExec, CUgraph, u64);
        cuGraphLaunch(CUgraphExec, CUstream);
    }
    EdgeData {
        cuGraphAddDependencies_v2(
            CUgraph, *const CUgraphNode, *const CUgraphNode, *const [u8; 8], usize
        );
    }
    CooperativeLaunch {
        cuLaunchCooperativeKernel(
            CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream, Parameters
        );
    }
}

static LIBRARY: OnceLock<Library> = OnceLock::new();

/// Opens the library, or says why it cannot be opened.
pub(crate) fn load() -> Result<&'static Library, String> {
    // SAFETY: loading NVIDIA's library runs its initialisers, which is what it is for.
    let file = unsafe { libloading::Library::new(NAME) }
        .map_err(|_| format!("NVIDIA's driver library `{NAME}` was not found"))?;
    Ok(LIBRARY.get_or_init(|| Library::new(file)))
}

/// The library, which was loaded to find the GPU that the caller has.
#[inline]
pub(crate) fn library() -> &'static Library {
    LIBRARY.get().expect("the driver is loaded")
}

impl Library {
    /// A function that `feature` needs and the driver lacks.
    pub fn lacks(&self, feature: Feature) -> Option<&'static str> {
        self.missing.iter().find(|(of, _)| *of == feature).map(|(_, name)| *name)
    }
}

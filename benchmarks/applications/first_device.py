"""Prints the kind and the name of the first platform's first device, which applications take."""

import ctypes
import sys

CL_DEVICE_TYPE, CL_DEVICE_NAME, CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL = (
    0x1000,
    0x102B,
    4,
    2**32 - 1,
)


def main() -> None:
    cl = ctypes.CDLL("libOpenCL.so.1")
    platform, device = ctypes.c_void_p(), ctypes.c_void_p()
    if cl.clGetPlatformIDs(1, ctypes.byref(platform), None) or not platform:
        sys.exit("there is no OpenCL platform")
    if cl.clGetDeviceIDs(
        platform, ctypes.c_uint64(CL_DEVICE_TYPE_ALL), 1, ctypes.byref(device), None
    ):
        sys.exit("the first OpenCL platform has no device")
    kind, name = ctypes.c_uint64(), ctypes.create_string_buffer(1024)
    for query, answer in [(CL_DEVICE_TYPE, kind), (CL_DEVICE_NAME, name)]:
        size = ctypes.c_size_t(ctypes.sizeof(answer))
        cl.clGetDeviceInfo(device, query, size, ctypes.byref(answer), None)
    print("gpu" if kind.value & CL_DEVICE_TYPE_GPU else "cpu", name.value.decode())


if __name__ == "__main__":
    main()

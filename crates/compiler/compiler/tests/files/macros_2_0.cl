// The predefined macros and the sizes of types in OpenCL C 2.0.
// This is a compiler test: it must build with an empty log.

// options: -cl-std=CL2.0
_Static_assert(__OPENCL_C_VERSION__ == 200 && cl_sluice_child_counts, "");
_Static_assert(__opencl_c_device_enqueue && __opencl_c_generic_address_space, "");
_Static_assert(__alignof__(double16) == 128 && sizeof(long3) == 32 && sizeof(size_t) == 8, "");
#if defined(cl_khr_gl_msaa_sharing) || defined(cl_intel_subgroups) || defined(cl_amd_media_ops)
#error an extension that no device reports
#endif

// The macros that are predefined by default and by options, none of which may name a target.
// This is a compiler test: it must build with an empty log.

// options: -Werror -D VALUE=3 -cl-fast-relaxed-math
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_sluice_child_counts : enable

_Static_assert(__OPENCL_VERSION__ == 300 && __OPENCL_C_VERSION__ == 120, "");
_Static_assert(__ENDIAN_LITTLE__ && __FAST_RELAXED_MATH__ && cl_khr_fp64 && VALUE == 3, "");
#if defined(__NVPTX__) || defined(__PTX__) || defined(__CUDA_ARCH__) || defined(__x86_64__)
#error a macro names a target
#endif

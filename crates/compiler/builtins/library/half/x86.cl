// The runtime routines, under compiler-rt's names, that LLVM's x86 back end calls for those
// conversions of `half` that the processor lacks.
//
// From the included headers: `__sluice_widen_half` makes a float from a half's bits.
// `__sluice_narrow_to_half` rounds a number to a half's bits.

#include "half_bits.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

float __extendhfsf2(half x) { return __sluice_widen_half(as_ushort(x)); }
half __truncsfhf2(float x) { return as_half(__sluice_narrow_to_half(x, TO_NEAREST_EVEN)); }
half __truncdfhf2(double x) { return as_half(__sluice_narrow_to_half(x, TO_NEAREST_EVEN)); }

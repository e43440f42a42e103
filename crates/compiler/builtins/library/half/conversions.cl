// Conversions to and from `half`. A `float` holds exactly every half, and every integer within a
// half's range, so those conversions go through `float`.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `EACH_WIDTH(M, ...)`
// expands `M(n, ...)` for each vector width `n`, and with no `n` for the scalar. `EACH_SPLIT`
// expands a macro for each vector width, with the swizzles and widths of the vector's two halves.
// `SPLIT_CONVERSION` converts a vector by halves. `EACH_ROUNDING` expands a macro with each
// rounding suffix and its mode. `__sluice_narrow_to_half` rounds a number to a half's bits.

#include "half_bits.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define TO_HALF(suffix, rounding, From, Through)                                                   \
  BUILTIN half convert_half##suffix(From x) {                                                      \
    return as_half(__sluice_narrow_to_half((Through)x, rounding));                                 \
  }                                                                                                \
  EACH_SPLIT(SPLIT_CONVERSION, half, From, suffix)

#define FROM_HALF(n, To, suffix)                                                                   \
  BUILTIN To##n convert_##To##n##suffix(half##n x) { return convert_##To##n##suffix(WIDEN##n(x)); }

#define WIDEN(x) (float)x
#define WIDEN2(x) __builtin_convertvector(x, float2)
#define WIDEN3(x) __builtin_convertvector(x, float3)
#define WIDEN4(x) __builtin_convertvector(x, float4)
#define WIDEN8(x) __builtin_convertvector(x, float8)
#define WIDEN16(x) __builtin_convertvector(x, float16)

#define FLOATING(suffix, rounding, T)                                                              \
  TO_HALF(suffix, rounding, T, T) EACH_WIDTH(FROM_HALF, T, suffix)

#define INTEGER(suffix, rounding, T)                                                               \
  TO_HALF(suffix, rounding, T, float)                                                              \
  EACH_WIDTH(FROM_HALF, T, suffix)                                                                 \
  EACH_WIDTH(FROM_HALF, T, _sat##suffix)

EACH_ROUNDING(TO_HALF, half, float)
EACH_ROUNDING(FLOATING, float)
EACH_ROUNDING(FLOATING, double)
EACH_ROUNDING(INTEGER, char)
EACH_ROUNDING(INTEGER, uchar)
EACH_ROUNDING(INTEGER, short)
EACH_ROUNDING(INTEGER, ushort)
EACH_ROUNDING(INTEGER, int)
EACH_ROUNDING(INTEGER, uint)
EACH_ROUNDING(INTEGER, long)
EACH_ROUNDING(INTEGER, ulong)

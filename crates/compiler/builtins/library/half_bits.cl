// Conversions to and from the bits of a `half`, in hardware where it can do them.
//
// Otherwise they rebias the exponent and round the significand with integer arithmetic. That is
// needed on processors with only SSE, which have no instructions for them, and for any rounding
// other than to nearest even.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. The build compiles this for
// each family of targets, and a `SLUICE_FAMILY_` macro says which.

#include "half_bits.h"

#define INFINITE_HALF 0x7c00u
// The bits of a float that a half lacks, and the difference between their exponents' biases.
#define EXTRA_BITS 13
#define EXTRA_BIAS (112u << 23)

BUILTIN float __sluice_widen_half(ushort bits) {
#ifdef SLUICE_FAMILY_SSE
  uint magnitude = bits & 0x7fff;
  uint normal = (magnitude << EXTRA_BITS) + EXTRA_BIAS * (magnitude >= INFINITE_HALF ? 2 : 1);
  uint widened = magnitude < 0x400 ? as_uint((int)magnitude * 0x1p-24f) : normal;
  return as_float(widened | (uint)(bits >> 15) << 31);
#else
  return __builtin_load_halff((const half *)&bits);
#endif
}

BUILTIN ushort __sluice_narrow_to_half(float x, Rounding rounding) {
#ifndef SLUICE_FAMILY_SSE
  if (rounding == TO_NEAREST_EVEN) {
    ushort bits;
    __builtin_store_halff(x, (half *)&bits);
    return bits;
  }
#endif
  bool is_negative = as_int(x) < 0;
  bool to_nearest = rounding == TO_NEAREST_EVEN;
  bool outwards = rounding == (is_negative ? TO_NEGATIVE : TO_POSITIVE);
  float magnitude = fabs(x);

  float steps = fmin(magnitude, 0x1p-14f) * 0x1p24f;
  uint subnormal = (int)(to_nearest ? rint(steps) : outwards ? ceil(steps) : steps);

  uint rebiased = as_uint(magnitude) - EXTRA_BIAS;
  uint increment = to_nearest ? 0xfff + (rebiased >> EXTRA_BITS & 1) : outwards ? 0x1fff : 0;
  uint limit = to_nearest || outwards || isinf(x) ? INFINITE_HALF : INFINITE_HALF - 1;
  uint normal = min((rebiased + increment) >> EXTRA_BITS, limit);

  uint bits = isnan(x) ? 0x7e00 : magnitude < 0x1p-14f ? subnormal : normal;
  return bits | is_negative << 15;
}

BUILTIN ushort __sluice_narrow_to_half(double x, Rounding rounding) {
  // Rounding to odd first avoids the error of double rounding: the lowest bit records whether
  // anything was lost.
  float nearest = (float)x;
  uint truncated = as_uint(nearest) - (fabs((double)nearest) > fabs(x));
  return __sluice_narrow_to_half(as_float(truncated | (nearest != x)), rounding);
}

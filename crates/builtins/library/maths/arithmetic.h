// Roots, and taking numbers apart.
#pragma once

#include "real.h"

#ifndef SLUICE_FAMILY_SSE
BUILTIN real fma(real a, real b, real c) { return __builtin_elementwise_fma(a, b, c); }
#else
#include "software_fma.h"
#endif

BUILTIN real rsqrt(real x) {
#if HAS_SPECIAL_FUNCTION_UNIT
  return __nvvm_rsqrt_approx_f(x);
#elif defined(SLUICE_FAMILY_GPU)
  // The driver refines the hardware's guess to within 1 ulp.
  return __nvvm_rsqrt_approx_d(x);
#else
  return 1 / sqrt(x);
#endif
}

BUILTIN real hypot(real x, real y) {
  const real large = BY_PRECISION(0x1p50f, 0x1p500), step = BY_PRECISION(0x1p90f, 0x1p600);
  real a = magnitude(x), b = magnitude(y), larger = at_least(a, b);
  real before = larger > large ? 1 / step : larger < 1 / large ? step : 1;
  real after = larger > large ? step : larger < 1 / large ? 1 / step : 1;
  real root = sqrt(multiply_add(a * before, a * before, b * before * (b * before))) * after;
  return a == INFINITY | b == INFINITY ? INFINITY : root;
}

// A positive, finite number as significand * 2^exponent.
typedef struct {
  real significand;
  int exponent;
} Parts;

// The significand lies in [least, 2 least).
HELPER Parts take_apart(real x, real least) {
  bool is_subnormal = x < MIN_NORMAL;
  Unsigned bits = bits_of(is_subnormal ? x * power_of_two(FRACTION_BITS) : x);
  Signed exponent = (Signed)(bits - bits_of(least)) >> FRACTION_BITS;
  return (Parts){from_bits(bits - ((Unsigned)exponent << FRACTION_BITS)),
                 (int)exponent - (is_subnormal ? FRACTION_BITS : 0)};
}

HELPER bool has_exponent(real x) { return x != 0 & magnitude(x) < INFINITY; }

BUILTIN real frexp(real x, int *exponent) {
  Parts parts = take_apart(magnitude(x), (real)0.5f);
  *exponent = has_exponent(x) ? parts.exponent : 0;
  return has_exponent(x) ? with_sign_of(parts.significand, x) : x;
}

BUILTIN real ldexp(real x, int n) {
  const int far = EXPONENT_BIAS + 2 * FRACTION_BITS;
  Parts parts = take_apart(magnitude(x), (real)1);
  int exponent = clamp(parts.exponent + clamp(n, -2 * far, 2 * far), -far, far);
  return has_exponent(x) ? with_sign_of(scale(parts.significand, exponent), x) : x;
}

// `fma`, `rsqrt`, `hypot`, `cbrt`, `frexp` and `ldexp`, and the split of a number into significand
// and exponent. `cbrt` refines a guess from the number's bits by Newton's method.
//
// `real` is `float` or `double`: this file is compiled once for each, with the helpers of `real.h`.
// `IF_UNUSUAL` guards code that only rare arguments need.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `BY_PRECISION(a, b)` is `a` for `float` and `b` for `double`. `Unsigned` is the
// integer type of a `real`'s size. `HAS_SPECIAL_FUNCTION_UNIT` holds for `float` on a GPU, which
// has approximate instructions. `magnitude` is `fabs`. `multiply_add` may or may not be fused.
// `at_most` and `at_least` clamp, and pass a NaN on. Adding `ROUNDER` rounds a number to an
// integer, and leaves that in the sum's low bits. `scale(x, n, 0)` is x 2^n. The build compiles
// this for each family of targets, and a `SLUICE_FAMILY_` macro says which: `SSE` is the processors
// that have no `fma`.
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
  // NVIDIA's driver refines the hardware's guess to within 1 ulp.
  return __nvvm_rsqrt_approx_d(x);
#elif HAS_AVX512
  // The series of (1 - e)^(-1/2) refines the estimate. That of zero or infinity is already right.
  real y = X86(rsqrt)(x), e = multiply_add(x * -y, y, (real)1), series = 0.5f;
#if IS_DOUBLE
  series = multiply_add(multiply_add(multiply_add(e, 35.0 / 128, 5.0 / 16), e, 3.0 / 8), e, 0.5);
#endif
  return e == e ? multiply_add(y * series, e, y) : y;
#else
  return 1 / sqrt(x);
#endif
}

BUILTIN real hypot(real x, real y) {
  const real large = BY_PRECISION(0x1p50f, 0x1p500), step = BY_PRECISION(0x1p90f, 0x1p600);
  real sum = multiply_add(x, x, y * y), after = 1;
  IF_UNUSUAL(!(sum > 1 / (large * large) & sum < INFINITY)) {
    real a = magnitude(x), b = magnitude(y), larger = at_least(a, b);
    real before = larger > large ? 1 / step : larger < 1 / large ? step : 1;
    after = larger > large ? step : larger < 1 / large ? 1 / step : 1;
    sum = multiply_add(a * before, a * before, b * before * (b * before));
    sum = a == INFINITY | b == INFINITY ? INFINITY : sum;
  }
  return sqrt(sum) * after;
}

// Improves `y`, a guess at a^(-1/3), by the series of (1 - e)^(-1/3).
HELPER real better_inverse_cbrt(real a, real y) {
  real e = multiply_add(a * y, -y * y, (real)1);
  real series = multiply_add(multiply_add(e, (real)14 / 81, (real)2 / 9), e, (real)1 / 3);
  return multiply_add(y * e, series, y);
}

BUILTIN real cbrt(real x) {
  const real large = 0x1p60f;
  real a = magnitude(x), after = 1;
  IF_UNUSUAL(!(a > 1 / large & a < large)) {
    bool is_own_root = !(a > 0 & a < INFINITY);
    after = is_own_root ? a : a < 1 ? 0x1p-20f : 0x1p20f;
    a = is_own_root ? 1 : a * (a < 1 ? large : 1 / large);
  }
  // A number's bits are nearly its logarithm, so a third of them gives a guess within 4%.
  const int half_bits = 4 * sizeof(real);
  Unsigned third = (bits_of(a) >> half_bits) * ((((Unsigned)1 << half_bits) - 1) / 3);
  Unsigned origin = (4.0 / 3 * EXPONENT_BIAS - 0.066) * ((Unsigned)1 << FRACTION_BITS);
  real y = better_inverse_cbrt(a, from_bits(origin - third));
#if IS_DOUBLE
  y = multiply_add(y * ((real)1 / 3), multiply_add(a * y, -y * y, (real)1), y);
#endif
  real root = a * y * y, slope = y * y * ((real)1 / 3);
  return with_sign_of(multiply_add(multiply_add(root * root, -root, a), slope, root) * after, x);
}

// A positive number as significand * 2^exponent.
typedef struct {
  real significand, exponent;
} Parts;

// The significand lies in [least, 2 least), for `least` from 1/2 to 1. Where `x` is not positive
// and finite, the exponent is what its logarithm would be: an infinity or NaN.
HELPER Parts take_apart(real x, real least) {
#if HAS_AVX512
  real significand = X86(getmant)(x);
  significand = significand >= 2 * least ? 0.5f * significand : significand;
  return (Parts){significand, X86(getexp)(x) - X86(getexp)(significand)};
#else
  real bias = EXPONENT_BIAS;
  IF_UNUSUAL(!(x >= MIN_NORMAL & x < INFINITY)) {
    bias = x < MIN_NORMAL ? (x > 0    ? EXPONENT_BIAS + FRACTION_BITS
                             : x == 0 ? INFINITY
                                      : NAN)
           : x < INFINITY ? EXPONENT_BIAS
                          : -x;
    x = x < MIN_NORMAL ? x * power_of_two(FRACTION_BITS) : x;
  }
  Unsigned bits = bits_of(x) + (bits_of((real)1) - bits_of(least));
  Unsigned fraction = bits & ((Unsigned)1 << FRACTION_BITS) - 1;
  // AVX2 cannot convert 64-bit integers.
  real field = BY_PRECISION((real)(int)(bits >> FRACTION_BITS),
                            from_bits(bits >> FRACTION_BITS | bits_of(ROUNDER)) - ROUNDER);
  return (Parts){from_bits(fraction + bits_of(least)), field - bias};
#endif
}

HELPER bool has_exponent(real x) { return x != 0 & magnitude(x) < INFINITY; }

BUILTIN real frexp(real x, int *exponent) {
  Parts parts = take_apart(magnitude(x), (real)0.5f);
  *exponent = has_exponent(x) ? (int)parts.exponent : 0;
  return has_exponent(x) ? with_sign_of(parts.significand, x) : x;
}

BUILTIN real ldexp(real x, int n) {
  const int far = EXPONENT_BIAS + 2 * FRACTION_BITS;
  IF_UNUSUAL(n <= -EXPONENT_BIAS | n > EXPONENT_BIAS) {
    Parts parts = take_apart(magnitude(x), (real)1);
    int own = has_exponent(x) ? (int)parts.exponent : 0;
    int exponent = clamp(own + clamp(n, -2 * far, 2 * far), -far, far);
    return has_exponent(x)
               ? with_sign_of(scale(parts.significand, (Whole){exponent, exponent}, 0), x)
               : x;
  }
  return x * power_of_two(n);
}

// Exponentials and hyperbolic functions. Cody and Waite's range reduction writes e^x as 2^n e^r,
// and a minimax polynomial or the GPU's special function unit gives e^r.
//
// `real` is `float` or `double`: this file is compiled once for each, with the helpers of `real.h`.
// An `Extended` is a sum of two `real`s, for twice the precision.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `BY_PRECISION(a, b)` is `a` for `float` and `b` for `double`.
// `HAS_SPECIAL_FUNCTION_UNIT` holds for `float` on a GPU, which has approximate instructions.
// `magnitude` is `fabs`. `multiply_add` may or may not be fused. `at_most` and `at_least` clamp,
// and pass a NaN on. `POLYNOMIAL(x, TABLE)` evaluates a table of minimax coefficients.
// `ODD_SERIES(x, z, TABLE)` is x + x z P(z), where P has the table's coefficients. A constant that
// is indexed is an array of parts that sum to it, largest first. Adding `ROUNDER` rounds a number
// to an integer, and leaves that in the sum's low bits. `round_product(x, y)` is the `Whole`
// nearest to x y, which has it as a floating-point `value` and as an `integer`. `scale(x, n, m)` is
// x 2^(n + m). `exact_product` gives a rounded product and its error.
#pragma once

#include "real.h"

// Beyond these every result has overflowed or underflowed.
#define EXP_LIMIT BY_PRECISION(110.0f, 750.0)
#define EXP2_LIMIT BY_PRECISION(160.0f, 1080.0)
#define EXP10_LIMIT BY_PRECISION(48.0f, 325.0)

HELPER real within(real x, real limit) { return at_least(at_most(x, limit), -limit); }

// x - n log(2), where n is near x / log(2).
HELPER real less_doublings(real x, real n) {
  return multiply_add(n, -LN2[1], multiply_add(n, -LN2[0], x));
}

// 2^r for |r| <= 1/2.
HELPER real exp2_near_zero(real r) {
#if HAS_SPECIAL_FUNCTION_UNIT
  return __nvvm_ex2_approx_ftz_f(r);
#else
  return multiply_add(r, POLYNOMIAL(r, EXP2), (real)1);
#endif
}

// e^r - 1 for |r| <= log(2) / 2.
HELPER real expm1_near_zero(real r) { return multiply_add(r * r, POLYNOMIAL(r, EXP), r); }

#if HAS_AVX512 && IS_DOUBLE

// Tang's method: n is a multiple of 1/16, and a table has 2^n for its fraction. That halves the
// degree of the polynomial. The result's `integer` counts sixteenths.
HELPER Whole round_exponent(real x, real factor) {
  real shifted = multiply_add(x, factor, ROUNDER / 16);
  return (Whole){shifted - ROUNDER / 16, bits_of(shifted)};
}

// e^r 2^(n + doublings), where `r` is what rounding the exponent has left.
HELPER real exp_of_parts(real r, Whole n, int doublings) {
  real power = X86(lookup)(EXP2_SIXTEENTHS, n.integer);
  return scale(multiply_add(power * r, multiply_add(r, POLYNOMIAL(r, EXP_STEP), 1.0), power), n,
               doublings);
}

// 2^(r + n).
HELPER real exp2_of_parts(real r, Whole n) { return exp_of_parts(r * M_LN2, n, 0); }

#else

HELPER Whole round_exponent(real x, real factor) { return round_product(x, factor); }

HELPER real exp_of_parts(real r, Whole n, int doublings) {
  return scale(1 + expm1_near_zero(r), n, doublings);
}

HELPER real exp2_of_parts(real r, Whole n) { return scale(exp2_near_zero(r), n, 0); }

#endif

// e^(high + low) * 2^doublings, for |high| <= EXP_LIMIT.
HELPER real exp_of_sum(real high, real low, int doublings) {
  Whole n = round_exponent(high, LOG2_E[0]);
#if HAS_SPECIAL_FUNCTION_UNIT
  real r = __builtin_elementwise_fma(high, LOG2_E[0], -n.value);
  return scale(exp2_near_zero(multiply_add(high, LOG2_E[1], r) + low * LOG2_E[0]), n, doublings);
#else
  return exp_of_parts(less_doublings(high, n.value) + low, n, doublings);
#endif
}

// e^x * 2^doublings. The low part is a negative zero, whose addition the compiler can fold away.
HELPER real scaled_exp(real x, int doublings) {
  return exp_of_sum(within(x, EXP_LIMIT), (real)-0.0f, doublings);
}

// e^(high + low), for any `high`.
HELPER real unbounded_exp(real high, real low) {
#if HAS_SPECIAL_FUNCTION_UNIT
  // 2^n is kept to the 254 normal powers, and 2^r then overflows or underflows as need be.
  real place = __nvvm_saturate_f(multiply_add(high, LOG2_E[0] / 253, 126.0f / 253));
  real biased = __builtin_elementwise_fma(place, 253.0f, ROUNDER + 1);
  real r = __builtin_elementwise_fma(high, LOG2_E[0], ROUNDER + EXPONENT_BIAS - biased);
  r = multiply_add(high, LOG2_E[1], r) + low * LOG2_E[0];
  return __nvvm_ex2_approx_ftz_f(r) * from_bits(bits_of(biased) << FRACTION_BITS);
#else
  return exp_of_sum(within(high, EXP_LIMIT), low, 0);
#endif
}

// The low part may be anything once the high one is out of range.
HELPER real extended_exp(Extended x) {
  return unbounded_exp(x.high, magnitude(x.high) < EXP_LIMIT ? x.low : 0);
}

BUILTIN real exp(real x) { return unbounded_exp(x, (real)-0.0f); }

BUILTIN real exp2(real x) {
#if HAS_SPECIAL_FUNCTION_UNIT
  return __nvvm_ex2_approx_f(x);
#else
  x = within(x, EXP2_LIMIT);
  Whole n = round_exponent(x, (real)1);
  return exp2_of_parts(x - n.value, n);
#endif
}

BUILTIN real exp10(real x) {
  x = within(x, EXP10_LIMIT);
  Extended power = exact_product(x, LOG2_10[0]);
  Whole n = round_exponent(power.high, (real)1);
  real r = power.high - n.value + multiply_add(x, LOG2_10[1], power.low);
  return exp2_of_parts(r, n);
}

// e^x - 1, for `x` from -40 to a little past overflow.
HELPER real bounded_expm1(real x) {
  Whole n = round_product(x, LOG2_E[0]);
  real small = expm1_near_zero(less_doublings(x, n.value));
  // 2^n may overflow where the result does not.
  real half_power = power_of_two(n.integer - 1);
  return n.integer == 0 ? small : 2 * multiply_add(half_power, small, half_power - 0.5f);
}

BUILTIN real expm1(real x) {
  return with_sign_of(bounded_expm1(at_least(at_most(x, BY_PRECISION(88.9f, 709.9)), (real)-40)),
                      x);
}

BUILTIN real cosh(real x) {
  real half_exp = scaled_exp(magnitude(x), -1);
  return half_exp + 0.25f / half_exp;
}

BUILTIN real sinh(real x) {
  real a = magnitude(x), half_exp = scaled_exp(a, -1);
  return with_sign_of(a < 1 ? ODD_SERIES(a, a * a, SINH) : half_exp - 0.25f / half_exp, x);
}

BUILTIN real tanh(real x) {
#if HAS_SPECIAL_FUNCTION_UNIT
  real a = magnitude(x), s = ODD_SERIES(a, a * a, SINH);
  real near = s * __nvvm_rsqrt_approx_ftz_f(multiply_add(s, s, 1.0f));
  real inverse = __nvvm_rcp_approx_ftz_f(__nvvm_ex2_approx_ftz_f(a * (2 * LOG2_E[0])) + 1);
  return with_sign_of(a < 1 ? near : multiply_add(inverse, -2.0f, 1.0f), x);
#elif !defined(SLUICE_FAMILY_GPU)
  // This is t / (t + 2), where t = e^2|x| - 1. Beyond the limit it rounds to 1.
  real twice = 2 * at_most(magnitude(x), BY_PRECISION(10.0f, 20.0));
  Whole n = round_product(twice, LOG2_E[0]);
  real power = power_of_two(n.integer);
  real t = multiply_add(power, expm1_near_zero(less_doublings(twice, n.value)), power - 1);
  return with_sign_of(t / (t + 2), x);
#else
  real t = bounded_expm1(2 * at_most(magnitude(x), (real)20));
  // An approximate division of `t` by nearly itself could give more than 1.
  real quotient = (t > 2 ? 2 : t) / (t + 2);
  return with_sign_of(t > 2 ? 1 - quotient : quotient, x);
#endif
}

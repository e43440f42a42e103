// Logarithms and powers. A logarithm splits off the exponent, and applies a minimax polynomial to
// the significand. A power is exp(y log(x)), with the logarithm in extended precision.
//
// `real` is `float` or `double`: this file is compiled once for each, with the helpers of `real.h`.
// An `Extended` is a sum of two `real`s, for twice the precision. `IF_UNUSUAL` guards code that
// only rare arguments need.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `BY_PRECISION(a, b)` is `a` for `float` and `b` for `double`. `magnitude` is
// `fabs`. `multiply_add` may or may not be fused. `POLYNOMIAL(x, TABLE)` evaluates a table of
// minimax coefficients. A constant that is indexed is an array of parts that sum to it, largest
// first. `exact_sum` gives a rounded sum and its error. `exact_product` gives a rounded product and
// its error. `times` multiplies an `Extended` by a `real`. `less_product(c, a, b)` is c - a b with
// the product unrounded. `take_apart(x, least)` splits `x` into `Parts`: an exponent, and a
// significand in [least, 2 least). `extended_exp` is e to the power of an `Extended`.
#pragma once

#include "arithmetic.h"
#include "exponential.h"

#define SQRT_HALF BY_PRECISION(M_SQRT1_2_F, M_SQRT1_2)

// log(1 + f) - f + rest, for 1 + f from sqrt(1/2) to sqrt(2).
HELPER real log_excess(real f, real rest) {
#if IS_DOUBLE
  // log(1 + f) = 2 atanh(s), and 2 s = f - s f.
  real s = f / (2 + f), z = s * s;
  return multiply_add(s, multiply_add(z, POLYNOMIAL(z, ATANH), -f), rest);
#else
  return multiply_add(f * f, POLYNOMIAL(f, LOG), rest);
#endif
}

HELPER real log_of_significand(Parts parts) {
  return log_excess(parts.significand - 1, parts.significand - 1);
}

BUILTIN real log(real x) {
  Parts parts = take_apart(x, SQRT_HALF);
  return multiply_add(parts.exponent, BY_PRECISION(M_LN2_F, M_LN2), log_of_significand(parts));
}

BUILTIN real log2(real x) {
  Parts parts = take_apart(x, SQRT_HALF);
  return multiply_add(log_of_significand(parts), LOG2_E[0], parts.exponent);
}

BUILTIN real log10(real x) {
  Parts parts = take_apart(x, SQRT_HALF);
  real n = parts.exponent, log10_e = BY_PRECISION(M_LOG10E_F, M_LOG10E);
  real small = multiply_add(log_of_significand(parts), log10_e, n * LOG10_2[1]);
  return multiply_add(n, LOG10_2[0], small);
}

// log((1 + x) * 2^doublings).
HELPER real log_of_one_plus(real x, real doublings) {
  real sum = 1 + x;
  Parts parts = take_apart(sum, SQRT_HALF);
  // Make up for the rounding of the sum, wherever that shows.
  real f = parts.exponent == 0 ? x : parts.significand - 1;
  real lost = parts.exponent != 0 & magnitude(parts.exponent) < 60 ? (x - (sum - 1)) / sum : 0;
  real n = parts.exponent + doublings;
  return multiply_add(n, LN2[0], f + log_excess(f, multiply_add(n, LN2[1], lost)));
}

BUILTIN real log1p(real x) { return with_sign_of(log_of_one_plus(x, 0), x); }

#if HAS_AVX512 && IS_DOUBLE

// log(x) for x >= 0, by Tang's method. A table has short inverses of 16 points from 1 to 2, and
// their logarithms. The significand times the nearest inverse is exactly 1 + r, with a small `r`.
HELPER Extended extended_log(real x) {
  real significand = X86(getmant)(x), n = X86(getexp)(x);
  Unsigned point = bits_of(multiply_add(significand, 15.0, ROUNDER - 15));
  real r = multiply_add(significand, X86(lookup)(LOG_INVERSES, point), -1.0);
  // r - r^2 / 2 needs twice the precision too.
  real two_terms = multiply_add(-0.5 * r, r, r), lost = multiply_add(-0.5 * r, r, r - two_terms);
  Extended sum = exact_sum(multiply_add(n, LN2[0], X86(lookup)(LOG_HIGHS, point)), two_terms);
  real low = multiply_add(n, LN2[1], X86(lookup)(LOG_LOWS, point)) + lost + sum.low;
  Extended result = exact_sum(sum.high, multiply_add(r * r * r, POLYNOMIAL(r, LOG_STEP), low));
  return (Extended){magnitude(n) < INFINITY ? result.high : sum.high, result.low};
}

#else

// f / (2 + f), where 1 + f is the significand. Its logarithm is twice the `atanh` of that.
HELPER Extended atanh_argument(Parts parts) {
  real f = parts.significand - 1, inverse = 1 / (parts.significand + 1), s = f * inverse;
  return (Extended){s, less_product(multiply_add(s, (real)-2, f), s, f) * inverse};
}

// 2 atanh(s) - 2 s, precise enough to be multiplied by any exponent.
HELPER Extended atanh_excess(Extended s) {
#if IS_DOUBLE
  Extended square = exact_product(s.high, s.high), cube = exact_product(square.high, s.high);
  real z = square.high;
  Extended lead = exact_product(cube.high, TWO_THIRDS[0]);
  real cube_low = multiply_add(square.low, s.high, cube.low);
  real rest = multiply_add(z, POLYNOMIAL(z, ATANH_TAIL), TWO_THIRDS[1]);
  real low = multiply_add(cube_low, TWO_THIRDS[0], multiply_add(2 * z, s.low, lead.low));
  return (Extended){lead.high, multiply_add(cube.high, rest, low)};
#else
  real z = s.high * s.high;
  return (Extended){s.high * z * POLYNOMIAL(z, ATANH), 2 * z * s.low};
#endif
}

// log(x) for x >= 0.
HELPER Extended extended_log(real x) {
  Parts parts = take_apart(x, SQRT_HALF);
  Extended s = atanh_argument(parts), excess = atanh_excess(s);
  real n = parts.exponent;
  Extended lead = exact_sum(n * LN2[0], 2 * s.high), sum = exact_sum(lead.high, excess.high);
  real low = multiply_add(n, LN2[1], multiply_add((real)2, s.low, excess.low) + lead.low + sum.low);
  Extended result = exact_sum(sum.high, low);
  return (Extended){magnitude(n) < INFINITY ? result.high : n, result.low};
}

#endif

// x^y for x >= 0, and NaN for 0^0, infinity^0 and 1^infinity.
HELPER real positive_power(real x, real y) {
#if IS_FUSING_CPU && !IS_DOUBLE
  // A float's exponent is small enough that log2(x) needs only four more bits. So its low part may
  // hold the whole tail of the series, and no sum has to be normalised.
  Parts parts = take_apart(x, SQRT_HALF);
  Extended s = atanh_argument(parts);
  real slope = 2 * LOG2_E[0], tail = POLYNOMIAL(s.high * s.high, LOG2_TAIL);
  real high = multiply_add(s.high, slope, parts.exponent);
  real low = multiply_add(s.low, slope, multiply_add(s.high, slope, parts.exponent - high));
  real rough = y * multiply_add(s.high, tail, high);
  Whole n = round_exponent(within(rough, EXP2_LIMIT), 1.0f);
  real r = multiply_add(y, multiply_add(s.high, tail, low), multiply_add(y, high, -n.value));
  return exp2_of_parts(magnitude(rough) > EXP2_LIMIT ? 0 : r, n);
#else
  return extended_exp(times(extended_log(x), y));
#endif
}

HELPER real positive_power(real x, Extended y) {
  Extended logarithm = extended_log(x), product = times(logarithm, y.high);
  return extended_exp((Extended){product.high, multiply_add(logarithm.high, y.low, product.low)});
}

// A float cannot hold every int.
HELPER Extended exact_integer(int n) { return exact_sum((real)(n & ~0xff), (real)(n & 0xff)); }

HELPER bool is_odd(real y) { return trunc(y) == y & trunc(y * 0.5f) * 2 != y; }

// Programs often write these powers with a constant, and then the compiler folds away the rest of
// the function.
#ifdef SLUICE_FAMILY_GPU
HELPER bool is_simple_power(real y) { return y == 2 | y == 3; }
HELPER real simple_power(real x, real y) { return x * x * (y == 3 ? x : 1); }
#define IS_WORTH_SIMPLE_POWER is_simple_power
#else
// The multiples of 1/2 from 1/2 to 8.
HELPER bool is_simple_power(real y) {
  return at_least(at_most(__builtin_elementwise_rint(2 * y), (real)16), (real)1) == 2 * y;
}

// An exponent that may differ between work-items gets only the cheapest test.
#define IS_WORTH_SIMPLE_POWER(y) (__builtin_constant_p(y) ? is_simple_power(y) : y == 2)

// By squaring, with one factor for each bit of the exponent.
HELPER real simple_power(real x, real y) {
  Count halves = round_product(y, (real)2).integer;
  // A fractional power of -0 or of -infinity is that of its magnitude.
  x = halves & 1 ? (x == -INFINITY ? INFINITY : x + 0) : x;
  real power = halves & 1 ? sqrt(x) : 1;
#pragma unroll
  for (int bit = 2; bit <= 16; bit *= 2, x *= x)
    power *= halves & bit ? x : 1;
  return power;
}
#endif

BUILTIN real pown(real x, int n) {
  if (__builtin_expect(is_simple_power(n), false))
    return simple_power(x, n);
  real power = positive_power(magnitude(x), exact_integer(n));
  return n == 0 ? 1 : n & 1 ? with_sign_of(power, x) : power;
}

BUILTIN real rootn(real x, int n) {
  real inverse = 1 / (real)n;
  Extended one = times(exact_integer(n), inverse);
  real root = positive_power(magnitude(x), (Extended){inverse, (1 - one.high - one.low) * inverse});
  return n & 1 ? with_sign_of(root, x) : n == 0 | x < 0 ? NAN : root;
}

BUILTIN real powr(real x, real y) { return positive_power(x, y); }

BUILTIN real pow(real x, real y) {
  if (__builtin_expect(IS_WORTH_SIMPLE_POWER(y), false))
    return simple_power(x, y);
  real a = magnitude(x), power = positive_power(a, y);
  // Any other case that is special has given NaN.
  IF_UNUSUAL(!(x > 0) | power != power) {
    power = y == 0 | x == 1 | (a == 1 & y == y) ? 1 : power;
    return x < 0 & a < INFINITY & trunc(y) != y ? NAN : is_odd(y) ? with_sign_of(power, x) : power;
  }
  return power;
}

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
  // s = f / (2 + f), and what remains of f after the division.
  real f = parts.significand - 1, inverse = 1 / (parts.significand + 1), s = f * inverse;
  real s_low = less_product(multiply_add(s, (real)-2, f), s, f) * inverse;

  Extended excess = atanh_excess((Extended){s, s_low});
  real n = parts.exponent;
  Extended lead = exact_sum(n * LN2[0], 2 * s), sum = exact_sum(lead.high, excess.high);
  real low = multiply_add(n, LN2[1], multiply_add((real)2, s_low, excess.low) + lead.low + sum.low);
  Extended result = exact_sum(sum.high, low);
  return (Extended){magnitude(n) < INFINITY ? result.high : n, result.low};
}

// x^y for x >= 0, and NaN for 0^0, infinity^0 and 1^infinity.
HELPER real positive_power(real x, real y) { return extended_exp(times(extended_log(x), y)); }

HELPER real positive_power(real x, Extended y) {
  Extended logarithm = extended_log(x), product = times(logarithm, y.high);
  return extended_exp((Extended){product.high, multiply_add(logarithm.high, y.low, product.low)});
}

// A float cannot hold every int.
HELPER Extended exact_integer(int n) { return exact_sum((real)(n & ~0xff), (real)(n & 0xff)); }

HELPER bool is_odd(real y) { return trunc(y) == y & trunc(y * 0.5f) * 2 != y; }

// Programs often write these powers with a constant, and then the compiler folds away the rest of
// the function.
HELPER bool is_square_or_cube(real y) { return y == 2 | y == 3; }
HELPER real square_or_cube(real x, real y) { return x * x * (y == 3 ? x : 1); }

BUILTIN real pown(real x, int n) {
  if (__builtin_expect(is_square_or_cube(n), false))
    return square_or_cube(x, n);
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
  if (__builtin_expect(is_square_or_cube(y), false))
    return square_or_cube(x, y);
  real a = magnitude(x), power = positive_power(a, y);
  // Any other case that is special has given NaN.
  IF_UNUSUAL(!(x > 0) | power != power) {
    power = y == 0 | x == 1 | (a == 1 & y == y) ? 1 : power;
    return x < 0 & a < INFINITY & trunc(y) != y ? NAN : is_odd(y) ? with_sign_of(power, x) : power;
  }
  return power;
}

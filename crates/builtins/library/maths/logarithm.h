// Logarithms and powers.
#pragma once

#include "arithmetic.h"
#include "exponential.h"

#define SQRT_HALF BY_PRECISION(M_SQRT1_2_F, M_SQRT1_2)

// log(m) for `m` from sqrt(1/2) to sqrt(2).
HELPER real log_near_one(real m) {
  real f = m - 1;
#if IS_DOUBLE
  // log(m) = 2 atanh(s), and 2 s = f - s f.
  real s = f / (2 + f), z = s * s;
  return multiply_add(s, multiply_add(z, POLYNOMIAL(z, ATANH), -f), f);
#else
  return multiply_add(f * f, POLYNOMIAL(f, LOG), f);
#endif
}

// The logarithm of `x` in any base, given what it would be for a positive, finite `x`.
HELPER real log_or_special(real x, real logarithm) {
  return x > 0 ? (x < INFINITY ? logarithm : x) : x == 0 ? -INFINITY : NAN;
}

BUILTIN real log(real x) {
  Parts parts = take_apart(x, SQRT_HALF);
  real ln2 = BY_PRECISION(M_LN2_F, M_LN2);
  return log_or_special(x,
                        multiply_add((real)parts.exponent, ln2, log_near_one(parts.significand)));
}

BUILTIN real log2(real x) {
  Parts parts = take_apart(x, SQRT_HALF);
  real fraction = log_near_one(parts.significand);
  return log_or_special(x, multiply_add(fraction, LOG2_E[0], (real)parts.exponent));
}

BUILTIN real log10(real x) {
  Parts parts = take_apart(x, SQRT_HALF);
  real n = parts.exponent, log10_e = BY_PRECISION(M_LOG10E_F, M_LOG10E);
  real small = multiply_add(log_near_one(parts.significand), log10_e, n * LOG10_2[1]);
  return log_or_special(x, multiply_add(n, LOG10_2[0], small));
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
  // s = f / (2 + f), and what remains of f after the division.
  real f = parts.significand - 1;
  Extended divisor = exact_sum((real)2, f);
  real inverse = 1 / divisor.high, s = f * inverse;
  Extended back = exact_product(s, divisor.high);
  real s_low = multiply_add(-s, divisor.low, f - back.high - back.low) * inverse;

  Extended excess = atanh_excess((Extended){s, s_low});
  real n = parts.exponent;
  Extended lead = exact_sum(n * LN2[0], 2 * s), sum = exact_sum(lead.high, excess.high);
  real low = multiply_add(n, LN2[1], multiply_add((real)2, s_low, excess.low) + lead.low + sum.low);
  Extended result = exact_sum(sum.high, low);
  return (Extended){log_or_special(x, result.high), result.low};
}

// x^y for x >= 0, and NaN for 0^0, infinity^0 and 1^infinity.
HELPER real positive_power(real x, real y) { return extended_exp(times(extended_log(x), y)); }

HELPER real positive_power(real x, Extended y) {
  Extended logarithm = extended_log(x), product = times(logarithm, y.high);
  return extended_exp((Extended){product.high, multiply_add(logarithm.high, y.low, product.low)});
}

// A float cannot hold every int.
HELPER Extended exact_integer(int n) { return exact_sum((real)(n & ~0xff), (real)(n & 0xff)); }

BUILTIN real pown(real x, int n) {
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
  real a = magnitude(x);
  real power = y == 0 | x == 1 | (a == 1 & y == y) ? 1 : positive_power(a, y);
  bool is_whole = trunc(y) == y, is_odd = is_whole & trunc(y * 0.5f) * 2 != y;
  return x < 0 & a < INFINITY & !is_whole ? NAN : is_odd ? with_sign_of(power, x) : power;
}

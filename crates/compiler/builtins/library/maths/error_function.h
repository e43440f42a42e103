// The error function and its complement, each by a minimax polynomial combined with an exponential.
// With AVX-512, `erf` is a piecewise polynomial.
//
// `real` is `float` or `double`: this file is compiled once for each, with the helpers of `real.h`.
// An `Extended` is a sum of two `real`s, for twice the precision.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `BY_PRECISION(a, b)` is `a`
// for `float` and `b` for `double`. `HAS_SPECIAL_FUNCTION_UNIT` holds for `float` on a GPU, which
// has approximate instructions. `magnitude` is `fabs`. `multiply_add` may or may not be fused.
// `at_most` and `at_least` clamp, and pass a NaN on. `POLYNOMIAL(x, TABLE)` evaluates a table of
// minimax coefficients. `round_product(x, y)` is the `Whole` nearest to x y, which has it as a
// floating-point `value` and as an `integer`. `exact_product` gives a rounded product and its
// error. `exp_of_sum(high, low, n)` is e^(high + low) 2^n.
#pragma once

#include "exponential.h"

#if HAS_AVX512

// One polynomial for each of 16 pieces, around the multiples of a step.
BUILTIN real erf(real x) {
  real a = at_most(magnitude(x), BY_PRECISION(4.0f, 6.0));
  Whole piece = round_product(a, 1 / ERF_STEP[0]);
  real t = multiply_add(piece.value, -ERF_STEP[0], a);
  // A lookup ignores these high bits, and adding them undoes a subtraction.
  Unsigned index = piece.integer + bits_of(ROUNDER);
  const int terms = sizeof(ERF_PIECES) / sizeof(real) / 16;
  real sum = X86(lookup)(ERF_PIECES + 16 * (terms - 1), index);
#pragma unroll
  for (int i = terms - 2; i >= 0; i--)
    sum = multiply_add(sum, t, X86(lookup)(ERF_PIECES + 16 * i, index));
  return with_sign_of(sum, x);
}

#else

BUILTIN real erf(real x) {
  // Beyond this the result rounds to 1.
  real a = at_most(magnitude(x), BY_PRECISION(3.93f, 5.93));
#if HAS_SPECIAL_FUNCTION_UNIT
  real near = a * POLYNOMIAL(a * a, ERF_NEAR);
  real far = 1 - __nvvm_ex2_approx_ftz_f(POLYNOMIAL(a - 1, ERF_FAR));
  return with_sign_of(a < 1 ? near : far, x);
#else
  // 1 - 2^n 2^r, with no cancellation when n is 0.
  real exponent = a * POLYNOMIAL(a, ERF);
  Whole n = round_product(exponent, (real)1);
  real r = exponent - n.value, power = power_of_two(n.integer);
  return with_sign_of(multiply_add(-power * r, POLYNOMIAL(r, EXP2), 1 - power), x);
#endif
}

#endif

BUILTIN real erfc(real x) {
  // Beyond this the result rounds to 0.
  real a = at_most(magnitude(x), BY_PRECISION(10.1f, 27.3));
  Extended square = exact_product(a, -a);
  real u = 3 / (3 + a);
  real tail = exp_of_sum(square.high, square.low, 0) * (u * POLYNOMIAL(u - 0.5f, ERFC));
  return x == 0 ? 1 : x < 0 ? 2 - tail : tail;
}

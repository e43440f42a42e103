// The error function and its complement.
#pragma once

#include "exponential.h"

// 2^x for `x` whose result is normal, to the precision that `erf` needs.
HELPER real bounded_exp2(real x) {
#if HAS_SPECIAL_FUNCTION_UNIT
  return __nvvm_ex2_approx_ftz_f(x);
#else
  Whole n = round_product(x, (real)1);
  return exp2_near_zero(x - n.value) * power_of_two(n.integer);
#endif
}

BUILTIN real erf(real x) {
  // Beyond this the result rounds to 1.
  real a = at_most(magnitude(x), BY_PRECISION(3.93f, 5.93));
  real near = a * POLYNOMIAL(a * a, ERF_NEAR);
  real far = 1 - bounded_exp2(POLYNOMIAL(a - 1, ERF_FAR));
  return with_sign_of(a < 1 ? near : far, x);
}

BUILTIN real erfc(real x) {
  // Beyond this the result rounds to 0.
  real a = at_most(magnitude(x), BY_PRECISION(10.1f, 27.3));
  Extended square = exact_product(a, -a);
  real u = 3 / (3 + a);
  real tail = exp_of_sum(square.high, square.low, 0) * (u * POLYNOMIAL(u - 0.5f, ERFC));
  return x == 0 ? 1 : x < 0 ? 2 - tail : tail;
}

// The inverse hyperbolic functions. Each is computed as log(1 + t), with `t` in a form that does
// not cancel.
//
// `real` is `float` or `double`: this file is compiled once for each, with the helpers of `real.h`.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `BY_PRECISION(a, b)` is `a`
// for `float` and `b` for `double`. `magnitude` is `fabs`. `multiply_add` may or may not be fused.
// `log_of_one_plus(t, n)` is log((1 + t) 2^n).
#pragma once

#include "logarithm.h"

// Beyond this, adding 1 to a number changes neither its square nor its logarithm.
#define LARGE_ARGUMENT BY_PRECISION(0x1p27f, 0x1p56)

BUILTIN real asinh(real x) {
  real a = magnitude(x), excess = a * a / (1 + sqrt(multiply_add(a, a, (real)1)));
  bool is_large = a > LARGE_ARGUMENT;
  return with_sign_of(log_of_one_plus(is_large ? a : a + excess, is_large ? 1 : 0), x);
}

BUILTIN real acosh(real x) {
  real d = x - 1, root = sqrt(multiply_add(d, d, 2 * d));
  bool is_large = x > LARGE_ARGUMENT;
  return x < 1 ? NAN : log_of_one_plus(is_large ? x : d + root, is_large ? 1 : 0);
}

BUILTIN real atanh(real x) {
  real a = magnitude(x);
  return with_sign_of(0.5f * log_of_one_plus(2 * a / (1 - a), 0), x);
}

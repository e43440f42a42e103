// The gamma function and its logarithm: a minimax polynomial below 3, and Stirling's series above.
// Negative arguments are reflected: gamma(-a) = -pi / (a sinpi(a) gamma(a)).
//
// `real` is `float` or `double`: this file is compiled once for each, with the helpers of `real.h`.
// An `Extended` is a sum of two `real`s, for twice the precision.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `magnitude` is `fabs`. `multiply_add` may or may not be fused. `at_most` and
// `at_least` clamp, and pass a NaN on. `POLYNOMIAL(x, TABLE)` evaluates a table of minimax
// coefficients. A constant that is indexed is an array of parts that sum to it, largest first.
// `exact_sum` gives a rounded sum and its error. `times` multiplies an `Extended` by a `real`.
// `extended_exp` is e to the power of an `Extended`. `extended_log` gives a logarithm as an
// `Extended`.
#pragma once

#include "logarithm.h"

#define PI (2 * HALF_PI[0])

// log(gamma(a)) for a >= 1, and log(a gamma(a)) below.
HELPER Extended log_gamma(real a) {
  // The result is log(gamma(2 + t)), which is 0 at t = 0 and t = -1. `zeros` is t (t + 1), the
  // factor that makes those roots exact. Adding 0 turns a result of -0 into +0.
  real t = a < 1 ? a - 1 : a - 2, zeros = t * (a < 1 ? a : a - 1);
  Extended near = {zeros * POLYNOMIAL(t, LOG_GAMMA) + 0, 0};

  // (a - 1/2) (log(a) - 1) - 1/2 + log(2 pi) / 2 + Stirling's series.
  Extended logarithm = extended_log(a);
  Extended lead = times((Extended){logarithm.high - 1, logarithm.low}, a - 0.5f);
  real inverse = 1 / a;
  real series = multiply_add(inverse, POLYNOMIAL(inverse * inverse, STIRLING), LOG_ROOT_TWO_PI[1]);
  Extended far = exact_sum(lead.high, LOG_ROOT_TWO_PI[0] - 0.5f + series);
  far.low += lead.low;
  return a < 3 ? near : far;
}

BUILTIN real tgamma(real x) {
  real a = magnitude(x), sine = sinpi(a);
  // `root` is the square root of the exponential of `log_gamma`, or its reciprocal for negative x.
  // It stays in range wherever the result does. By 200 the result has overflowed or underflowed,
  // even in `double`.
  real root = extended_exp(times(log_gamma(at_most(a, (real)200)), x < 0 ? (real)-0.5f : 0.5f));
  real reflected = sine == 0 ? NAN : -PI / (a < 1 ? sine : a * sine);
  return root * (x < 0 ? reflected : a < 1 ? 1 / x : 1) * root;
}

BUILTIN real lgamma_r(real x, int *sign) {
  real a = magnitude(x), sine = sinpi(a), log_a = log(a);
  Extended extended = log_gamma(a);
  real core = extended.high < INFINITY ? extended.high + extended.low : extended.high;
  real reflected = log(PI) - log(magnitude(sine)) - (a < 1 ? 0 : log_a) - core;
  bool is_pole = x <= 0 & sine == 0;
  *sign = is_pole ? 0 : x < 0 & sine > 0 ? -1 : 1;
  // The sine of a subnormal number has lost bits.
  return is_pole | a == INFINITY ? INFINITY
         : x < -MIN_NORMAL       ? reflected
         : a < 1                 ? core - log_a
                                 : core;
}

BUILTIN real lgamma(real x) {
  int sign;
  return lgamma_r(x, &sign);
}

// `fmod`, `remainder` and `remquo`, which must be exact. The quotient is estimated by a division
// and corrected with `fma`. A quotient with too many bits for that is first reduced by long
// division.
//
// `real` is `float` or `double`: this file is compiled once for each, with the helpers of `real.h`.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `SLOW_PATH` marks a rare function that is never inlined. `magnitude` is `fabs`.
// `flip_sign(x, bits)` negates `x` if the top bit of `bits` is set. Adding `ROUNDER` rounds a
// number to an integer, and leaves that in the sum's low bits.
#pragma once

#include "real.h"

// Below 2 to this power, a computed quotient is within one of the true one.
#define QUOTIENT_BITS (FRACTION_BITS - 3)
// How many low bits of the quotient `remquo` gives.
#define REMQUO_BITS 7

// The whole quotient and the remainder of two non-negative numbers.
typedef struct {
  real quotient, rest;
} Division;

HELPER bool is_long_division(real a, real b) { return a > b * power_of_two(QUOTIENT_BITS); }

HELPER Division short_division(real a, real b) {
  real estimate = trunc(a / b), rest = fma(-estimate, b, a);
  real quotient = rest < 0 ? estimate - 1 : rest >= b ? estimate + 1 : estimate;
  return a < b ? (Division){0, a} : (Division){quotient, fma(-quotient, b, a)};
}

// Makes a long division short, keeping the remainder and the quotient's low bits.
SLOW_PATH real shorten(real a, real b) {
  if (a == INFINITY | b == 0)
    return NAN;
  while (is_long_division(a, b)) {
    int doublings = ilogb(a) - ilogb(b) - (QUOTIENT_BITS - REMQUO_BITS);
    a = short_division(a, ldexp(b, doublings)).rest;
  }
  return a;
}

HELPER Division divide(real a, real b) {
  if (__builtin_expect(is_long_division(a, b), false))
    a = shorten(a, b);
  return short_division(a, b);
}

BUILTIN real fmod(real x, real y) {
  return with_sign_of(divide(magnitude(x), magnitude(y)).rest, x);
}

BUILTIN real remquo(real x, real y, int *quotient) {
  real b = magnitude(y);
  Division division = divide(magnitude(x), b);
  real rest = division.rest;
  int low_bits = rest == rest ? (int)bits_of(division.quotient + ROUNDER) : 0;
  bool rounds_up = rest > b - rest | (rest == b - rest & low_bits);
  low_bits = (low_bits + rounds_up) & (1 << REMQUO_BITS) - 1;
  *quotient = (bits_of(x) ^ bits_of(y)) & SIGN_BIT ? -low_bits : low_bits;
  return flip_sign(rounds_up ? rest - b : rest, bits_of(x));
}

BUILTIN real remainder(real x, real y) {
  int quotient;
  return remquo(x, y, &quotient);
}

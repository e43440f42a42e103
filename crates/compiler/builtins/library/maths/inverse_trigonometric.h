// Arc sine, arc cosine and arc tangents, by odd minimax polynomials. The half-angle identity
// reduces the argument of `asin` to at most 1/2, and atan(x) = pi/2 - atan(1/x) that of `atan` to
// at most 1.
//
// `real` is `float` or `double`: this file is compiled once for each, with the helpers of `real.h`.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `BY_PRECISION(a, b)` is `a` for `float` and `b` for `double`. `magnitude` is
// `fabs`. `ODD_SERIES(x, z, TABLE)` is x + x z P(z), where P has the table's coefficients. A
// constant that is indexed is an array of parts that sum to it, largest first.
#pragma once

#include "real.h"

typedef enum { RADIANS, HALF_TURNS } Unit;

HELPER real in_unit(real radians, Unit unit) {
  return unit == RADIANS ? radians : radians * BY_PRECISION(M_1_PI_F, M_1_PI);
}

// pi/2 or pi, for 1 or 2 quarter turns, minus `angle`.
HELPER real complement(real angle, int quarter_turns, Unit unit) {
  if (unit == HALF_TURNS)
    return quarter_turns * 0.5f - angle;
  return quarter_turns * HALF_PI[0] - (angle - quarter_turns * HALF_PI[1]);
}

// asin(a) up to a = 1/2, and acos(a) above.
HELPER real smaller_arc(real a, Unit unit) {
  bool is_large = a > 0.5f;
  real z = is_large ? (1 - a) * 0.5f : a * a;
  real s = is_large ? sqrt(z) : a, arc = in_unit(ODD_SERIES(s, z, ASIN), unit);
  return is_large ? 2 * arc : arc;
}

HELPER real arc_sine(real x, Unit unit) {
  real a = magnitude(x), arc = smaller_arc(a, unit);
  return with_sign_of(a > 0.5f ? complement(arc, 1, unit) : arc, x);
}

HELPER real arc_cosine(real x, Unit unit) {
  real arc = smaller_arc(magnitude(x), unit), middle = complement(with_sign_of(arc, x), 1, unit);
  return x > 0.5f ? arc : x < -0.5f ? complement(arc, 2, unit) : middle;
}

HELPER real arc_tangent(real x, Unit unit) {
  real a = magnitude(x), t = a > 1 ? 1 / a : a, arc = in_unit(ODD_SERIES(t, t * t, ATAN), unit);
  return with_sign_of(a > 1 ? complement(arc, 1, unit) : arc, x);
}

HELPER real arc_tangent(real y, real x, Unit unit) {
  real rise = magnitude(y), run = magnitude(x);
  bool is_steep = rise > run;
  real t = (is_steep ? run : rise) / (is_steep ? rise : run);
  // Two zeros, or two infinities, have no quotient.
  real diagonal = run == 0 ? 0 : unit == RADIANS ? HALF_PI[0] / 2 : 0.25f;
  real arc = rise == run ? diagonal : in_unit(ODD_SERIES(t, t * t, ATAN), unit);
  arc = is_steep ? complement(arc, 1, unit) : arc;
  return with_sign_of(bits_of(x) & SIGN_BIT ? complement(arc, 2, unit) : arc, y);
}

BUILTIN real asin(real x) { return arc_sine(x, RADIANS); }
BUILTIN real acos(real x) { return arc_cosine(x, RADIANS); }
BUILTIN real atan(real x) { return arc_tangent(x, RADIANS); }
BUILTIN real atan2(real y, real x) { return arc_tangent(y, x, RADIANS); }
BUILTIN real asinpi(real x) { return arc_sine(x, HALF_TURNS); }
BUILTIN real acospi(real x) { return arc_cosine(x, HALF_TURNS); }
BUILTIN real atanpi(real x) { return arc_tangent(x, HALF_TURNS); }
BUILTIN real atan2pi(real y, real x) { return arc_tangent(y, x, HALF_TURNS); }

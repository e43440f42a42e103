// Sine, cosine and tangent. `reduce` writes the angle as an `Angle`: a `quadrant`, and a `rest`
// of at most about pi/4. Minimax polynomials do the rest.
//
// `real` is `float` or `double`: this file is compiled once for each, with the helpers of `real.h`.
// `IF_UNUSUAL` guards code that only rare arguments need.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `Unsigned` is the integer type of a `real`'s size. `magnitude` is `fabs`.
// `multiply_add` may or may not be fused. `flip_sign(x, bits)` negates `x` if the top bit of `bits`
// is set. `POLYNOMIAL(x, TABLE)` evaluates a table of minimax coefficients. `ODD_SERIES(x, z,
// TABLE)` is x + x z P(z), where P has the table's coefficients. A constant that is indexed is an
// array of parts that sum to it, largest first. `round_product(x, y)` is the `Whole` nearest to x
// y, which has it as a floating-point `value` and as an `integer`.
#pragma once

#include "angles.h"

// The sine of `angle` plus some quarter turns.
HELPER real sine(Angle angle, int quarter_turns) {
  Unsigned quadrant = (Unsigned)angle.quadrant + quarter_turns;
  real z = angle.rest * angle.rest;
  real odd = ODD_SERIES(angle.rest, z, SIN), even = multiply_add(z, POLYNOMIAL(z, COS), (real)1);
  return flip_sign(quadrant & 1 ? even : odd, quadrant * (SIGN_BIT >> 1));
}

BUILTIN real sin(real x) { return flip_sign(sine(reduce(magnitude(x)), 0), bits_of(x)); }

BUILTIN real cos(real x) { return sine(reduce(magnitude(x)), 1); }

BUILTIN real sincos(real x, real *cosine) {
  Angle angle = reduce(magnitude(x));
  *cosine = sine(angle, 1);
  return flip_sign(sine(angle, 0), bits_of(x));
}

HELPER real tangent(Angle angle) {
  real t = ODD_SERIES(angle.rest, angle.rest * angle.rest, TAN);
  return angle.quadrant & 1 ? -1 / t : t;
}

BUILTIN real tan(real x) { return flip_sign(tangent(reduce(magnitude(x))), bits_of(x)); }

// The angle pi |x|.
HELPER Angle reduce_half_turns(real x) {
  real half_turns = magnitude(x);
  IF_UNUSUAL(half_turns >= 0x1p20f) { half_turns -= 2 * trunc(half_turns * 0.5f); }
  Whole n = round_product(half_turns, (real)2);
  return (Angle){multiply_add(n.value, (real)-0.5f, half_turns) * (2 * HALF_PI[0]), n.integer};
}

// Adding zero makes a zero positive.
BUILTIN real sinpi(real x) { return flip_sign(sine(reduce_half_turns(x), 0) + 0, bits_of(x)); }

BUILTIN real cospi(real x) { return sine(reduce_half_turns(x), 1) + 0; }

BUILTIN real tanpi(real x) {
  Angle angle = reduce_half_turns(x);
  // Zeros and poles are positive in the first half of a turn.
  real t = tangent(angle), exact = angle.quadrant & 2 ? -magnitude(t) : magnitude(t);
  return flip_sign(angle.rest == 0 ? exact : t, bits_of(x));
}

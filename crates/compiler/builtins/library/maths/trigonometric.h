// Sine, cosine and tangent. The angle is reduced modulo pi/2, by Cody and Waite's method or, if it
// is huge, by Payne and Hanek's. Minimax polynomials do the rest.
//
// `real` is `float` or `double`: this file is compiled once for each, with the helpers of `real.h`.
// `IF_UNUSUAL` guards code that only rare arguments need.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `SLOW_PATH` marks a rare function that is never inlined. `BY_PRECISION(a, b)`
// is `a` for `float` and `b` for `double`. `Unsigned` is the integer type of a `real`'s size. A
// `Count` is a small integer. `magnitude` is `fabs`. `multiply_add` may or may not be fused.
// `flip_sign(x, bits)` negates `x` if the top bit of `bits` is set. `POLYNOMIAL(x, TABLE)`
// evaluates a table of minimax coefficients. `ODD_SERIES(x, z, TABLE)` is x + x z P(z), where P has
// the table's coefficients. A constant that is indexed is an array of parts that sum to it, largest
// first. `round_product(x, y)` is the `Whole` nearest to x y, which has it as a floating-point
// `value` and as an `integer`. The build compiles this for each family of targets, and a
// `SLUICE_FAMILY_` macro says which: `SSE` is the processors that have no `fma`.
#pragma once

#include "real.h"

// Below this, subtracting multiples of pi/2 in a few parts is precise enough.
#define HUGE_ANGLE BY_PRECISION(0x1p17f, 0x1p20)

// An angle as quadrant * pi/2 + rest, where |rest| is at most about pi/4.
typedef struct {
  real rest;
  Count quadrant;
} Angle;

// The bits of 2/pi, after one word of zeros.
static constant ulong TWO_OVER_PI[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
    0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
    0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

// The 64 bits of that table from bit `first` on.
HELPER ulong two_over_pi_bits(uint first) {
  uint word = first / 64, shift = first % 64;
  return TWO_OVER_PI[word] << shift | TWO_OVER_PI[word + 1] >> 1 >> (63 - shift);
}

// Payne and Hanek's method: multiply by just those bits of 2/pi that matter modulo 4.
HELPER Angle reduce_huge(double x) {
  typedef unsigned __int128 Wide;
  if (x == INFINITY)
    return (Angle){NAN, 0};
  ulong digits = (as_ulong(x) & (1ul << 52) - 1) | 1ul << 52;
  uint first = (as_ulong(x) >> 52) - 1075 + 62;
  // Quarter turns modulo 4, with 126 bits after the point.
  Wide turns = ((Wide)two_over_pi_bits(first) << 64 | two_over_pi_bits(first + 64)) * digits +
               ((Wide)two_over_pi_bits(first + 128) * digits >> 64);
  bool is_negative = turns >> 125 & 1;
  Wide fraction = is_negative ? -(turns << 2) : turns << 2;
  // No double is so near a multiple of pi/2 that the top word is zero.
  int zeros = clz((ulong)(fraction >> 64));
  ulong quarter_pi = 0xc90fdaa22168c235;
  ulong rest = (Wide)(ulong)(fraction << zeros >> 64) * quarter_pi >> 64;
  real size = (real)rest * power_of_two(-63 - zeros);
  return (Angle){is_negative ? -size : size, (int)(turns >> 126) + is_negative};
}

// Two functions, because the compiler, which runs work-items in SIMD lanes, can call a function
// once for each lane only if its result is a scalar.
SLOW_PATH real huge_angle_rest(real x) { return reduce_huge(x).rest; }
SLOW_PATH int huge_angle_quadrant(real x) { return reduce_huge(x).quadrant; }

// For x >= 0.
HELPER Angle reduce(real x) {
  Whole n = round_product(x, BY_PRECISION(M_2_PI_F, M_2_PI));
#ifdef SLUICE_FAMILY_SSE
  double rest = x;
#pragma unroll
  for (int i = 0; i < sizeof(SHORT_HALF_PI) / sizeof(double); i++)
    rest -= n.value * SHORT_HALF_PI[i];
#else
  real rest = x;
#pragma unroll
  for (int i = 0; i < sizeof(HALF_PI) / sizeof(real); i++)
    rest = __builtin_elementwise_fma(n.value, -HALF_PI[i], rest);
#endif
  if (__builtin_expect(x >= HUGE_ANGLE, false))
    return (Angle){huge_angle_rest(x), huge_angle_quadrant(x)};
  return (Angle){rest, n.integer};
}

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

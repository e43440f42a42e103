// Reduces an angle modulo pi/2. Cody and Waite's method subtracts a multiple of pi/2 in a few
// parts. Huge angles need Payne and Hanek's, which multiplies by as many digits of 1/pi as matter.
//
// `real` is `float` or `double`: this file is compiled once for each, with the helpers of `real.h`.
//
// From the included headers: `HELPER` marks an inlined private function. `SLOW_PATH` marks a rare
// function that is never inlined. `BY_PRECISION(a, b)` is `a` for
// `float` and `b` for `double`. A `Count` is a small integer. A constant that is indexed is an
// array of parts that sum to it, largest first. `round_product(x, y)` is the `Whole` nearest to x
// y, which has it as a floating-point `value` and as an `integer`. The build compiles this for each
// family of targets, and a `SLUICE_FAMILY_` macro says which: `SSE` is the processors that have no
// `fma`.
#pragma once

#include "real.h"

// Below this, Cody and Waite's method is precise enough in the angle's own precision.
#if IS_FUSING_CPU
#define LARGE_ANGLE BY_PRECISION(0x1p17f, FUSED_DOUBLE_LIMIT)
#else
#define LARGE_ANGLE BY_PRECISION(0x1p17f, 0x1p20)
#endif
// The same for `double` with `fma`. Beyond it, the product that chooses the quadrant is too coarse.
#define FUSED_DOUBLE_LIMIT 0x1p46f

// An angle as quadrant * pi/2 + rest, where |rest| is at most about pi/4.
typedef struct {
  real rest;
  Count quadrant;
} Angle;

#ifdef SLUICE_FAMILY_GPU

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
HELPER Angle payne_hanek(double x) {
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

SLOW_PATH real huge_angle_rest(real x) { return payne_hanek(x).rest; }
SLOW_PATH int huge_angle_quadrant(real x) { return payne_hanek(x).quadrant; }

HELPER Angle reduce_huge(real x) { return (Angle){huge_angle_rest(x), huge_angle_quadrant(x)}; }

#else

// The bits in each digit of `INVERSE_TURN`.
#define DIGIT_BITS 26
// How near a `real` comes to a multiple of pi/2, and its own precision, with some bits to spare.
#define BITS_AFTER_POINT BY_PRECISION(32 + 24 + 4, 64 + 53 + 4)

// The name gets the function a vector form.
#define REDUCE_HUGE __sluice_rare_vector_reduce_angle

typedef real RestAndQuadrant __attribute__((ext_vector_type(2)));

// Payne and Hanek's method in floating point. A `double` is cut in two, so that its product with
// each digit of 1 / (2 pi) is exact, and whole turns are dropped from each product. Every work-item
// takes the digits from the first, so that a vector needs no gather.
SLOW_PATH RestAndQuadrant REDUCE_HUGE(real x) {
#if IS_DOUBLE
  double high = as_double(as_ulong(x) >> DIGIT_BITS << DIGIT_BITS);
  double low = x - high, previous_digit = 0;
#else
  double high = x;
#endif
  // In turns. The sum is `whole`, a multiple of 1/4, plus `rest`, plus what rounding that has lost.
  double whole = 0, rest = 0, lost = 0;
  Signed bits_left = (Signed)(bits_of(x) >> FRACTION_BITS) - EXPONENT_BIAS + BITS_AFTER_POINT;
  constant double *digit = INVERSE_TURN;
#pragma nounroll
  do {
    high *= 1.0 / (1 << DIGIT_BITS);
#if IS_DOUBLE
    double turns = high * *digit + low * previous_digit;
    low *= 1.0 / (1 << DIGIT_BITS);
    previous_digit = *digit;
#else
    double turns = high * *digit;
#endif
    digit++;
    turns -= __builtin_elementwise_rint(turns);
    // Adding this rounds to a multiple of 1/4.
    double quarters = rest + turns + 0x1.8p50 - 0x1.8p50, before = rest - quarters;
    whole += quarters;
    rest = before + turns;
    lost += before - rest + turns;
  } while ((bits_left -= DIGIT_BITS) > 0);
#if IS_DOUBLE
  Extended radians = times((Extended){rest, lost}, 4 * HALF_PI[0]);
  return (RestAndQuadrant)(radians.high + (radians.low + rest * (4 * HALF_PI[1])), whole * 4);
#else
  (void)lost;
  return (RestAndQuadrant)(rest * (2 * M_PI), whole * 4);
#endif
}

HELPER Angle reduce_huge(real x) {
  RestAndQuadrant parts = REDUCE_HUGE(x);
  return (Angle){parts.x, round_product(parts.y, (real)1).integer};
}

#endif

HELPER Angle reduce_large(real x) {
#if !defined(SLUICE_FAMILY_SSE) && !IS_DOUBLE
  // Most large floats need only Cody and Waite's method in `double`.
  double shifted = __builtin_elementwise_fma((double)x, M_2_PI, 0x1.8p52), rest = x;
#pragma unroll
  for (int i = 0; i < sizeof(DOUBLE_HALF_PI) / sizeof(double); i++)
    rest = __builtin_elementwise_fma(shifted - 0x1.8p52, -DOUBLE_HALF_PI[i], rest);
  Angle angle = {rest, as_long(shifted)};
  if (__builtin_expect(x < FUSED_DOUBLE_LIMIT, true))
    return angle;
#endif
  return reduce_huge(x);
}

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
  if (__builtin_expect(x >= LARGE_ANGLE, false))
    return reduce_large(x);
  return (Angle){rest, n.integer};
}

// Tools for maths functions that are written once for both precisions: rounding and scaling through
// a number's bits, polynomials, and double-word arithmetic.
//
// The including file defines `real` as `float` or `double`, its format, and `Signed` and
// `Unsigned`, the integer types of its size. The functions built on this are meant to be inlined
// and vectorised: they read no table at run time, and branch only for unusual arguments. They hold
// their error bounds whether or not `mad` is fused, and with the GPU's approximate division and
// square root.
//
// `HELPER` marks an inlined private function. The including file's `BY_PRECISION(a, b)` is `a` for
// `float` and `b` for `double`. The build compiles this for each family of targets, and a
// `SLUICE_FAMILY_` macro says which: `SSE` is the processors that have no `fma`.
#pragma once

#include "overloads.h"

#define IS_DOUBLE (FRACTION_BITS == 52)
#define SIGN_BIT ((Unsigned)1 << (8 * sizeof(real) - 1))
#define MIN_NORMAL BY_PRECISION(FLT_MIN, DBL_MIN)
// Adding this rounds a number to a whole one, and leaves that in the sum's low bits.
#define ROUNDER BY_PRECISION(0x1.8p23f, 0x1.8p52)

// Whether the GPU's approximations apply. They are for single precision only.
#if defined(SLUICE_FAMILY_GPU) && !IS_DOUBLE
#define HAS_SPECIAL_FUNCTION_UNIT 1
#else
#define HAS_SPECIAL_FUNCTION_UNIT 0
#endif

// Whether this is for a CPU that has `fma`.
#if defined(SLUICE_FAMILY_AVX) || defined(SLUICE_FAMILY_AVX512)
#define IS_FUSING_CPU 1
#else
#define IS_FUSING_CPU 0
#endif

#ifdef SLUICE_FAMILY_AVX512
#include "avx512.h"
#define HAS_AVX512 1
#else
#define HAS_AVX512 0
#endif

// `IF_UNUSUAL` guards code that is right for any argument, and that ordinary ones do not need. The
// CPU's vector code skips it if no work-item needs it, and a GPU always runs it, to avoid a branch.
// A `Count` is a small integer, which in a vector should be as wide as the numbers beside it.
#ifdef SLUICE_FAMILY_GPU
#define IF_UNUSUAL(condition)
typedef int Count;
#else
#define IF_UNUSUAL(condition) if (__builtin_expect(condition, false))
typedef Signed Count;
#endif

// A number with twice the precision, as a sum whose second term is much the smaller.
typedef struct {
  real high, low;
} Extended;

HELPER Unsigned bits_of(real x) { return __builtin_astype(x, Unsigned); }
HELPER real from_bits(Unsigned bits) { return __builtin_astype(bits, real); }

HELPER real multiply_add(real a, real b, real c) {
#pragma OPENCL FP_CONTRACT ON
  return a * b + c;
}

HELPER real magnitude(real x) { return __builtin_elementwise_abs(x); }
HELPER real with_sign_of(real x, real sign) { return __builtin_elementwise_copysign(x, sign); }

// Flips the sign of `x` if the top bit of `flip` is set.
HELPER real flip_sign(real x, Unsigned flip) { return from_bits(bits_of(x) ^ (flip & SIGN_BIT)); }

// These pass a NaN in `x` on, and are one x86 instruction each.
HELPER real at_most(real x, real limit) { return limit < x ? limit : x; }
HELPER real at_least(real x, real limit) { return limit > x ? limit : x; }

// For exponents of normal numbers.
HELPER real power_of_two(Count exponent) {
  return from_bits((Unsigned)(exponent + EXPONENT_BIAS) << FRACTION_BITS);
}

// A whole number, both in floating point and as an integer.
typedef struct {
  real value;
  Count integer;
} Whole;

// The whole number nearest to x * factor, which must be below 2^22.
HELPER Whole round_product(real x, real factor) {
  real shifted = multiply_add(x, factor, ROUNDER);
  return (Whole){shifted - ROUNDER, (Count)(bits_of(shifted) - bits_of(ROUNDER))};
}

// x * 2^(n + doublings) for `x` near 1, with one rounding even if the result is subnormal.
HELPER real scale(real x, Whole n, int doublings) {
#if HAS_AVX512
  // Unlike an addition of zero, a subtraction is folded away.
  return X86(scalef)(x, n.value - -doublings);
#else
  // It takes two steps to reach subnormal and infinite results.
  Count fields = n.integer + doublings + 2 * EXPONENT_BIAS, first = (Unsigned)fields >> 1;
  return x * from_bits((Unsigned)first << FRACTION_BITS) *
         from_bits((Unsigned)(fields - first) << FRACTION_BITS);
#endif
}

// Horner's rule over every `step`th coefficient.
HELPER real horner(real x, constant real *coefficients, int count, int step) {
  int last = (count - 1) / step * step;
  real sum = coefficients[last];
#pragma unroll
  for (int i = last - step; i >= 0; i -= step)
    sum = multiply_add(sum, x, coefficients[i]);
  return sum;
}

// Horner's rule is one long chain of dependent operations, whose latency limits a CPU. So there a
// long polynomial is split into two or four independent chains.
HELPER real polynomial(real x, constant real *coefficients, int count) {
#ifndef SLUICE_FAMILY_GPU
  real square = x * x;
  if (count > 13) {
    real fourth = square * square;
#define CHAIN(first) horner(fourth, coefficients + first, count - first, 4)
    real low = multiply_add(CHAIN(2), x, CHAIN(1)), high = multiply_add(CHAIN(4), x, CHAIN(3));
#undef CHAIN
    return multiply_add(multiply_add(high, square, low), x, coefficients[0]);
  }
  if (count > 9) {
    real odd = horner(square, coefficients + 1, count - 1, 2);
    real even = horner(square, coefficients + 2, count - 2, 2);
    return multiply_add(multiply_add(even, x, odd), x, coefficients[0]);
  }
#endif
  return horner(x, coefficients, count, 1);
}

#define POLYNOMIAL(x, table) polynomial(x, table, sizeof(table) / sizeof(real))
// x + x^3 P(z), where z is x^2.
#define ODD_SERIES(x, z, table) multiply_add((x) * (z), POLYNOMIAL(z, table), x)

// Dekker's Fast2Sum: the rounded sum and its error. Needs |a| >= |b|, or a = 0.
HELPER Extended exact_sum(real a, real b) {
  real sum = a + b;
  return (Extended){sum, a - sum + b};
}

HELPER Extended exact_product(real a, real b) {
  real product = a * b;
#ifdef SLUICE_FAMILY_SSE
  // Dekker's product, with no `fma`: products of halves of significands are exact.
  Unsigned top_half = ~(Unsigned)0 << (FRACTION_BITS + 2) / 2;
  real a1 = from_bits(bits_of(a) & top_half), a2 = a - a1;
  real b1 = from_bits(bits_of(b) & top_half), b2 = b - b1;
  return (Extended){product, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2};
#else
  return (Extended){product, __builtin_elementwise_fma(a, b, -product)};
#endif
}

// c - a b, where the two nearly cancel.
HELPER real less_product(real c, real a, real b) {
#ifdef SLUICE_FAMILY_SSE
  Extended product = exact_product(a, b);
  return c - product.high - product.low;
#else
  return __builtin_elementwise_fma(-a, b, c);
#endif
}

HELPER Extended times(Extended a, real b) {
  Extended product = exact_product(a.high, b);
  return (Extended){product.high, multiply_add(a.low, b, product.low)};
}

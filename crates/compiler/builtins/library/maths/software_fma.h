// A correctly rounded `fma` for processors that lack the instruction.
//
// For `double` it computes in 128-bit integers, with a sticky bit. For `float` it computes in
// `double`, with Knuth's TwoSum and rounding to odd.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `SLOW_PATH` marks a rare function that is never inlined. `real` is `float` or
// `double`, as the including file defines it. `magnitude` is `fabs`. `flip_sign(x, bits)` negates
// `x` if the top bit of `bits` is set.
#pragma once

#include "real.h"

#if IS_DOUBLE

typedef unsigned __int128 Wide;

// A magnitude as digits * 2^exponent.
typedef struct {
  Wide digits;
  int exponent;
} Exact;

// For a finite `x` other than zero. The digits have 53 bits.
HELPER Exact exact(double x) {
  int biased = bits_of(magnitude(x)) >> 52;
  ulong digits = (bits_of(x) & (1ul << 52) - 1) | (ulong)(biased > 0) << 52;
  int shift = clz(digits) - 11;
  return (Exact){digits << shift, max(biased, 1) - 1075 - shift};
}

// Sets the lowest bit if any is lost.
HELPER Wide shift_sticky(Wide digits, int shift) {
  return shift >= 128 ? digits != 0 : digits >> shift | (digits >> shift << shift != digits);
}

HELPER double nearest_double(Exact x) {
  ulong top = x.digits >> 64;
  int zeros = top != 0 ? clz(top) : 64 + clz((ulong)x.digits);
  int biased = x.exponent + 127 - zeros + 1023;
  if (biased > 2046)
    return INFINITY;
  // Keep two bits beyond the significand, whose leading bit then adds one to the exponent.
  ulong kept = shift_sticky(x.digits << zeros, 73 + max(1 - biased, 0));
  return from_bits(((ulong)max(biased - 1, 0) << 52) + ((kept + 1 + (kept >> 2 & 1)) >> 2));
}

SLOW_PATH double software_fma(double a, double b, double c) {
  if (!isfinite(a) || !isfinite(b) || a == 0 || b == 0)
    return a * b + c;
  if (!isfinite(c))
    return c;
  if (c == 0)
    return a * b;
  // Both terms start near bit 125, so bits are lost only where little can cancel.
  Exact left = exact(a), right = exact(b), addend = exact(c);
  int product_exponent = left.exponent + right.exponent - 20;
  int exponent = max(product_exponent, addend.exponent - 72);
  Wide product = shift_sticky(left.digits * right.digits << 20, exponent - product_exponent);
  Wide term = shift_sticky(addend.digits << 72, exponent - (addend.exponent - 72));

  ulong product_sign = bits_of(a) ^ bits_of(b);
  bool is_difference = (product_sign ^ bits_of(c)) & SIGN_BIT;
  Wide sum = !is_difference ? product + term : product > term ? product - term : term - product;
  if (sum == 0)
    return 0;
  double rounded = nearest_double((Exact){sum, exponent});
  return flip_sign(rounded, product > term ? product_sign : bits_of(c));
}

BUILTIN double fma(double a, double b, double c) { return software_fma(a, b, c); }

#else

// The product is exact in double precision. Rounding the sum to odd there keeps all that the
// second rounding needs to know.
BUILTIN float fma(float a, float b, float c) {
  double product = (double)a * b, sum = product + c, part = sum - product;
  double error = (product - (sum - part)) + (c - part);
  ulong truncated = as_ulong(sum) - ((as_long(sum) ^ as_long(error)) < 0);
  return error < 0 | error > 0 ? as_double(truncated | 1) : sum;
}

#endif

// The `native_` functions. They are good to about 2^-20, and take no care over subnormal numbers
// or huge angles.
//
// A GPU has instructions for them, in its special function unit. The CPU uses a simple range
// reduction and a short minimax polynomial.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `HELPER` marks an inlined
// private function. `HAS_SPECIAL_FUNCTION_UNIT` holds for `float` on a GPU, which has approximate
// instructions. `magnitude` is `fabs`. `multiply_add` may or may not be fused. `at_most` and
// `at_least` clamp, and pass a NaN on. `flip_sign(x, bits)` negates `x` if the top bit of `bits` is
// set. `POLYNOMIAL(x, TABLE)` evaluates a table of minimax coefficients. `ODD_SERIES(x, z, TABLE)`
// is x + x z P(z), where P has the table's coefficients. A constant that is indexed is an array of
// parts that sum to it, largest first. Adding `ROUNDER` rounds a number to an integer, and leaves
// that in the sum's low bits. `round_product(x, y)` is the `Whole` nearest to x y, which has it as
// a floating-point `value` and as an `integer`. `within(x, limit)` clamps `x` to [-limit, limit].
#pragma once

#include "exponential.h"
#include "trigonometric.h"

#if HAS_SPECIAL_FUNCTION_UNIT

BUILTIN float native_exp2(float x) { return __nvvm_ex2_approx_ftz_f(x); }
BUILTIN float native_log2(float x) { return __nvvm_lg2_approx_ftz_f(x); }
BUILTIN float native_sin(float x) { return __nvvm_sin_approx_ftz_f(x); }
BUILTIN float native_cos(float x) { return __nvvm_cos_approx_ftz_f(x); }
BUILTIN float native_sqrt(float x) { return __nvvm_sqrt_approx_ftz_f(x); }
BUILTIN float native_rsqrt(float x) { return __nvvm_rsqrt_approx_ftz_f(x); }
BUILTIN float native_recip(float x) { return __nvvm_rcp_approx_ftz_f(x); }
BUILTIN float native_divide(float x, float y) { return __nvvm_div_approx_ftz_f(x, y); }
BUILTIN float native_tan(float x) { return native_divide(native_sin(x), native_cos(x)); }

#else

BUILTIN float native_exp2(float x) {
#if HAS_AVX512
  float r = x - __builtin_elementwise_floor(x);
  return X86(scalef)(multiply_add(r, POLYNOMIAL(r, NATIVE_EXP2), 1.0f), x);
#else
  // The ends of this range give the exponent fields of zero and of infinity.
  x = at_least(at_most(x, 128.0f), -127.0f);
  float n = __builtin_elementwise_floor(x), r = x - n;
  float power = from_bits(bits_of(n + (ROUNDER + EXPONENT_BIAS)) << FRACTION_BITS);
  return multiply_add(r, POLYNOMIAL(r, NATIVE_EXP2), 1.0f) * power;
#endif
}

BUILTIN float native_log2(float x) {
  int exponent = as_int(as_uint(x) - as_uint(M_SQRT1_2_F)) >> FRACTION_BITS;
  float f = as_float(as_uint(x) - (exponent << FRACTION_BITS)) - 1;
  return x < FLT_MIN ? -INFINITY : multiply_add(f, POLYNOMIAL(f, NATIVE_LOG2), (float)exponent);
}

HELPER float less_half_turns(float x, float half_turns) {
  // The first part of pi is short, so that its product is exact even unfused.
  const float short_pi = 3.140625f;
  return multiply_add(half_turns, (float)(short_pi - M_PI), multiply_add(half_turns, -short_pi, x));
}

// sin(x - half_turns * pi), with its sign flipped if `parity` is odd.
HELPER float sine_less_half_turns(float x, float half_turns, int parity) {
  float r = less_half_turns(x, half_turns);
  return flip_sign(within(ODD_SERIES(r, r * r, NATIVE_SIN), 1.0f), (uint)parity << 31);
}

BUILTIN float native_sin(float x) {
  Whole n = round_product(x, M_1_PI_F);
  return sine_less_half_turns(x, n.value, n.integer);
}

BUILTIN float native_cos(float x) {
  Whole n = round_product(x + M_PI_2_F, M_1_PI_F);
  return sine_less_half_turns(x, n.value - 0.5f, n.integer);
}

BUILTIN float native_tan(float x) {
  Whole n = round_product(x, M_2_PI_F);
  return tangent((Angle){less_half_turns(x, 0.5f * n.value), n.integer});
}

#if HAS_AVX512
BUILTIN float native_rsqrt(float x) { return rsqrt(x); }
#else
// On x86 this compiles to the processor's estimate and a Newton step. That gives NaN for zero,
// subnormal and infinite arguments, so those get infinity or zero from `opposite_end`.
BUILTIN float native_rsqrt(float x) {
#pragma clang fp reciprocal(on)
  float estimate = 1 / __builtin_elementwise_sqrt(x);
  float opposite_end = from_bits(bits_of(x) & bits_of(-INFINITY) ^ bits_of(INFINITY));
  return magnitude(x) < FLT_MIN | x == INFINITY ? opposite_end : estimate;
}
#endif

BUILTIN float native_sqrt(float x) { return sqrt(x); }
BUILTIN float native_recip(float x) { return 1 / x; }
BUILTIN float native_divide(float x, float y) { return x / y; }

#endif

BUILTIN float native_exp(float x) { return native_exp2(x * M_LOG2E_F); }
BUILTIN float native_exp10(float x) { return native_exp2(x * LOG2_10[0]); }
BUILTIN float native_log(float x) { return native_log2(x) * M_LN2_F; }
BUILTIN float native_log10(float x) { return native_log2(x) * (float)(M_LN2 * M_LOG10E); }
BUILTIN float native_powr(float x, float y) { return native_exp2(native_log2(x) * y); }

// What the compiler calls in place of a function, if `-cl-unsafe-math-optimizations` or
// `-cl-fast-relaxed-math` is given. These keep the specification's error bounds for those options.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `IF_UNUSUAL` guards code
// that only rare arguments need. `magnitude` is `fabs`. `multiply_add` may or may not be fused.
#pragma once

#include "logarithm.h"
#include "native.h"

#define AS_NATIVE(name)                                                                            \
  BUILTIN float __sluice_relaxed_##name(float x) { return native_##name(x); }

AS_NATIVE(cos)
AS_NATIVE(exp)
AS_NATIVE(exp10)
AS_NATIVE(exp2)
AS_NATIVE(log)
AS_NATIVE(log10)
AS_NATIVE(log2)
AS_NATIVE(sin)
AS_NATIVE(tan)

BUILTIN float __sluice_relaxed_powr(float x, float y) { return native_powr(x, y); }

BUILTIN float __sluice_relaxed_pow(float x, float y) {
  if (__builtin_expect(IS_WORTH_SIMPLE_POWER(y), false))
    return simple_power(x, y);
  float power = native_powr(magnitude(x), y);
  IF_UNUSUAL(x <= 0) { return y == 0 ? 1 : is_odd(y) ? with_sign_of(power, x) : power; }
  return power;
}

BUILTIN float __sluice_relaxed_pown(float x, int n) { return __sluice_relaxed_pow(x, n); }

BUILTIN float __sluice_relaxed_tanh(float x) {
  float far = 1 - native_divide(2.0f, native_exp2(x * (2 * M_LOG2E_F)) + 1);
  return magnitude(x) < 0x1p-5f ? multiply_add(x * x, x * (-1.0f / 3), x) : far;
}

// The vector maths functions in single precision, and the `half_` functions.

#include "vectors.h"

MATHS_VECTORS(float)

// The `half_` functions must get edge cases right, which is most of the cost of the full ones.
#define REDUCED_1(name, result)                                                                    \
  BUILTIN float half_##name(float x) { return result; }                                            \
  UNARY_VECTORS(float, half_##name)                                                                \
  UNARY_VECTORS(float, native_##name)
#define REDUCED_2(name, result)                                                                    \
  BUILTIN float half_##name(float x, float y) { return result; }                                   \
  BINARY_VECTORS(float, half_##name)                                                               \
  BINARY_VECTORS(float, native_##name)

REDUCED_1(cos, cos(x))
REDUCED_1(exp, exp(x))
REDUCED_1(exp10, exp10(x))
REDUCED_1(exp2, exp2(x))
REDUCED_1(log, log(x))
REDUCED_1(log10, log10(x))
REDUCED_1(log2, log2(x))
REDUCED_1(recip, 1 / x)
REDUCED_1(rsqrt, rsqrt(x))
REDUCED_1(sin, sin(x))
REDUCED_1(sqrt, sqrt(x))
REDUCED_1(tan, tan(x))
REDUCED_2(divide, x / y)
REDUCED_2(powr, powr(x, y))

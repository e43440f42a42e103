// The vector maths functions in single precision, and the `half_` functions.
//
// A `__sluice_relaxed_` function is the faster form that the compiler calls under
// `-cl-fast-relaxed-math`.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `VECTORISE_N` makes the
// vector overloads of a scalar function of N arguments. `MATHS_VECTORS` defines the vector
// overloads of all the maths functions. `UNARY_VECTORS` and `BINARY_VECTORS` define those of one
// function.

#include "vectors.h"

MATHS_VECTORS(float)

#define RELAXED(name)                                                                              \
  BUILTIN float __sluice_relaxed_##name(float);                                                    \
  UNARY_VECTORS(float, __sluice_relaxed_##name)
#define RELAXED_POWER(name, Exponent)                                                              \
  BUILTIN float __sluice_relaxed_##name(float, Exponent);                                          \
  VECTORISE_2(float, __sluice_relaxed_##name, float, Exponent)

RELAXED(cos)
RELAXED(exp)
RELAXED(exp10)
RELAXED(exp2)
RELAXED(log)
RELAXED(log10)
RELAXED(log2)
RELAXED(sin)
RELAXED(tan)
RELAXED(tanh)
RELAXED_POWER(pow, float)
RELAXED_POWER(pown, int)
RELAXED_POWER(powr, float)

// The `half_` functions, which have reduced precision. Unlike the `native_` functions, they must
// get edge cases and results near zero right. The vector overloads of both kinds are made here.
#define REDUCED_1(name, result)                                                                    \
  BUILTIN float half_##name(float x) { return result; }                                            \
  UNARY_VECTORS(float, half_##name)                                                                \
  UNARY_VECTORS(float, native_##name)
#define REDUCED_2(name, result)                                                                    \
  BUILTIN float half_##name(float x, float y) { return result; }                                   \
  BINARY_VECTORS(float, half_##name)                                                               \
  BINARY_VECTORS(float, native_##name)

REDUCED_1(cos, cos(x))
REDUCED_1(exp, native_exp(x))
REDUCED_1(exp10, native_exp10(x))
REDUCED_1(exp2, native_exp2(x))
REDUCED_1(log, log(x))
REDUCED_1(log10, log10(x))
REDUCED_1(log2, log2(x))
REDUCED_1(recip, 1 / x)
REDUCED_1(rsqrt, native_rsqrt(x))
REDUCED_1(sin, sin(x))
REDUCED_1(sqrt, sqrt(x))
REDUCED_1(tan, tan(x))
REDUCED_2(divide, x / y)
REDUCED_2(powr, native_exp2(y *log2(x)))

// Macros for the vector overloads of the maths functions, which split a vector in two and recurse,
// and for the overloads that write a second result through a `global` or `local` pointer.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `EACH_WIDTH(M, ...)`
// expands `M(n, ...)` for each vector width `n`, and with no `n` for the scalar. `EACH_VECTOR`
// expands a macro for each vector width. `EACH_SPLIT` expands a macro for each vector width, with
// the swizzles and widths of the vector's two halves. `SCALAR_SECOND` defines the vector overload
// whose second argument is a scalar. `VECTORISE_N` makes the vector overloads of a scalar function
// of N arguments.
#pragma once

#include "overloads.h"

// `PARAMETERS(V)` and `ARGUMENTS(swizzle)` spell what comes before the pointer.
#define ONE_PARAMETER(V) V a
#define ONE_ARGUMENT(swizzle) a swizzle
#define TWO_PARAMETERS(V) V a, V b
#define TWO_ARGUMENTS(swizzle) a swizzle, b swizzle

#define SPLIT_WITH_OUTPUT(n, low, high, low_n, high_n, T, name, Out, PARAMETERS, ARGUMENTS)        \
  BUILTIN T##n name(PARAMETERS(T##n), Out##n *out) {                                               \
    Out##low_n first;                                                                              \
    Out##high_n second;                                                                            \
    T##n result = (T##n)(name(ARGUMENTS(.low), &first), name(ARGUMENTS(.high), &second));          \
    *out = (Out##n)(first, second);                                                                \
    return result;                                                                                 \
  }

#define OUTPUT_IN(n, space, T, name, Out, PARAMETERS, ARGUMENTS)                                   \
  BUILTIN T##n name(PARAMETERS(T##n), space Out##n *out) {                                         \
    return name(ARGUMENTS(), (generic Out##n *)out);                                               \
  }

#define WITH_OUTPUT(...)                                                                           \
  EACH_SPLIT(SPLIT_WITH_OUTPUT, __VA_ARGS__)                                                       \
  EACH_WIDTH(OUTPUT_IN, global, __VA_ARGS__)                                                       \
  EACH_WIDTH(OUTPUT_IN, local, __VA_ARGS__)

// clang-format off
#define EACH_UNARY(M, T)                                                                           \
  M(T, acos) M(T, acosh) M(T, acospi) M(T, asin) M(T, asinh) M(T, asinpi) M(T, atan) M(T, atanh)   \
  M(T, atanpi) M(T, cbrt) M(T, cos) M(T, cosh) M(T, cospi) M(T, erf) M(T, erfc) M(T, exp)          \
  M(T, exp10) M(T, exp2) M(T, expm1) M(T, lgamma) M(T, log) M(T, log10) M(T, log1p) M(T, log2)     \
  M(T, logb) M(T, rsqrt) M(T, sin) M(T, sinh) M(T, sinpi) M(T, tan) M(T, tanh) M(T, tanpi)         \
  M(T, tgamma)
#define EACH_BINARY(M, T)                                                                          \
  M(T, atan2) M(T, atan2pi) M(T, fdim) M(T, fmod) M(T, hypot) M(T, maxmag) M(T, minmag)            \
  M(T, pow) M(T, powr) M(T, remainder)
// clang-format on

#define UNARY_VECTORS(T, name) VECTORISE_1(T, name, T)
#define BINARY_VECTORS(T, name) VECTORISE_2(T, name, T, T)

#define MATHS_VECTORS(T)                                                                           \
  EACH_UNARY(UNARY_VECTORS, T)                                                                     \
  EACH_BINARY(BINARY_VECTORS, T)                                                                   \
  BINARY_VECTORS(T, nextafter)                                                                     \
  VECTORISE_1(int, ilogb, T)                                                                       \
  VECTORISE_2(T, ldexp, T, int)                                                                    \
  VECTORISE_2(T, pown, T, int)                                                                     \
  VECTORISE_2(T, rootn, T, int)                                                                    \
  VECTORISE_3(T, fma, T, T, T)                                                                     \
  EACH_VECTOR(SCALAR_SECOND, T, ldexp, int)                                                        \
  WITH_OUTPUT(T, fract, T, ONE_PARAMETER, ONE_ARGUMENT)                                            \
  WITH_OUTPUT(T, frexp, int, ONE_PARAMETER, ONE_ARGUMENT)                                          \
  WITH_OUTPUT(T, lgamma_r, int, ONE_PARAMETER, ONE_ARGUMENT)                                       \
  WITH_OUTPUT(T, modf, T, ONE_PARAMETER, ONE_ARGUMENT)                                             \
  WITH_OUTPUT(T, remquo, int, TWO_PARAMETERS, TWO_ARGUMENTS)                                       \
  WITH_OUTPUT(T, sincos, T, ONE_PARAMETER, ONE_ARGUMENT)

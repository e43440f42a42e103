// `mul24`, `mad24`, and the floating-point minimum, maximum and `clamp`. These take fewer
// instructions than those of libclc, LLVM's library, which supplies the other common functions.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `EACH_WIDTH(M, ...)`
// expands `M(n, ...)` for each vector width `n`, and with no `n` for the scalar. `EACH_VECTOR`
// expands a macro for each vector width. `SCALAR_SECOND` defines the vector overload whose second
// argument is a scalar.

#include "overloads.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// The result is implementation-defined when an operand has more than 24 bits.
#define MULTIPLY_24(n, T)                                                                          \
  BUILTIN T##n mul24(T##n a, T##n b) { return as_##T##n(as_uint##n(a) * as_uint##n(b)); }          \
  BUILTIN T##n mad24(T##n a, T##n b, T##n c) {                                                     \
    return as_##T##n(as_uint##n(a) * as_uint##n(b) + as_uint##n(c));                               \
  }

EACH_WIDTH(MULTIPLY_24, int)
EACH_WIDTH(MULTIPLY_24, uint)

// Unlike libclc's, these need not treat -0 as less than +0.
#define LIMITS(n, T)                                                                               \
  BUILTIN T##n fmin(T##n a, T##n b) { return __builtin_elementwise_minnum(a, b); }                 \
  BUILTIN T##n fmax(T##n a, T##n b) { return __builtin_elementwise_maxnum(a, b); }                 \
  BUILTIN T##n min(T##n a, T##n b) { return fmin(a, b); }                                          \
  BUILTIN T##n max(T##n a, T##n b) { return fmax(a, b); }                                          \
  BUILTIN T##n clamp(T##n x, T##n low, T##n high) { return fmin(fmax(x, low), high); }

#define SCALAR_LIMITS(n, T)                                                                        \
  SCALAR_SECOND(n, T, fmin, T)                                                                     \
  SCALAR_SECOND(n, T, fmax, T)                                                                     \
  SCALAR_SECOND(n, T, min, T)                                                                      \
  SCALAR_SECOND(n, T, max, T)                                                                      \
  BUILTIN T##n clamp(T##n x, T low, T high) { return fmin(fmax(x, low), high); }

EACH_WIDTH(LIMITS, half)
EACH_WIDTH(LIMITS, float)
EACH_WIDTH(LIMITS, double)
EACH_VECTOR(SCALAR_LIMITS, half)
EACH_VECTOR(SCALAR_LIMITS, float)
EACH_VECTOR(SCALAR_LIMITS, double)

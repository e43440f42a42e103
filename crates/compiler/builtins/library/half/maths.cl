// Maths, common and geometric functions of `half`, computed in wider types.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `EACH_WIDTH(M, ...)`
// expands `M(n, ...)` for each vector width `n`, and with no `n` for the scalar. `EACH_VECTOR`
// expands a macro for each vector width. `__sluice_narrow_to_half` rounds a number to a half's
// bits. `EACH_UNARY` and `EACH_BINARY` expand a macro for each maths function of one or two
// arguments. `MATHS_VECTORS` defines the vector overloads of all the maths functions.

#include "half_bits.h"
#include "maths/vectors.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define UNARY(T, name)                                                                             \
  BUILTIN half name(half x) { return name((float)x); }
#define BINARY(T, name)                                                                            \
  BUILTIN half name(half x, half y) { return name((float)x, (float)y); }
#define WITH_INTEGER(name)                                                                         \
  BUILTIN half name(half x, int n) { return name((float)x, n); }
#define GIVING_INTEGER(name)                                                                       \
  BUILTIN half name(half x, int *out) { return name((float)x, out); }
#define GIVING_HALF(name, limit)                                                                   \
  BUILTIN half name(half x, half *out) {                                                           \
    float second, first = name((float)x, &second);                                                 \
    *out = second;                                                                                 \
    return first > limit ? limit : first;                                                          \
  }

EACH_UNARY(UNARY, half)
EACH_BINARY(BINARY, half)
WITH_INTEGER(ldexp)
WITH_INTEGER(pown)
WITH_INTEGER(rootn)
GIVING_INTEGER(frexp)
GIVING_INTEGER(lgamma_r)
GIVING_HALF(fract, 0x1.ffcp-1f)
GIVING_HALF(modf, 1)
GIVING_HALF(sincos, 1)

BUILTIN int ilogb(half x) { return ilogb((float)x); }

BUILTIN half remquo(half x, half y, int *quotient) { return remquo((float)x, (float)y, quotient); }

// In `double` the sum is exact whenever it is near a tie between two halves, so rounding twice does
// no harm.
BUILTIN half fma(half a, half b, half c) {
  return as_half(__sluice_narrow_to_half((double)a * b + c, TO_NEAREST_EVEN));
}

BUILTIN half nextafter(half x, half y) {
  ushort next = x == 0 ? as_ushort(y) & 0x8000 | 1 : as_ushort(x) + ((x < y) == (x > 0) ? 1 : -1);
  return x == y ? y : x != x | y != y ? x + y : as_half(next);
}

MATHS_VECTORS(half)

#define WIDE(n, x) convert_float##n(x)
#define NARROW(n, x) convert_half##n(x)

#define WIDENED_1(n, name)                                                                         \
  BUILTIN half##n name(half##n a) { return NARROW(n, name(WIDE(n, a))); }
#define WIDENED_2(n, name)                                                                         \
  BUILTIN half##n name(half##n a, half##n b) { return NARROW(n, name(WIDE(n, a), WIDE(n, b))); }
#define WIDENED_3(n, name)                                                                         \
  BUILTIN half##n name(half##n a, half##n b, half##n c) {                                          \
    return NARROW(n, name(WIDE(n, a), WIDE(n, b), WIDE(n, c)));                                    \
  }

#define SIMPLE(n, ...)                                                                             \
  WIDENED_1(n, ceil)                                                                               \
  WIDENED_1(n, degrees)                                                                            \
  WIDENED_1(n, floor)                                                                              \
  WIDENED_1(n, radians)                                                                            \
  WIDENED_1(n, rint)                                                                               \
  WIDENED_1(n, round)                                                                              \
  WIDENED_1(n, sign)                                                                               \
  WIDENED_1(n, sqrt)                                                                               \
  WIDENED_1(n, trunc)                                                                              \
  WIDENED_2(n, step)                                                                               \
  WIDENED_3(n, mad)                                                                                \
  WIDENED_3(n, mix)                                                                                \
  WIDENED_3(n, smoothstep)                                                                         \
  BUILTIN half##n fabs(half##n x) { return __builtin_elementwise_abs(x); }                         \
  BUILTIN half##n copysign(half##n x, half##n y) { return __builtin_elementwise_copysign(x, y); }  \
  BUILTIN half##n nan(ushort##n code) { return as_half##n((ushort##n)(code | (ushort)0x7e00)); }

#define WITH_SCALARS(n, ...)                                                                       \
  BUILTIN half##n step(half edge, half##n x) { return step((half##n)edge, x); }                    \
  BUILTIN half##n mix(half##n x, half##n y, half a) { return mix(x, y, (half##n)a); }              \
  BUILTIN half##n smoothstep(half low, half high, half##n x) {                                     \
    return smoothstep((half##n)low, (half##n)high, x);                                             \
  }

EACH_WIDTH(SIMPLE)
EACH_VECTOR(WITH_SCALARS)

#define GEOMETRIC(n)                                                                               \
  WIDENED_1(n, normalize)                                                                          \
  BUILTIN half dot(half##n p, half##n q) { return dot(WIDE(n, p), WIDE(n, q)); }                   \
  BUILTIN half distance(half##n p, half##n q) { return distance(WIDE(n, p), WIDE(n, q)); }         \
  BUILTIN half length(half##n p) { return length(WIDE(n, p)); }

GEOMETRIC()
GEOMETRIC(2)
GEOMETRIC(3)
GEOMETRIC(4)
WIDENED_2(3, cross)
WIDENED_2(4, cross)

// The geometric functions: `dot`, `cross`, `length`, `distance` and `normalize`, and their `fast_`
// forms. A length is the root of a sum of squares, which is scaled only if it is out of range.
//
// From the included headers: `BUILTIN` marks an overload of a built-in.

#include "overloads.h"

#define PRODUCTS(T)                                                                                \
  BUILTIN T dot(T p, T q) { return p * q; }                                                        \
  BUILTIN T dot(T##2 p, T##2 q) { return mad(p.y, q.y, p.x * q.x); }                               \
  BUILTIN T dot(T##3 p, T##3 q) { return mad(p.z, q.z, dot(p.xy, q.xy)); }                         \
  BUILTIN T dot(T##4 p, T##4 q) { return mad(p.w, q.w, dot(p.xyz, q.xyz)); }                       \
  BUILTIN T##3 cross(T##3 p, T##3 q) { return mad(p.yzx, q.zxy, -(p.zxy * q.yzx)); }               \
  BUILTIN T##4 cross(T##4 p, T##4 q) { return (T##4)(cross(p.xyz, q.xyz), 0); }

// A sum of squares below `small` may have lost bits, and an infinite one may have overflowed.
// Multiplying or dividing the vector by `large` brings either into range.
#define LENGTHS(n, T, small, large)                                                                \
  BUILTIN T length(T##n p) {                                                                       \
    T sum = dot(p, p), scale = 1;                                                                  \
    if (__builtin_expect(sum < small | sum == INFINITY, false)) {                                  \
      scale = sum < small ? 1 / large : large;                                                     \
      p *= sum < small ? large : 1 / large;                                                        \
      sum = dot(p, p);                                                                             \
    }                                                                                              \
    return sqrt(sum) * scale;                                                                      \
  }                                                                                                \
  BUILTIN T distance(T##n p, T##n q) { return length(p - q); }                                     \
  BUILTIN T##n normalize(T##n p) {                                                                 \
    T sum = dot(p, p);                                                                             \
    if (__builtin_expect(sum < small | sum == INFINITY, false)) {                                  \
      T##n scaled = p * (sum < small ? large : 1 / large);                                         \
      T scaled_sum = dot(scaled, scaled);                                                          \
      /* Scaling down has cost the small elements their low bits, so do that last. */              \
      if (sum == INFINITY & scaled_sum < INFINITY)                                                 \
        return p * rsqrt(scaled_sum) * (1 / large);                                                \
      p = sum < small ? scaled : copysign(isinf(p) ? (T##n)1 : (T##n)0, p);                        \
      sum = dot(p, p) == 0 ? 1 : dot(p, p);                                                        \
    }                                                                                              \
    return p * rsqrt(sum);                                                                         \
  }

#define GEOMETRY(T, small, large)                                                                  \
  PRODUCTS(T)                                                                                      \
  BUILTIN T length(T p) { return fabs(p); }                                                        \
  BUILTIN T distance(T p, T q) { return fabs(p - q); }                                             \
  BUILTIN T normalize(T p) { return p < 0 ? -1 : p > 0 ? 1 : p; }                                  \
  LENGTHS(2, T, small, large)                                                                      \
  LENGTHS(3, T, small, large)                                                                      \
  LENGTHS(4, T, small, large)

GEOMETRY(float, 0x1p-100f, 0x1p100f)
GEOMETRY(double, 0x1p-960, 0x1p600)

#define FAST(n)                                                                                    \
  BUILTIN float fast_length(float##n p) { return native_sqrt(dot(p, p)); }                         \
  BUILTIN float fast_distance(float##n p, float##n q) { return fast_length(p - q); }               \
  BUILTIN float##n fast_normalize(float##n p) {                                                    \
    float sum = dot(p, p);                                                                         \
    return sum < FLT_MIN ? p : p * native_rsqrt(sum);                                              \
  }

FAST()
FAST(2)
FAST(3)
FAST(4)

// Saturating conversions from floating point to integers. libclc, LLVM's library for OpenCL C, has
// the other conversions.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `EACH_SPLIT` expands a
// macro for each vector width, with the swizzles and widths of the vector's two halves.
// `SPLIT_CONVERSION` converts a vector by halves.

#include "overloads.h"

#define MODE(To, From, mode, round)                                                                \
  BUILTIN To convert_##To##_sat##mode(From x) { return convert_##To##_sat(round(x)); }             \
  EACH_SPLIT(SPLIT_CONVERSION, To, From, _sat##mode)

// Both `least` and `most + 1` are exact in floating point, but `most` may not be. If it is,
// the number is clamped before it is converted, which keeps all the work in lanes of one size.
#define SATURATE(To, From, least, most)                                                            \
  BUILTIN To convert_##To##_sat(From x) {                                                          \
    if (sizeof(To) < sizeof(From)) {                                                               \
      From raised = x > (From)least ? x : (From)least;                                             \
      From clamped = raised < (From)most ? raised : (From)most;                                    \
      return (To)(least < 0 && x != x ? 0 : clamped);                                              \
    }                                                                                              \
    From end = (From)(most / 2 + 1) * 2;                                                           \
    To inside = (To)(x < end ? (x > (From)least ? x : (From)least) : 0);                           \
    return x >= end ? most : inside;                                                               \
  }                                                                                                \
  EACH_SPLIT(SPLIT_CONVERSION, To, From, _sat)                                                     \
  MODE(To, From, _rtz, )                                                                           \
  MODE(To, From, _rte, rint)                                                                       \
  MODE(To, From, _rtp, ceil)                                                                       \
  MODE(To, From, _rtn, floor)

#define FROM(From)                                                                                 \
  SATURATE(char, From, CHAR_MIN, CHAR_MAX)                                                         \
  SATURATE(uchar, From, 0, UCHAR_MAX)                                                              \
  SATURATE(short, From, SHRT_MIN, SHRT_MAX)                                                        \
  SATURATE(ushort, From, 0, USHRT_MAX)                                                             \
  SATURATE(int, From, INT_MIN, INT_MAX)                                                            \
  SATURATE(uint, From, 0, UINT_MAX)                                                                \
  SATURATE(long, From, LONG_MIN, LONG_MAX)                                                         \
  SATURATE(ulong, From, 0, ULONG_MAX)

FROM(float)
FROM(double)

// Declares the conversions to and from the bits of a `half`, and lists the rounding modes.
//
// From the included headers: `BUILTIN` marks an overload of a built-in.
#pragma once

#include "overloads.h"

typedef enum { TO_NEAREST_EVEN, TO_ZERO, TO_POSITIVE, TO_NEGATIVE } Rounding;

BUILTIN float __sluice_widen_half(ushort bits);
BUILTIN ushort __sluice_narrow_to_half(float x, Rounding rounding);
BUILTIN ushort __sluice_narrow_to_half(double x, Rounding rounding);

// Calls `M(suffix, rounding, ...)` for each suffix that a conversion can have.
#define EACH_ROUNDING(M, ...)                                                                      \
  M(, TO_NEAREST_EVEN, __VA_ARGS__)                                                                \
  M(_rte, TO_NEAREST_EVEN, __VA_ARGS__)                                                            \
  M(_rtz, TO_ZERO, __VA_ARGS__)                                                                    \
  M(_rtp, TO_POSITIVE, __VA_ARGS__)                                                                \
  M(_rtn, TO_NEGATIVE, __VA_ARGS__)

// `vload_half` and `vstore_half`, in all their forms.
//
// From the included headers: `BUILTIN` marks an overload of a built-in. `EACH_SPLIT` expands a
// macro for each vector width, with the swizzles and widths of the vector's two halves. A width of
// 1 is given as nothing, so pasting it to a name gives the scalar function.
// `EACH_ROUNDING` expands a macro with each rounding suffix and its mode. `__sluice_widen_half`
// makes a float from a half's bits. `__sluice_narrow_to_half` rounds a number to a half's bits.

#include "half_bits.h"

// The aligned forms give three elements the room of four.
#define STRIDE(n) (n == 3 ? 4 : n)

#define LOAD_VECTOR(n, low, high, low_n, high_n, space)                                            \
  BUILTIN float##n vload_half##n(size_t offset, const space half *p) {                             \
    p += offset * n;                                                                               \
    return (float##n)(vload_half##low_n(0, p), vload_half##high_n(0, p + (n + 1) / 2));            \
  }                                                                                                \
  BUILTIN float##n vloada_half##n(size_t offset, const space half *p) {                            \
    return vload_half##n(0, p + offset * STRIDE(n));                                               \
  }

#define LOADS(space)                                                                               \
  BUILTIN float vload_half(size_t offset, const space half *p) {                                   \
    return __sluice_widen_half(((const space Bits *)p)[offset]);                                   \
  }                                                                                                \
  EACH_SPLIT(LOAD_VECTOR, space)

#define STORE_VECTOR(n, low, high, low_n, high_n, mode, T, space)                                  \
  BUILTIN void vstore_half##n##mode(T##n x, size_t offset, space half *p) {                        \
    p += offset * n;                                                                               \
    vstore_half##low_n##mode(x.low, 0, p);                                                         \
    vstore_half##high_n##mode(x.high, 0, p + (n + 1) / 2);                                         \
  }                                                                                                \
  BUILTIN void vstorea_half##n##mode(T##n x, size_t offset, space half *p) {                       \
    vstore_half##n##mode(x, 0, p + offset * STRIDE(n));                                            \
  }

#define STORE(mode, rounding, T, space)                                                            \
  BUILTIN void vstore_half##mode(T x, size_t offset, space half *p) {                              \
    ((space Bits *)p)[offset] = __sluice_narrow_to_half(x, rounding);                              \
  }                                                                                                \
  EACH_SPLIT(STORE_VECTOR, mode, T, space)

#define STORES(space) EACH_ROUNDING(STORE, float, space) EACH_ROUNDING(STORE, double, space)

typedef ushort __attribute__((may_alias)) Bits;

// Private pointers need no overloads, since theirs have the same linker names as the generic ones.
LOADS(generic)
LOADS(global)
LOADS(local)
LOADS(constant)
STORES(generic)
STORES(global)
STORES(local)

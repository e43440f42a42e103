// Makes some calls valid that OpenCL C has no overload for, but that NVIDIA's compiler takes. These
// are macros, since more overloads would make other calls ambiguous.
#pragma clang system_header

// `mul24` and `mad24` with operands of mixed types. The result is unsigned if an operand is a
// `uint`. Wider operands are narrowed, as they would be in a call. A full multiplication gives the
// right product whichever of them are signed.
#define __SLUICE_NARROW(x) _Generic((x), long: 0, ulong: 0, float: 0, double: 0, default: (x))
#define __SLUICE_MAD24(a, b, c, T) ((T)(a) * (T)(b) + (T)(c))
#define mad24(a, b, c)                                                                             \
  __SLUICE_MAD24(a, b, c, __typeof__(__SLUICE_NARROW(a) + __SLUICE_NARROW(b) + __SLUICE_NARROW(c)))
#define mul24(a, b) mad24(a, b, 0)

// The `atomic_` functions on 64-bit integers. The `atom_` functions take both sizes. `atomic_xchg`
// is left, since only it takes a `float`.
#define atomic_add atom_add
#define atomic_and atom_and
#define atomic_cmpxchg atom_cmpxchg
#define atomic_dec atom_dec
#define atomic_inc atom_inc
#define atomic_max atom_max
#define atomic_min atom_min
#define atomic_or atom_or
#define atomic_sub atom_sub
#define atomic_xor atom_xor

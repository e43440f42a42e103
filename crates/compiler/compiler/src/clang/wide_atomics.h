// Lets the `atomic_` functions of OpenCL C 1.x take 64-bit integers, as NVIDIA's compiler does. The
// `atom_` functions take both sizes. `atomic_xchg` is left, since only it takes a `float`.
#pragma clang system_header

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

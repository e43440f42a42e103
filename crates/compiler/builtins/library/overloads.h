// Macros that define a built-in for many types and vector widths.
#pragma once

// Marks one overload of an OpenCL C built-in function.
#define BUILTIN __attribute__((overloadable))
// Marks a function that is private to its file and always inlined.
#define HELPER static inline __attribute__((overloadable, always_inline, unused))
// A rare path that stays a call, so that it does not bloat or slow the vector code around it.
// It runs lane by lane, unless its name starts with `__sluice_rare_vector_`.
#define SLOW_PATH static __attribute__((noinline, const, cold))
// Every work-item of a group calls it together.
#define COLLECTIVE __attribute__((convergent))

// These call `M(n, ...)` for each width, which is empty for a scalar.
#define EACH_VECTOR(M, ...)                                                                        \
  M(2, __VA_ARGS__) M(3, __VA_ARGS__) M(4, __VA_ARGS__) M(8, __VA_ARGS__) M(16, __VA_ARGS__)
#define EACH_WIDTH(M, ...) M(, __VA_ARGS__) EACH_VECTOR(M, __VA_ARGS__)

// Calls `M(n, low, high, low_n, high_n, ...)` for each width, with the swizzles that cut a vector
// in two, and the widths of the pieces.
#define EACH_SPLIT(M, ...)                                                                         \
  M(2, s0, s1, , , __VA_ARGS__)                                                                    \
  M(3, s01, s2, 2, , __VA_ARGS__)                                                                  \
  M(4, lo, hi, 2, 2, __VA_ARGS__)                                                                  \
  M(8, lo, hi, 4, 4, __VA_ARGS__)                                                                  \
  M(16, lo, hi, 8, 8, __VA_ARGS__)

// The vector overloads of `name`, from its scalar one. `R` is the result's element type, and the
// others are the parameters'.
#define VECTORISE_1(R, name, A) EACH_SPLIT(SPLIT_1, R, name, A)
#define VECTORISE_2(R, name, A, B) EACH_SPLIT(SPLIT_2, R, name, A, B)
#define VECTORISE_3(R, name, A, B, C) EACH_SPLIT(SPLIT_3, R, name, A, B, C)

#define SPLIT_1(n, low, high, low_n, high_n, R, name, A)                                           \
  BUILTIN R##n name(A##n a) { return (R##n)(name(a.low), name(a.high)); }
#define SPLIT_2(n, low, high, low_n, high_n, R, name, A, B)                                        \
  BUILTIN R##n name(A##n a, B##n b) { return (R##n)(name(a.low, b.low), name(a.high, b.high)); }
#define SPLIT_3(n, low, high, low_n, high_n, R, name, A, B, C)                                     \
  BUILTIN R##n name(A##n a, B##n b, C##n c) {                                                      \
    return (R##n)(name(a.low, b.low, c.low), name(a.high, b.high, c.high));                        \
  }

// A conversion's name has its width in it.
#define SPLIT_CONVERSION(n, low, high, low_n, high_n, To, From, suffix)                            \
  BUILTIN To##n convert_##To##n##suffix(From##n x) {                                               \
    return (To##n)(convert_##To##low_n##suffix(x.low), convert_##To##high_n##suffix(x.high));      \
  }

// The overload of `name` whose second argument is a scalar for all elements.
#define SCALAR_SECOND(n, T, name, B)                                                               \
  BUILTIN T##n name(T##n a, B b) { return name(a, (B##n)(b)); }

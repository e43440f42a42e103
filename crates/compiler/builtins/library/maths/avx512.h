// AVX-512's instructions for maths functions. Each is an undefined function, which the compiler
// vectorises and then replaces with the instruction.
//
// `real` is `float` or `double`, and `Unsigned` the integer type of its size.
#pragma once

#define JOIN_NAME(name, type) __sluice_x86_##name##_##type
#define X86_NAME(name, type) JOIN_NAME(name, type)
#define X86(name) X86_NAME(name, real)

// 1 / sqrt(x), to 14 bits.
__attribute__((const)) real X86(rsqrt)(real x);
// x * 2^floor(y). An infinite `y` gives infinity or zero even if `x` is NaN.
__attribute__((const)) real X86(scalef)(real x, real y);
// floor(log2(|x|)), for subnormal numbers too.
__attribute__((const)) real X86(getexp)(real x);
// `x` over that power of two. It is 1 for zero and infinity, and NaN for a negative number.
__attribute__((const)) real X86(getmant)(real x);
// `table[index % 16]`. For a vector it is one permutation, where a load would be a gather.
__attribute__((const)) real X86(lookup)(constant real *table, Unsigned index);

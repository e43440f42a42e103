// The functions that the compiler turns `printf` into. They append a *record* to a buffer of 64-bit
// words, which the host formats later: the index of the format, then the arguments. An atomic
// addition reserves the room. `sluice_abi::print` describes the layout. `__sluice_print_buffer`
// gives the buffer, which has `SLUICE_PRINT_WORDS` words and whose first word counts those
// reserved.
//
// `at` is the index of the record's next word, or 0 if the record did not fit.

#include "primitives.h"

uint __sluice_print_begin(uint format, uint value_words) {
  global ulong *buffer = (global ulong *)__sluice_print_buffer();
  ulong start = 1 + atom_add(buffer, 1ul + value_words);
  bool fits = start + value_words < SLUICE_PRINT_WORDS;
  if (start < SLUICE_PRINT_WORDS)
    buffer[start] = fits ? format + 1 : 0;
  return fits ? start + 1 : 0;
}

uint __sluice_print_word(uint at, ulong word) {
  if (at == 0)
    return 0;
  ((global ulong *)__sluice_print_buffer())[at] = word;
  return at + 1;
}

int __sluice_print_end(uint at) { return at == 0 ? -1 : 0; }

// With a precision, `%s` takes an array that has no NUL, so no more than `limit` bytes are read.
//
// A string is written in whole words, because a GPU writes them across the bus. Another work-item
// may shorten it after it was measured, and an early NUL would make the host misread the rest, so
// such a NUL is written as a space.
#define STRING_FUNCTIONS(space)                                                                    \
  uint __sluice_print_length_##space(const space char *text, uint limit) {                         \
    uint length = 0;                                                                               \
    while (text && length < limit && text[length])                                                 \
      length++;                                                                                    \
    return length;                                                                                 \
  }                                                                                                \
  uint __sluice_print_string_##space(uint at, const space char *text, uint length) {               \
    ulong word = 0;                                                                                \
    for (uint i = 0; i < length; i++) {                                                            \
      uchar byte = text[i];                                                                        \
      word |= (ulong)(byte ? byte : ' ') << i % 8 * 8;                                             \
      if (i % 8 == 7) {                                                                            \
        at = __sluice_print_word(at, word);                                                        \
        word = 0;                                                                                  \
      }                                                                                            \
    }                                                                                              \
    return __sluice_print_word(at, word);                                                          \
  }
STRING_FUNCTIONS(constant)
STRING_FUNCTIONS(generic)

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Whether `c` may come between a `%` and the letter that ends its conversion.
static bool is_modifier(char c) {
  return is_digit(c) || c == '-' || c == '+' || c == ' ' || c == '#' || c == '.' || c == '*' ||
         c == 'v' || c == 'h' || c == 'l' || c == 'z';
}

// How many bytes `format` reads through the pointer that is its argument of index `wanted`. That
// is 0 unless its conversion is `%s`. `previous` is the argument before it, which `.*` would take.
uint __sluice_print_limit(const constant char *format, uint wanted, uint previous) {
  uint argument = 0;
  while (format && *format) {
    if (*format++ != '%')
      continue;
    bool has_precision = false;
    uint precision = 0;
    for (; is_modifier(*format); format++) {
      has_precision |= *format == '.';
      argument += *format == '*';
      if (has_precision && *format == '*')
        precision = previous;
      else if (has_precision && is_digit(*format))
        precision = mad_sat(precision, 10u, (uint)(*format - '0'));
    }
    if (*format == '%')
      format++;
    else if (argument++ == wanted && *format == 's')
      return has_precision ? precision : UINT_MAX;
  }
  return 0;
}

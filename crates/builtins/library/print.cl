// What the compiler turns `printf` into. `sluice_abi::print` describes the buffer.
//
// `at` is the index of the record's next word, or 0 if the record did not fit.

#include "primitives.h"

uint __sluice_print_string_words(const constant char *text) {
  uint length = 0;
  while (text && text[length])
    length++;
  return length / 8 + 1;
}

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

// Whole words, because a GPU writes them across the bus.
uint __sluice_print_string(uint at, const constant char *text) {
  ulong word = 0;
  for (uint i = 0; text && text[i]; i++) {
    word |= (ulong)(uchar)text[i] << i % 8 * 8;
    if (i % 8 == 7) {
      at = __sluice_print_word(at, word);
      word = 0;
    }
  }
  return __sluice_print_word(at, word);
}

int __sluice_print_end(uint at) { return at == 0 ? -1 : 0; }

// A faulty program, to test `sluice check`. Two unordered launches write runs of 100 elements that
// overlap by one, by tiles of 16 of which the last is partial.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `fill_two_parts` makes the two launches with each of five kernels, and is given the element at
// which the second run starts.
//
// For the test runner: `error` is the expected report; `count` is how often it happens.

// error[missing-dependency]: two launches of kernel `run`, which touch the same bytes of `a`
// count: 5
#include "partial_tiles.h"

int main(void) {
  start();
  fill_two_parts(99);
  return done();
}

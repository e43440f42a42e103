// A program in which `sluice check` must find no mistake. Two unordered launches write adjacent
// runs of 100 elements, by tiles of 16 of which the last is partial.
//
// From the included helpers: `start` makes a context and its queues, and `done` finishes them.
// `fill_two_parts` makes the two launches with each of five kernels, and is given the element at
// which the second run starts.

#include "partial_tiles.h"

int main(void) {
  start();
  fill_two_parts(100);
  return done();
}

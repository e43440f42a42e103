// A program in which `sluice check` must find no mistake. Two unordered launches write adjacent
// runs of 100 elements, by tiles of 16 of which the last is partial.

#include "partial_tiles.h"

int main(void) {
  start();
  fill_two_parts(100);
  return done();
}

#include "partial_tiles.h"

int main(void) {
  start();
  fill_two_parts(100);
  return done();
}

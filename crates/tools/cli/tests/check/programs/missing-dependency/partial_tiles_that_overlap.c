// error[missing-dependency]: two launches of kernel `run`, which touch the same bytes of `a`
// count: 5
#include "partial_tiles.h"

int main(void) {
  start();
  fill_two_parts(99);
  return done();
}

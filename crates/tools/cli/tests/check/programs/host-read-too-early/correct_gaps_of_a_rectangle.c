// A program in which `sluice check` must find no mistake. During a non-blocking read of a
// rectangle, it uses the bytes between the rectangle's rows.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. A new buffer has 7 in each byte. `CL` and `REQUIRE` assert success.

#include "common.h"

int main(void) {
  start();
  char grid[4][8] = {0};
  size_t zero[3] = {0}, corner[3] = {2, 1, 0}, size[3] = {4, 2, 1};
  cl_mem from = new_buffer(8);
  CL(clEnqueueReadBufferRect(queue, from, 0, zero, corner, size, 0, 0, 8, 0, grid, 0, 0, NULL));
  grid[1][6] = grid[2][1] = grid[1][1] + grid[2][6] + 1;
  CL(clFinish(queue));
  REQUIRE(grid[2][2] == 7 && grid[2][1] == 1);
  return done();
}

// Part of a stand-in for NVIDIA's driver, for tests with no GPU: texture objects and their arrays,
// which are only counted.
//
// `ENTER()` returns an error if the test has asked for this call to fail. A function declares only
// the leading parameters that it uses.

#include "driver.h"

// A test can tell from these what is given back.
atomic_size_t live_arrays, live_textures;

int cuArray3DCreate_v2(void **made) {
  ENTER();
  live_arrays++;
  *made = &live_arrays;
  return SUCCESS;
}

int cuArrayDestroy(void) {
  ENTER();
  live_arrays--;
  return await_kernels_alone();
}

int cuTexObjectCreate(uint64_t *made) {
  ENTER();
  *made = ++live_textures;
  return SUCCESS;
}

int cuTexObjectDestroy(void) {
  ENTER();
  live_textures--;
  return SUCCESS;
}

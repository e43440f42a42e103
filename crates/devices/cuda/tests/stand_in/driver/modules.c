// Part of a stand-in for NVIDIA's driver, for tests with no GPU: the linker, and modules and their
// functions. No code is assembled or loaded.
//
// As in the real driver, loading or unloading a module waits for running kernels, and meanwhile
// holds up all launches and allocations.
//
// `ENTER()` returns an error if the test has asked for this call to fail. `ENTER_OUTSIDE_CAPTURE()`
// also does so during a stream capture that forbids the call. `ACCEPT` defines a function that does
// nothing, and `ANSWER` one that only stores a value through its first parameter. `fault` is the
// error that has stopped the GPU, or 0. A function declares only the leading parameters that it
// uses.

#include "driver.h"

#include <pthread.h>
#include <string.h>

// Launches and allocations pass through this, and a load or an unload holds it.
pthread_mutex_t launch_lock = PTHREAD_MUTEX_INITIALIZER;

// A test can tell from this how often PTX was assembled.
atomic_size_t assembled;

// The context of the first kernel since the GPU was last idle. A load in any other does not wait.
_Atomic(void *) busy_context;

int await_kernels_alone(void) {
  if (current_context() != busy_context)
    return fault;
  pthread_mutex_lock(&launch_lock);
  await_kernels();
  pthread_mutex_unlock(&launch_lock);
  return fault;
}

// It refuses PTX with this word, as if that were a bad instruction.
int cuLinkAddData_v2(void *linker, int kind, const char *ptx) {
  enum { INVALID_PTX = 218 };
  ENTER();
  assembled++;
  return strstr(ptx, "no.such.instruction") ? INVALID_PTX : fault;
}

int cuLinkComplete(void *linker, const char **cubin, size_t *bytes) {
  ENTER();
  *cubin = "cubin";
  *bytes = strlen(*cubin);
  return SUCCESS;
}

ACCEPT(cuLinkCreate_v2)
ACCEPT(cuLinkDestroy)

int cuModuleLoadData(void) {
  ENTER_OUTSIDE_CAPTURE();
  return await_kernels_alone();
}

int cuModuleUnload(void) {
  ENTER_OUTSIDE_CAPTURE();
  return await_kernels_alone();
}

// Only the dispatcher, which runs child kernels, and the copy kernel have handles that are not
// null. `module` is declared only to reach `name`.
int cuModuleGetFunction(void **found, void *module, const char *name) {
  ENTER();
  *found = strcmp(name, "sluice_dispatcher") ? NULL : &children_gate;
  if (!strcmp(name, "sluice_copy"))
    *found = &kernel_copies;
  return SUCCESS;
}

// Every variable is this one.
static char variable[256];
ANSWER(cuModuleGetGlobal_v2, char *, variable)
ANSWER(cuFuncGetAttribute, int, 1024)
ACCEPT(cuFuncSetAttribute)

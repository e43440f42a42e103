// Part of a stand-in for NVIDIA's driver, for tests with no GPU: contexts. Each owns the streams
// and the pinned memory that were made in it, and takes them with it when it is destroyed.
//
// `ENTER()` returns an error if the test has asked for this call to fail. `ENTER_OUTSIDE_CAPTURE()`
// also does so during a stream capture that forbids the call. A function declares only the leading
// parameters that it uses.

#include "driver.h"

#include <stdlib.h>
#include <sys/mman.h>

// A stream, or pinned memory of this size.
typedef struct Resource {
  struct Resource *next;
  void *address;
  size_t pinned_bytes;
} Resource;

typedef struct {
  _Atomic(Resource *) resources;
} Context;

static Context primary;
static _Thread_local Context *context_stack[8];
static _Thread_local int context_depth;

// A test can tell from these what is given back.
atomic_size_t pinned_bytes, live_contexts;

void *current_context(void) { return context_depth ? context_stack[context_depth - 1] : NULL; }

// Gives a stream, or pinned memory of this size, to the thread's context.
int adopt(void *address, size_t pinned_bytes) {
  if (!context_depth)
    return INVALID_CONTEXT;
  Resource *resource = malloc(sizeof *resource);
  *resource = (Resource){.address = address, .pinned_bytes = pinned_bytes};
  resource->next = atomic_exchange(&context_stack[context_depth - 1]->resources, resource);
  return SUCCESS;
}

int cuMemHostAlloc(void **made, size_t bytes) {
  ENTER_OUTSIDE_CAPTURE();
  *made = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (*made == MAP_FAILED)
    return OUT_OF_MEMORY;
  pinned_bytes += bytes;
  return adopt(*made, bytes);
}

// A test can tell from this what the application's memory has pinned.
atomic_size_t registered_blocks;

int cuMemHostRegister_v2(void) {
  ENTER_OUTSIDE_CAPTURE();
  registered_blocks++;
  return SUCCESS;
}

int cuMemHostUnregister(void) {
  ENTER_OUTSIDE_CAPTURE();
  registered_blocks--;
  return await_kernels_alone();
}

// A context that has faulted can still be made current.
int cuCtxPushCurrent_v2(Context *context) {
  context_stack[context_depth++] = context;
  return SUCCESS;
}

int cuCtxPopCurrent_v2(Context **popped) {
  *popped = context_depth ? context_stack[--context_depth] : NULL;
  return *popped ? SUCCESS : INVALID_CONTEXT;
}

int cuCtxCreate_v2(Context **made) {
  ENTER();
  live_contexts++;
  return cuCtxPushCurrent_v2(*made = calloc(1, sizeof **made));
}

// Pinned memory is left inaccessible, so that a later use of it crashes.
static void destroy_resources(Context *context) {
  Resource *all = atomic_exchange(&context->resources, NULL);
  for (const Resource *it = all; it; it = it->next)
    if (!it->pinned_bytes)
      stop_stream(it->address);
  for (Resource *next; all; all = next) {
    next = all->next;
    pinned_bytes -= all->pinned_bytes;
    if (all->pinned_bytes)
      mprotect(all->address, all->pinned_bytes, PROT_NONE);
    else
      free(all->address);
    free(all);
  }
}

int cuCtxDestroy_v2(Context *context) {
  ENTER_OUTSIDE_CAPTURE();
  destroy_resources(context);
  free(context);
  live_contexts--;
  return SUCCESS;
}

int cuDevicePrimaryCtxRetain(Context **found) {
  ENTER();
  *found = &primary;
  return SUCCESS;
}

// What `cudaDeviceReset` calls.
int cuDevicePrimaryCtxReset_v2(void) {
  destroy_resources(&primary);
  return SUCCESS;
}

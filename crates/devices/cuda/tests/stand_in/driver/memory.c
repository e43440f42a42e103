// Part of a stand-in for NVIDIA's driver, for tests with no GPU: device memory, from pools and from
// virtual memory management.
//
// Device memory is host memory. But the memory that is mapped at a reserved address is kept at
// another address, which `translate` finds. So, as with a real GPU, the host cannot reach it
// through the device's address.
//
// `ENTER()` returns an error if the test has asked for this call to fail. `ACCEPT` defines a
// function that does nothing, and `ANSWER` one that only stores a value through its first
// parameter. A function declares only the leading parameters that it uses.

#include "driver.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MEMORY_POOLS = 115, GRANULE = 2 << 20, MAPPINGS = 256 };

typedef struct {
  char *address, *memory;
  size_t bytes;
} Mapping;

static Mapping mappings[MAPPINGS];
static pthread_mutex_t mappings_lock = PTHREAD_MUTEX_INITIALIZER;

// Where the device finds an address.
char *translate(char *address) {
  char *found = address;
  pthread_mutex_lock(&mappings_lock);
  for (const Mapping *it = mappings; it < mappings + MAPPINGS; it++)
    if ((uintptr_t)address - (uintptr_t)it->address < it->bytes)
      found = it->memory + (address - it->address);
  pthread_mutex_unlock(&mappings_lock);
  return found;
}

int allocate(void **made, size_t bytes) {
  return bytes > MEMORY_BYTES || posix_memalign(made, 256, bytes) ? OUT_OF_MEMORY : SUCCESS;
}

// A test can tell from these what is given back.
atomic_size_t live_pools, reserved_bytes;

int cuMemPoolCreate(void) {
  ENTER();
  if (!attribute_of(0, MEMORY_POOLS))
    return NOT_SUPPORTED;
  live_pools++;
  return SUCCESS;
}

int cuMemPoolDestroy(void) {
  ENTER();
  live_pools--;
  return SUCCESS;
}

// A test can tell from this what is given back.
atomic_size_t pooled_bytes;

int cuMemAllocFromPoolAsync(void **made, size_t bytes) {
  ENTER();
  // A module load holds this lock, and so holds up allocations as in the real driver.
  pthread_mutex_lock(&launch_lock);
  pthread_mutex_unlock(&launch_lock);
  int result = allocate(made, pooled_bytes + bytes > MEMORY_BYTES ? SIZE_MAX : bytes);
  if (result == SUCCESS)
    pooled_bytes += malloc_usable_size(*made);
  return result;
}

// The bytes of every free that has begun.
atomic_size_t freed_bytes;

// Freeing much is slow, so that an allocation can overtake it.
int cuMemFreeAsync(void *address) {
  ENTER();
  size_t bytes = malloc_usable_size(address);
  freed_bytes += bytes;
  usleep(bytes >> 14);
  free(address);
  pooled_bytes -= bytes;
  return SUCCESS;
}

int cuMemAddressReserve(void **made, size_t bytes) {
  ENTER();
  *made = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (*made == MAP_FAILED)
    return OUT_OF_MEMORY;
  reserved_bytes += bytes;
  return SUCCESS;
}

int cuMemAddressFree(char *address, size_t bytes) {
  ENTER();
  if (translate(address) != address)
    return INVALID_VALUE;
  reserved_bytes -= bytes;
  return munmap(address, bytes);
}

// A test can tell from this what is given back.
atomic_size_t mapped_bytes;

int cuMemCreate(void **made, size_t bytes) {
  ENTER();
  if (bytes % GRANULE)
    return INVALID_VALUE;
  return allocate(made, mapped_bytes + bytes > MEMORY_BYTES ? SIZE_MAX : bytes);
}

// Replaces the mapping of this address and size.
static int remap(const char *address, size_t bytes, Mapping next) {
  Mapping *it = mappings;
  pthread_mutex_lock(&mappings_lock);
  while (it < mappings + MAPPINGS && (it->address != address || it->bytes != bytes))
    it++;
  if (it < mappings + MAPPINGS) {
    mapped_bytes += next.bytes - bytes;
    free(it->memory);
    *it = next;
  }
  pthread_mutex_unlock(&mappings_lock);
  return it < mappings + MAPPINGS ? SUCCESS : INVALID_VALUE;
}

int cuMemMap(char *address, size_t bytes, size_t offset, char *memory) {
  ENTER();
  if (translate(address) != address)
    return INVALID_VALUE;
  return remap(NULL, 0, (Mapping){address, memory + offset, bytes});
}

int cuMemUnmap(char *address, size_t bytes) {
  ENTER();
  return remap(address, bytes, (Mapping){0});
}

ANSWER(cuMemGetAllocationGranularity, size_t, GRANULE)
ACCEPT(cuMemPoolSetAttribute)
ACCEPT(cuMemPoolTrimTo)
ACCEPT(cuMemRelease)
ACCEPT(cuMemSetAccess)

// A stand-in for NVIDIA's driver, so that the host half of the GPU device is tested with no GPU.
//
// Each stream is a thread, and device memory is host memory. What is mapped at a reserved address
// lies elsewhere, so that, as on a GPU, the host does not find it there. It runs no PTX. Every
// kernel instead takes the address of an int: it waits while that is 0, faults with the error
// that it is the negative of, and otherwise adds 1. The dispatcher's int is `children_gate`.
//
// As in the real driver, a full queue makes a caller wait, and loading a module waits for running
// kernels while it holds up all launches and allocations.
//
// With STAND_IN_FAIL="cuName status N", that function works N times, and then gives that status
// until `is_mended` is set. A fault is sticky: every later call gives it. With STAND_IN_LIST set,
// each call is named on standard output.
// STAND_IN_GPUS is how many GPUs it lists. They are all the same one.

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_READY = 600, ILLEGAL_ADDRESS = 700 };
enum { QUEUE_DEPTH = 1024, MEMORY_BYTES = 1 << 30, GRANULE = 2 << 20, MAPPINGS = 64 };
enum { GRAPH_NODES = 64 };

typedef struct {
  size_t x, y, z, level;
  int memory_type;
  void *host;
  char *address;
  void *array, *reserved;
  size_t pitch, height;
} Side;

typedef struct {
  Side source, target;
  size_t bytes, rows, slices;
} Box;

typedef struct {
  enum { COPY, SET, SIGNAL, WAIT, STAMP, KERNEL } kind;
  Box box;
  void *address;
  uint64_t value;
  size_t size, count;
} Operation;

typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  Operation queue[QUEUE_DEPTH];
  size_t pushed, done;
} Stream;

static atomic_int fault, kernels_pending;
static pthread_mutex_t launch_lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
  char *address, *memory;
  size_t bytes;
} Mapping;

static Mapping mappings[MAPPINGS];
static pthread_mutex_t mappings_lock = PTHREAD_MUTEX_INITIALIZER;

atomic_size_t is_mended;

// What a call gives instead of doing its work, if anything.
static int refusal(const char *function) {
  const char *wish = getenv("STAND_IN_FAIL");
  size_t length = strlen(function);
  if (getenv("STAND_IN_LIST"))
    puts(function);
  if (!fault && !is_mended && wish && !strncmp(wish, function, length) && wish[length] == ' ') {
    static atomic_long calls;
    char *rest;
    int status = (int)strtol(wish + length, &rest, 10);
    if (calls++ < strtol(rest, NULL, 10))
      return SUCCESS;
    if (status != ILLEGAL_ADDRESS)
      return status;
    fault = status;
  }
  return fault;
}

#define ENTER()                                                                                    \
  do {                                                                                             \
    int status = refusal(__func__);                                                                \
    if (status)                                                                                    \
      return status;                                                                               \
  } while (0)

// Where the device finds an address.
static char *translate(char *address) {
  char *found = address;
  pthread_mutex_lock(&mappings_lock);
  for (const Mapping *it = mappings; it < mappings + MAPPINGS; it++)
    if ((uintptr_t)address - (uintptr_t)it->address < it->bytes)
      found = it->memory + (address - it->address);
  pthread_mutex_unlock(&mappings_lock);
  return found;
}

static void copy(const Box *box) {
  const Side *from = &box->source, *to = &box->target;
  for (size_t z = 0; z < box->slices; z++)
    for (size_t y = 0; y < box->rows; y++)
      memcpy(translate(to->address) + (z * to->height + y) * to->pitch,
             translate(from->address) + (z * from->height + y) * from->pitch, box->bytes);
}

static void perform(const Operation *operation) {
  _Atomic uint64_t *word = operation->address;
  atomic_int *gate = operation->address;
  char *target = translate(operation->address);
  struct timespec now;
  switch (operation->kind) {
  case COPY:
    copy(&operation->box);
    break;
  case SET:
    for (size_t i = 0; i < operation->count; i++)
      memcpy(target + i * operation->size, &operation->value, operation->size);
    break;
  case SIGNAL:
    *word = operation->value;
    break;
  case WAIT:
    while (*word < operation->value && !fault)
      usleep(50);
    break;
  case STAMP:
    clock_gettime(CLOCK_MONOTONIC, &now);
    *word = (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
    break;
  case KERNEL:
    while (*gate == 0)
      usleep(50);
    if (*gate < 0)
      fault = -*gate;
    else
      ++*gate;
    kernels_pending--;
    break;
  }
}

static void *serve(void *argument) {
  Stream *stream = argument;
  prctl(PR_SET_NAME, "stream");
  pthread_mutex_lock(&stream->lock);
  for (;;) {
    while (stream->done == stream->pushed)
      pthread_cond_wait(&stream->changed, &stream->lock);
    pthread_mutex_unlock(&stream->lock);
    if (!fault)
      perform(&stream->queue[stream->done % QUEUE_DEPTH]);
    pthread_mutex_lock(&stream->lock);
    stream->done++;
    pthread_cond_broadcast(&stream->changed);
  }
  return NULL;
}

static int push(Stream *stream, Operation operation) {
  pthread_mutex_lock(&launch_lock);
  kernels_pending += operation.kind == KERNEL;
  pthread_mutex_unlock(&launch_lock);
  pthread_mutex_lock(&stream->lock);
  while (stream->pushed - stream->done == QUEUE_DEPTH)
    pthread_cond_wait(&stream->changed, &stream->lock);
  stream->queue[stream->pushed++ % QUEUE_DEPTH] = operation;
  pthread_cond_broadcast(&stream->changed);
  pthread_mutex_unlock(&stream->lock);
  return fault;
}

int cuStreamCreate(Stream **made) {
  ENTER();
  pthread_t thread;
  *made = calloc(1, sizeof **made);
  pthread_mutex_init(&(*made)->lock, NULL);
  pthread_cond_init(&(*made)->changed, NULL);
  return pthread_create(&thread, NULL, serve, *made);
}

int cuStreamSynchronize(Stream *stream) {
  ENTER();
  pthread_mutex_lock(&stream->lock);
  while (stream->done != stream->pushed)
    pthread_cond_wait(&stream->changed, &stream->lock);
  pthread_mutex_unlock(&stream->lock);
  return fault;
}

int cuStreamQuery(void) {
  ENTER();
  return NOT_READY;
}

int cuStreamWriteValue64_v2(Stream *stream, void *address, uint64_t value) {
  ENTER();
  return push(stream, (Operation){SIGNAL, .address = address, .value = value});
}

int cuStreamWaitValue64_v2(Stream *stream, void *address, uint64_t value) {
  ENTER();
  return push(stream, (Operation){WAIT, .address = address, .value = value});
}

int cuMemcpy3DAsync_v2(const Box *box, Stream *stream) {
  ENTER();
  return push(stream, (Operation){COPY, .box = *box});
}

int cuMemcpyAsync(void *to, void *from, size_t bytes, Stream *stream) {
  ENTER();
  return push(stream, (Operation){COPY, .box = {{.address = from}, {.address = to}, bytes, 1, 1}});
}

int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes, Stream *stream) {
  ENTER();
  return push(stream, (Operation){COPY, .box = {{.address = from}, {.address = to}, bytes, 1, 1}});
}

#define MEMSET(bits)                                                                               \
  int cuMemsetD##bits##Async(void *to, uint##bits##_t value, size_t count, Stream *stream) {       \
    ENTER();                                                                                       \
    Operation set = {SET, .address = to, .value = value, .size = sizeof value, .count = count};    \
    return push(stream, set);                                                                      \
  }
MEMSET(8)
MEMSET(16)
MEMSET(32)

// The place of the start signal in the first parameter. The test sets it.
atomic_size_t signal_offset;

typedef struct {
  Operation signal, kernel;
} Node;

static Node node_from(void *const *parameters) {
  Node node = {{.kind = SIGNAL}, {KERNEL, .address = *(void **)parameters[1]}};
  const char *signal = (const char *)parameters[0] + signal_offset;
  memcpy((void *)&node.signal.address, signal, sizeof(void *));
  memcpy(&node.signal.value, signal + sizeof(void *), sizeof(uint64_t));
  return node;
}

static int push_node(Stream *stream, Node node) {
  if (node.signal.address)
    push(stream, node.signal);
  return push(stream, node.kernel);
}

int cuLaunchKernel(void *function, int x, int y, int z, int width, int height, int depth,
                   int shared, Stream *stream, void **parameters) {
  ENTER();
  return push_node(stream, node_from(parameters));
}

atomic_int children_gate = 1;

int cuLaunchCooperativeKernel(void *function, int x, int y, int z, int width, int height, int depth,
                              int shared, Stream *stream) {
  ENTER();
  return push(stream, (Operation){KERNEL, .address = &children_gate});
}

typedef struct {
  void *function;
  int sizes[7];
  void **parameters;
} Description;

// A graph is a chain, and its own executable form.
typedef struct {
  Node nodes[GRAPH_NODES];
  size_t length;
} Graph;

// A test can tell from these what became of graphs.
atomic_size_t live_graphs, longest_graph_launched;

int cuGraphCreate(Graph **made) {
  ENTER();
  live_graphs++;
  *made = calloc(1, sizeof **made);
  return SUCCESS;
}

int cuGraphAddKernelNode_v2(Node **made, Graph *graph, Node *const *after, size_t count) {
  ENTER();
  if (graph->length == GRAPH_NODES || count != (graph->length > 0) ||
      (count && *after != &graph->nodes[graph->length - 1]))
    return INVALID_VALUE;
  *made = &graph->nodes[graph->length++];
  return SUCCESS;
}

int cuGraphInstantiateWithFlags(Graph **made, Graph *graph) {
  ENTER();
  *made = graph;
  return SUCCESS;
}

int cuGraphExecKernelNodeSetParams_v2(Graph *graph, Node *node, const Description *description) {
  ENTER();
  *node = node_from(description->parameters);
  return SUCCESS;
}

int cuGraphLaunch(const Graph *graph, Stream *stream) {
  ENTER();
  if (graph->length > longest_graph_launched)
    longest_graph_launched = graph->length;
  for (size_t i = 0; i < graph->length; i++)
    push_node(stream, graph->nodes[i]);
  return fault;
}

int cuGraphDestroy(Graph *graph) {
  ENTER();
  live_graphs--;
  free(graph);
  return SUCCESS;
}

static int await_kernels(void) {
  pthread_mutex_lock(&launch_lock);
  while (kernels_pending && !fault)
    usleep(50);
  pthread_mutex_unlock(&launch_lock);
  return fault;
}

int cuModuleLoadDataEx(void) {
  ENTER();
  return await_kernels();
}

int cuModuleUnload(void) {
  ENTER();
  return await_kernels();
}

static int allocate(void **made, size_t bytes) {
  return bytes > MEMORY_BYTES || posix_memalign(made, 256, bytes) ? OUT_OF_MEMORY : SUCCESS;
}

int cuMemHostAlloc(void **made, size_t bytes) {
  ENTER();
  return allocate(made, bytes);
}

// A test can tell from this what is given back.
atomic_size_t pooled_bytes;

int cuMemAllocFromPoolAsync(void **made, size_t bytes) {
  ENTER();
  pthread_mutex_lock(&launch_lock);
  pthread_mutex_unlock(&launch_lock);
  int result = allocate(made, pooled_bytes + bytes > MEMORY_BYTES ? SIZE_MAX : bytes);
  if (result == SUCCESS)
    pooled_bytes += malloc_usable_size(*made);
  return result;
}

// Freeing much is slow, so that an allocation can overtake it.
int cuMemFreeAsync(void *address) {
  ENTER();
  size_t bytes = malloc_usable_size(address);
  usleep(bytes >> 14);
  free(address);
  pooled_bytes -= bytes;
  return SUCCESS;
}

int cuMemAddressReserve(void **made, size_t bytes) {
  ENTER();
  *made = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return *made == MAP_FAILED ? OUT_OF_MEMORY : SUCCESS;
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

int cuEventCreate(void **made) {
  ENTER();
  return allocate(made, sizeof(uint64_t));
}

int cuEventRecord(_Atomic uint64_t *event, Stream *stream) {
  ENTER();
  *event = 0;
  return push(stream, (Operation){STAMP, .address = (void *)event});
}

int cuEventSynchronize(const _Atomic uint64_t *event) {
  ENTER();
  while (!*event && !fault)
    usleep(50);
  return fault;
}

int cuEventElapsedTime(float *milliseconds, const int64_t *start, const int64_t *end) {
  ENTER();
  *milliseconds = (float)(*end - *start) / 1e6F;
  return SUCCESS;
}

// A context that has faulted can still be made current.
int cuCtxPushCurrent_v2(void) { return SUCCESS; }

int cuCtxPopCurrent_v2(void) { return SUCCESS; }

int cuGetErrorString(int status, const char **text) {
  *text = status == ILLEGAL_ADDRESS ? "an illegal memory access was encountered" : NULL;
  return SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute) {
  ENTER();
  enum { WARP_SIZE = 10, MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76 };
  static const int known[] = {[WARP_SIZE] = 32, [MULTIPROCESSORS] = 9, [MAJOR] = 8, [MINOR] = 6};
  *value = attribute <= MINOR && known[attribute] ? known[attribute] : 1024;
  return SUCCESS;
}

int cuDeviceGet(int *device, int ordinal) {
  ENTER();
  *device = ordinal;
  return SUCCESS;
}

int cuDeviceGetName(char *name, int size, int device) {
  ENTER();
  return snprintf(name, size, "Stand-in %d", device) < 0;
}

static int gpu_count(void) {
  const char *count = getenv("STAND_IN_GPUS");
  return count ? (int)strtol(count, NULL, 10) : 1;
}

#define ANSWER(function, type, value)                                                              \
  int function(type result[static 1]) {                                                            \
    ENTER();                                                                                       \
    *result = (value);                                                                             \
    return SUCCESS;                                                                                \
  }
ANSWER(cuDriverGetVersion, int, 12000)
ANSWER(cuDeviceGetCount, int, gpu_count())
ANSWER(cuFuncGetAttribute, int, 1024)
ANSWER(cuMemGetAllocationGranularity, size_t, GRANULE)
ANSWER(cuDeviceTotalMem_v2, size_t, MEMORY_BYTES)

#define ACCEPT(function)                                                                           \
  int function(void) {                                                                             \
    ENTER();                                                                                       \
    return SUCCESS;                                                                                \
  }
ACCEPT(cuInit)
ACCEPT(cuDevicePrimaryCtxRetain)
ACCEPT(cuMemPoolCreate)
ACCEPT(cuMemPoolSetAttribute)
ACCEPT(cuGraphExecDestroy)
ACCEPT(cuMemRelease)
ACCEPT(cuMemSetAccess)
ACCEPT(cuModuleGetFunction)
ACCEPT(cuFuncSetAttribute)

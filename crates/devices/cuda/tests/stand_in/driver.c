// A stand-in for NVIDIA's driver, so that the host half of the GPU device is tested with no GPU.
//
// Each stream is a thread, and device memory is host memory. What is mapped at a reserved address
// lies elsewhere, so that, as on a GPU, the host does not find it there. It runs no PTX. Every
// kernel instead takes the address of an int: it waits while that is 0, faults with the error
// that it is the negative of, and otherwise adds 1. The dispatcher's int is `children_gate`.
//
// A kernel that enqueues also asks the host for `cells_wanted`, and waits for the answer.
//
// As in the real driver, a full queue makes a caller wait, and loading a module waits for running
// kernels while it holds up all launches and allocations. With `is_stack_short` set, the
// dispatcher's launch waits for running kernels, and with CUDA_LAUNCH_BLOCKING each launch waits
// for its own. A context takes its streams and pinned memory with it. While `is_capturing` is set,
// a call that allocates or waits fails and spoils the capture, unless its thread's mode is relaxed.
//
// With STAND_IN_FAIL="cuName status N [M]", that function works N times, and then gives that status
// M times or until `is_mended` is set. A fault is sticky: every later call gives it. With
// STAND_IN_LIST set, each call is named on standard output.
//
// STAND_IN_GPUS is how many GPUs it lists. They are all the same one, except that the last answers
// as STAND_IN_ATTRIBUTE="attribute value" says.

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
enum { INVALID_CONTEXT = 201, NOT_SUPPORTED = 801, CAPTURE_UNSUPPORTED = 900 };
enum { COOPERATIVE_LAUNCH = 95, MEMORY_POOLS = 115, RELAXED = 2 };
enum { QUEUE_DEPTH = 1024, MEMORY_BYTES = 1 << 30, GRANULE = 2 << 20, MAPPINGS = 256 };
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
  char *store;
} Operation;

typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  Operation queue[QUEUE_DEPTH];
  size_t pushed, done;
  pthread_t thread;
  int is_destroyed;
} Stream;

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
static _Thread_local int context_depth, capture_mode;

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
    long failures = calls++ - strtol(rest, &rest, 10), most = strtol(rest, NULL, 10);
    if (failures < 0 || (most && failures >= most))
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

atomic_size_t is_capturing, is_capture_spoiled;

// For a call that a capture forbids.
#define ENTER_OUTSIDE_CAPTURE()                                                                    \
  do {                                                                                             \
    ENTER();                                                                                       \
    if (is_capturing && capture_mode != RELAXED) {                                                 \
      is_capture_spoiled = 1;                                                                      \
      return CAPTURE_UNSUPPORTED;                                                                  \
    }                                                                                              \
  } while (0)

int cuThreadExchangeStreamCaptureMode(int *mode) {
  int former = capture_mode;
  capture_mode = *mode;
  *mode = former;
  return SUCCESS;
}

static int gpu_count(void) {
  const char *count = getenv("STAND_IN_GPUS");
  return count ? (int)strtol(count, NULL, 10) : 1;
}

static int attribute_of(int device, int attribute) {
  enum { WARP_SIZE = 10, MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76 };
  static const int known[] = {[WARP_SIZE] = 32, [MULTIPROCESSORS] = 9, [MAJOR] = 8, [MINOR] = 6};
  char *wish = getenv("STAND_IN_ATTRIBUTE");
  if (wish && device == gpu_count() - 1 && strtol(wish, &wish, 10) == attribute)
    return (int)strtol(wish, NULL, 10);
  return attribute <= MINOR && known[attribute] ? known[attribute] : 1024;
}

// Gives something to the thread's context.
static int adopt(void *address, size_t pinned_bytes) {
  if (!context_depth)
    return INVALID_CONTEXT;
  Resource *resource = malloc(sizeof *resource);
  *resource = (Resource){.address = address, .pinned_bytes = pinned_bytes};
  resource->next = atomic_exchange(&context_stack[context_depth - 1]->resources, resource);
  return SUCCESS;
}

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

atomic_size_t cells_wanted;

// A store starts with the address of its mailbox.
static void ask_for_cells(char *store) {
  enum { WANTED, GRANTED, DENIED, OUTCOME, NO_MEMORY = 2 };
  atomic_uint *mailbox = *(atomic_uint **)translate(store);
  mailbox[WANTED] = cells_wanted;
  while (mailbox[GRANTED] < cells_wanted && mailbox[DENIED] < cells_wanted)
    usleep(50);
  if (mailbox[GRANTED] < cells_wanted)
    mailbox[OUTCOME] = NO_MEMORY;
}

static void perform(const Operation *operation) {
  _Atomic uint32_t *counter = operation->address;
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
    *counter = operation->value;
    break;
  case WAIT:
    while ((int32_t)(*counter - operation->value) < 0 && !fault)
      usleep(50);
    break;
  case STAMP:
    clock_gettime(CLOCK_MONOTONIC, &now);
    *word = (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
    break;
  case KERNEL:
    while (*gate == 0)
      usleep(50);
    if (operation->store)
      ask_for_cells(operation->store);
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
    while (stream->done == stream->pushed && !stream->is_destroyed)
      pthread_cond_wait(&stream->changed, &stream->lock);
    int is_over = stream->done == stream->pushed;
    pthread_mutex_unlock(&stream->lock);
    if (is_over)
      return NULL;
    if (!fault)
      perform(&stream->queue[stream->done % QUEUE_DEPTH]);
    pthread_mutex_lock(&stream->lock);
    stream->done++;
    pthread_cond_broadcast(&stream->changed);
  }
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
  *made = calloc(1, sizeof **made);
  pthread_mutex_init(&(*made)->lock, NULL);
  pthread_cond_init(&(*made)->changed, NULL);
  pthread_create(&(*made)->thread, NULL, serve, *made);
  return adopt(*made, 0);
}

int cuStreamSynchronize(Stream *stream) {
  ENTER_OUTSIDE_CAPTURE();
  pthread_mutex_lock(&stream->lock);
  while (stream->done != stream->pushed)
    pthread_cond_wait(&stream->changed, &stream->lock);
  pthread_mutex_unlock(&stream->lock);
  return fault;
}

int cuStreamQuery(void) {
  ENTER_OUTSIDE_CAPTURE();
  return NOT_READY;
}

int cuStreamWriteValue32_v2(Stream *stream, void *address, uint32_t value) {
  ENTER();
  return push(stream, (Operation){SIGNAL, .address = address, .value = value});
}

int cuStreamWaitValue32_v2(Stream *stream, void *address, uint32_t value) {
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

// The place of the start signal in the first parameter, just after the store. The test sets it.
atomic_size_t signal_offset;

typedef struct {
  Operation signal, kernel;
} Node;

static Node node_from(void *const *parameters) {
  Node node = {{.kind = SIGNAL}, {KERNEL, .address = *(void **)parameters[1]}};
  const char *signal = (const char *)parameters[0] + signal_offset;
  memcpy((void *)&node.signal.address, signal, sizeof(void *));
  memcpy(&node.signal.value, signal + sizeof(void *), sizeof(uint64_t));
  memcpy((void *)&node.kernel.store, signal - sizeof(void *), sizeof(void *));
  return node;
}

static int push_node(Stream *stream, Node node) {
  if (node.signal.address)
    push(stream, node.signal);
  return push(stream, node.kernel);
}

static void await_kernels(void) {
  while (kernels_pending && !fault)
    usleep(50);
}

// The dispatcher's handle is the address of this.
atomic_int children_gate = 1;
atomic_size_t is_stack_short, dispatcher_blocks;

int cuModuleGetFunction(void **found, void *module, const char *name) {
  ENTER();
  *found = strcmp(name, "sluice_dispatcher") ? NULL : &children_gate;
  return SUCCESS;
}

static int launch(void *function, int blocks, Stream *stream, void **parameters) {
  if (function == &children_gate) {
    dispatcher_blocks = blocks;
    if (is_stack_short)
      await_kernels();
    push(stream, (Operation){KERNEL, .address = &children_gate});
  } else {
    push_node(stream, node_from(parameters));
  }
  if (getenv("CUDA_LAUNCH_BLOCKING"))
    await_kernels();
  return fault;
}

int cuLaunchKernel(void *function, int x, int y, int z, int width, int height, int depth,
                   int shared, Stream *stream, void **parameters) {
  ENTER();
  return launch(function, x, stream, parameters);
}

int cuLaunchCooperativeKernel(void *function, int x, int y, int z, int width, int height, int depth,
                              int shared, Stream *stream, void **parameters) {
  ENTER();
  if (!attribute_of(0, COOPERATIVE_LAUNCH))
    return NOT_SUPPORTED;
  return launch(function, x, stream, parameters);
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

static int await_kernels_alone(void) {
  pthread_mutex_lock(&launch_lock);
  await_kernels();
  pthread_mutex_unlock(&launch_lock);
  return fault;
}

int cuModuleLoadDataEx(void) {
  ENTER_OUTSIDE_CAPTURE();
  return await_kernels_alone();
}

int cuModuleUnload(void) {
  ENTER_OUTSIDE_CAPTURE();
  return await_kernels_alone();
}

static int allocate(void **made, size_t bytes) {
  return bytes > MEMORY_BYTES || posix_memalign(made, 256, bytes) ? OUT_OF_MEMORY : SUCCESS;
}

// A test can tell from these what is given back.
atomic_size_t pinned_bytes, live_pools, live_contexts, reserved_bytes;

int cuMemHostAlloc(void **made, size_t bytes) {
  ENTER_OUTSIDE_CAPTURE();
  *made = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (*made == MAP_FAILED)
    return OUT_OF_MEMORY;
  pinned_bytes += bytes;
  return adopt(*made, bytes);
}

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
  ENTER_OUTSIDE_CAPTURE();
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
  for (const Resource *it = all; it; it = it->next) {
    Stream *stream = it->address;
    if (it->pinned_bytes)
      continue;
    pthread_mutex_lock(&stream->lock);
    stream->is_destroyed = 1;
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->lock);
    pthread_join(stream->thread, NULL);
  }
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

int cuGetErrorString(int status, const char **text) {
  *text = status == ILLEGAL_ADDRESS ? "an illegal memory access was encountered" : NULL;
  return SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  ENTER();
  *value = attribute_of(device, attribute);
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
ACCEPT(cuMemPoolSetAttribute)
ACCEPT(cuGraphExecDestroy)
ACCEPT(cuMemRelease)
ACCEPT(cuMemSetAccess)
ACCEPT(cuFuncSetAttribute)

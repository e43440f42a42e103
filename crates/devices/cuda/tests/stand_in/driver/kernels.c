// Part of a stand-in for NVIDIA's driver, for tests with no GPU: pretend kernels, and their
// launches.
//
// No PTX is run. Every kernel instead takes the address of an int, its *gate*: it waits while that
// is 0, faults with the error that it is the negative of, and otherwise adds 1. The
// exception is Sluice's own copy kernel, which is imitated.
//
// A kernel that enqueues child kernels also asks the host for `cells_wanted` *cells*, which are
// records in the *store*, the memory for those children, and waits for the answer. The
// *dispatcher*, the kernel that would run the children, has `children_gate` for its gate.
//
// With `is_stack_short` set, the dispatcher's launch waits for running kernels, as a real one does
// when the driver must enlarge the threads' stacks. With CUDA_LAUNCH_BLOCKING, each launch waits
// for its own.
//
// `push` puts an operation on a stream, and `translate` finds the host memory behind a device
// address. `ENTER()` returns an error if the test has asked for this call to fail. `fault` is the
// error that has stopped the GPU, or 0. The launch functions take the sizes that they ignore only
// to reach the parameters after them.

#include "driver.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COOPERATIVE_LAUNCH = 95 };

atomic_int kernels_pending, children_gate = 1;
atomic_size_t is_stack_short, dispatcher_blocks;
atomic_size_t cells_wanted;

// A store starts with the address of its mailbox, the pinned words through which it asks the host.
static void ask_for_cells(char *store) {
  enum { WANTED, GRANTED, DENIED, OUTCOME, NO_MEMORY = 2 };
  atomic_uint *mailbox = *(atomic_uint **)translate(store);
  mailbox[WANTED] = cells_wanted;
  while (mailbox[GRANTED] < cells_wanted && mailbox[DENIED] < cells_wanted)
    usleep(50);
  if (mailbox[GRANTED] < cells_wanted)
    mailbox[OUTCOME] = NO_MEMORY;
}

void run_kernel(const Operation *kernel) {
  atomic_int *gate = kernel->address;
  while (*gate == 0)
    usleep(50);
  if (kernel->store)
    ask_for_cells(kernel->store);
  if (*gate < 0)
    fault = -*gate;
  else
    ++*gate;
  kernels_pending--;
}

// A kernel's first parameter holds the address of its store, then a counter and the value to write
// there as it starts, then where to write the time. This is the counter's offset, which the test
// sets.
atomic_size_t signal_offset;

atomic_size_t kernel_copies;

// The second parameter of the copy kernel.
typedef struct {
  char *target, *source;
  size_t unit, is_download;
  void *counter;
  uint64_t number;
} CopyArguments;

Node node_from(const void *function, int threads, void *const *parameters) {
  Node node = {{.kind = STAMP},
               {.kind = SIGNAL},
               {KERNEL, .address = *(void **)parameters[1]},
               {.kind = SIGNAL}};
  if (function == &kernel_copies) {
    const CopyArguments *copy = parameters[1];
    Box box = {{.address = copy->source}, {.address = copy->target}, copy->unit * threads, 1, 1};
    node.kernel = (Operation){COPY, .box = box};
    node.last_signal = (Operation){SIGNAL, .address = copy->counter, .value = copy->number};
  }
  const char *signal = (const char *)parameters[0] + signal_offset;
  memcpy((void *)&node.signal.address, signal, sizeof(void *));
  memcpy(&node.signal.value, signal + sizeof(void *), sizeof(uint64_t));
  memcpy((void *)&node.kernel.store, signal - sizeof(void *), sizeof(void *));
  memcpy((void *)&node.stamp.address, signal + sizeof(void *) + sizeof(uint64_t), sizeof(void *));
  return node;
}

int push_node(Stream *stream, Node node) {
  if (node.stamp.address)
    push(stream, node.stamp);
  if (node.signal.address)
    push(stream, node.signal);
  // The value's top bit says that the grid is there only for those two writes.
  if ((int64_t)node.signal.value < 0)
    return fault;
  kernel_copies += node.kernel.kind == COPY;
  push(stream, node.kernel);
  return node.last_signal.address ? push(stream, node.last_signal) : fault;
}

void await_kernels(void) {
  while (kernels_pending && !fault)
    usleep(50);
}

static int launch(void *function, int blocks, int threads, Stream *stream, void **parameters) {
  if (function == &children_gate) {
    dispatcher_blocks = blocks;
    if (is_stack_short)
      await_kernels();
    push(stream, (Operation){KERNEL, .address = &children_gate});
  } else {
    push_node(stream, node_from(function, threads, parameters));
  }
  if (getenv("CUDA_LAUNCH_BLOCKING"))
    await_kernels();
  return fault;
}

int cuLaunchKernel(void *function, int x, int y, int z, int width, int height, int depth,
                   int shared, Stream *stream, void **parameters) {
  ENTER();
  return launch(function, x, width, stream, parameters);
}

// A `CUlaunchConfig`.
typedef struct {
  int sizes[7];
  Stream *stream;
} Configuration;

// A test can tell from this how many launches might have overlapped the kernel before them.
atomic_size_t overlapping_launches;

int cuLaunchKernelEx(const Configuration *configuration, void *function, void **parameters) {
  ENTER();
  overlapping_launches++;
  const int *sizes = configuration->sizes;
  return launch(function, sizes[0], sizes[3], configuration->stream, parameters);
}

int cuLaunchCooperativeKernel(void *function, int x, int y, int z, int width, int height, int depth,
                              int shared, Stream *stream, void **parameters) {
  ENTER();
  if (!attribute_of(0, COOPERATIVE_LAUNCH))
    return NOT_SUPPORTED;
  return launch(function, x, width, stream, parameters);
}

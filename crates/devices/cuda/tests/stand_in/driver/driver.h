// A stand-in for NVIDIA's driver, so that the host half of the GPU device is tested with no GPU.
// The C files in this folder build into one `libcuda.so.1`, and this header is what they share.
//
// Each stream is a thread, and device memory is host memory. It runs no PTX: every kernel only
// waits on an int, its *gate*. A function declares only the leading parameters that it uses.
// Tests steer it through environment variables, and through the global variables that it exports.

#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_READY = 600, ILLEGAL_ADDRESS = 700 };
enum { INVALID_CONTEXT = 201, NOT_SUPPORTED = 801, CAPTURE_UNSUPPORTED = 900 };
enum { MEMORY_BYTES = 1 << 30 };

// One end of a `CUDA_MEMCPY3D`.
typedef struct {
  size_t x, y, z, level;
  int memory_type;
  void *host;
  char *address;
  void *array, *reserved;
  size_t pitch, height;
} Side;

// A `CUDA_MEMCPY3D`.
typedef struct {
  Side source, target;
  size_t bytes, rows, slices;
} Box;

// One entry in a stream's queue. For a kernel, `address` is its gate, and `store` is the memory for
// its child kernels, if it enqueues any.
typedef struct {
  enum { COPY, SET, SIGNAL, WAIT, STAMP, KERNEL } kind;
  Box box;
  void *address;
  uint64_t value;
  size_t size, count;
  char *store;
} Operation;

// What one launch puts on a stream: a kernel, perhaps writes of the time and to a counter as it
// starts, and perhaps one to a counter as it ends.
typedef struct {
  Operation stamp, signal, kernel, last_signal;
} Node;

typedef struct Stream Stream;

// Each entry point starts with this, and so fails if the test wants it to.
#define ENTER()                                                                                    \
  do {                                                                                             \
    int status = refusal(__func__);                                                                \
    if (status)                                                                                    \
      return status;                                                                               \
  } while (0)

// For a call that a stream capture forbids.
#define ENTER_OUTSIDE_CAPTURE()                                                                    \
  do {                                                                                             \
    ENTER();                                                                                       \
    if (spoils_capture())                                                                          \
      return CAPTURE_UNSUPPORTED;                                                                  \
  } while (0)

// Defines a function that only stores `value` through its first parameter.
#define ANSWER(function, type, value)                                                              \
  int function(type result[static 1]) {                                                            \
    ENTER();                                                                                       \
    *result = (value);                                                                             \
    return SUCCESS;                                                                                \
  }

// Defines a function that does nothing.
#define ACCEPT(function)                                                                           \
  int function(void) {                                                                             \
    ENTER();                                                                                       \
    return SUCCESS;                                                                                \
  }

// None of these is exported.
#pragma GCC visibility push(hidden)

// From `failures.c`.
extern atomic_int fault;
int refusal(const char *function);
int spoils_capture(void);

// From `devices.c`.
int attribute_of(int device, int attribute);

// From `contexts.c`.
void *current_context(void);
int adopt(void *address, size_t pinned_bytes);

// From `memory.c`.
int allocate(void **made, size_t bytes);
char *translate(char *address);

// From `streams.c`.
int push(Stream *stream, Operation operation);
void stop_stream(Stream *stream);

// From `kernels.c`.
extern atomic_int kernels_pending;
void run_kernel(const Operation *kernel);
void await_kernels(void);
Node node_from(const void *function, int threads, void *const *parameters);
int push_node(Stream *stream, Node node);

// From `modules.c`.
extern pthread_mutex_t launch_lock;
extern _Atomic(void *) busy_context;
int await_kernels_alone(void);

#pragma GCC visibility pop

// The gate of the dispatcher, the kernel that runs child kernels. Its address is the dispatcher's
// handle.
extern atomic_int children_gate;

// How often Sluice's copy kernel has been launched. Its address is that kernel's handle.
extern atomic_size_t kernel_copies;

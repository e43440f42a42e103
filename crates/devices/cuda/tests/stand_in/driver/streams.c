// Part of a stand-in for NVIDIA's driver, for tests with no GPU: streams, with the copies, fills,
// counters and events on them.
//
// Each stream is a thread that takes operations from a ring buffer. As in the real driver, a full
// queue makes a caller wait.
//
// A *counter* is a 32-bit word that one stream writes (SIGNAL) and another may wait on (WAIT).
// `translate` finds the host memory behind a device address, and `adopt` gives a stream to the
// current context. A module load holds `launch_lock`, and so holds up every operation. `ENTER()`
// returns an error if the test has asked for this call to fail. `ENTER_OUTSIDE_CAPTURE()` also does
// so during a stream capture that forbids the call. `fault` is the error that has stopped the GPU,
// or 0. A function declares only the leading parameters that it uses.

#include "driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { QUEUE_DEPTH = 1024 };

struct Stream {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  Operation queue[QUEUE_DEPTH];
  size_t pushed, done;
  pthread_t thread;
  int is_destroyed;
};

static void copy(const Box *box) {
  const Side *from = &box->source, *to = &box->target;
  for (size_t z = 0; z < box->slices; z++)
    for (size_t y = 0; y < box->rows; y++)
      memcpy(translate(to->address) + (z * to->height + y) * to->pitch,
             translate(from->address) + (z * from->height + y) * from->pitch, box->bytes);
}

static void perform(const Operation *operation) {
  _Atomic uint32_t *counter = operation->address;
  _Atomic uint64_t *word = operation->address;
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
    run_kernel(operation);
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

int push(Stream *stream, Operation operation) {
  pthread_mutex_lock(&launch_lock);
  if (operation.kind == KERNEL && kernels_pending++ == 0)
    busy_context = current_context();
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

// Ends its thread, once that has emptied its queue.
void stop_stream(Stream *stream) {
  pthread_mutex_lock(&stream->lock);
  stream->is_destroyed = 1;
  pthread_cond_broadcast(&stream->changed);
  pthread_mutex_unlock(&stream->lock);
  pthread_join(stream->thread, NULL);
}

int cuStreamSynchronize(Stream *stream) {
  ENTER_OUTSIDE_CAPTURE();
  if (!stream)
    return fault;
  pthread_mutex_lock(&stream->lock);
  while (stream->done != stream->pushed)
    pthread_cond_wait(&stream->changed, &stream->lock);
  pthread_mutex_unlock(&stream->lock);
  return fault;
}

// It counts the calls that fail too.
atomic_size_t stream_queries;

int cuStreamQuery(void) {
  stream_queries++;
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

// A test can tell from this how often an image was copied to its array, which holds no bytes.
atomic_size_t array_copies;

int cuMemcpy3DAsync_v2(const Box *box, Stream *stream) {
  ENTER();
  if (box->target.array) {
    array_copies++;
    return fault;
  }
  return push(stream, (Operation){COPY, .box = *box});
}

int cuMemcpyAsync(void *to, void *from, size_t bytes, Stream *stream) {
  ENTER();
  return push(stream, (Operation){COPY, .box = {{.address = from}, {.address = to}, bytes, 1, 1}});
}

int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes, Stream *stream) {
  ENTER();
  // The default stream is used only while a module is loaded.
  if (!stream) {
    memcpy(to, from, bytes);
    return fault;
  }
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

// An event is the time at which a stream reached it, or 0.
int cuEventCreate(void **made) {
  ENTER();
  return allocate(made, sizeof(uint64_t));
}

atomic_size_t recorded_events;

int cuEventRecord(_Atomic uint64_t *event, Stream *stream) {
  ENTER();
  recorded_events++;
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

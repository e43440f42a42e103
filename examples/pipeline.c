// A pipeline driven by callbacks, which finds the longest Collatz sequence.
//
// Numbers go through the device in batches: write, kernel, read. When a read ends, its callback
// takes the results and sends the next batch. The main thread only starts it all, and sleeps.
//
//     make pipeline && sluice run -- ./pipeline [LAST_NUMBER]

#include "common.h"

#include <pthread.h>

enum { LANES = 3, BATCH = 16384 };

// All that one batch needs, so that lanes never wait for each other.
typedef struct {
  cl_command_queue queue;
  cl_kernel kernel;
  cl_mem device_numbers, device_steps;
  // These belong to the driver from `send_batch` until the callback.
  cl_uint numbers[BATCH], steps[BATCH];
  size_t count;
} Lane;

// Callbacks run on the driver's threads, perhaps several at once, so what they share has a lock.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t lane_ended = PTHREAD_COND_INITIALIZER;
static cl_uint next_number = 1, last_number, best_number = 1, best_steps;
static int busy_lanes = LANES, batches;
static cl_int failure = CL_SUCCESS;

static void CL_CALLBACK on_batch_read(cl_event event, cl_int status, void *lane);

// Enqueues the lane's next batch, or ends the lane. No call here blocks, as none may in a callback.
static void send_batch(Lane *lane) {
  pthread_mutex_lock(&lock);
  size_t count = 0;
  while (count < BATCH && next_number <= last_number && failure == CL_SUCCESS)
    lane->numbers[count++] = next_number++;
  if (count == 0) {
    busy_lanes--;
    pthread_cond_signal(&lane_ended);
  }
  pthread_mutex_unlock(&lock);
  if (count == 0)
    return;

  // The queue is in order, so the three commands need no wait lists.
  lane->count = count;
  size_t bytes = count * sizeof(cl_uint);
  cl_command_queue queue = lane->queue;
  cl_event read;
  CHECK(clEnqueueWriteBuffer(queue, lane->device_numbers, CL_FALSE, 0, bytes, lane->numbers, 0,
                             NULL, NULL));
  CHECK(clEnqueueNDRangeKernel(queue, lane->kernel, 1, NULL, &count, NULL, 0, NULL, NULL));
  CHECK(clEnqueueReadBuffer(queue, lane->device_steps, CL_FALSE, 0, bytes, lane->steps, 0, NULL,
                            &read));
  // Sluice needs no flush, but other drivers may start nothing without one.
  CHECK(clFlush(queue));
  // This comes last, since the callback may run at once and reuse the lane.
  CHECK(clSetEventCallback(read, CL_COMPLETE, on_batch_read, lane));
}

static void CL_CALLBACK on_batch_read(cl_event event, cl_int status, void *user_data) {
  Lane *lane = user_data;
  CHECK(clReleaseEvent(event));

  pthread_mutex_lock(&lock);
  // A callback also runs if its command failed, and then there are no results.
  if (status != CL_COMPLETE)
    failure = status;
  for (size_t i = 0; i < lane->count && status == CL_COMPLETE; i++) {
    // Batches end in any order, so the number settles a tie.
    cl_uint number = lane->numbers[i], steps = lane->steps[i];
    if (steps > best_steps || (steps == best_steps && number < best_number)) {
      best_number = number;
      best_steps = steps;
    }
  }
  batches++;
  pthread_mutex_unlock(&lock);
  send_batch(lane);
}

int main(int argc, char **argv) {
  last_number = argc > 1 ? parse_number(argv[1], 1, 1000000000) : 10000000;
  cl_int status;
  cl_device_id device = choose_device();
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  CHECK(status);
  cl_program program = build_file(context, device, "pipeline.cl", "");

  static Lane lanes[LANES];
  for (Lane *lane = lanes; lane < lanes + LANES; lane++) {
    lane->queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    CHECK(status);
    lane->kernel = clCreateKernel(program, "count_steps", &status);
    CHECK(status);
    lane->device_numbers = create_buffer(context, sizeof lane->numbers, NULL);
    lane->device_steps = create_buffer(context, sizeof lane->steps, NULL);
    CHECK(clSetKernelArg(lane->kernel, 0, sizeof(cl_mem), &lane->device_numbers));
    CHECK(clSetKernelArg(lane->kernel, 1, sizeof(cl_mem), &lane->device_steps));
    send_batch(lane);
  }

  // `clFinish` would not do: it waits neither for callbacks, nor for what they go on to enqueue.
  pthread_mutex_lock(&lock);
  while (busy_lanes > 0)
    pthread_cond_wait(&lane_ended, &lock);
  pthread_mutex_unlock(&lock);
  CHECK(failure);
  printf("%d batches: up to %u, the longest sequence starts at %u and takes %u steps\n", batches,
         last_number, best_number, best_steps);

  for (Lane *lane = lanes; lane < lanes + LANES; lane++) {
    CHECK(clReleaseMemObject(lane->device_steps));
    CHECK(clReleaseMemObject(lane->device_numbers));
    CHECK(clReleaseKernel(lane->kernel));
    CHECK(clReleaseCommandQueue(lane->queue));
  }
  CHECK(clReleaseProgram(program));
  CHECK(clReleaseContext(context));
}

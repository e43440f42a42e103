// The OpenCL programs on which `sluice trace` is tested. It is run as `program NAME [COUNT]`, where
// NAME picks one of the functions that `main` lists, or as `program HOW SOURCE OPTIONS`, for
// `chase`. A "child" is a kernel that another enqueues.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORDS = 1 << 18, CHUNKS = 4 };

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static cl_command_queue new_queue(cl_queue_properties flags) {
  cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, flags, 0};
  return clCreateCommandQueueWithProperties(context, device, properties, NULL);
}

static cl_mem new_buffer(void) { return clCreateBuffer(context, 0, WORDS * 4UL, NULL, NULL); }

static cl_program from_source(const char *source) {
  return clCreateProgramWithSource(context, 1, &source, NULL, NULL);
}

static cl_program built(cl_program program, const char *options) {
  clBuildProgram(program, 1, &device, options, NULL, NULL);
  return program;
}

// The kernel's one argument is a new buffer.
static cl_kernel kernel_of(cl_program program, const char *name) {
  cl_kernel kernel = clCreateKernel(program, name, NULL);
  cl_mem buffer = new_buffer();
  if (clSetKernelArg(kernel, 0, sizeof(cl_mem), (const void *)&buffer))
    exit(1);
  return kernel;
}

static cl_kernel build(const char *source, const char *name, const char *options) {
  return kernel_of(built(from_source(source), options), name);
}

static cl_kernel stir(void) {
  return build("kernel void stir(global float *x) {"
               "  size_t i = get_global_id(0); x[i] = exp(sin(x[i] + i)); }",
               "stir", "");
}

// A binary tree with `count` children in all.
static cl_kernel tree(long count) {
  new_queue(CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT |
            CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  char options[64];
  snprintf(options, sizeof options, "-cl-std=CL2.0 -DCOUNT=%ld", count);
  return build("void grow(global float *x, int node) {"
               "  for (int i = 0; i < 100000 / COUNT; i++) x[node] = sin(x[node] + i);"
               "  for (int next = 2 * node + 1; next <= min(2 * node + 2, COUNT); next++)"
               "    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1),"
               "                   ^{ grow(x, next); }); }"
               "kernel void tree(global float *x) { grow(x, 0); }",
               "tree", options);
}

static cl_event launch(cl_kernel kernel, size_t items, cl_event after) {
  cl_event done;
  if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, after != NULL,
                             after ? &after : NULL, &done))
    exit(1);
  return done;
}

static void post(cl_event event, cl_int status, void *semaphore) { sem_post(semaphore); }

// Chunks go up, through a kernel and down, on a queue for each stage. A user event starts them.
static void pipeline(long children) {
  static float host[CHUNKS][WORDS];
  static sem_t arrived;
  sem_init(&arrived, 0, 0);
  cl_command_queue up = new_queue(0), down = new_queue(0);
  cl_kernel kernel = stir(), last = children ? tree(children) : NULL;
  cl_event gate = clCreateUserEvent(context, NULL), written, read;
  for (int chunk = 0; chunk < CHUNKS; chunk++) {
    cl_mem buffer = new_buffer();
    clSetKernelArg(kernel, 0, sizeof(cl_mem), (const void *)&buffer);
    clEnqueueWriteBuffer(up, buffer, CL_FALSE, 0, sizeof *host, host[chunk], 1, &gate, &written);
    cl_event stirred = launch(kernel, WORDS, written);
    clEnqueueReadBuffer(down, buffer, CL_FALSE, 0, sizeof *host, host[chunk], 1, &stirred, &read);
  }
  if (last)
    launch(last, 1, read);
  clSetEventCallback(read, CL_COMPLETE, post, &arrived);
  clSetUserEventStatus(gate, CL_COMPLETE);
  clFinish(up), clFinish(queue), clFinish(down);
  sem_wait(&arrived);
}

static void many(cl_kernel kernel, long count) {
  for (long i = 0; i < count; i++)
    clReleaseEvent(launch(kernel, 1, NULL));
  clFinish(queue);
}

// The forked process leaves with `_exit`, and then the parent is killed.
static void abrupt(long count) {
  cl_kernel kernel = stir();
  many(kernel, 1);
  if (fork() == 0) {
    many(kernel, count);
    _exit(0);
  }
  wait(NULL);
  many(kernel, 2 * count);
  raise(SIGKILL);
}

// A non-blocking read of 256 MiB into ordinary memory, which some drivers do within the call.
static void large_read(void) {
  const size_t size = 256 << 20;
  cl_mem buffer = clCreateBuffer(context, 0, size, NULL, NULL);
  void *host = malloc(size);
  clEnqueueFillBuffer(queue, buffer, &(cl_int){1}, 4, 0, size, 0, NULL, NULL);
  clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, size, host, 0, NULL, NULL);
  clFinish(queue);
  free(host);
}

static void stuck(void) {
  launch(stir(), 1, clCreateUserEvent(context, NULL));
  alarm(1);
  clFinish(queue);
}

// Exits with 0 if a kernel's failure, which the program has not asked about, fails a later read.
static void unseen_failure(void) {
  new_queue(CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT |
            CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  launch(build("kernel void strand(global int *x) {"
               "  clk_event_t never = create_user_event();"
               "  enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1),"
               "                 1, &never, NULL, ^{ *x = 1; }); }",
               "strand", "-cl-std=CL2.0"),
         1, NULL);
  usleep(300 * 1000); // Any wait or query would tell the program of the failure.
  int word;
  exit(clEnqueueReadBuffer(queue, new_buffer(), CL_TRUE, 0, 4, &word, 0, NULL, NULL) == 0);
}

static void store_binary(cl_program program) {
  size_t size;
  clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
  unsigned char *binary = malloc(size);
  clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, (void *)&binary, NULL);
  FILE *file = fopen("binary", "wb");
  if (!file || fwrite(binary, size, 1, file) != 1 || fclose(file))
    exit(1);
  free(binary);
}

static cl_program from_stored_binary(void) {
  static unsigned char bytes[1 << 20];
  const unsigned char *binary = bytes;
  FILE *file = fopen("binary", "rb");
  if (!file)
    exit(1);
  size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  return clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL);
}

// Compiles the source as OpenCL C 2.0 with two embedded headers, and links it.
static cl_program linked(const char *source, const char *given) {
  const char *names[] = {"inner/step.h", "../../outer.h"};
  cl_program headers[] = {from_source("#define STEP 7"), from_source("")};
  cl_program object = from_source(source);
  char options[256];
  snprintf(options, sizeof options, "%s -cl-std=CL2.0", given);
  clCompileProgram(object, 1, &device, options, 2, headers, names, NULL, NULL);
  return clLinkProgram(context, 1, &device, "", 1, &object, NULL, NULL, NULL);
}

// Launches the kernel `chase` twice. Its program is built as it is "given", through its "binary",
// from the binary that an earlier run "stored", or is "linked". The handle of an earlier program is
// free to be used again.
static void chase(const char *how, const char *source, const char *options) {
  clReleaseProgram(from_source("another"));
  cl_program program =
      strcmp(how, "linked") == 0 ? linked(source, options) : built(from_source(source), options);
  if (strcmp(how, "binary") == 0)
    store_binary(program);
  if (strcmp(how, "binary") == 0 || strcmp(how, "stored") == 0)
    program = built(from_stored_binary(), "");
  cl_kernel kernel = kernel_of(program, "chase");
  clReleaseProgram(program);
  for (int turn = 0; turn < 2; turn++)
    clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){1024, 4}, (size_t[]){32, 2}, 0, NULL,
                           NULL);
  clFinish(queue);
}

int main(int argc, char **argv) {
  cl_platform_id platform;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = new_queue(0);
  long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
  if (argc == 4)
    chase(argv[1], argv[2], argv[3]);
  else if (strcmp(argv[1], "pipeline") == 0)
    pipeline(count);
  else if (strcmp(argv[1], "many") == 0)
    many(stir(), count);
  else if (strcmp(argv[1], "abrupt") == 0)
    abrupt(count);
  else if (strcmp(argv[1], "large_read") == 0)
    large_read();
  else if (strcmp(argv[1], "stuck") == 0)
    stuck();
  else if (strcmp(argv[1], "unseen_failure") == 0)
    unseen_failure();
  else
    return 42;
  puts("done");
}

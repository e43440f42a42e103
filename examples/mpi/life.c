// The Game of Life on a torus, with a band of rows for each MPI rank. Usage: life [STEPS]
//
// In each step, neighbours swap their edge rows while the device works on the inside of the band.

#include "../common.h"

#include <mpi.h>

enum { WIDTH = 1024, HEIGHT = 1024, FEWEST_ROWS = 3 };

static cl_kernel create_kernel(cl_program program, const char *name) {
  cl_int status;
  cl_kernel kernel = clCreateKernel(program, name, &status);
  CHECK(status);
  return kernel;
}

static cl_command_queue create_queue(cl_context context, cl_device_id device) {
  cl_int status;
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
  CHECK(status);
  return queue;
}

static void set_buffer(cl_kernel kernel, cl_uint index, cl_mem buffer) {
  CHECK(clSetKernelArg(kernel, index, sizeof(cl_mem), (const void *)&buffer));
}

// Whether a cell starts alive. It depends only on its place, so any number of ranks agree.
static cl_uchar seed(cl_uint place) { return place * place * 2654435761U >> 30 == 0; }

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  long steps = argc > 1 ? parse_number(argv[1], 0, 1000000000) : 100;
  if (ranks > HEIGHT / FEWEST_ROWS)
    FAIL("there are rows for at most %d ranks", HEIGHT / FEWEST_ROWS);
  int up = (rank + ranks - 1) % ranks, down = (rank + 1) % ranks;
  int first = rank * HEIGHT / ranks, rows = (rank + 1) * HEIGHT / ranks - first;

  // Every rank simply takes the first device: Sluice shows each its own share of the machine.
  cl_device_id device = choose_device();
  char name[256];
  cl_uint units;
  CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
  CHECK(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
  printf("rank %d has %d rows, and %u of the compute units of %s\n", rank, rows, units, name);

  cl_int status;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  CHECK(status);
  cl_command_queue work = create_queue(context, device), copies = create_queue(context, device);
  cl_program program = build_file(context, device, "life.cl", "");
  cl_kernel inside = create_kernel(program, "inside"), edges = create_kernel(program, "edges");

  size_t bytes = (size_t)rows * WIDTH;
  cl_uchar *cells = allocate(bytes), sent[2][WIDTH], received[2][WIDTH];
  for (size_t i = 0; i < bytes; i++)
    cells[i] = seed(first * WIDTH + i);
  cl_mem bands[2] = {create_buffer(context, bytes, cells), create_buffer(context, bytes, NULL)};
  cl_mem halo = create_buffer(context, sizeof received, NULL);
  set_buffer(edges, 2, halo);
  CHECK(clSetKernelArg(edges, 3, sizeof rows, &rows));

  cl_event stepped, fetched, delivered;
  CHECK(clEnqueueMarkerWithWaitList(work, 0, NULL, &stepped));
  for (long step = 0; step < steps; step++) {
    cl_mem now = bands[step % 2], next = bands[1 - step % 2];
    set_buffer(inside, 0, now);
    set_buffer(inside, 1, next);
    set_buffer(edges, 0, now);
    set_buffer(edges, 1, next);

    // Fetch the edge rows once the last step has ended, and meanwhile start on the inside.
    CHECK(clEnqueueReadBuffer(copies, now, CL_FALSE, 0, WIDTH, sent[0], 1, &stepped, NULL));
    CHECK(clEnqueueReadBuffer(copies, now, CL_FALSE, bytes - WIDTH, WIDTH, sent[1], 0, NULL,
                              &fetched));
    CHECK(clReleaseEvent(stepped));
    size_t range[2] = {WIDTH, rows - 2};
    CHECK(clEnqueueNDRangeKernel(work, inside, 2, NULL, range, NULL, 0, NULL, NULL));
    CHECK(clFlush(work));

    // MPI knows nothing of OpenCL's events, so wait for the rows before sending them. The last
    // step's write came earlier in the same queue, so `received` is then free too.
    CHECK(clWaitForEvents(1, &fetched));
    CHECK(clReleaseEvent(fetched));
    MPI_Sendrecv(sent[0], WIDTH, MPI_BYTE, up, 0, received[1], WIDTH, MPI_BYTE, down, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(sent[1], WIDTH, MPI_BYTE, down, 1, received[0], WIDTH, MPI_BYTE, up, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    CHECK(clEnqueueWriteBuffer(copies, halo, CL_FALSE, 0, sizeof received, received, 0, NULL,
                               &delivered));
    CHECK(clFlush(copies));
    CHECK(clEnqueueNDRangeKernel(work, edges, 1, NULL, range, NULL, 1, &delivered, &stepped));
    CHECK(clReleaseEvent(delivered));
  }
  CHECK(clEnqueueReadBuffer(work, bands[steps % 2], CL_TRUE, 0, bytes, cells, 0, NULL, NULL));

  long alive = 0, total = 0;
  for (size_t i = 0; i < bytes; i++)
    alive += cells[i];
  free(cells);
  MPI_Reduce(&alive, &total, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0)
    printf("after %ld steps, %ld cells are alive\n", steps, total);
  MPI_Finalize();
  return 0;
}

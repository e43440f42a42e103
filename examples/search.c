// Searches a bitmap for a damaged copy of a part of it, with two children for each place.
//
//     make search && sluice run -- ./search
//     sluice run -- ./search search_waiting.cl
//     sluice check -- ./search search_wrong.cl

#include "common.h"

enum { WIDTH = 96, HEIGHT = 64, SIDE = 16, CUT_X = 57, CUT_Y = 23 };
enum { ACROSS = WIDTH - SIDE + 1, DOWN = HEIGHT - SIDE + 1, PLACES = ACROSS * DOWN };

static cl_uchar bitmap[HEIGHT][WIDTH], patch[SIDE][SIDE];
static cl_int rows[PLACES][SIDE], totals[PLACES];

// The bitmap is noise. The patch is cut from it, and has its diagonal inverted.
static void make_input(void) {
  cl_uint noise = 1;
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++) {
      noise = noise * 1664525 + 1013904223;
      bitmap[y][x] = noise >> 31;
    }
  for (int y = 0; y < SIDE; y++)
    for (int x = 0; x < SIDE; x++)
      patch[y][x] = bitmap[CUT_Y + y][CUT_X + x] ^ (x == y);
}

int main(int argc, char **argv) {
  make_input();
  memset(totals, -1, sizeof totals);

  cl_int status;
  cl_device_id device = choose_device();
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  CHECK(status);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
  CHECK(status);
  cl_command_queue device_queue = create_device_queue(context, device);
  const char *path = argc > 1 ? argv[1] : "search.cl";
  cl_program program = build_file(context, device, path, "-cl-std=CL2.0");
  cl_kernel kernel = clCreateKernel(program, "search", &status);
  CHECK(status);

  cl_mem device_bitmap = create_buffer(context, sizeof bitmap, bitmap);
  cl_mem device_patch = create_buffer(context, sizeof patch, patch);
  cl_mem device_rows = create_buffer(context, sizeof rows, rows);
  cl_mem device_totals = create_buffer(context, sizeof totals, totals);
  cl_int width = WIDTH, side = SIDE;
  CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &device_bitmap));
  CHECK(clSetKernelArg(kernel, 1, sizeof width, &width));
  CHECK(clSetKernelArg(kernel, 2, sizeof(cl_mem), &device_patch));
  CHECK(clSetKernelArg(kernel, 3, sizeof side, &side));
  CHECK(clSetKernelArg(kernel, 4, sizeof(cl_mem), &device_rows));
  CHECK(clSetKernelArg(kernel, 5, sizeof(cl_mem), &device_totals));

  size_t places[] = {ACROSS, DOWN};
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, places, NULL, 0, NULL, NULL));
  CHECK(
      clEnqueueReadBuffer(queue, device_totals, CL_TRUE, 0, sizeof totals, totals, 0, NULL, NULL));

  int best = 0;
  for (int place = 0; place < PLACES; place++)
    if (totals[place] < totals[best])
      best = place;
  if (totals[best] < 0)
    FAIL("the device refused a child");
  printf("the patch was cut at x=%d, y=%d, and %d pixels were inverted\n", CUT_X, CUT_Y, SIDE);
  printf("the best match is at x=%d, y=%d, where %d pixels differ\n", best % ACROSS, best / ACROSS,
         totals[best]);

  CHECK(clReleaseMemObject(device_totals));
  CHECK(clReleaseMemObject(device_rows));
  CHECK(clReleaseMemObject(device_patch));
  CHECK(clReleaseMemObject(device_bitmap));
  CHECK(clReleaseKernel(kernel));
  CHECK(clReleaseProgram(program));
  CHECK(clReleaseCommandQueue(device_queue));
  CHECK(clReleaseCommandQueue(queue));
  CHECK(clReleaseContext(context));
}

// An adaptive Mandelbrot set: the host launches one kernel, whose children go where the detail is.
// It writes mandelbrot.png.
//
//     make mandelbrot && sluice run -- ./mandelbrot [WIDTH]

#include "common.h"

#include <png.h>

// The side of the first squares, in pixels, and the work-items that examine one.
enum { SIDE = 128, GROUP = 32 };

// As in mandelbrot.cl.
typedef struct {
  cl_uint children, refused, filled_pixels;
} Counts;

int main(int argc, char **argv) {
  int width = argc > 1 ? parse_number(argv[1], 16, 8192) : 1280, height = width * 5 / 8;
  cl_int2 size = {{width, height}};
  cl_float3 view = {{-0.625f, -1.14f, 1.0f / width}};
  cl_int side = SIDE;

  cl_int status;
  cl_device_id device = choose_device();
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  CHECK(status);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
  CHECK(status);
  cl_command_queue device_queue = create_device_queue(context, device);
  cl_program program = build_file(context, device, "mandelbrot.cl", "-cl-std=CL2.0");
  cl_kernel kernel = clCreateKernel(program, "draw", &status);
  CHECK(status);

  size_t bytes = sizeof(cl_uchar4) * width * height;
  Counts counts = {0};
  cl_mem device_pixels = create_buffer(context, bytes, NULL);
  cl_mem device_counts = create_buffer(context, sizeof counts, &counts);
  CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &device_pixels));
  CHECK(clSetKernelArg(kernel, 1, sizeof size, &size));
  CHECK(clSetKernelArg(kernel, 2, sizeof view, &view));
  CHECK(clSetKernelArg(kernel, 3, sizeof side, &side));
  CHECK(clSetKernelArg(kernel, 4, sizeof(cl_mem), &device_counts));

  size_t global[] = {(width + SIDE - 1) / SIDE * GROUP, (height + SIDE - 1) / SIDE};
  size_t local[] = {GROUP, 1};
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global, local, 0, NULL, NULL));
  // A launch is complete only when all its descendants are, so these reads see the whole picture.
  void *pixels = allocate(bytes);
  CHECK(clEnqueueReadBuffer(queue, device_pixels, CL_TRUE, 0, bytes, pixels, 0, NULL, NULL));
  CHECK(
      clEnqueueReadBuffer(queue, device_counts, CL_TRUE, 0, sizeof counts, &counts, 0, NULL, NULL));
  if (counts.refused)
    FAIL("the device refused %u children", counts.refused);

  png_image png = {
      .version = PNG_IMAGE_VERSION, .width = width, .height = height, .format = PNG_FORMAT_RGBA};
  if (!png_image_write_to_file(&png, "mandelbrot.png", 0, pixels, 0, NULL))
    FAIL("cannot write `mandelbrot.png`: %s", png.message);
  printf("wrote mandelbrot.png: %u children, and %u of %d pixels filled unseen\n", counts.children,
         counts.filled_pixels, width * height);

  free(pixels);
  CHECK(clReleaseMemObject(device_counts));
  CHECK(clReleaseMemObject(device_pixels));
  CHECK(clReleaseKernel(kernel));
  CHECK(clReleaseProgram(program));
  CHECK(clReleaseCommandQueue(device_queue));
  CHECK(clReleaseCommandQueue(queue));
  CHECK(clReleaseContext(context));
}

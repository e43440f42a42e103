// A ray tracer whose reflections are child kernels. It writes raytracer.png.
//
//     make raytracer && sluice run -- ./raytracer [WIDTH]

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

// As in raytracer.cl.
struct Sphere {
  cl_float4 ball, paint;
};

// Where in a pixel its samples are taken.
constexpr cl_float2 SAMPLES[] = {
    {{0.375f, 0.125f}}, {{0.875f, 0.375f}}, {{0.625f, 0.875f}}, {{0.125f, 0.625f}}};

// A mirror ball, in a ring of ever smaller ones.
static std::vector<Sphere> make_scene() {
  const cl_float4 paints[] = {{{1.0f, 0.66f, 0.24f, 1}},
                              {{0.02f, 0.3f, 0.34f, 0}},
                              {{0.92f, 0.5f, 0.38f, 1}},
                              {{0.55f, 0.03f, 0.06f, 0}},
                              {{0.75f, 0.7f, 0.62f, 0}}};
  std::vector<Sphere> spheres = {{{{0, 1.4f, 0, 1.4f}}, {{0.82f, 0.85f, 0.9f, 1}}}};
  float angle = 0.25f, radius = 1.0f;
  for (int i = 0; i < 22; i++) {
    cl_float4 ball = {{-3 * std::cos(angle), radius, -3 * std::sin(angle), radius}};
    spheres.push_back({ball, paints[i % 5]});
    angle += 0.68f * radius;
    radius *= 0.895f;
  }
  return spheres;
}

// A GPU if there is one, or else any device.
static cl::Device choose_device() {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  const cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL};
  for (cl_device_type type : types)
    for (const cl::Platform &platform : platforms) {
      std::vector<cl::Device> devices;
      platform.getDevices(type, &devices);
      if (!devices.empty())
        return devices.front();
    }
  throw std::runtime_error("there is no OpenCL device; run this under `sluice run`");
}

static cl::Program build_file(const cl::Context &context, const std::string &path) {
  std::ifstream file(path);
  if (!file)
    throw std::runtime_error("cannot read `" + path + "`");
  cl::Program program(context, std::string(std::istreambuf_iterator<char>(file), {}));
  try {
    program.build("-cl-std=CL2.0");
  } catch (const cl::BuildError &error) {
    throw std::runtime_error("cannot build `" + path + "`:\n" + error.getBuildLog().at(0).second);
  }
  return program;
}

// For each pixel, the sum of its samples' light, then the number of its rays.
static std::vector<cl_float4> render(int width, int height) {
  cl::Device device = choose_device();
  cl::Context context(device);
  cl::CommandQueue queue(context, device);
  // Kernels enqueue their children here.
  auto device_queue = cl::DeviceCommandQueue::makeDefault(context, device);
  cl::KernelFunctor<cl::Buffer, cl_int, cl::Buffer, cl_int2, cl_float2, cl::Buffer> kernel(
      build_file(context, "raytracer.cl"), "render");

  std::vector<Sphere> spheres = make_scene();
  std::vector<cl_float4> pixels(width * height);
  cl_int refused = 0;
  cl::Buffer device_spheres(queue, spheres.begin(), spheres.end(), true);
  cl::Buffer device_pixels(queue, pixels.begin(), pixels.end(), false);
  cl::Buffer device_refused(queue, &refused, &refused + 1, false);

  // Sluice would take the whole picture at once. Other drivers refuse the children that do not fit
  // the device queue, so each launch is a band of rows, with 256 bytes of the queue for each ray.
  int band = std::max<int>(1, device_queue.getInfo<CL_QUEUE_SIZE>() / 256 / width);
  for (cl_float2 sample : SAMPLES)
    for (int top = 0; top < height; top += band) {
      cl::NDRange offset(0, top), range(width, std::min(band, height - top));
      kernel(cl::EnqueueArgs(queue, offset, range, cl::NullRange), device_spheres, spheres.size(),
             device_pixels, {{width, height}}, sample, device_refused);
    }

  // A launch is complete only when all its descendants are, so these copies see every reflection.
  cl::copy(queue, device_pixels, pixels.begin(), pixels.end());
  cl::copy(queue, device_refused, &refused, &refused + 1);
  if (refused)
    throw std::runtime_error("the device refused " + std::to_string(refused) + " children");
  return pixels;
}

static void write_png(const std::vector<cl_float4> &pixels, int width, int height) {
  std::vector<png_byte> bytes;
  for (const cl_float4 &pixel : pixels)
    for (int channel = 0; channel < 3; channel++) {
      float exposed = 1 - std::exp(-1.5f * pixel.s[channel] / std::size(SAMPLES));
      bytes.push_back(std::lround(255 * std::pow(exposed, 0.6f)));
    }
  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  png.width = width;
  png.height = height;
  png.format = PNG_FORMAT_RGB;
  if (!png_image_write_to_file(&png, "raytracer.png", 0, bytes.data(), 0, nullptr))
    throw std::runtime_error(std::string("cannot write `raytracer.png`: ") + png.message);
}

int main(int argc, char **argv) {
  try {
    long width = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1280, height = width / 2;
    if (width < 16 || width > 8192)
      throw std::runtime_error("the width must be a number from 16 to 8192");
    std::vector<cl_float4> pixels = render(width, height);
    write_png(pixels, width, height);

    long reflections = 0;
    for (const cl_float4 &pixel : pixels)
      reflections += std::lround(pixel.s[3]) - std::size(SAMPLES);
    std::cout << "wrote raytracer.png: " << reflections << " reflections\n";
    return EXIT_SUCCESS;
  } catch (const cl::Error &error) {
    std::cerr << error.what() << ": OpenCL error " << error.err() << '\n';
  } catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
  }
  return EXIT_FAILURE;
}

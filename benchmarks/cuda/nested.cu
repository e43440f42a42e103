// Four of the workloads in `benchmarks/nested`, written for CUDA Dynamic Parallelism, which is the
// peer for nested kernels on NVIDIA's GPUs. Each has the inputs and the launch sizes of the OpenCL
// C file of its name, and must give the digest on that file's first line.
//
// From the project's root, with the CUDA toolkit:
//
//   nvcc -O3 -arch=native -rdc=true benchmarks/cuda/nested.cu -lcudadevrt -o target/cuda-nested
//   target/cuda-nested benchmarks/nested
//   sluice bench nested --device gpu
//
// As in `sluice bench`, a time is that of a launch and the wait for it: the median of several runs,
// after one that is not timed.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

// Each buffer has this many four-byte values.
constexpr size_t VALUES = 1 << 24;
constexpr int TIMED_RUNS = 7;
// CUDA refuses launches beyond this many pending ones, and `fan_out` has 57,344.
constexpr size_t PENDING_LAUNCHES = 70000;

// A tail launch starts when its parent has ended, as `CLK_ENQUEUE_FLAGS_WAIT_KERNEL` asks.
__global__ void chain(int *out, int n) {
  out[n] = n ? out[n - 1] + 1 : 1;
  if (n < 1999)
    chain<<<1, 1, 0, cudaStreamTailLaunch>>>(out, n + 1);
}

__global__ void leaf(const float *a, int *out, int i) { out[i] += 1 + (int)(a[i] * 64); }

// A fire-and-forget launch waits for nothing, like one with `CLK_ENQUEUE_FLAGS_NO_WAIT`.
__global__ void fan_out(const float *a, int *out) {
  leaf<<<1, 1, 0, cudaStreamFireAndForget>>>(a, out, blockIdx.x * blockDim.x + threadIdx.x);
}

__global__ void tree(int *out, int parent) {
  int node = 2 * parent + threadIdx.x;
  out[node] += 1;
  if (node < 32768)
    tree<<<1, 2, 0, cudaStreamFireAndForget>>>(out, node);
}

__global__ void long_row(int *cells, int row) { cells[threadIdx.x] = (row ^ threadIdx.x) & 15; }

__global__ void uneven_rows(const float *a, const float *b, int *out) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  int width = a[row] < 0.125f ? 64 + (int)(b[row] * 512) : (int)(b[row] * 16);
  int *cells = out + row * 1024;
  if (width >= 64) {
    long_row<<<1, width, 0, cudaStreamFireAndForget>>>(cells, row);
    return;
  }
  for (int i = 0; i < width; i++)
    cells[i] = (row ^ i) & 15;
}

[[noreturn]] static void stop(const std::string &message) {
  fprintf(stderr, "%s\n", message.c_str());
  exit(EXIT_FAILURE);
}

static void check(cudaError_t error) {
  if (error != cudaSuccess)
    stop(std::string("CUDA failed: ") + cudaGetErrorString(error));
}

// The floats in [0, 1) that `sluice bench` makes from this seed, on the device.
static float *random_floats(unsigned long long state) {
  std::vector<float> values(VALUES);
  for (float &value : values) {
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    value = (float)(state >> 40) / (1 << 24);
  }
  float *on_device = nullptr;
  check(cudaMalloc(&on_device, VALUES * sizeof(float)));
  check(cudaMemcpy(on_device, values.data(), VALUES * sizeof(float), cudaMemcpyHostToDevice));
  return on_device;
}

static long long digest_of(const int *out) {
  std::vector<int> values(VALUES);
  check(cudaMemcpy(values.data(), out, VALUES * sizeof(int), cudaMemcpyDeviceToHost));
  long long digest = 0;
  for (size_t i = 0; i < VALUES; i++)
    digest += values[i] * (long long)(i % 251 + 1);
  return digest;
}

static long long expected_digest(const std::string &path) {
  const std::string key = " expect ";
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  size_t at = line.find(key);
  if (at == std::string::npos)
    stop("cannot read a digest from the first line of `" + path + "`");
  return std::stoll(line.substr(at + key.size()));
}

template <class Launch>
static void measure(const std::string &folder, const std::string &name, int *out, Launch launch) {
  long long expected = expected_digest(folder + "/" + name + ".cl");
  std::vector<double> times;
  for (int run = 0; run <= TIMED_RUNS; run++) {
    check(cudaMemset(out, 0, VALUES * sizeof(int)));
    check(cudaDeviceSynchronize());
    auto start = std::chrono::steady_clock::now();
    launch();
    check(cudaDeviceSynchronize());
    std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    check(cudaGetLastError());
    if (run > 0)
      times.push_back(time.count());
  }
  if (digest_of(out) != expected)
    stop("`" + name + "` gave a wrong result");
  std::sort(times.begin(), times.end());
  printf("%-12s %10.1f µs\n", name.c_str(), times[times.size() / 2]);
}

int main(int argc, char **argv) {
  if (argc != 2)
    stop("usage: cuda-nested FOLDER, which holds the workloads' OpenCL C files");
  const std::string folder = argv[1];
  check(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, PENDING_LAUNCHES));
  const float *a = random_floats(1), *b = random_floats(2);
  int *out = nullptr;
  check(cudaMalloc(&out, VALUES * sizeof(int)));
  measure(folder, "chain", out, [&] { chain<<<1, 1>>>(out, 0); });
  measure(folder, "fan_out", out, [&] { fan_out<<<224, 256>>>(a, out); });
  measure(folder, "tree", out, [&] { tree<<<1, 2>>>(out, 1); });
  measure(folder, "uneven_rows", out, [&] { uneven_rows<<<128, 128>>>(a, b, out); });
}

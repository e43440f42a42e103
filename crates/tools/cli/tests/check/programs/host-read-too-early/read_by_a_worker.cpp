// The standard library's future waits by a system call of its own.
// error[host-read-too-early]: is read
// needs: dispatch
#include "common.h"
#include <future>
#include <vector>

int main() {
  std::vector<int> results(4096);
  std::promise<void> enqueued;
  auto worker = std::async(std::launch::async, [&, ready = enqueued.get_future()] {
    const int *data = results.data();
    ready.wait();
    return data[2000];
    // ^ read here
  });
  start();
  READ(queue, new_buffer(16384), results.data(), 16384, NULL, NULL);
  enqueued.set_value();
  worker.get();
  return done();
}

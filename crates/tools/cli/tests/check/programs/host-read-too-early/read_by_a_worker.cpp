// A faulty program, to test `sluice check`. Another thread uses the target of a non-blocking read
// too early. It waits on a future, which makes a system call of its own and not the C library's.
//
// From the included helpers: `start` makes a context and the in-order `queue`, and `done` finishes
// it. `READ` enqueues without blocking, and its last two arguments are an event to wait for and one
// to return.
//
// For the test runner: `error` is the expected report; `^` marks the line above as a place that is
// reported; `needs: dispatch` asks for Linux's syscall user dispatch.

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

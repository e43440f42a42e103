// error[host-memory-reused]: is freed
#include "common.h"
#include <vector>

int main() {
  start();
  std::vector<int> data(100, 1);
  WRITE(queue, new_buffer(400), data.data(), 400, NULL, NULL);
  data.resize(1000);
  // ^ freed here
  return done();
}

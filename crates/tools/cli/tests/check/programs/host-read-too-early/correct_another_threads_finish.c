#include "common.h"

static void *finish(void *unused) {
  CL(clFinish(queue));
  return NULL;
}

int main(void) {
  start();
  int result[2];
  READ(queue, new_buffer(8), result, 8, NULL, NULL);
  pthread_join(spawn(finish, NULL), NULL);
  REQUIRE(result[1] == 0x07070707);
  return done();
}

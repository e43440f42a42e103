// A test application with two ICD loaders, whose paths are its arguments. It calls the function
// `start` of each, which lists the platforms, unloads them, and does all that again.
#include "host.h"
#include <dlfcn.h>

int main(int count, char **arguments) {
  for (int round = 0; round < 2; round++) {
    void *loaders[] = {dlopen(arguments[1], RTLD_NOW), dlopen(arguments[2], RTLD_NOW)};
    for (int i = 0; i < 2; i++)
      ((void (*)(void))dlsym(loaders[i], "start"))();
    for (int i = 0; i < 2; i++)
      REQUIRE(dlclose(loaders[i]) == 0);
  }
}

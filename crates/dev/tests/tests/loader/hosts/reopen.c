// A test application that unloads OpenCL with work pending, three times over, and must still get
// each callback. Its arguments are the paths of a plug-in, which is linked with the ICD loader, and
// of the driver.
#include "host.h"
#include <dlfcn.h>
#include <semaphore.h>

static sem_t called;

static void note(cl_event event, cl_int status, void *unused) {
  CL(status);
  sem_post(&called);
}

int main(int count, char **arguments) {
  sem_init(&called, 0, 0);
  for (int round = 0; round < 3; round++) {
    void *plug_in = dlopen(arguments[1], RTLD_NOW);
    REQUIRE(plug_in != NULL);
    ((void (*)(void (*)(cl_event, cl_int, void *)))dlsym(plug_in, "start"))(note);
    REQUIRE(dlclose(plug_in) == 0);

    // Some loaders close their drivers, and others leave them open.
    void *driver = dlopen(arguments[2], RTLD_NOW);
    REQUIRE(driver != NULL && dlclose(driver) == 0);
    dlclose(driver);
    sem_wait(&called);
    puts("called back");
  }
}

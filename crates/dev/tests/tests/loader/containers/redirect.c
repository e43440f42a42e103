// A library for `LD_PRELOAD` that imitates a container. It redirects the paths of the files that
// give a process's limits on processors and memory to made-up ones under $CONTAINER_ROOT.
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *redirected(const char *path, char *room) {
  static const char *const starts[] = {"/sys/fs/cgroup", "/proc/self/cgroup", "/proc/meminfo"};
  for (size_t i = 0; path && i < sizeof starts / sizeof *starts; i++)
    if (strncmp(path, starts[i], strlen(starts[i])) == 0) {
      snprintf(room, PATH_MAX, "%s%s", getenv("CONTAINER_ROOT"), path);
      return room;
    }
  return path;
}

int open64(const char *path, int flags, int mode) {
  char room[PATH_MAX];
  return (int)syscall(SYS_openat, AT_FDCWD, redirected(path, room), flags, mode);
}

int statx(int folder, const char *path, int flags, unsigned mask, void *result) {
  char room[PATH_MAX];
  return (int)syscall(SYS_statx, folder, redirected(path, room), flags, mask, result);
}

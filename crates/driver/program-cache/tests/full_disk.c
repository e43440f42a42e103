// Loaded with LD_PRELOAD, this makes the disk seem full after two bytes of each file that the cache
// of compiled programs tries to add. The cache writes those under names that end in ".part".

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *bytes, size_t size) {
  char link[64];
  char path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, ".part"))
    return syscall(SYS_write, file, bytes, size);
  if (lseek(file, 0, SEEK_CUR) == 0)
    return syscall(SYS_write, file, bytes, size < 2 ? size : 2);
  errno = ENOSPC;
  return -1;
}

// Preloaded, it makes every file system seem to be NFS.
#include <linux/magic.h>
#include <sys/vfs.h>

int statfs(const char *path, struct statfs *facts) {
  *facts = (struct statfs){.f_type = NFS_SUPER_MAGIC};
  return 0;
}

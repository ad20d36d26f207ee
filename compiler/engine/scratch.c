/* A run holds a lock on its folder, which the kernel lets go however the run ends. So a folder that can be locked is
 * abandoned. */
#include "engine/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PREFIX ".ingot-compile-"
#define TEMPLATE PREFIX "XXXXXX"

enum {
  ATTEMPTS = 16,
  ABANDONED_SECONDS = 24 * 60 * 60 /* on a file system without locks */
};

const char *ingot_temporary_folder(void) {
  const char *folder = getenv("TMPDIR");
  return folder && *folder == '/' ? folder : "/tmp";
}

static int open_folder(int parent, const char *name) {
  return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void remove_folder_at(int parent, const char *name) {
  int descriptor = open_folder(parent, name);
  DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
  for (const struct dirent *item; folder && (item = readdir(folder));)
    unlinkat(descriptor, item->d_name, 0);
  if (folder)
    closedir(folder);
  else if (descriptor >= 0)
    close(descriptor);
  unlinkat(parent, name, AT_REMOVEDIR);
}

void ingot_remove_folder(const char *path) {
  remove_folder_at(AT_FDCWD, path);
}

static bool is_abandoned(int folder) {
  struct stat status;
  if (fstat(folder, &status) || status.st_uid != geteuid()) return false;
  return !flock(folder, LOCK_EX | LOCK_NB) ||
         (errno != EWOULDBLOCK && time(NULL) - status.st_mtime > ABANDONED_SECONDS);
}

static void remove_abandoned(const char *path) {
  DIR *parent = opendir(path);
  if (!parent) return;
  for (const struct dirent *item; (item = readdir(parent));) {
    if (strlen(item->d_name) != strlen(TEMPLATE) || strncmp(item->d_name, PREFIX, strlen(PREFIX)) != 0) continue;
    int folder = open_folder(dirfd(parent), item->d_name);
    if (folder < 0) continue;
    if (is_abandoned(folder)) remove_folder_at(dirfd(parent), item->d_name);
    close(folder);
  }
  closedir(parent);
}

/* Until a new folder is locked, another run may take it for abandoned. Then it takes another attempt. */
bool ingot_scratch_open(Scratch *scratch, Context *context, const char *parent) {
  remove_abandoned(parent);
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    const char *path = mkdtemp(ingot_format(context, "%s/" TEMPLATE, parent));
    if (!path) return false;
    int lock = open_folder(AT_FDCWD, path);
    if (lock >= 0 && (!flock(lock, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK) && !access(path, F_OK)) {
      *scratch = (Scratch){path, lock};
      return true;
    }
    int cause = errno;
    if (lock >= 0) close(lock);
    rmdir(path);
    errno = cause;
  }
  return false;
}

void ingot_scratch_close(Scratch *scratch) {
  ingot_remove_folder(scratch->path);
  close(scratch->lock);
}

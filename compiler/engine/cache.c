/* The cache of the native engine. An entry is a shared library with a checksum appended, which the loader ignores.
 * Entries come by rename and go by unlink, so no run sees half of one, and one that is loaded outlives its name. */
#include "engine/cache.h"

#include "base/path.h"
#include "engine/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <xxhash.h>

enum { CACHE_BYTES = 256 << 20, BLOCK_BYTES = 4096 };

static bool is_private(const struct stat *status) {
  return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* Whether only the user and root can replace what the user keeps in a folder. A group with the user's own number is
 * by custom the user's alone. */
static bool is_guarded(const char *folder) {
  struct stat status;
  if (lstat(folder, &status) || !S_ISDIR(status.st_mode) || (status.st_uid && status.st_uid != geteuid())) return false;
  bool own_group = status.st_gid == getegid() && status.st_gid == geteuid();
  return status.st_mode & S_ISVTX || !(status.st_mode & (own_group ? S_IWOTH : S_IWGRP | S_IWOTH));
}

/* Follows the links of an absolute path. NULL unless the folder and all those above it are guarded. */
static const char *resolve_guarded(Context *context, const char *path) {
  char resolved[PATH_MAX];
  if (!realpath(path, resolved)) return NULL;
  const char *folder = ingot_format(context, "%s", resolved);
  for (char *slash; (slash = strrchr(resolved, '/')); *slash = 0)
    if (!is_guarded(resolved)) return NULL;
  return is_guarded("/") ? folder : NULL;
}

/* Nothing is made in a folder that is not guarded, so root leaves nothing in another user's home. */
static const char *make_guarded(Context *context, const char *path) {
  const char *folder = "/";
  for (path += strspn(path, "/"); folder && *path; path += strspn(path, "/")) {
    size_t length = strcspn(path, "/");
    const char *next = ingot_format(context, "%s/%.*s", folder, (int)length, path);
    mkdir(next, 0700);
    folder = resolve_guarded(context, next);
    path += length;
  }
  return folder;
}

static bool forbids_code(const char *folder) {
#ifdef ST_NOEXEC
  struct statvfs volume;
  return !statvfs(folder, &volume) && volume.f_flag & ST_NOEXEC;
#else
  (void)folder;
  return false;
#endif
}

const char *ingot_cache_folder(Context *context) {
  const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
  if (!base || *base != '/') base = home && *home == '/' ? ingot_format(context, "%s/.cache", home) : NULL;
  base = base ? make_guarded(context, base) : NULL;
  if (!base) return NULL;
  const char *parent = ingot_format(context, "%s/ingot", base), *folder = ingot_format(context, "%s/native", parent);
  mkdir(parent, 0700);
  if (!is_guarded(parent)) return NULL;
  mkdir(folder, 0700);
  struct stat status;
  return !lstat(folder, &status) && S_ISDIR(status.st_mode) && is_private(&status) && !forbids_code(folder) ? folder
                                                                                                            : NULL;
}

/* Of an entry's name, which ends `path`, and of the first `size` bytes of its file. */
static bool checksum(const char *path, int file, off_t size, XXH64_hash_t *sum) {
  const char *name = ingot_file_name(path);
  *sum = XXH3_64bits(name, strlen(name));
  char bytes[4 * BLOCK_BYTES];
  for (off_t done = 0; done < size; done += (off_t)sizeof bytes) {
    size_t count = (size_t)ingot_min(size - done, sizeof bytes);
    if (pread(file, bytes, count, done) != (ssize_t)count) return false;
    *sum = XXH3_64bits_withSeed(bytes, count, *sum);
  }
  return true;
}

bool ingot_cache_holds(const char *path) {
  int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return false;
  struct stat status;
  XXH64_hash_t sum = 0, seal = 0;
  off_t size = !fstat(file, &status) && S_ISREG(status.st_mode) && is_private(&status) ? status.st_size : 0;
  size -= (off_t)sizeof seal;
  bool whole = size > 0 && pread(file, &seal, sizeof seal, size) == sizeof seal && checksum(path, file, size, &sum) &&
               sum == seal;
  if (whole) futimens(file, NULL);
  close(file);
  return whole;
}

typedef struct {
  const char *name;
  struct timespec used;
  int64_t bytes;
} Cached;

typedef struct {
  Context context;
  DIR *folder;
  const char *kept; /* the name of the entry that has just come */
} Trimming;

static int newest_first(const void *a, const void *b) {
  const struct timespec *left = &((const Cached *)a)->used, *right = &((const Cached *)b)->used;
  if (left->tv_sec != right->tv_sec) return left->tv_sec < right->tv_sec ? 1 : -1;
  return (left->tv_nsec < right->tv_nsec) - (left->tv_nsec > right->tv_nsec);
}

static void drop_oldest(void *argument) {
  Trimming *trimming = argument;
  LIST(Cached) others = {0};
  int64_t total = 0;
  for (const struct dirent *item; (item = readdir(trimming->folder));) {
    struct stat status;
    if (fstatat(dirfd(trimming->folder), item->d_name, &status, AT_SYMLINK_NOFOLLOW) || S_ISDIR(status.st_mode))
      continue;
    int64_t bytes = ingot_round_up(ingot_min(ingot_max(status.st_size, 1), CACHE_BYTES), BLOCK_BYTES);
    total += bytes;
    if (strcmp(item->d_name, trimming->kept) != 0)
      PUSH(&trimming->context, others,
           (Cached){ingot_format(&trimming->context, "%s", item->d_name), status.st_mtim, bytes});
  }
  if (others.count) qsort(others.items, (size_t)others.count, sizeof *others.items, newest_first);
  for (int i = others.count - 1; i >= 0 && total > CACHE_BYTES; i--) {
    unlinkat(dirfd(trimming->folder), others.items[i].name, 0);
    total -= others.items[i].bytes;
  }
}

static void trim(const char *folder, const char *kept) {
  Trimming trimming = {.folder = opendir(folder), .kept = kept};
  if (!trimming.folder) return;
  ingot_try(&trimming.context, drop_oldest, &trimming);
  ingot_context_free(&trimming.context);
  closedir(trimming.folder);
}

static bool seal(const char *file, const char *path) {
  int descriptor = open(file, O_RDWR | O_APPEND | O_CLOEXEC);
  if (descriptor < 0) return false;
  XXH64_hash_t sum;
  bool sealed = checksum(path, descriptor, lseek(descriptor, 0, SEEK_END), &sum) &&
                write(descriptor, &sum, sizeof sum) == sizeof sum && !fchmod(descriptor, 0700);
  return !close(descriptor) && sealed;
}

void ingot_cache_add(const char *folder, const char *file, const char *path) {
  if (!seal(file, path)) return;
  if (rename(file, path) && errno == EISDIR) {
    ingot_remove_folder(path);
    rename(file, path);
  }
  trim(folder, ingot_file_name(path));
}

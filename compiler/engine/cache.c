/* The cache of the native engine. An entry is a shared library with its checksum appended, which the loader ignores. */
#include "engine/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

static const int64_t CACHE_BYTES = INT64_C(256) << 20;

/* A build folder of this age was left by a run that was killed. */
static const time_t ABANDONED_SECONDS = (time_t)24 * 60 * 60;

const char *ingot_cache_folder(Context *context) {
  const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
  if (!base || *base != '/') base = home && *home ? ingot_format(context, "%s/.cache", home) : NULL;
  if (!base) return NULL;
  char *folder = ingot_format(context, "%s/ingot/native", base);
  for (char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    mkdir(folder, 0700);
    *slash = '/';
  }
  mkdir(folder, 0700);
  struct stat status;
  bool private =
      !lstat(folder, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & 022);
  return private ? folder : NULL;
}

/* The checksum of all but a file's last `except` bytes, which go to `last`. */
static bool checksum(int file, size_t except, XXH64_hash_t *sum, void *last) {
  struct stat status;
  if (fstat(file, &status) || (size_t)status.st_size <= except) return false;
  size_t size = (size_t)status.st_size;
  const char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (bytes == MAP_FAILED) return false;
  *sum = XXH3_64bits(bytes, size - except);
  if (except) memcpy(last, bytes + size - except, except);
  munmap((void *)bytes, size);
  return true;
}

bool ingot_cache_holds(const char *path) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  XXH64_hash_t sum = 0, seal = 0;
  bool whole = checksum(file, sizeof seal, &sum, &seal) && sum == seal;
  if (whole) futimens(file, NULL);
  close(file);
  return whole;
}

void ingot_remove_folder(const char *path) {
  DIR *folder = opendir(path);
  if (!folder) return;
  for (struct dirent *entry; (entry = readdir(folder));)
    unlinkat(dirfd(folder), entry->d_name, 0);
  closedir(folder);
  rmdir(path);
}

typedef struct {
  const char *path;
  time_t used;
  int64_t bytes;
} Cached;

static int newest_first(const void *a, const void *b) {
  const Cached *left = a, *right = b;
  return (left->used < right->used) - (left->used > right->used);
}

static void trim(Context *context, const char *folder, const char *kept) {
  struct dirent **names;
  int count = scandir(folder, &names, NULL, NULL);
  if (count < 0) return;
  Cached *entries = calloc((size_t)count + 1, sizeof *entries);
  int listed = 0;
  for (int i = 0; entries && i < count; i++) {
    const char *path = ingot_format(context, "%s/%s", folder, names[i]->d_name);
    struct stat status;
    if (names[i]->d_name[0] == '.' || lstat(path, &status)) continue;
    if (S_ISREG(status.st_mode)) entries[listed++] = (Cached){path, status.st_mtime, status.st_size};
    if (S_ISDIR(status.st_mode) && time(NULL) - status.st_mtime > ABANDONED_SECONDS) ingot_remove_folder(path);
  }
  if (listed) qsort(entries, (size_t)listed, sizeof *entries, newest_first);
  int64_t total = 0;
  for (int i = 0; i < listed; i++) {
    total += entries[i].bytes;
    if (total > CACHE_BYTES && strcmp(entries[i].path, kept) != 0) unlink(entries[i].path);
  }
  for (int i = 0; i < count; i++)
    free(names[i]);
  free(names);
  free(entries);
}

bool ingot_cache_add(Context *context, const char *folder, const char *file, const char *path) {
  int descriptor = open(file, O_RDWR | O_APPEND | O_CLOEXEC);
  if (descriptor < 0) return false;
  XXH64_hash_t sum;
  bool sealed = checksum(descriptor, 0, &sum, NULL) && write(descriptor, &sum, sizeof sum) == sizeof sum;
  if (close(descriptor) || !sealed || rename(file, path)) return false;
  trim(context, folder, path);
  return true;
}

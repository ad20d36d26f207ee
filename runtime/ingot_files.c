/* The runtime's file access, on bare descriptors because stdio allocates. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifndef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#endif
#if defined(_MSC_VER) && !defined(_CRT_SECURE_NO_WARNINGS)
#define _CRT_SECURE_NO_WARNINGS
#endif
#include "ingot_internal.h"

#ifndef INGOT_NO_FILES
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { LARGEST_TRANSFER = 1 << 30 };

#ifdef _WIN32
#include <io.h>
#include <process.h>
#include <windows.h>

typedef struct _stati64 FileStatus;
#define path_status _stati64
#define close_file _close
#define sync_file _commit
#define process_id _getpid
#define is_writable(path) (!_access(path, 2))

static int open_file(const char *path, int flags) {
  return _open(path, flags | _O_BINARY | _O_NOINHERIT, _S_IREAD | _S_IWRITE);
}

static ptrdiff_t read_at(int descriptor, uint64_t offset, void *bytes, size_t count) {
  return _lseeki64(descriptor, (__int64)offset, SEEK_SET) < 0 ? -1 : _read(descriptor, bytes, (unsigned)count);
}

static ptrdiff_t write_some(int descriptor, const void *bytes, size_t count) {
  return _write(descriptor, bytes, (unsigned)count);
}

static bool follow_links(const char *path, char *resolved) {
  return _fullpath(resolved, path, INGOT_PATH_BYTES) != NULL;
}

static int64_t file_size(int descriptor) {
  return _filelengthi64(descriptor);
}

static void keep_permissions(int descriptor, const FileStatus *old) {
  (void)descriptor, (void)old;
}

static int replace(ingot_draft *draft) {
  DWORD flags = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
  return MoveFileExA(draft->temporary, draft->destination, flags) ? 0 : EACCES;
}
#else
#include <stdlib.h>
#include <unistd.h>

typedef struct stat FileStatus;
#define path_status stat
#define close_file close
#define sync_file fsync
#define process_id getpid
#define is_writable(path) (!access(path, W_OK))
#define write_some write

static int open_file(const char *path, int flags) {
  return open(path, flags | O_CLOEXEC, 0666);
}

static ptrdiff_t read_at(int descriptor, uint64_t offset, void *bytes, size_t count) {
  return pread(descriptor, bytes, count, (off_t)offset);
}

static bool follow_links(const char *path, char *resolved) {
  return realpath(path, resolved) != NULL;
}

static int64_t file_size(int descriptor) {
  return lseek(descriptor, 0, SEEK_END);
}

static void keep_permissions(int descriptor, const FileStatus *old) {
  fchmod(descriptor, old->st_mode & 0777);
}

/* Returns an errno. A rename outlasts a power cut once its folder is synced, which some file systems refuse. */
static int replace(ingot_draft *draft) {
  if (rename(draft->temporary, draft->destination)) return errno;
  char *slash = strrchr(draft->temporary, '/');
  if (slash) slash[1] = 0;
  int folder = open_file(slash ? draft->temporary : ".", O_RDONLY);
  if (folder >= 0) {
    fsync(folder);
    close(folder);
  }
  return 0;
}
#endif

/* NULL for a regular file. */
static const char *irregularity(const FileStatus *status) {
  if ((status->st_mode & S_IFMT) == S_IFREG) return NULL;
  return (status->st_mode & S_IFMT) == S_IFDIR ? "it is a folder" : "it is not a regular file";
}

static bool read_file(const ingot_source *source, uint64_t offset, void *bytes, size_t count) {
  for (size_t done = 0; done < count;) {
    ptrdiff_t got = read_at(source->descriptor, offset + done, (char *)bytes + done, count - done);
    if (got > 0)
      done += (size_t)got;
    else if (!got || errno != EINTR)
      return false;
  }
  return true;
}

ingot_status ingot_find_weights(const char *path, char *found, ingot_error *error) {
  static const char *const names[] = {"model.safetensors", "model.safetensors.index.json"};
  FileStatus status;
  bool is_folder = !path_status(path, &status) && (status.st_mode & S_IFMT) == S_IFDIR;
  for (int i = 0; i < 2; i++) {
    ingot_text text = ingot_text_in(found, INGOT_PATH_BYTES);
    ingot_text_append(&text, path);
    if (is_folder && path[text.length - 1] != '/') ingot_text_add(&text, '/');
    if (is_folder) ingot_text_append(&text, names[i]);
    if (!ingot_text_fits(&text))
      return ingot_refuse(error, INGOT_ERROR_FILE, path, "cannot open: %s", strerror(ENAMETOOLONG));
    if (!is_folder || !path_status(found, &status)) return INGOT_OK;
  }
  return ingot_refuse(error, INGOT_ERROR_FILE, path, "cannot open: it is a folder without %s or %s", names[0],
                      names[1]);
}

ingot_status ingot_source_open(ingot_source *source, const char *path, ingot_error *error) {
  FileStatus status;
  const char *cause = path_status(path, &status) ? strerror(errno) : irregularity(&status);
  if (cause) return ingot_refuse(error, INGOT_ERROR_FILE, path, "cannot open: %s", cause);
  int descriptor = open_file(path, O_RDONLY);
  int64_t size = descriptor < 0 ? -1 : file_size(descriptor);
  if (size < 0) {
    cause = strerror(errno);
    if (descriptor >= 0) close_file(descriptor);
    return ingot_refuse(error, INGOT_ERROR_FILE, path, "cannot open: %s", cause);
  }
  *source = (ingot_source){.name = path, .size = (uint64_t)size, .read = read_file, .descriptor = descriptor};
  return INGOT_OK;
}

void ingot_source_close(ingot_source *source) {
  close_file(source->descriptor);
}

static ingot_status refuse_writing(const char *path, const char *cause, ingot_error *error) {
  return ingot_refuse(error, INGOT_ERROR_FILE, path, "cannot write: %s", cause);
}

/* The temporary file is beside its destination, so that renaming moves no data. Returns an errno. */
static int create_temporary(ingot_draft *draft) {
  size_t folder = strlen(draft->destination);
  while (folder && !strchr("/\\", draft->destination[folder - 1]))
    folder--;
  for (unsigned attempt = 0; attempt < 10000; attempt++) {
    int length = snprintf(draft->temporary, sizeof draft->temporary, "%.*s.ingot-%ld-%u.tmp", (int)folder,
                          draft->destination, (long)process_id(), attempt);
    if (length >= (int)sizeof draft->temporary) return ENAMETOOLONG;
    draft->descriptor = open_file(draft->temporary, O_WRONLY | O_CREAT | O_EXCL);
    if (draft->descriptor >= 0) return 0;
    if (errno != EEXIST) break;
  }
  return errno;
}

ingot_status ingot_draft_open(ingot_draft *draft, const char *path, ingot_error *error) {
  draft->path = path;
  draft->failure = 0;
  FileStatus old;
  bool exists = !path_status(path, &old);
  if (!exists && (errno != ENOENT || !*path)) return refuse_writing(path, strerror(errno), error);
  if (exists && irregularity(&old)) return refuse_writing(path, irregularity(&old), error);
  if (exists && !is_writable(path)) return refuse_writing(path, strerror(errno), error);
  if (!exists || !follow_links(path, draft->destination)) {
    ingot_text text = ingot_text_in(draft->destination, sizeof draft->destination);
    ingot_text_append(&text, path);
    if (!ingot_text_fits(&text)) return refuse_writing(path, strerror(ENAMETOOLONG), error);
  }
  int failure = create_temporary(draft);
  if (failure) return refuse_writing(path, strerror(failure), error);
  if (exists) keep_permissions(draft->descriptor, &old);
  return INGOT_OK;
}

void ingot_draft_write(ingot_draft *draft, const void *bytes, size_t count) {
  for (size_t done = 0; done < count && !draft->failure;) {
    size_t part = count - done < LARGEST_TRANSFER ? count - done : LARGEST_TRANSFER;
    ptrdiff_t put = write_some(draft->descriptor, (const char *)bytes + done, part);
    if (put > 0)
      done += (size_t)put;
    else if (!put || errno != EINTR)
      draft->failure = put ? errno : ENOSPC;
  }
}

ingot_status ingot_draft_commit(ingot_draft *draft, ingot_error *error) {
  if (!draft->failure && sync_file(draft->descriptor)) draft->failure = errno;
  if (close_file(draft->descriptor) && !draft->failure) draft->failure = errno;
  if (!draft->failure) draft->failure = replace(draft);
  if (!draft->failure) return INGOT_OK;
  remove(draft->temporary);
  return refuse_writing(draft->path, strerror(draft->failure), error);
}

void ingot_draft_discard(ingot_draft *draft) {
  close_file(draft->descriptor);
  remove(draft->temporary);
}
#endif

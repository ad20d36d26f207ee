/* The kernel grants more memory than it has and kills the process later, so the limits are read beforehand. */
#include "engine/room.h"

#include "base/context.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/sysinfo.h>
#endif

/* INT64_MAX if the file is absent, or holds a word such as "max". */
static int64_t read_limit(const char *root, const char *group, const char *name) {
  char path[640], line[32];
  snprintf(path, sizeof path, "%s%s/%s", root, group, name);
  FILE *file = fopen(path, "r");
  if (!file) return INT64_MAX;
  int64_t limit = fgets(line, sizeof line, file) ? strtoll(line, NULL, 10) : 0;
  fclose(file);
  return limit > 0 ? limit : INT64_MAX;
}

/* The least limit of a group and of those above it. Shortens `group` to nothing. */
static int64_t limit_of_group(const char *root, char *group, const char *name) {
  for (int64_t limit = INT64_MAX;;) {
    limit = ingot_min(limit, read_limit(root, group, name));
    char *slash = strrchr(group, '/');
    if (!slash) return limit;
    *slash = 0;
  }
}

static int64_t limit_of_groups(void) {
  int64_t limit = INT64_MAX;
  FILE *file = fopen("/proc/self/cgroup", "r");
  if (!file) return limit;
  for (char line[512]; fgets(line, sizeof line, file);) {
    line[strcspn(line, "\n")] = 0;
    char *old = strstr(line, ":memory:");
    if (!strncmp(line, "0::", 3))
      limit = ingot_min(limit, limit_of_group("/sys/fs/cgroup", line + 3, "memory.max"));
    else if (old)
      limit =
          ingot_min(limit, limit_of_group("/sys/fs/cgroup/memory", old + strlen(":memory:"), "memory.limit_in_bytes"));
  }
  fclose(file);
  return limit;
}

int64_t ingot_memory_limit(void) {
  int64_t pages = sysconf(_SC_PHYS_PAGES);
  int64_t limit = ingot_min(pages > 0 ? pages * sysconf(_SC_PAGESIZE) : INT64_MAX, limit_of_groups());
#ifdef __linux__
  struct sysinfo machine;
  if (limit < INT64_MAX / 2 && !sysinfo(&machine)) limit += (int64_t)machine.totalswap * machine.mem_unit;
#endif
  struct rlimit own;
  if (!getrlimit(RLIMIT_AS, &own) && own.rlim_cur < (rlim_t)limit) limit = (int64_t)own.rlim_cur;
  if (!getrlimit(RLIMIT_DATA, &own) && own.rlim_cur < (rlim_t)limit) limit = (int64_t)own.rlim_cur;
  return limit;
}

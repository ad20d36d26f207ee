/* How many cores this process may use. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "ingot_runtime.h"

#ifndef INGOT_NO_THREADS
#if defined(_WIN32)
#include <windows.h>

int ingot_cores(void) {
  DWORD_PTR allowed = 0, all = 0;
  int cores = 0;
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all))
    for (; allowed; allowed &= allowed - 1)
      cores++;
  return cores ? cores : 1;
}

#else
#include <sched.h>
#include <unistd.h>

#if defined(__linux__) && !defined(INGOT_NO_FILES)
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Reads the two numbers that a file starts with. One that is absent, or is a word such as "max", is 0. */
static void read_numbers(const char *root, const char *group, const char *name, long long numbers[2]) {
  char path[640], line[64], *rest = line;
  snprintf(path, sizeof path, "%s%s/%s", root, group, name);
  FILE *file = fopen(path, "r");
  if (!file || !fgets(line, sizeof line, file)) line[0] = 0;
  if (file) fclose(file);
  numbers[0] = strtoll(line, &rest, 10);
  numbers[1] = strtoll(rest, NULL, 10);
}

/* Lowers `cores` to the quota, rounded up, of a group and of each group above it. Shortens `group` to nothing. */
static long limit_by_group(long cores, char *group, int version) {
  for (;;) {
    long long quota[2], period[2];
    if (version == 2) {
      read_numbers("/sys/fs/cgroup", group, "cpu.max", quota);
      period[0] = quota[1];
    } else {
      read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us", quota);
      read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_period_us", period);
    }
    if (quota[0] > 0 && period[0] > 0 && (quota[0] - 1) / period[0] < cores)
      cores = (long)((quota[0] - 1) / period[0] + 1);
    char *slash = strrchr(group, '/');
    if (!slash) return cores;
    *slash = 0;
  }
}

static long limit_by_quota(long cores) {
  FILE *file = fopen("/proc/self/cgroup", "r");
  if (!file) return cores;
  char line[512];
  while (fgets(line, sizeof line, file)) {
    line[strcspn(line, "\n")] = 0;
    char *group = strchr(line, '/');
    if (!group) continue;
    if (!strncmp(line, "0::", 3))
      cores = limit_by_group(cores, group, 2);
    else if (strstr(line, ":cpu,") || strstr(line, ":cpu:") || strstr(line, ",cpu:"))
      cores = limit_by_group(cores, group, 1);
  }
  fclose(file);
  return cores;
}
#else
static long limit_by_quota(long cores) {
  return cores;
}
#endif

int ingot_cores(void) {
  long cores = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
  cpu_set_t allowed;
  if (!sched_getaffinity(0, sizeof allowed, &allowed)) cores = CPU_COUNT(&allowed);
#endif
  return cores > 1 ? (int)limit_by_quota(cores) : 1;
}

#endif
#endif

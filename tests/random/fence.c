/* Fenced memory, from mmap. */
#include "fence.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t page_bytes(void) {
  return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t whole_pages(size_t bytes) {
  return (bytes + page_bytes() - 1) / page_bytes() * page_bytes();
}

void *fenced_new(size_t bytes) {
  size_t usable = whole_pages(bytes);
  char *pages = mmap(NULL, usable + page_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages + usable, page_bytes(), PROT_NONE)) abort();
  return pages + usable - bytes;
}

void fenced_free(void *memory, size_t bytes) {
  size_t usable = whole_pages(bytes);
  munmap((char *)memory + bytes - usable, usable + page_bytes());
}

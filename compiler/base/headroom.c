/* Asks the kernel for address space, and gives it back. */
#include "base/headroom.h"

#include <stdint.h>
#include <sys/mman.h>

enum { JSON_BASE_BYTES = 1 << 20, JSON_BYTES_PER_BYTE = 32 };

bool ingot_has_headroom(size_t bytes) {
  void *room = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return room != MAP_FAILED && !munmap(room, bytes);
}

bool ingot_has_headroom_for_json(size_t text_bytes) {
  return text_bytes < SIZE_MAX / 2 / JSON_BYTES_PER_BYTE &&
         ingot_has_headroom(JSON_BASE_BYTES + JSON_BYTES_PER_BYTE * text_bytes);
}

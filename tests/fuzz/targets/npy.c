/* .npy and .npz files. The input is the file, or else a header's dictionary, a newline and the elements: mutations
 * seldom keep a header's length right, so that form is given one. */
#include "harness.h"

#include <stdlib.h>
#include <string.h>

static void check_dictionary(Input input) {
  static const uint8_t start[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0};
  Input rest = input;
  size_t length = take_until(&rest, '\n').size + 1, size = sizeof start + 2 + input.size;
  uint8_t *file = malloc(size);
  REQUIRE(file);
  memcpy(file, start, sizeof start);
  file[sizeof start] = (uint8_t)length;
  file[sizeof start + 1] = (uint8_t)(length >> 8);
  memcpy(file + sizeof start + 2, input.bytes, input.size);
  check_array_file(file, size, size % 8 == 0);
  free(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  if (size && bytes[0] == '{')
    check_dictionary((Input){bytes, size});
  else if (size && bytes[0] == 'P')
    check_archive(&(Array){.name = "archive", .rows = (int64_t)size, .bytes = bytes});
  else
    check_array_file(bytes, size, false);
  return 0;
}

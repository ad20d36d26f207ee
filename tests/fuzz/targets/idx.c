/* IDX files. The input is the file, plain or gzipped; a plain one of an even size is also read through gzip. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  if (size < 2 || bytes[0] != 0x1F) {
    check_array_file(bytes, size, size % 2 == 0);
    return 0;
  }
  Array array;
  ingot_error error = {""};
  if (ingot_array_open(&array, scratch_file("array", bytes, size), &error))
    check_array(&array);
  else
    check_refusal(&error);
  ingot_array_close(&array);
  return 0;
}

/* TFLite import, and the passes after it. The input is the file. */
#include "harness.h"
#include "importer.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);

/* Moving bytes would break every offset, so most changes put a small number in the place of another. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
  if (seed % 8 == 0 || size < 4) return LLVMFuzzerMutate(bytes, size, capacity);
  uint64_t state = seed;
  for (int tries = 0; tries < 100; tries++) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    uint8_t *word = bytes + (state >> 33) % (size / 4) * 4;
    if (word[2] != word[3] || word[1] != word[2]) continue;
    word[0] = (uint8_t)(state >> 20 & 1 ? word[0] + (state >> 21) % 5 - 2 : (state >> 21) % (seed % 3 ? 6 : 160));
    if (seed % 16 == 1) word[0] = word[1] = word[2] = word[3] = UINT8_MAX;
    break;
  }
  return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  check_script(scratch_file("model.tflite", bytes, size), size / 4);
  return 0;
}

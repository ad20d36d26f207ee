/* Low-rank adapters: starting one afresh, and adding it to its weight. */
#include "ingot_internal.h"

ingot_adapted ingot_find_adapted(ingot_table table, const ingot_adapter *adapter) {
  ingot_adapted found = {ingot_find_tensor(table, adapter->weight), ingot_find_tensor(table, adapter->down),
                         ingot_find_tensor(table, adapter->up), adapter->scale};
  bool fits = found.weight && found.down && found.up && found.weight->rank >= 2 && found.down->rank == 2 &&
              found.up->rank == 2 && found.up->shape[0] == found.weight->shape[0] &&
              found.up->shape[1] == found.down->shape[0] &&
              found.up->shape[0] * found.down->shape[1] == ingot_tensor_size(found.weight);
  if (!fits) found.weight = NULL;
  return found;
}

ingot_status ingot_check_adapters(const char *place, const ingot_section *sections, int count,
                                  const ingot_adapter *adapters, int adapter_count, ingot_error *error) {
  for (int i = 0; i < adapter_count; i++)
    if (count < 1 || !ingot_find_adapted(sections->table, &adapters[i]).weight)
      return ingot_refuse(error, INGOT_ERROR_ARGUMENT, place, "the adapter of '%s' does not fit the model",
                          adapters[i].weight);
  return INGOT_OK;
}

static uint64_t next_random(uint64_t *state) {
  uint64_t bits = *state += 0x9E3779B97F4A7C15u;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
  return bits ^ bits >> 31;
}

/* By Newton's method, so that a freestanding build needs no libm. */
static float inverse_root(size_t number) {
  float root = (float)number;
  for (int i = 0; i < 40; i++)
    root = 0.5f * (root + (float)number / root);
  return 1 / root;
}

void ingot_adapter_start(const ingot_adapted *adapted, void *memory, uint32_t seed) {
  uint64_t state = seed;
  for (const char *letter = adapted->down->name; *letter; letter++)
    state = next_random(&state) + (unsigned char)*letter;
  const float bound = inverse_root(adapted->down->shape[1]), zero = 0;
  for (size_t i = 0, count = ingot_tensor_size(adapted->down); i < count; i++) {
    float value = bound * ((float)(uint32_t)(next_random(&state) >> 40) / (1 << 23) - 1);
    ingot_tensor_write_part(adapted->down, memory, i, 1, &value);
  }
  for (size_t i = 0, count = ingot_tensor_size(adapted->up); i < count; i++)
    ingot_tensor_write_part(adapted->up, memory, i, 1, &zero);
}

void ingot_adapter_merge(const ingot_adapted *adapted, const void *memory, size_t first, size_t count, float *values) {
  enum { PIECE = 64 };
  const size_t rank = adapted->down->shape[0], columns = adapted->down->shape[1];
  for (size_t done = 0, length; done < count; done += length) {
    size_t row = (first + done) / columns, column = (first + done) % columns;
    length = count - done < PIECE ? count - done : PIECE;
    if (length > columns - column) length = columns - column;
    float sums[PIECE] = {0}, down[PIECE], up;
    for (size_t k = 0; k < rank; k++) {
      ingot_tensor_read_part(adapted->up, memory, row * rank + k, 1, &up);
      ingot_tensor_read_part(adapted->down, memory, k * columns + column, length, down);
      for (size_t i = 0; i < length; i++)
        sums[i] += up * down[i];
    }
    for (size_t i = 0; i < length; i++)
      values[done + i] += adapted->scale * sums[i];
  }
}

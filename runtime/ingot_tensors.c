/* Finding tensors, and copying them between their stored layouts and row-major order. */
#include "ingot_half.h"
#include "ingot_internal.h"

#include <float.h>
#include <string.h>

const ingot_tensor *ingot_find_tensor(ingot_table table, const char *name) {
  size_t low = 0, high = table.count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    int order = ingot_text_compare(name, table.tensors[middle].name);
    if (!order) return &table.tensors[middle];
    if (order < 0)
      high = middle;
    else
      low = middle + 1;
  }
  return NULL;
}

ingot_place ingot_locate(const ingot_section *sections, int count, const char *name) {
  size_t before = 0;
  for (int i = 0; i < count; i++) {
    const char *rest = ingot_text_after(name, sections[i].prefix);
    const ingot_tensor *tensor = rest ? ingot_find_tensor(sections[i].table, rest) : NULL;
    if (tensor) return (ingot_place){&sections[i], tensor, before + (size_t)(tensor - sections[i].table.tensors)};
    before += sections[i].table.count;
  }
  return (ingot_place){NULL, NULL, 0};
}

size_t ingot_tensor_size(const ingot_tensor *tensor) {
  size_t count = 1;
  for (int axis = 0; axis < tensor->rank; axis++)
    count *= tensor->shape[axis];
  return count;
}

/* Elements that follow one another in row-major order and are evenly spaced in memory. */
typedef struct {
  size_t start, step, length; /* in elements */
  const float *scale;
  size_t scale_step;
} Run;

/* The longest run, of at most `limit` elements, from row-major index `first`. */
static Run find_run(const ingot_tensor *tensor, size_t first, size_t limit) {
  Run run = {0, 1, 1, NULL, 0};
  bool innermost = true;
  for (int axis = tensor->rank - 1; axis >= 0; axis--) {
    size_t extent = tensor->shape[axis];
    if (extent == 1) continue;
    size_t index = first % extent, left = extent - index;
    first /= extent;
    if (tensor->panel_width && axis == tensor->panel_axis) {
      run.start += index / tensor->panel_width * tensor->panel_stride;
      index %= tensor->panel_width;
      if (left > tensor->panel_width - index) left = tensor->panel_width - index;
    }
    run.start += index * tensor->stride[axis];
    if (innermost) {
      run.step = tensor->stride[axis];
      run.length = left < limit ? left : limit;
      innermost = false;
    }
  }
  return run;
}

/* The scale of the element at a row-major index is number `index / stride % count`. */
typedef struct {
  size_t offset, stride, count;
} Scales;

static Scales find_scales(const ingot_tensor *tensor) {
  int axis = (int)(tensor->flags / INGOT_TENSOR_SCALE_AXIS);
  Scales scales = {0, 1, tensor->shape[axis]};
  scales.offset = tensor->offset - (4 * scales.count + INGOT_ALIGNMENT - 1) / INGOT_ALIGNMENT * INGOT_ALIGNMENT;
  while (++axis < tensor->rank)
    scales.stride *= tensor->shape[axis];
  return scales;
}

/* As find_run, but element `i` of the run also has the scale `scale[i * scale_step]`. */
static Run find_scaled_run(const ingot_tensor *tensor, const void *memory, size_t first, size_t limit) {
  if (tensor->storage != INGOT_I8) return find_run(tensor, first, limit);
  Scales scales = find_scales(tensor);
  size_t period = scales.stride > 1 ? scales.stride : scales.count, left = period - first % period;
  Run run = find_run(tensor, first, left < limit ? left : limit);
  run.scale =
      (const float *)(const void *)((const char *)memory + scales.offset) + first / scales.stride % scales.count;
  run.scale_step = scales.stride == 1;
  return run;
}

void ingot_tensor_measure_part(const ingot_tensor *tensor, void *memory, size_t first, size_t count,
                               const float *values) {
  Scales scales = find_scales(tensor);
  float *largest = (float *)(void *)((char *)memory + scales.offset);
  if (!first) memset(largest, 0, scales.count * sizeof *largest);
  size_t within = first % scales.stride, output = first / scales.stride % scales.count;
  for (size_t i = 0; i < count; i++) {
    float size = values[i] < 0 ? -values[i] : values[i];
    if (size > largest[output] || size != size) largest[output] = size;
    if (++within < scales.stride) continue;
    within = 0;
    if (++output == scales.count) output = 0;
  }
  if (first + count < ingot_tensor_size(tensor)) return;
  for (size_t i = 0; i < scales.count; i++)
    largest[i] /= 127;
}

static void read_run(ingot_storage storage, const void *stored, Run run, void *values) {
  float *floats = values;
  switch (storage) {
  default: /* INGOT_F32 and INGOT_I32. No variable has the other narrow ints */
    for (size_t i = 0; i < run.length; i++)
      memcpy((char *)values + 4 * i, (const char *)stored + 4 * (run.start + i * run.step), 4);
    break;
  case INGOT_BF16:
    for (size_t i = 0; i < run.length; i++)
      floats[i] = ingot_bf16_to_float(((const uint16_t *)stored)[run.start + i * run.step]);
    break;
  case INGOT_F16:
    for (size_t i = 0; i < run.length; i++)
      floats[i] = ingot_f16_to_float(((const uint16_t *)stored)[run.start + i * run.step]);
    break;
  case INGOT_I8:
    for (size_t i = 0; i < run.length; i++)
      floats[i] = run.scale[i * run.scale_step] * (float)((const int8_t *)stored)[run.start + i * run.step];
    break;
  }
}

/* Saturates, and rounds to nearest even. */
static int8_t float_to_i8(float value) {
  if (!(value > -128 && value < 127)) return (int8_t)(value > 0 ? 127 : value < 0 ? -128 : 0);
  int whole = (int)value;
  float beyond = value < 0 ? (float)whole - value : value - (float)whole;
  if (beyond > 0.5f || (beyond == 0.5f && whole % 2)) whole += value < 0 ? -1 : 1;
  return (int8_t)whole;
}

static void write_run(ingot_storage storage, void *stored, Run run, const void *values) {
  const float *floats = values;
  switch (storage) {
  default: /* INGOT_F32 and INGOT_I32. No variable has the other narrow ints */
    for (size_t i = 0; i < run.length; i++)
      memcpy((char *)stored + 4 * (run.start + i * run.step), (const char *)values + 4 * i, 4);
    break;
  case INGOT_BF16:
    for (size_t i = 0; i < run.length; i++)
      ((uint16_t *)stored)[run.start + i * run.step] = ingot_float_to_bf16(floats[i]);
    break;
  case INGOT_F16:
    for (size_t i = 0; i < run.length; i++)
      ((uint16_t *)stored)[run.start + i * run.step] = ingot_float_to_f16(floats[i]);
    break;
  case INGOT_I8:
    for (size_t i = 0; i < run.length; i++) {
      float scale = run.scale[i * run.scale_step];
      ((int8_t *)stored)[run.start + i * run.step] = float_to_i8(scale > 0 ? floats[i] / scale : 0);
    }
    break;
  }
}

void ingot_tensor_read_part(const ingot_tensor *tensor, const void *memory, size_t first, size_t count, void *values) {
  for (size_t done = 0; done < count;) {
    Run run = find_scaled_run(tensor, memory, first + done, count - done);
    read_run(tensor->storage, (const char *)memory + tensor->offset, run, (char *)values + 4 * done);
    done += run.length;
  }
}

void ingot_tensor_write_part(const ingot_tensor *tensor, void *memory, size_t first, size_t count, const void *values) {
  for (size_t done = 0; done < count;) {
    Run run = find_scaled_run(tensor, memory, first + done, count - done);
    write_run(tensor->storage, (char *)memory + tensor->offset, run, (const char *)values + 4 * done);
    done += run.length;
  }
}

void ingot_tensor_read(const ingot_tensor *tensor, const void *memory, void *values) {
  ingot_tensor_read_part(tensor, memory, 0, ingot_tensor_size(tensor), values);
}

void ingot_tensor_write(const ingot_tensor *tensor, void *memory, const void *values) {
  if (tensor->storage == INGOT_I8) ingot_tensor_measure_part(tensor, memory, 0, ingot_tensor_size(tensor), values);
  ingot_tensor_write_part(tensor, memory, 0, ingot_tensor_size(tensor), values);
}

bool ingot_tensor_can_hold(const ingot_tensor *tensor, size_t count, const float *values) {
  if (tensor->storage != INGOT_I8 && tensor->storage != INGOT_F16) return true;
  bool fits = true;
  for (size_t i = 0; i < count; i++) {
    float size = values[i] < 0 ? -values[i] : values[i];
    bool is_infinite = size > FLT_MAX;
    fits &= tensor->storage == INGOT_I8 ? !is_infinite : is_infinite || !(size >= 65520); /* which rounds to infinity */
  }
  return fits;
}

void ingot_tensor_fall_back(const ingot_tensor *tensor, const ingot_section *section) {
  const ingot_tensor *source = tensor->source ? ingot_find_tensor(section->table, tensor->source) : NULL;
  float chunk[INGOT_CHUNK] = {0};
  for (int measures = tensor->storage == INGOT_I8; measures >= 0; measures--)
    for (size_t first = 0, total = ingot_tensor_size(tensor); first < total; first += INGOT_CHUNK) {
      size_t count = total - first < INGOT_CHUNK ? total - first : INGOT_CHUNK;
      if (source) ingot_tensor_read_part(source, section->memory, first, count, chunk);
      const float *values = tensor->initial ? tensor->initial + first : chunk;
      if (measures)
        ingot_tensor_measure_part(tensor, section->memory, first, count, values);
      else
        ingot_tensor_write_part(tensor, section->memory, first, count, values);
    }
}

/* How many floats of the flat copy are this tensor's. */
static size_t flat_share(const ingot_tensor *tensor) {
  bool included = tensor->flags & INGOT_TENSOR_PARAMETER && !(tensor->flags & INGOT_TENSOR_ALIAS);
  return included && tensor->storage != INGOT_I32 ? ingot_tensor_size(tensor) : 0;
}

size_t ingot_flat_count(ingot_table table) {
  size_t count = 0;
  for (size_t i = 0; i < table.count; i++)
    count += flat_share(&table.tensors[i]);
  return count;
}

void ingot_flat_read(ingot_table table, const void *memory, float *flat) {
  for (size_t i = 0; i < table.count; i++) {
    size_t count = flat_share(&table.tensors[i]);
    ingot_tensor_read_part(&table.tensors[i], memory, 0, count, flat);
    if (count) flat += count;
  }
}

void ingot_flat_write(ingot_table table, void *memory, const float *flat) {
  for (size_t i = 0; i < table.count; i++) {
    size_t count = flat_share(&table.tensors[i]);
    if (!count) continue;
    ingot_tensor_write(&table.tensors[i], memory, flat);
    flat += count;
  }
}

void ingot_flat_read_gradients(ingot_table parameters, ingot_table sums, const void *memory, float denominator,
                               float *flat) {
  for (size_t i = 0; i < parameters.count; i++) {
    char name[INGOT_NAME_BYTES];
    ingot_text text = ingot_text_in(name, sizeof name);
    ingot_text_append(&text, "gradient.");
    ingot_text_append(&text, parameters.tensors[i].name);
    const ingot_tensor *sum = ingot_find_tensor(sums, name);
    size_t count = flat_share(&parameters.tensors[i]);
    if (sum) ingot_tensor_read_part(sum, memory, 0, count, flat);
    for (size_t j = 0; j < count; j++, flat++)
      *flat = !sum ? 0 : denominator != 0 ? *flat / denominator : *flat;
  }
}

void ingot_copy(void *to, const void *from, size_t bytes) {
  memcpy(to, from, bytes);
}

void ingot_clear(void *memory, size_t bytes) {
  memset(memory, 0, bytes);
}

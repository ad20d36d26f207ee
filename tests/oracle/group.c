/* The two files that generate.py writes for a group. */
#include "group.h"

#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

/* The one array of a group's safetensors file. */
static float *read_values(const char *path) {
  FILE *file = fopen(path, "rb");
  assert_non_null(file);
  uint64_t header;
  assert_int_equal(fread(&header, sizeof header, 1, file), 1);
  assert_int_equal(fseek(file, 0, SEEK_END), 0);
  long start = (long)(sizeof header + header);
  size_t size = (size_t)(ftell(file) - start);
  float *values = malloc(size);
  assert_int_equal(fseek(file, start, SEEK_SET), 0);
  assert_int_equal(fread(values, 1, size, file), size);
  fclose(file);
  return values;
}

static Shape read_shape(const json_t *extents) {
  Shape shape = {.rank = (int)json_array_size(extents)};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.extent[axis] = json_integer_value(json_array_get(extents, (size_t)axis));
  return shape;
}

Group group_open(const char *name) {
  char path[4096];
  snprintf(path, sizeof path, "%s/tests/oracle/fixtures/%s.json", SOURCE_DIR, name);
  Group group = {.settings = json_load_file(path, JSON_REJECT_DUPLICATES, NULL)};
  assert_non_null(group.settings);
  snprintf(path, sizeof path, "%s/tests/oracle/fixtures/%s.safetensors", SOURCE_DIR, name);
  group.values = read_values(path);
  group.starts = calloc(json_array_size(group.settings), sizeof *group.starts);
  size_t start = 0;
  for (size_t index = 0; index < json_array_size(group.settings); index++) {
    group.starts[index] = start;
    const char *key;
    json_t *extents;
    json_object_foreach(json_object_get(json_array_get(group.settings, index), "tensors"), key, extents) {
      Shape shape = read_shape(extents);
      start += (size_t)ingot_shape_size(&shape);
    }
  }
  return group;
}

void group_close(Group *group) {
  json_decref(group->settings);
  free(group->values);
  free(group->starts);
}

Case group_case(const Group *group, size_t index, Context *context) {
  Case test = {.context = context, .settings = json_array_get(group->settings, index)};
  const float *values = group->values + group->starts[index];
  const char *name;
  json_t *extents;
  json_object_foreach(json_object_get(test.settings, "tensors"), name, extents) {
    Shape shape = read_shape(extents);
    PUSH(context, test.fixtures, (Fixture){name, shape, values, false});
    values += ingot_shape_size(&shape);
  }
  return test;
}

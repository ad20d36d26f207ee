/* Copies between stored layouts and row-major order. */
#include "ingot_internal.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* The header's definition of a layout, one element at a time. */
static size_t stored_index(const ingot_tensor *tensor, size_t flat) {
  size_t at = 0;
  for (int axis = tensor->rank - 1; axis >= 0; flat /= tensor->shape[axis--]) {
    size_t i = flat % tensor->shape[axis];
    if (tensor->panel_width && axis == tensor->panel_axis)
      at += i / tensor->panel_width * tensor->panel_stride + i % tensor->panel_width * tensor->stride[axis];
    else
      at += i * tensor->stride[axis];
  }
  return at;
}

static const ingot_tensor layouts[] = {
    {.name = "scalar", .offset = 8},
    {.name = "plain", .rank = 2, .shape = {5, 7}, .stride = {7, 1}},
    {.name = "transposed", .rank = 2, .shape = {5, 7}, .stride = {1, 5}},
    {.name = "unit axes", .rank = 4, .shape = {1, 6, 1, 1}, .stride = {9, 2, 9, 9}},
    {.name = "row panels", .rank = 2, .shape = {10, 3}, .stride = {1, 4}, .panel_width = 4, .panel_stride = 12},
    {"column panels", 64, INGOT_F32, 0, 2, {3, 10}, {4, 1}, 1, 4, 12, NULL, NULL},
    {"channels last", 0, INGOT_F32, 0, 4, {5, 2, 3, 3}, {1, 4, 24, 8}, 0, 4, 72, NULL, NULL},
};

static void every_layout_is_written_and_read_as_defined(void **state) {
  (void)state;
  for (const ingot_tensor *tensor = layouts; tensor < layouts + sizeof layouts / sizeof *layouts; tensor++) {
    float values[100] = {0}, expected[200] = {0}, memory[200] = {0}, back[100] = {0};
    for (size_t i = 0; i < ingot_tensor_size(tensor); i++)
      values[i] = expected[tensor->offset / 4 + stored_index(tensor, i)] = (float)i + 1;
    ingot_tensor_write(tensor, memory, values);
    assert_memory_equal(memory, expected, sizeof memory);
    ingot_tensor_read(tensor, memory, back);
    assert_memory_equal(back, values, sizeof back);
    for (size_t first = 0; first + 5 <= ingot_tensor_size(tensor); first++) {
      float part[5];
      ingot_tensor_read_part(tensor, memory, first, 5, part);
      assert_memory_equal(part, values + first, sizeof part);
    }
  }
}

static void small_storages_round_to_nearest_even(void **state) {
  (void)state;
  const struct {
    ingot_storage storage;
    float given[4], held[4];
  } cases[] = {
      {INGOT_BF16, {257, 259, -1.5f, 0}, {256, 260, -1.5f, 0}},
      {INGOT_F16, {2049, 2051, -1.5f, 0}, {2048, 2052, -1.5f, 0}},
  };
  for (int i = 0; i < 2; i++) {
    ingot_tensor tensor = {.storage = cases[i].storage, .rank = 1, .shape = {4}, .stride = {1}};
    uint16_t memory[4];
    float back[4];
    ingot_tensor_write(&tensor, memory, cases[i].given);
    ingot_tensor_read(&tensor, memory, back);
    assert_memory_equal(back, cases[i].held, sizeof back);
  }
}

static void int8_has_a_scale_for_each_row_and_rounds_to_nearest_even(void **state) {
  (void)state;
  const float given[] = {2.5f, -3.5f, 127, 5, -254, 7, 0, 0, 0}, held[] = {2, -4, 127, 4, -254, 8, 0, 0, 0};
  ingot_tensor tensor = {.offset = 64, .storage = INGOT_I8, .rank = 2, .shape = {3, 3}, .stride = {1, 3}};
  float memory[20], back[9];
  ingot_tensor_write(&tensor, memory, given);
  ingot_tensor_read(&tensor, memory, back);
  assert_memory_equal(back, held, sizeof back);
  assert_memory_equal(memory, ((float[]){1, 2, 0}), 3 * sizeof(float));
}

static const ingot_tensor model[] = {
    {"a.bias", 24, INGOT_F32, INGOT_TENSOR_PARAMETER, 1, {2}, {1}, 0, 0, 0, NULL, NULL},
    {"a.running_mean", 16, INGOT_F32, 0, 1, {2}, {1}, 0, 0, 0, NULL, NULL},
    {"a.weight", 0, INGOT_F32, INGOT_TENSOR_PARAMETER, 2, {2, 2}, {1, 2}, 0, 0, 0, NULL, NULL},
    {"b.weight", 0, INGOT_F32, INGOT_TENSOR_PARAMETER | INGOT_TENSOR_ALIAS, 2, {2, 2}, {1, 2}, 0, 0, 0, NULL, NULL},
};

static void the_flat_copy_has_each_parameter_once_and_no_buffer(void **state) {
  (void)state;
  ingot_table table = {model, 4};
  const float flat[] = {1, 2, 3, 4, 5, 6}, expected[] = {3, 5, 4, 6, 0, 0, 1, 2};
  float memory[8] = {0}, back[6];
  assert_int_equal(ingot_flat_count(table), 6);
  ingot_flat_write(table, memory, flat);
  assert_memory_equal(memory, expected, sizeof memory);
  ingot_flat_read(table, memory, back);
  assert_memory_equal(back, flat, sizeof back);
}

static void tensors_are_found_by_their_whole_name(void **state) {
  (void)state;
  for (int i = 0; i < 4; i++)
    assert_ptr_equal(ingot_find_tensor((ingot_table){model, 4}, model[i].name), &model[i]);
  assert_null(ingot_find_tensor((ingot_table){model, 4}, "a.w"));
  assert_null(ingot_find_tensor((ingot_table){NULL, 0}, "a.bias"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_layout_is_written_and_read_as_defined),
      cmocka_unit_test(small_storages_round_to_nearest_even),
      cmocka_unit_test(int8_has_a_scale_for_each_row_and_rounds_to_nearest_even),
      cmocka_unit_test(the_flat_copy_has_each_parameter_once_and_no_buffer),
      cmocka_unit_test(tensors_are_found_by_their_whole_name),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

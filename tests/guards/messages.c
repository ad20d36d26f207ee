/* Mistakes that would otherwise get Lua's bare message, or be blamed on the data. */
#include "guards/model.h"

static void assert_errors(const char *const (*cases)[2], int count) {
  for (int i = 0; i < count; i++) {
    write_forward(cases[i][0]);
    refuse(1, cases[i][1], "ingot check m.lua");
  }
}

static void a_constant_index_out_of_range_is_refused_at_its_line(void **state) {
  (void)state;
  const char *const cases[][2] = {
      {"return x:index_select(1, { 0, 4 })",
       "m.lua:2: net (module): index 4 is out of range: these indices go from 0 to 3"},
      {"return x:index_select(1, { -1 })", "m.lua:2: net (module): index -1 is out of range"},
      {"return x:index_select(1, F.arange(3) * 3)", "index 6 is out of range"},
      {"return x:gather(1, F.tensor { { 0 }, { 7 } })", "index 7 is out of range"},
      {"return x:scatter_add(1, F.tensor { { 0 }, { 5 } }, x)", "index 5 is out of range"},
      {"return x + F.one_hot(F.tensor { 9 }, 4)", "index 9 is out of range"},
      {"return x:index_select(1, F.arange(2):index_select(0, { 2 }))",
       "index 2 is out of range: these indices go from 0 to 1"},
  };
  assert_errors(cases, COUNT_OF(cases));
  write_forward("local unused = x:index_select(1, { 9 }) return x:index_select(1, F.arange(4) * 3 % 4)");
  WRITE_FLOATS("x.npy", "(1, 4)", 10, 11, 12, 13);
  assert_string_equal(succeed("ingot run m.lua --input x.npy 2>/dev/null"), "10,13,12,11\n");
}

static void a_method_that_is_used_as_a_field_gets_the_right_spelling(void **state) {
  (void)state;
  const char *const cases[][2] = {
      {"return x * x.shape[1]",
       "m.lua:2: net (module): shape is a method, not a field: write x:size(axis), with axes from 0"},
      {"return x * #x.shape", "shape is a method, not a field"},
      {"return x * self.scale.size[1]", "size is a method, not a field"},
      {"return x * (x.dim - 1)", "a tensor's dim is a method, so write x:dim()"},
  };
  assert_errors(cases, COUNT_OF(cases));
}

static void a_misspelt_child_gets_the_nearest_name(void **state) {
  (void)state;
  const char *const cases[][2] = {
      {"return self.fcc(x)", "m.lua:2: net (module): the module has no 'fcc' (did you mean 'fc'?)"},
      {"return self.decoder(x)", "the module has no 'decoder'\n"},
      {"return self.fcc(self.fc(x))", "the module has no 'fcc' (did you mean 'fc'?)"},
      {"return x * self.scael", "expected a tensor, got nil: the module has no 'scael' (did you mean 'scale'?)"},
      {"return x * self.scael:exp()", "the module has no 'scael' (did you mean 'scale'?)"},
      {"return self.fc(x) + self.fc.wieght", "the module has no 'wieght' (did you mean 'weight'?)"},
      {"if self.dropout then end return ({}).other(x)", "attempt to call a nil value (field 'other')\n"},
  };
  assert_errors(cases, COUNT_OF(cases));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FOLDER_TEST(a_constant_index_out_of_range_is_refused_at_its_line),
      FOLDER_TEST(a_method_that_is_used_as_a_field_gets_the_right_spelling),
      FOLDER_TEST(a_misspelt_child_gets_the_nearest_name),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

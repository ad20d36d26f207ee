/* The scripts of these tests. */
#include "guards/model.h"

#include <stdio.h>

static void write_between(const char *before, const char *lua, const char *after) {
  FILE *file = fopen("m.lua", "w");
  assert_non_null(file);
  fprintf(file, "local nn, F = require 'ingot.nn', require 'ingot.functional' %s\n%s\n%s\n", before, lua, after);
  assert_int_equal(fclose(file), 0);
}

void write_script(const char *lua) {
  write_between("", lua, "");
}

void write_statements(const char *lua) {
  write_between("", lua, "return nn.model { input = nn.float { 1 }, net = nn.linear(1) }");
}

void write_forward(const char *lua) {
  write_between("local function forward(self, x)", lua,
                "end return nn.model { batch = 2, input = nn.float { 4 },\n"
                "  net = nn.module { fc = nn.linear(4), scale = nn.parameter({ 4 }, 1), forward = forward } }");
}

/* Spelling things in C. */
#include "emit/spell.h"

#include "base/reserved.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_lower(char c) {
  return c >= 'a' && c <= 'z';
}

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

const char *ingot_sanitize(Context *context, const char *text) {
  char *name = ingot_format(context, "%s", text);
  for (char *c = name; *c; c++)
    if (!is_lower(*c) && !is_digit(*c) && !(*c >= 'A' && *c <= 'Z')) *c = '_';
  return name;
}

/* What a program's other headers may define. A key is its author's choice, but these names are Ingot's. */
static bool is_platform_macro(const char *name) {
  static const char *const macros[] = {"assert", "far", "interface", "near", "small"};
  for (int i = 0; i < COUNT_OF(macros); i++)
    if (!strcmp(macros[i], name)) return true;
  return false;
}

const char *ingot_claim_name(Names *names, const char *wanted) {
  Context *context = names->context;
  const char *stem = ingot_sanitize(context, ingot_format(context, "%.80s", wanted));
  if (!is_lower(stem[0])) stem = ingot_format(context, is_digit(stem[0]) ? "layer%s" : "the_%s", stem);
  if (ingot_reserved_as(stem) || is_platform_macro(stem)) stem = ingot_format(context, "%s_", stem);
  int *count = *ingot_map_at(context, &names->taken, stem);
  const char *name = stem;
  while (count && *ingot_map_at(context, &names->taken, name))
    name = ingot_format(context, is_digit(stem[strlen(stem) - 1]) ? "%s_%d" : "%s%d", stem, ++*count);
  int *own = ingot_duplicate(context, &(int){1}, 1, sizeof(int));
  *ingot_map_at(context, &names->taken, name) = own;
  return name;
}

const char *ingot_upper_case(Context *context, const char *text) {
  char *upper = ingot_format(context, "%s", text);
  for (char *c = upper; *c; c++)
    if (is_lower(*c)) *c = (char)(*c - 'a' + 'A');
  return upper;
}

const char *ingot_comment_text(Context *context, const char *text) {
  char *safe = ingot_format(context, "%s", text);
  for (char *c = safe; *c; c++)
    if (*c < ' ' || *c > '~' || strchr("*\\?\"", *c)) *c = '_';
  return safe;
}

const char *ingot_string_literal(Context *context, const char *text) {
  Text literal = {.context = context};
  ingot_append(&literal, "\"");
  for (const char *c = text; *c; c++) {
    bool plain = *c >= ' ' && *c <= '~' && !strchr("\"\\?", *c);
    ingot_append(&literal, plain ? "%c" : "\\%03o", (unsigned char)*c);
  }
  ingot_append(&literal, "\"");
  return ingot_string(&literal);
}

const char *ingot_float_literal(Context *context, float value) {
  if (isnan(value)) return "NAN";
  if (isinf(value)) return value < 0 ? "-INFINITY" : "INFINITY";
  char local[40], plain[40];
  for (int digits = 6; digits <= 9; digits++) {
    snprintf(local, sizeof local, "%.*g", digits, (double)value);
    if (strtof(local, NULL) == value) break;
  }
  size_t size = 0; /* the locale's decimal point may be any run of bytes */
  for (const char *c = local; *c; c++) {
    bool point = !strchr("0123456789+-e", *c);
    if (!point || !size || plain[size - 1] != '.') plain[size++] = (char)(point ? '.' : *c);
  }
  plain[size] = 0;
  return ingot_format(context, strpbrk(plain, ".e") ? "%sf" : "%s.0f", plain);
}

const char *ingot_int_literal(Context *context, int32_t value) {
  return value == INT32_MIN ? "(-2147483647 - 1)" : ingot_format(context, "%d", value);
}

/* The register tile. */
#include "emit/register_tile.h"

static const char *type_of(const RegisterTile *tile, const char *with_dots) {
  return tile->has_dots ? with_dots : tile->is_scalar ? "float" : "ingot_vec";
}

void ingot_start_tile(Text *text, const RegisterTile *tile) {
  bool is_plain = tile->is_scalar && !tile->has_dots;
  const char *type = type_of(tile, "ingot_dots");
  if (!is_plain)
    ingot_line(text, "const %s zero = %s;", type, tile->has_dots ? "ingot_no_dots()" : "ingot_splat(0.0f)");
  for (int row = 0; row < tile->rows; row++) {
    Text names = {.context = text->context};
    for (int vector = 0; vector < tile->vectors; vector++)
      ingot_append(&names, "%sc%d%d = %s", vector ? ", " : "", row, vector, is_plain ? "0" : "zero");
    ingot_line(text, "%s %s;", type, ingot_string(&names));
  }
}

static void load_factor(Text *text, const RegisterTile *tile, bool is_b, int index) {
  ingot_line(text, "const %s %c%d = %s;", type_of(tile, is_b ? "ingot_weights" : "ingot_terms"), is_b ? 'b' : 'a',
             index, (is_b ? tile->b : tile->a)[index]);
}

/* The shorter side is loaded first and stays in registers while the longer streams past it. */
void ingot_advance_tile(Text *text, const RegisterTile *tile) {
  bool hold_b = tile->vectors <= tile->rows;
  int held = hold_b ? tile->vectors : tile->rows, streamed = hold_b ? tile->rows : tile->vectors;
  for (int i = 0; i < held; i++)
    load_factor(text, tile, hold_b, i);
  for (int s = 0; s < streamed; s++) {
    load_factor(text, tile, !hold_b, s);
    for (int i = 0; i < held; i++) {
      int row = hold_b ? s : i, vector = hold_b ? i : s;
      if (tile->is_scalar && !tile->has_dots)
        ingot_line(text, "c%d%d += a%d * b%d;", row, vector, row, vector);
      else
        ingot_line(text, "c%d%d = ingot_%s(a%d, b%d, c%d%d);", row, vector, tile->has_dots ? "dot" : "vfma", row,
                   vector, row, vector);
    }
  }
}

void ingot_finish_tile(Text *text, const RegisterTile *tile) {
  Text rows = {.context = text->context};
  for (int row = 0; row < tile->rows; row++) {
    for (int vector = 0; vector < tile->vectors; vector++)
      ingot_append(&rows, tile->has_dots ? "%singot_total(c%d%d)" : "%sc%d%d",
                   vector ? ", "
                   : row  ? "}, {"
                          : "{",
                   row, vector);
  }
  ingot_line(text, "const %s sums[%d][%d] = {%s}};", type_of(tile, "ingot_ivec"), tile->rows, tile->vectors,
             ingot_string(&rows));
}

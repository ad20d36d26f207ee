/* The register tile. */
#include "emit/register_tile.h"

static const char *type_of(const RegisterTile *tile) {
  return tile->is_scalar ? "float" : "ingot_vec";
}

void ingot_start_tile(Text *text, const RegisterTile *tile) {
  if (!tile->is_scalar) ingot_line(text, "const ingot_vec zero = ingot_splat(0.0f);");
  for (int row = 0; row < tile->rows; row++) {
    Text names = {.context = text->context};
    for (int vector = 0; vector < tile->vectors; vector++)
      ingot_append(&names, "%sc%d%d = %s", vector ? ", " : "", row, vector, tile->is_scalar ? "0" : "zero");
    ingot_line(text, "%s %s;", type_of(tile), ingot_string(&names));
  }
}

/* The shorter side is loaded first and stays in registers while the longer streams past it. */
void ingot_advance_tile(Text *text, const RegisterTile *tile) {
  bool hold_b = tile->vectors <= tile->rows;
  int held = hold_b ? tile->vectors : tile->rows, streamed = hold_b ? tile->rows : tile->vectors;
  for (int i = 0; i < held; i++)
    ingot_line(text, "const %s %c%d = %s;", type_of(tile), hold_b ? 'b' : 'a', i, hold_b ? tile->b[i] : tile->a[i]);
  for (int s = 0; s < streamed; s++) {
    ingot_line(text, "const %s %c%d = %s;", type_of(tile), hold_b ? 'a' : 'b', s, hold_b ? tile->a[s] : tile->b[s]);
    for (int i = 0; i < held; i++) {
      int row = hold_b ? s : i, vector = hold_b ? i : s;
      if (tile->is_scalar)
        ingot_line(text, "c%d%d += a%d * b%d;", row, vector, row, vector);
      else
        ingot_line(text, "c%d%d = ingot_vfma(a%d, b%d, c%d%d);", row, vector, row, vector, row, vector);
    }
  }
}

void ingot_finish_tile(Text *text, const RegisterTile *tile) {
  Text rows = {.context = text->context};
  for (int row = 0; row < tile->rows; row++) {
    for (int vector = 0; vector < tile->vectors; vector++)
      ingot_append(&rows, "%sc%d%d", vector ? ", " : row ? "}, {" : "{", row, vector);
  }
  ingot_line(text, "const %s sums[%d][%d] = {%s}};", type_of(tile), tile->rows, tile->vectors, ingot_string(&rows));
}

/* The register tile. */
#include "emit/register_tile.h"

void ingot_start_tile(Text *text, const RegisterTile *tile) {
  ingot_line(text, "const ingot_vec zero = ingot_splat(0.0f);");
  for (int row = 0; row < tile->rows; row++) {
    Text names = {.context = text->context};
    for (int vector = 0; vector < tile->vectors; vector++)
      ingot_append(&names, "%sc%d%d = zero", vector ? ", " : "", row, vector);
    ingot_line(text, "ingot_vec %s;", ingot_string(&names));
  }
}

/* The shorter side is loaded first and stays in registers while the longer streams past it. */
void ingot_advance_tile(Text *text, const RegisterTile *tile) {
  bool hold_b = tile->vectors <= tile->rows;
  int held = hold_b ? tile->vectors : tile->rows, streamed = hold_b ? tile->rows : tile->vectors;
  for (int i = 0; i < held; i++)
    ingot_line(text, "const ingot_vec %c%d = %s;", hold_b ? 'b' : 'a', i, hold_b ? tile->b[i] : tile->a[i]);
  for (int s = 0; s < streamed; s++) {
    ingot_line(text, "const ingot_vec %c%d = %s;", hold_b ? 'a' : 'b', s, hold_b ? tile->a[s] : tile->b[s]);
    for (int i = 0; i < held; i++) {
      int row = hold_b ? s : i, vector = hold_b ? i : s;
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
  ingot_line(text, "const ingot_vec sums[%d][%d] = {%s}};", tile->rows, tile->vectors, ingot_string(&rows));
}

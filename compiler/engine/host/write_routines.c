/* A build tool: `write_routines ARCHITECTURE FILE` writes the C of the host's routines for the JIT. */
#include "emit/register_tile.h"
#include "emit/spell.h"
#include "graph/ops.h"

#include <stdio.h>

typedef struct {
  const Architecture *architecture;
  Text code, table;
} Writer;

static void list_routine(Writer *writer, const char *name, const char *function, const char *parameters) {
  ingot_append(&writer->table, "    {\"%s\", \"%s\", (void (*)(void))%s},\n", name, parameters, function);
}

static const char *as_type(Context *context, const char *vector, bool floats) {
  return floats ? vector : ingot_format(context, "ingot_bits(%s)", vector);
}

static void write_op(Writer *writer, Op op, bool floats) {
  Context *context = writer->code.context;
  const OpInfo *info = &ingot_ops[op];
  const char *name = ingot_format(context, "%c%s", floats ? 'v' : 'i', info->name), *inputs[] = {"a", "b", "c"};
  bool gives_floats = info->gives == GIVES_SAME ? floats : info->gives == TYPE_FLOAT;
  Text call = {.context = context};
  for (int i = 0; i < info->arity && i < COUNT_OF(inputs); i++)
    ingot_append(&call, "%s%s", i ? ", " : "", as_type(context, inputs[i], floats && !(op == OP_SELECT && i == 0)));
  Text *code = &writer->code;
  ingot_line(code, "INGOT_INLINE ingot_vec lanes_%s(ingot_vec a, ingot_vec b, ingot_vec c) {", name);
  ingot_line(code, "(void)b, (void)c;");
  ingot_line(code, gives_floats ? "return ingot_%s(%s);" : "return ingot_from_bits(ingot_%s(%s));", name,
             ingot_string(&call));
  ingot_line(code, "}");
  ingot_line(
      code,
      "static void strip_%s(float *out, const float *a, const float *b, const float *c, ptrdiff_t size, int uniform) {",
      name);
  ingot_line(code, "map_strip(lanes_%s, %d, out, a, b, c, size, uniform);", name, info->arity);
  ingot_line(code, "}");
  const char *routine = ingot_format(context, "strip_%s", name);
  list_routine(writer, routine, routine, "void *, const void *, const void *, const void *, ptrdiff_t, int");
  if (op != OP_ADD && op != OP_MAXIMUM) return;

  const char *lowest = floats ? "-0x800000" : "INT32_MIN"; /* the bits of minus infinity */
  ingot_line(code,
             "static void strip_collapse_%s(float *out, const float *terms, ptrdiff_t outer, ptrdiff_t count, "
             "ptrdiff_t inner) {",
             name);
  ingot_line(code, "collapse_strip(lanes_%s, %s, out, terms, outer, count, inner);", name, op == OP_ADD ? "0" : lowest);
  ingot_line(code, "}");
  routine = ingot_format(context, "strip_collapse_%s", name);
  list_routine(writer, routine, routine, "void *, const void *, ptrdiff_t, ptrdiff_t, ptrdiff_t");
}

/* `count` spells the terms that a dot product takes. */
static void write_term(Writer *writer, RegisterTile *tile, const char *count) {
  Text *code = &writer->code;
  Context *context = code->context;
  Architecture architecture = ingot_for_tiles(writer->architecture, tile->has_dots);
  for (int row = 0; row < tile->rows; row++)
    tile->a[row] = ingot_format(
        context, tile->has_dots ? "ingot_load_terms(a + %d * a_row, %s)" : "ingot_splat(a[%d * a_row])", row, count);
  for (int vector = 0; vector < tile->vectors; vector++) {
    /* Panels are never narrower than the architecture's, unless they hold all the columns. */
    int within = vector * architecture.lanes % architecture.panel, first = vector - within / architecture.lanes;
    tile->b[vector] =
        ingot_format(context, first ? "ingot_load%s(b + %d + steps->b_vector[%d])" : "ingot_load%s(b + %d)",
                     tile->has_dots ? "_weights" : "", within * (int)ingot_max(architecture.integers.group, 1), first);
  }
  ingot_line(code, "const %s *a = left + (a_start + k * a_step);", tile->has_dots ? "ingot_term" : "float");
  ingot_line(code, "const %s *b = right + (b_start + k * b_step);", tile->has_dots ? "int8_t" : "float");
  ingot_advance_tile(code, tile);
  ingot_line(code, "}");
}

static void write_tiles(Writer *writer, RegisterTile tile) {
  Text *code = &writer->code;
  const char *name = ingot_format(code->context, "%s_%dx%d", tile.has_dots ? "dots" : "tiles", tile.rows, tile.vectors);
  int group = tile.has_dots ? writer->architecture->integers.group : 1;
  ingot_line(code, "static void %s(%s, ptrdiff_t count, const TileSteps *steps) {", name,
             tile.has_dots ? "int32_t *out, const ingot_term *left, const int8_t *right"
                           : "float *out, const float *left, const float *right");
  ingot_line(code, "const ptrdiff_t a_row = steps->a_row, terms = steps->sums[0].extent, a_step = steps->sums[0].a, "
                   "b_step = steps->sums[0].b;");
  ingot_line(code, "ptrdiff_t counters[MAX_AXES];");
  ingot_line(code, "for (ptrdiff_t level = 1; level < steps->depth; level++) counters[level] = 0;");
  ingot_line(code, "for (ptrdiff_t m = 0; m < count * %d; m += %d) {", tile.rows, tile.rows);
  ingot_line(code, "ptrdiff_t a_start = m * a_row, b_start = 0;");
  ingot_start_tile(code, &tile);
  ingot_line(code, "do {");
  ingot_line(code, "ptrdiff_t k = 0;");
  ingot_line(code, "for (; k + %d <= terms; k += %d) {", group, group);
  write_term(writer, &tile, "INGOT_GROUP");
  if (group > 1) {
    ingot_line(code, "if (k < terms) {");
    write_term(writer, &tile, "(int)(terms % INGOT_GROUP)");
  }
  ingot_line(code, "} while (next_terms(steps, counters, &a_start, &b_start));");
  ingot_finish_tile(code, &tile);
  ingot_line(code, "store_%s(out + m * steps->out_row, &sums[0][0], %d, %d, steps);", tile.has_dots ? "dots" : "tile",
             tile.rows, tile.vectors);
  ingot_line(code, "}");
  ingot_line(code, "}");
  list_routine(writer, name, name, "void *, const void *, const void *, ptrdiff_t, const ptrdiff_t *");
}

static void write_all(void *argument) {
  Writer *writer = argument;
  const Architecture *architecture = writer->architecture;
  Text *code = &writer->code;
  ingot_line(code, "#include \"lower/kernel.h\"");
  ingot_line(code, "#define INGOT_%s", ingot_upper_case(code->context, architecture->name));
  ingot_line(code, "#include \"engine/host/strips.h\"");
  for (Op op = 0; op < OP_COUNT; op++) {
    if (ingot_ops[op].kind != KIND_ELEMENTWISE) continue;
    if (ingot_ops[op].takes & TAKES_FLOAT) write_op(writer, op, true);
    if (ingot_ops[op].takes & ~(unsigned)TAKES_FLOAT) write_op(writer, op, false);
  }
  for (int has_dots = 0; has_dots < 2; has_dots++) {
    Architecture tiles = ingot_for_tiles(architecture, has_dots);
    for (int rows = 1; rows <= MAX_TILE_ROWS; rows++)
      for (int vectors = 1; vectors <= MAX_TILE_VECTORS; vectors++)
        if (ingot_tile_fits(&tiles, rows, vectors))
          write_tiles(writer, (RegisterTile){.rows = rows, .vectors = vectors, .has_dots = has_dots});
  }
  list_routine(writer, "strip_load", "strip_load", "void *, const void *, int, ptrdiff_t, const ptrdiff_t *");
  list_routine(writer, "strip_iota", "strip_iota", "void *, ptrdiff_t, ptrdiff_t, const ptrdiff_t *");
  list_routine(writer, "strip_store", "strip_store", "void *, int, const void *, int, ptrdiff_t, const ptrdiff_t *");
  list_routine(writer, "strip_add_to", "strip_add_to", "void *, int, const void *, int, ptrdiff_t, const ptrdiff_t *");
  list_routine(writer, "strip_fill", "strip_fill", "void *, int, ptrdiff_t");
  list_routine(writer, "ingot_pack", "pack", "ingot_pool *, float *, const float *, const ingot_packing *");
  const char *order = "int32_t *, ptrdiff_t, ptrdiff_t, const void *, ptrdiff_t, ptrdiff_t, int";
  list_routine(writer, "ingot_order", "ingot_order", order);
  list_routine(writer, "ingot_order_i32", "ingot_order_i32", order);
  ingot_append(code, "const HostRoutine ingot_routines_%s[] = {\n%s    {0}};\nINGOT_VECTOR_END\n", architecture->name,
               ingot_string(&writer->table));
}

int main(int argc, char **argv) {
  Context context = {0};
  Writer writer = {argc == 3 ? ingot_find_architecture(argv[1]) : NULL, {.context = &context}, {.context = &context}};
  FILE *file = writer.architecture && ingot_try(&context, write_all, &writer) ? fopen(argv[2], "w") : NULL;
  bool written = file && fputs(ingot_string(&writer.code), file) >= 0;
  if (file && fclose(file)) written = false;
  if (!written) fputs("write_routines: cannot write the routines\n", stderr);
  ingot_context_free(&context);
  return !written;
}

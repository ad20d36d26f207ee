/* Spelling the loop IR's statements. */
#include "emit/statements.h"

#include "emit/register_tile.h"
#include "emit/spell.h"

typedef struct {
  Text *text;
  const Architecture *architecture;
} Printer;

static const char *spelled(const Printer *printer, const Expression *expression) {
  return ingot_expression_text(printer->text->context, printer->architecture, expression);
}

static const char *value(const Printer *printer, const Statement *statement, int index) {
  return spelled(printer, statement->values.items[index]);
}

static const char *vector_type(const Printer *printer, Type type) {
  if (printer->architecture->lanes == 1) return type == TYPE_FLOAT ? "float" : "int32_t";
  return type == TYPE_FLOAT ? "ingot_vec" : "ingot_ivec";
}

/* The values with commas between them. Totals all start from one. */
static const char *value_list(const Printer *printer, const Statement *local) {
  static const char *const members[] = {"lines",      "length", "line_step",        "element_stride", "group",
                                        "group_step", "width",  "packed_line_step", "panel_step"};
  Text list = {.context = printer->text->context};
  for (int i = 0; i < (local->local == LOCAL_TOTALS ? local->number : local->values.count); i++) {
    ingot_append(&list, "%s", i ? ", " : "");
    if (local->local == LOCAL_PACKING && i < COUNT_OF(members)) ingot_append(&list, ".%s = ", members[i]);
    ingot_append(&list, "%s", value(printer, local, i % local->values.count));
  }
  return ingot_string(&list);
}

static void print_local(const Printer *printer, const Statement *local) {
  Text *text = printer->text;
  const char *name = local->name, *values = value_list(printer, local), *vector = vector_type(printer, local->type);
  long long number = local->number;
  switch (local->local) {
  case LOCAL_INDEX: ingot_line(text, "const ptrdiff_t %s = %s;", name, values); break;
  case LOCAL_VECTOR: ingot_line(text, "const %s %s = %s;", vector, name, values); break;
  case LOCAL_POINTER:
    ingot_line(text, "const %s *%s = %s;", ingot_element_types[local->storage].c_name, name, values);
    break;
  case LOCAL_AHEAD:
    ingot_line(text, "uintptr_t %s = (uintptr_t)%s + (uintptr_t)(%s);", name, value(printer, local, 0),
               value(printer, local, 1));
    break;
  case LOCAL_TOTALS: ingot_line(text, "%s %s[%lld] = {%s};", vector, name, number, values); break;
  case LOCAL_TABLE: ingot_line(text, "static const ptrdiff_t %s[] = {%s};", name, values); break;
  case LOCAL_PACKING: ingot_line(text, "static const ingot_packing %s = {%s};", name, values); break;
  case LOCAL_SCRATCH: /* tcc aligns nothing on the stack beyond 16 bytes */
    ingot_line(text, "float room[%lld];", number + 2 * INGOT_ALIGNMENT / (long long)sizeof(float));
    ingot_line(text, "float *%s = (float *)(((ptrdiff_t)room + %d) & -%d);", name, INGOT_ALIGNMENT - 1,
               INGOT_ALIGNMENT);
    break;
  }
}

static void print_store(const Printer *printer, const Statement *store) {
  const Expression *place = store->values.items[0];
  const char *suffix = ingot_element_types[place->storage].suffix, *address = spelled(printer, place->inputs[0]);
  const char *stored = value(printer, store, 1);
  int lanes = printer->architecture->lanes;
  if (lanes == 1 && ingot_storage_bytes(place->storage) == 4)
    ingot_line(printer->text, "%s = %s;", spelled(printer, place), stored);
  else if (place->lanes > 1 && place->number != 1)
    ingot_line(printer->text, "ingot_store_strided%s(%s, %lld, %s, %d);", suffix, address, (long long)place->number,
               stored, place->lanes);
  else if (place->lanes == lanes)
    ingot_line(printer->text, "ingot_store%s(%s, %s);", suffix, address, stored);
  else
    ingot_line(printer->text, "ingot_store_part%s(%s, %s, %d);", suffix, address, stored, place->lanes);
}

static void print_tile(const Printer *printer, const Statement *statement) {
  RegisterTile tile = {.rows = statement->rows,
                       .vectors = statement->vectors,
                       .has_dots = statement->type == TYPE_INT,
                       .is_scalar = printer->architecture->lanes == 1};
  if (statement->kind == STATEMENT_TILE) {
    ingot_start_tile(printer->text, &tile);
    ingot_print_body(printer->text, printer->architecture, statement);
    ingot_finish_tile(printer->text, &tile);
    return;
  }
  for (int i = 0; i < tile.rows + tile.vectors; i++)
    *(i < tile.rows ? &tile.a[i] : &tile.b[i - tile.rows]) = value(printer, statement, i);
  ingot_advance_tile(printer->text, &tile);
}

static void open_loop(const Printer *printer, const Statement *loop) {
  if (loop->mode == LOOP_UNROLLED) ingot_line(printer->text, "INGOT_UNROLL");
  if (loop->mode == LOOP_IN_FOURS) ingot_line(printer->text, "INGOT_UNROLL_BY(4)");
  ingot_line(printer->text, "for (ptrdiff_t %s = %s; %s; %s%s) {", loop->name, value(printer, loop, 0),
             value(printer, loop, 1), loop->name,
             loop->number == 1 ? "++" : ingot_format(printer->text->context, " += %lld", (long long)loop->number));
}

static void print_statement(const Printer *printer, const Statement *statement, const Statement *next) {
  Text *text = printer->text;
  switch (statement->kind) {
  case STATEMENT_SCOPE: ingot_line(text, "{"); break;
  case STATEMENT_IF: ingot_line(text, "if (%s) {", value(printer, statement, 0)); break;
  case STATEMENT_ELSE: ingot_line(text, "} else {"); break;
  case STATEMENT_LOOP: open_loop(printer, statement); break;
  case STATEMENT_LET: print_local(printer, statement); return;
  case STATEMENT_SET: ingot_line(text, "%s = %s;", value(printer, statement, 0), value(printer, statement, 1)); return;
  case STATEMENT_STORE: print_store(printer, statement); return;
  case STATEMENT_DO: ingot_line(text, "%s;", value(printer, statement, 0)); return;
  case STATEMENT_PREFETCH:
    if (statement->number)
      ingot_line(text, "INGOT_PREFETCH((const void *)(%s += %lld));", value(printer, statement, 0),
                 (long long)statement->number);
    else
      ingot_line(text, "INGOT_PREFETCH%s(%s);", statement->values.count > 1 ? "_AT" : "",
                 value_list(printer, statement));
    return;
  case STATEMENT_TILE:
  case STATEMENT_TERM: print_tile(printer, statement); return;
  }
  ingot_print_body(text, printer->architecture, statement);
  if (!next || next->kind != STATEMENT_ELSE) ingot_line(text, "}");
}

void ingot_print_body(Text *text, const Architecture *architecture, const Statement *statement) {
  for (int i = 0; i < statement->body.count; i++)
    print_statement(&(Printer){text, architecture}, statement->body.items[i],
                    i + 1 < statement->body.count ? statement->body.items[i + 1] : NULL);
}

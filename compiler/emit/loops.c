/* A kernel as plain loops over vectors. A reduction keeps several totals going at once, to hide the latency of an add:
 * for neighbouring results where the vectors run along a kept axis, and for one result where they run along the sum. */
#include "emit/body.h"

enum { COSTLY_TERM = 16 }; /* terms that cost this much hide the latency themselves */

/* Prints what happens for `vectors` vectors from the current index, each with `lanes` lanes that count. */
typedef void Piece(Printer *printer, int vectors, int lanes);

static void print_piece_at(Printer *printer, Piece *piece, int64_t first, int vectors, int lanes, bool alone) {
  printer->index[printer->kernel->vector_axis] = ingot_format(printer->context, "%lld", (long long)first);
  if (!alone) ingot_line(printer->text, "{");
  piece(printer, vectors, lanes);
  if (!alone) ingot_line(printer->text, "}");
}

/* Covers the current block of the vector axis: groups of `unroll` vectors, the vectors left, then the lanes left. */
static void cover_vector_axis(Printer *printer, Piece *piece, int unroll, int64_t block) {
  int axis = printer->kernel->vector_axis, lanes = printer->architecture->lanes;
  int64_t extent = printer->kernel->axes[axis].extent, step = (int64_t)unroll * lanes, whole = extent / step * step;
  int vectors_left = (int)(extent - whole) / lanes, lanes_left = (int)(extent % lanes);
  const char *start = printer->index[axis];
  bool alone = (whole > 0) + (vectors_left > 0) + (lanes_left > 0) == 1;
  if (whole == step && !start) {
    print_piece_at(printer, piece, 0, unroll, lanes, alone);
  } else if (whole) {
    ingot_open_block_loop(printer, axis, ingot_axis_name(printer, axis, unroll > 1 ? "_group" : ""), block, step,
                          whole);
    piece(printer, unroll, lanes);
    ingot_close_braces(printer, 1);
  }
  printer->index[axis] = start;
  int braces = whole < extent ? ingot_open_last_block(printer, axis, block) : 0;
  if (vectors_left) print_piece_at(printer, piece, whole, vectors_left, lanes, alone);
  if (lanes_left) print_piece_at(printer, piece, extent - lanes_left, 1, lanes_left, alone);
  ingot_close_braces(printer, braces);
  printer->index[axis] = start;
}

static const char *total_name(const Printer *printer, int id) {
  int number = 0;
  for (int earlier = 0; earlier < id; earlier++)
    number += printer->kernel->instructions[earlier].kind == INSTRUCTION_REDUCE;
  return ingot_format(printer->context, "%s%.0d", printer->kernel->instructions[id].op == OP_SUM ? "sum" : "largest",
                      number);
}

static void declare_totals(Printer *printer, int count) {
  for (int id = 0; id < printer->kernel->instruction_count; id++) {
    const Instruction *reduction = &printer->kernel->instructions[id];
    if (reduction->kind != INSTRUCTION_REDUCE) continue;
    Text starts = {.context = printer->context};
    for (int i = 0; i < count; i++)
      ingot_append(&starts, "%s%s", i ? ", " : "", ingot_reduction_start(reduction));
    ingot_line(printer->text, "%s %s[%d] = {%s};", ingot_vector_type(reduction->type), total_name(printer, id), count,
               ingot_string(&starts));
  }
}

/* The inner or the outer body once for each of some neighbouring vectors, each with a total of its own. */
static void print_for_vectors(Printer *printer, bool inner, int vectors, int lanes) {
  int axis = printer->kernel->vector_axis;
  const char *first = printer->index[axis];
  for (int id = 0; id < printer->kernel->instruction_count; id++)
    if (printer->kernel->instructions[id].kind == INSTRUCTION_REDUCE)
      printer->values[id] = ingot_format(printer->context, "%s[%s]", total_name(printer, id), vectors > 1 ? "v" : "0");
  if (vectors > 1) {
    if (ingot_body_cost(printer, inner) <= 2 * COSTLY_TERM) ingot_line(printer->text, "INGOT_UNROLL");
    ingot_line(printer->text, "for (ptrdiff_t v = 0; v < %d; v++) {", vectors);
    printer->index[axis] = ingot_axis_name(printer, axis, "");
    if (ingot_body_uses(printer, inner, axis))
      ingot_line(printer->text, "const ptrdiff_t %s = %s + v * %d;", printer->index[axis], first,
                 printer->architecture->lanes);
  }
  ingot_print_body(printer, inner, lanes);
  ingot_close_braces(printer, vectors > 1);
  printer->index[axis] = first;
}

static int open_role(Printer *printer, AxisRole role) {
  Nest nest = {0};
  ingot_nest_axes(&nest, printer->kernel, role, printer->kernel->vector_axis);
  bool unrolled = role == AXIS_REDUCE && ingot_role_size(printer->kernel, role) <= SHORT_SUM &&
                  ingot_body_cost(printer, true) < COSTLY_TERM;
  int braces = 0;
  for (int i = 0; i < nest.count; i++) {
    if (unrolled) ingot_line(printer->text, "INGOT_UNROLL");
    braces += ingot_open_nest(printer, &(Nest){{nest.levels[i]}, 1}, false);
  }
  return braces;
}

static void map_piece(Printer *printer, int vectors, int lanes) {
  print_for_vectors(printer, false, vectors, lanes);
}

static void terms_piece(Printer *printer, int vectors, int lanes) {
  print_for_vectors(printer, true, vectors, lanes);
}

static void results_piece(Printer *printer, int vectors, int lanes) {
  declare_totals(printer, vectors);
  int braces = open_role(printer, AXIS_REDUCE);
  print_for_vectors(printer, true, vectors, lanes);
  ingot_close_braces(printer, braces);
  print_for_vectors(printer, false, vectors, lanes);
}

static void reduce_across_lanes(Printer *printer, int unroll) {
  const Kernel *kernel = printer->kernel;
  declare_totals(printer, unroll);
  int braces = open_role(printer, AXIS_REDUCE);
  if (!braces && kernel->axes[kernel->vector_axis].extent <= printer->architecture->lanes) {
    ingot_line(printer->text, "{");
    braces = 1;
  }
  cover_vector_axis(printer, terms_piece, unroll, kernel->axes[kernel->vector_axis].extent);
  ingot_close_braces(printer, braces);
  for (int id = 0; id < kernel->instruction_count; id++) {
    const Instruction *reduction = &kernel->instructions[id];
    if (reduction->kind != INSTRUCTION_REDUCE) continue;
    const char *total = total_name(printer, id);
    for (int gap = 1; gap < unroll; gap *= 2)
      for (int i = 0; i + gap < unroll; i += 2 * gap)
        ingot_line(printer->text, "%s[%d] = ingot_%s(%s[%d], %s[%d]);", total, i,
                   ingot_instruction_function(printer, reduction), total, i, total, i + gap);
    ingot_line(printer->text, "%s[0] = ingot_%c%s_lanes(%s[0]);", total, reduction->type == TYPE_FLOAT ? 'v' : 'i',
               ingot_ops[reduction->op].name, total);
  }
  print_for_vectors(printer, false, 1, 1);
}

static int count_totals(const Printer *printer) {
  const Kernel *kernel = printer->kernel;
  const Axis *axis = &kernel->axes[kernel->vector_axis];
  int64_t vectors = axis->extent / printer->architecture->lanes, terms = ingot_role_size(kernel, AXIS_REDUCE);
  if (axis->role == AXIS_REDUCE) terms /= printer->architecture->lanes;
  if (terms <= SHORT_SUM || ingot_body_cost(printer, true) >= COSTLY_TERM || vectors < 2) return 1;
  return vectors % MOST_TOTALS && vectors % 3 == 0 ? 3 : (int)ingot_min(vectors, MOST_TOTALS);
}

void ingot_print_loops(Printer *printer) {
  const Kernel *kernel = printer->kernel;
  int axis = kernel->vector_axis, unroll = count_totals(printer);
  int64_t block = kernel->axes[axis].extent;
  Nest nest = {0};
  ingot_nest_axes(&nest, kernel, AXIS_PARALLEL, axis);
  if (kernel->axes[axis].role == AXIS_PARALLEL) {
    /* Tasks that share a cache line would fight over it. */
    int64_t unit = ingot_round_up(INGOT_ALIGNMENT / sizeof(float), (int64_t)unroll * printer->architecture->lanes);
    block = ingot_task_block(kernel, &nest, axis, unit, block + unit);
    nest.levels[nest.count++] = (Level){axis, block};
  }
  ingot_print_invariants(printer);
  int braces = ingot_open_nest(printer, &nest, true);
  braces += open_role(printer, AXIS_SERIAL);
  if (kernel->axes[axis].role == AXIS_REDUCE)
    reduce_across_lanes(printer, unroll);
  else
    cover_vector_axis(printer, ingot_count_reductions(kernel) ? results_piece : map_piece, unroll, block);
  ingot_close_braces(printer, braces);
}

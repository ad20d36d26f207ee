/* A contraction as register tiles, with exact ones at the edges.
 *
 * A block of A's rows stays in the second-level cache while each panel of B in turn meets all of them. Nothing is cut
 * along the sum, so each result is finished, and goes through its epilogue, while it is still in a register. */
#include "emit/body.h"
#include "emit/register_tile.h"

#include <math.h>
#include <stdlib.h>

enum {
  LONG_SUM = 64,      /* terms that take long enough for a prefetch to arrive */
  CHEAP_EPILOGUE = 6, /* up to this cost it is unrolled */
  SHORT_LOOP = 7      /* and so is an inner loop of up to this many terms */
};

typedef struct {
  Printer *printer;
  const Access *a, *b;
  int64_t row_block;
  bool far_panels;         /* B is too large for the cache, and each of its panels meets one block of rows */
  const char *first_row;   /* of the current block */
  int vectors, last_lanes; /* of the tiles being printed */
} Tiler;

static int reduce_axes(const Kernel *kernel) {
  int axes = 0;
  for (int axis = 0; axis < kernel->axis_count; axis++)
    axes |= (kernel->axes[axis].role == AXIS_REDUCE) << axis;
  return axes;
}

/* Where a factor's part in the current tile begins. */
static const char *tile_origin(const Printer *printer, const Access *access) {
  const char *offset = ingot_offset(printer, access, ~reduce_axes(printer->kernel), access->linear.offset);
  return ingot_pointer(printer->context, printer->operands[access->operand], offset);
}

static int64_t vector_offset(const Tiler *tiler, int vector) {
  int64_t column = (int64_t)vector * tiler->printer->architecture->lanes, width = tiler->b->panel_width;
  return width ? column / width * tiler->b->panel_stride + column % width : column;
}

static void print_epilogue_vectors(Printer *printer, int first, int end, int lanes, bool unrolled) {
  const Kernel *kernel = printer->kernel;
  int axis = kernel->vector_axis;
  const char *start = printer->index[axis];
  if (unrolled) ingot_line(printer->text, "INGOT_UNROLL");
  ingot_line(printer->text, "for (ptrdiff_t v = %d; v < %d; v++) {", first, end);
  printer->index[axis] = ingot_axis_name(printer, axis, "");
  ingot_line(printer->text, "const ptrdiff_t %s = %s;", printer->index[axis],
             ingot_format(printer->context, "%s%sv * %d", start ? start : "", start ? " + " : "",
                          printer->architecture->lanes));
  ingot_print_body(printer, false, lanes);
  ingot_close_braces(printer, 1);
  printer->index[axis] = start;
}

/* Opens a loop over the rows of the current tile, and returns the index of its first. */
static const char *open_rows(Printer *printer, int rows, bool unrolled) {
  int axis = printer->kernel->row_axis;
  const char *start = printer->index[axis];
  if (unrolled) ingot_line(printer->text, "INGOT_UNROLL");
  ingot_line(printer->text, "for (ptrdiff_t r = 0; r < %d; r++) {", rows);
  printer->index[axis] = ingot_axis_name(printer, axis, "");
  ingot_line(printer->text, "const ptrdiff_t %s = %s%sr;", printer->index[axis], start ? start : "",
             start ? " + " : "");
  return start;
}

static void print_epilogue(const Tiler *tiler, int rows) {
  Printer *printer = tiler->printer;
  const Kernel *kernel = printer->kernel;
  int axis = kernel->row_axis, lanes = printer->architecture->lanes;
  bool unrolled = ingot_body_cost(printer, false) <= CHEAP_EPILOGUE;
  for (int id = 0; id < kernel->instruction_count; id++)
    if (kernel->instructions[id].kind == INSTRUCTION_REDUCE)
      printer->values[id] = rows > 1 ? "sums[r][v]" : "sums[0][v]";
  const char *start = rows > 1 ? open_rows(printer, rows, unrolled) : printer->index[axis];
  int whole = tiler->vectors - (tiler->last_lanes < lanes);
  if (whole) print_epilogue_vectors(printer, 0, whole, lanes, unrolled);
  if (whole < tiler->vectors) print_epilogue_vectors(printer, whole, tiler->vectors, tiler->last_lanes, false);
  ingot_close_braces(printer, rows > 1);
  printer->index[axis] = start;
}

static int open_sum(Printer *printer) {
  const Kernel *kernel = printer->kernel;
  int braces = 0;
  for (int axis = 0; axis < kernel->axis_count; axis++) {
    if (kernel->axes[axis].role != AXIS_REDUCE) continue;
    if (axis + 1 == kernel->vector_axis && kernel->axes[axis].extent <= SHORT_LOOP)
      ingot_line(printer->text, "INGOT_UNROLL");
    braces += ingot_open_nest(printer, &(Nest){{{axis, 1}}, 1}, false);
  }
  return braces;
}

/* Rows that are not evenly spaced have a pointer each. */
static void declare_wrapped_rows(const Tiler *tiler, int rows) {
  Printer *printer = tiler->printer;
  int axis = printer->kernel->row_axis;
  const char *first = printer->index[axis], *type = ingot_element_type(ingot_storage_of(printer, tiler->a));
  char *end = NULL;
  long long number = first ? strtoll(first, &end, 10) : 0;
  for (int row = 0; row < rows; row++) {
    bool variable = first && end == first;
    printer->index[axis] = !variable ? ingot_format(printer->context, "%lld", number + row)
                           : row     ? ingot_format(printer->context, "(%s + %d)", first, row)
                                     : first;
    ingot_line(printer->text, "const %s *row%d = %s;", type, row, tile_origin(printer, tiler->a));
  }
  printer->index[axis] = first;
}

/* Where a result is too large for the cache, what the epilogue will touch is sent for while the sum is still running.
 */
static void prefetch_epilogue(const Tiler *tiler, int rows) {
  Printer *printer = tiler->printer;
  const Kernel *kernel = printer->kernel;
  int64_t bytes = ingot_role_size(kernel, AXIS_PARALLEL) * (int64_t)sizeof(float);
  if (bytes <= printer->architecture->cache_bytes / 2 || ingot_role_size(kernel, AXIS_REDUCE) < LONG_SUM || rows == 1)
    return;
  const char *start = open_rows(printer, rows, false);
  bool *done = NEW(printer->context, bool, kernel->operands.count);
  for (int id = kernel->instruction_count - 1; id >= 0; id--) {
    const Instruction *instruction = &kernel->instructions[id];
    const Access *access = &instruction->access;
    bool in_memory = instruction->kind == INSTRUCTION_LOAD || ingot_is_store(instruction);
    if (!in_memory || instruction->inner || done[access->operand] || !ingot_varies(access, kernel->row_axis) ||
        (!ingot_is_store(instruction) && ingot_lane_stride(access, kernel->vector_axis) != 1))
      continue;
    done[access->operand] = true;
    ingot_line(printer->text, "INGOT_PREFETCH(%s);", ingot_address(printer, access));
  }
  ingot_close_braces(printer, 1);
  printer->index[kernel->row_axis] = start;
}

/* The tiles of a block each send for a part of the next panel, so that its first tile does not wait for memory. Returns
 * the bytes to advance with each term, or 0. */
static int64_t start_prefetching(const Tiler *tiler, int rows) {
  const Printer *printer = tiler->printer;
  const Kernel *kernel = printer->kernel;
  int64_t tiles = ingot_min(tiler->row_block, kernel->axes[kernel->row_axis].extent) / rows;
  if (!tiler->far_panels || rows != kernel->tile.rows || tiles < 2) return 0;
  int64_t bytes = ingot_storage_bytes(ingot_storage_of(printer, tiler->b));
  int64_t step = ingot_ceil_div(tiler->b->panel_width * bytes, tiles), depth = ingot_role_size(kernel, AXIS_REDUCE);
  const char *row = printer->index[kernel->row_axis];
  if (tiler->first_row) row = ingot_format(printer->context, "(%s - %s)", row, tiler->first_row);
  ingot_line(printer->text, "uintptr_t ahead = (uintptr_t)b + %lld + (uintptr_t)(%s / %d * %lld);",
             (long long)(tiler->b->panel_stride * bytes), row, rows, (long long)(step * depth));
  return step;
}

static void print_tile(const Tiler *tiler, int rows) {
  Printer *printer = tiler->printer;
  Context *context = printer->context;
  ingot_storage a_storage = ingot_storage_of(printer, tiler->a);
  int summed = reduce_axes(printer->kernel), lanes = printer->architecture->lanes;
  bool wraps = tiler->a->wrap.jump != 0;
  if (wraps)
    declare_wrapped_rows(tiler, rows);
  else
    ingot_line(printer->text, "const %s *a = %s;", ingot_element_type(a_storage), tile_origin(printer, tiler->a));
  ingot_line(printer->text, "const %s *b = %s;", ingot_element_type(ingot_storage_of(printer, tiler->b)),
             tile_origin(printer, tiler->b));
  prefetch_epilogue(tiler, rows);
  RegisterTile tile = {.rows = rows, .vectors = tiler->vectors};
  ingot_start_tile(printer->text, &tile);
  int64_t prefetch_step = start_prefetching(tiler, rows);
  int braces = open_sum(printer);
  if (prefetch_step)
    ingot_line(printer->text, "INGOT_PREFETCH((const void *)(ahead += %lld));", (long long)prefetch_step);
  for (int row = 0; row < rows; row++) {
    int64_t offset = wraps ? 0 : row * ingot_lane_stride(tiler->a, printer->kernel->row_axis);
    const char *base = wraps ? ingot_format(context, "row%d", row) : "a";
    tile.a[row] = ingot_splat_element(context, a_storage, base, ingot_offset(printer, tiler->a, summed, offset));
  }
  for (int vector = 0; vector < tile.vectors; vector++) {
    const char *pointer =
        ingot_pointer(context, "b", ingot_offset(printer, tiler->b, summed, vector_offset(tiler, vector)));
    tile.b[vector] = ingot_load_vector(printer, tiler->b, pointer,
                                       vector + 1 < tile.vectors || tiler->b->padded ? lanes : tiler->last_lanes);
  }
  ingot_advance_tile(printer->text, &tile);
  ingot_close_braces(printer, braces);
  ingot_finish_tile(printer->text, &tile);
  print_epilogue(tiler, rows);
}

/* The strides that the host's tile routines take, as TileSteps in engine/routines.h. */
static void declare_steps(const Tiler *tiler, const Access *out) {
  const Printer *printer = tiler->printer;
  const Kernel *kernel = printer->kernel;
  Text steps = {.context = printer->context};
  ingot_append(&steps, "%lld, %lld, %d", (long long)tiler->a->linear.stride[kernel->row_axis],
               (long long)out->linear.stride[kernel->row_axis], tiler->last_lanes);
  for (int vector = 0; vector < MAX_TILE_VECTORS; vector++)
    ingot_append(&steps, ", %lld", (long long)vector_offset(tiler, vector));
  ingot_append(&steps, ", %d", __builtin_popcount((unsigned)reduce_axes(kernel)));
  for (int axis = kernel->axis_count - 1; axis >= 0; axis--)
    if (kernel->axes[axis].role == AXIS_REDUCE)
      ingot_append(&steps, ", %lld, %lld, %lld", (long long)kernel->axes[axis].extent,
                   (long long)tiler->a->linear.stride[axis], (long long)tiler->b->linear.stride[axis]);
  ingot_line(printer->text, "static const ptrdiff_t steps[] = {%s};", ingot_string(&steps));
}

static void call_host_tiles(const Tiler *tiler, const Access *out, int rows, const char *count) {
  const Printer *printer = tiler->printer;
  ingot_line(printer->text, "tiles_%dx%d(%s, %s, %s, %s, steps);", rows, tiler->vectors, ingot_address(printer, out),
             tile_origin(printer, tiler->a), tile_origin(printer, tiler->b), count);
}

/* One panel of B against the current block of rows. */
static void print_column(const Tiler *tiler) {
  Printer *printer = tiler->printer;
  const Kernel *kernel = printer->kernel;
  const Access *out = &kernel->instructions[kernel->instruction_count - 1].access;
  int axis = kernel->row_axis, rows = kernel->tile.rows;
  int64_t extent = kernel->axes[axis].extent, whole = extent / rows * rows, block = tiler->row_block;
  const char *start = printer->index[axis];
  bool hosted = printer->architecture->hosted;
  if (hosted) {
    declare_steps(tiler, out);
    const char *count = start ? ingot_format(printer->context, "least(%lld - %s, %lld) / %d", (long long)whole, start,
                                             (long long)block, rows)
                              : ingot_format(printer->context, "%lld", (long long)(whole / rows));
    call_host_tiles(tiler, out, rows, count);
  } else if (extent == rows) {
    print_tile(tiler, rows);
  } else {
    ingot_open_block_loop(printer, axis, ingot_axis_name(printer, axis, "_tile"), block, rows, whole);
    print_tile(tiler, rows);
    ingot_close_braces(printer, 1);
  }
  printer->index[axis] = start;
  if (whole == extent) return;
  int braces = ingot_open_last_block(printer, axis, block);
  printer->index[axis] = ingot_format(printer->context, "%lld", (long long)whole);
  if (hosted)
    call_host_tiles(tiler, out, (int)(extent - whole), "1");
  else
    print_tile(tiler, (int)(extent - whole));
  ingot_close_braces(printer, braces);
  printer->index[axis] = start;
}

/* The elements that a factor has for one index of the axes that both factors share. */
static double footprint(const Tiler *tiler, const Access *access) {
  const Kernel *kernel = tiler->printer->kernel;
  double count = 1, span = 1;
  for (int axis = 0; axis < kernel->axis_count; axis++) {
    bool shared =
        kernel->axes[axis].role == AXIS_PARALLEL && ingot_varies(tiler->a, axis) && ingot_varies(tiler->b, axis);
    if (shared || !ingot_varies(access, axis)) continue;
    count *= (double)kernel->axes[axis].extent;
    span += (double)(kernel->axes[axis].extent - 1) * fabs((double)ingot_lane_stride(access, axis));
  }
  return access->panel_width ? count : fmin(count, span);
}

/* B's own axes go outermost. Inside them, the factor that is read again for each part of the other is whichever makes
 * less traffic beyond the cache. */
static Nest plan_nest(Tiler *tiler, int64_t width) {
  const Kernel *kernel = tiler->printer->kernel;
  int64_t cached = tiler->printer->architecture->cache_bytes / 2 / (int64_t)sizeof(float);
  Level columns = {kernel->vector_axis, width};
  Nest nest = {0}, rows = {0};
  double row_blocks = 1;
  for (int axis = 0; axis < kernel->row_axis; axis++) {
    Nest *part = ingot_varies(tiler->b, axis) ? &nest : &rows;
    part->levels[part->count++] = (Level){axis, 1};
    if (part == &rows) row_blocks *= (double)kernel->axes[axis].extent;
  }
  Nest all = {{columns}, 1};
  ingot_nest_axes(&all, kernel, AXIS_PARALLEL, kernel->row_axis);
  tiler->row_block = ingot_task_block(kernel, &all, kernel->row_axis, kernel->tile.rows,
                                      cached / ingot_role_size(kernel, AXIS_REDUCE));
  rows.levels[rows.count++] = (Level){kernel->row_axis, tiler->row_block};
  row_blocks *= (double)ingot_ceil_div(kernel->axes[kernel->row_axis].extent, tiler->row_block);

  double a = footprint(tiler, tiler->a), b = footprint(tiler, tiler->b);
  double a_again = a > (double)cached ? a * (double)ingot_ceil_div(kernel->axes[columns.axis].extent, width) : a;
  bool columns_first = b > (double)cached && a_again < b * row_blocks;
  tiler->far_panels = b > 2.0 * (double)cached && tiler->b->panel_width == width && rows.count == 1;
  if (columns_first) nest.levels[nest.count++] = columns;
  for (int i = 0; i < rows.count; i++)
    nest.levels[nest.count++] = rows.levels[i];
  if (!columns_first) nest.levels[nest.count++] = columns;
  return nest;
}

void ingot_print_tiles(Printer *printer) {
  const Kernel *kernel = printer->kernel;
  int lanes = printer->architecture->lanes, axis = kernel->vector_axis;
  int64_t columns = kernel->axes[axis].extent, width = (int64_t)kernel->tile.vectors * lanes,
          whole = columns / width * width;
  Tiler tiler = {printer, &ingot_factor(kernel, 0)->access, &ingot_factor(kernel, 1)->access,
                 .vectors = kernel->tile.vectors, .last_lanes = lanes};

  Nest nest = plan_nest(&tiler, width);
  if (!printer->architecture->hosted) ingot_print_invariants(printer);
  int braces = ingot_open_nest(printer, &nest, true);
  tiler.first_row = printer->index[kernel->row_axis];
  bool both = whole && whole < columns;
  if (both) ingot_line(printer->text, "if (%s < %lld) {", printer->index[axis], (long long)whole);
  if (whole) print_column(&tiler);
  if (both) ingot_line(printer->text, "} else {");
  if (whole < columns) {
    printer->index[axis] = whole ? ingot_format(printer->context, "%lld", (long long)whole) : NULL;
    tiler.vectors = (int)ingot_ceil_div(columns - whole, lanes);
    tiler.last_lanes = (int)((columns - 1) % lanes + 1);
    print_column(&tiler);
  }
  ingot_close_braces(printer, braces + both);
}

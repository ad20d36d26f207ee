/* A kernel for a compiler that has no vectors: the innermost axes form a block of a few hundred elements, and each
 * instruction is one call of a host routine on a whole block, held as a strip. See engine/routines.h. */
#include "emit/printer.h"

#include <math.h>
#include <string.h>

enum { STRIP = 512 };

typedef struct {
  Printer *printer;
  int first; /* the block is this axis, in pieces of `piece`, and all that are inside it */
  int64_t piece;
  bool *uniform; /* by instruction: the same all over the block, and held as a single vector */
  int *slots;    /* by instruction: the strip that holds it, or -1 */
  int *last_use;
  LIST(bool) busy;
  int boxes;
} Striper;

static bool in_block(const Striper *striper, bool inner, int axis) {
  const Kernel *kernel = striper->printer->kernel;
  return axis >= striper->first && axis <= kernel->vector_axis && (inner || kernel->axes[axis].role != AXIS_REDUCE);
}

static bool can_join_block(const Kernel *kernel, int axis) {
  for (int id = 0; id < kernel->instruction_count; id++) {
    const Instruction *instruction = &kernel->instructions[id];
    if (instruction->access.paneled.stride[axis] ||
        (instruction->kind == INSTRUCTION_INDEX && ingot_varies(&instruction->access, axis)))
      return false;
  }
  return true;
}

static void choose_block(Striper *striper) {
  const Kernel *kernel = striper->printer->kernel;
  int64_t room = STRIP;
  striper->first = kernel->vector_axis + 1;
  for (int axis = kernel->vector_axis; axis >= 0 && room > 1 && can_join_block(kernel, axis); axis--) {
    int64_t extent = kernel->axes[axis].extent;
    striper->first = axis;
    striper->piece = extent <= room ? extent : room;
    room /= extent;
  }
}

static bool is_ragged(const Striper *striper, bool inner) {
  return in_block(striper, inner, striper->first) &&
         striper->printer->kernel->axes[striper->first].extent % striper->piece;
}

static int64_t block_extent(const Striper *striper, int axis) {
  return axis == striper->first ? striper->piece : striper->printer->kernel->axes[axis].extent;
}

/* The elements in the block's axes from `begin` to before `end`; fewer in a last piece if `exact`. */
static const char *count_elements(const Striper *striper, bool inner, int begin, int end, bool exact) {
  bool ragged = exact && begin == striper->first && begin < end && is_ragged(striper, inner);
  int64_t size = 1;
  for (int axis = begin + ragged; axis < end; axis++)
    if (in_block(striper, inner, axis)) size *= block_extent(striper, axis);
  return ingot_format(striper->printer->context, ragged ? "count * %lld" : "%lld", (long long)size);
}

static const char *block_size(const Striper *striper, bool inner) {
  return count_elements(striper, inner, striper->first, MAX_AXES, true);
}

/* Whether an access's part of the block lies in memory just as it does in a strip. */
static bool is_contiguous(const Striper *striper, const Instruction *instruction) {
  int64_t stride = 1;
  for (int axis = striper->printer->kernel->vector_axis; axis >= striper->first; axis--) {
    if (!in_block(striper, instruction->inner, axis) || block_extent(striper, axis) == 1) continue;
    if (instruction->access.linear.stride[axis] != stride) return false;
    stride *= block_extent(striper, axis);
  }
  return ingot_storage_bytes(ingot_storage_of(striper->printer, &instruction->access)) == 4;
}

/* Declares the Box of an access, and returns the two arguments that go with it. */
static const char *declare_box(Striper *striper, const Instruction *instruction, bool uniform) {
  Printer *printer = striper->printer;
  int64_t extents[MAX_AXES + 1] = {uniform ? printer->architecture->lanes : 1}, strides[MAX_AXES + 1] = {0};
  int rank = 1;
  for (int axis = printer->kernel->vector_axis; !uniform && axis >= striper->first; axis--) {
    if (!in_block(striper, instruction->inner, axis)) continue;
    int64_t stride = instruction->access.linear.stride[axis];
    if (extents[rank - 1] == 1)
      strides[rank - 1] = stride;
    else if (stride != strides[rank - 1] * extents[rank - 1])
      extents[rank] = 1, strides[rank++] = stride;
    extents[rank - 1] *= block_extent(striper, axis);
  }
  Text box = {.context = printer->context};
  for (int i = 0; i < rank; i++)
    ingot_append(&box, ", %lld, %lld", (long long)extents[i], (long long)strides[i]);
  ingot_line(printer->text, "static const ptrdiff_t box%d[] = {%d%s};", striper->boxes, rank, ingot_string(&box));
  return ingot_format(printer->context, "%s, box%d", uniform ? "LANES" : block_size(striper, instruction->inner),
                      striper->boxes++);
}

static const char *take_strip(Striper *striper, int id) {
  int slot = 0;
  while (slot < striper->busy.count && striper->busy.items[slot])
    slot++;
  if (slot == striper->busy.count) PUSH(striper->printer->context, striper->busy, false);
  striper->busy.items[slot] = true;
  striper->slots[id] = slot;
  return striper->printer->values[id] = ingot_format(striper->printer->context, "strips + %d", slot * STRIP);
}

static void release_inputs(Striper *striper, int id) {
  const Instruction *instruction = &striper->printer->kernel->instructions[id];
  for (int i = 0; i < instruction->input_count; i++) {
    int input = instruction->inputs[i];
    if (striper->last_use[input] == id && striper->slots[input] >= 0)
      striper->busy.items[striper->slots[input]] = false;
  }
}

static void fill(const Printer *printer, const char *strip, Type type, double number, const char *count) {
  float real = (float)number;
  int32_t bits = type == TYPE_FLOAT ? 0 : (int32_t)(type == TYPE_BOOL ? -number : number);
  if (type == TYPE_FLOAT) memcpy(&bits, &real, sizeof bits);
  ingot_line(printer->text, "strip_fill(%s, %s, %s);", strip, ingot_int_literal(printer->context, bits), count);
}

/* The store that an instruction can write straight into, sparing a copy; NULL if there is none. */
static const Instruction *direct_store(const Striper *striper, int id) {
  const Kernel *kernel = striper->printer->kernel;
  for (int later = id + 1; !striper->uniform[id] && later < kernel->instruction_count; later++) {
    const Instruction *store = &kernel->instructions[later];
    if (store->kind != INSTRUCTION_STORE || store->inputs[0] != id || !is_contiguous(striper, store)) continue;
    for (int other = 0; other < kernel->instruction_count; other++) {
      const Instruction *load = &kernel->instructions[other];
      if (load->kind == INSTRUCTION_LOAD && load->access.operand == store->access.operand &&
          striper->last_use[other] > id)
        return NULL;
    }
    return store;
  }
  return NULL;
}

static void call_op(const Striper *striper, const Instruction *instruction, const char *out, const int *inputs,
                    int count, const char *size) {
  const Printer *printer = striper->printer;
  const char *arguments[3] = {"0", "0", "0"};
  int uniform = 0;
  for (int i = 0; i < count; i++) {
    arguments[i] = printer->values[inputs[i]];
    uniform |= striper->uniform[inputs[i]] << i;
  }
  ingot_line(printer->text, "strip_%s(%s, %s, %s, %s, %s, %d);", ingot_instruction_function(printer, instruction), out,
             arguments[0], arguments[1], arguments[2], size, uniform);
}

static void print_value(Striper *striper, int id) {
  Printer *printer = striper->printer;
  const Instruction *instruction = &printer->kernel->instructions[id], *store;
  const Access *access = &instruction->access;
  bool uniform = striper->uniform[id];
  const char *box;
  switch (instruction->kind) {
  case INSTRUCTION_CONSTANT:
    fill(printer, take_strip(striper, id), instruction->type, instruction->number, "LANES");
    break;
  case INSTRUCTION_INDEX: ingot_print_index(printer, instruction); break;
  case INSTRUCTION_IOTA:
    box = declare_box(striper, instruction, uniform);
    ingot_line(printer->text, "strip_iota(%s, %s, %s);", take_strip(striper, id),
               ingot_offset(printer, access, ALL_AXES, access->linear.offset), box);
    break;
  case INSTRUCTION_LOAD:
    printer->values[id] = ingot_address(printer, access);
    /* Memory that the kernel overwrites is used in place only if that is over before the stores. */
    if (!uniform && is_contiguous(striper, instruction) &&
        (!printer->kernel->operands.items[access->operand].written ||
         striper->last_use[id] < printer->kernel->instruction_count))
      break;
    box = declare_box(striper, instruction, uniform);
    ingot_line(printer->text, "strip_load(%s, %s, %d, %s);", take_strip(striper, id), ingot_address(printer, access),
               (int)ingot_storage_of(printer, access), box);
    break;
  case INSTRUCTION_APPLY:
    store = direct_store(striper, id);
    printer->values[id] = store ? ingot_address(printer, &store->access) : take_strip(striper, id);
    call_op(striper, instruction, printer->values[id], instruction->inputs, instruction->input_count,
            uniform ? "LANES" : block_size(striper, instruction->inner));
    release_inputs(striper, id);
    break;
  default: break;
  }
}

static void print_store(Striper *striper, const Instruction *store) {
  Printer *printer = striper->printer;
  const char *value = printer->values[store->inputs[0]], *address = ingot_address(printer, &store->access);
  if (store->kind == INSTRUCTION_STORE && !strcmp(value, address)) return;
  const char *box = declare_box(striper, store, false);
  ingot_line(printer->text, "strip_%s(%s, %d, %s, %d, %s);", store->kind == INSTRUCTION_STORE ? "store" : "add_to",
             address, (int)ingot_storage_of(printer, &store->access), value, striper->uniform[store->inputs[0]], box);
}

static void print_body(Striper *striper, bool inner) {
  const Printer *printer = striper->printer;
  const Kernel *kernel = printer->kernel;
  for (int id = 0; id < kernel->instruction_count; id++)
    if (kernel->instructions[id].inner == inner && !printer->invariant[id]) print_value(striper, id);
  for (int id = 0; id < kernel->instruction_count; id++)
    if (kernel->instructions[id].inner == inner && ingot_is_store(&kernel->instructions[id]))
      print_store(striper, &kernel->instructions[id]);
}

static void declare_count(const Striper *striper, AxisRole role) {
  const Printer *printer = striper->printer;
  if (!is_ragged(striper, true) || printer->kernel->axes[striper->first].role != role) return;
  ingot_line(printer->text, "const ptrdiff_t count = least(%lld - %s, %lld);",
             (long long)printer->kernel->axes[striper->first].extent, printer->index[striper->first],
             (long long)striper->piece);
}

static int open_role(Striper *striper, AxisRole role) {
  const Kernel *kernel = striper->printer->kernel;
  Nest nest = {0};
  ingot_nest_axes(&nest, kernel, role, striper->first);
  if (in_block(striper, true, striper->first) && kernel->axes[striper->first].role == role)
    nest.levels[nest.count++] = (Level){striper->first, striper->piece};
  int braces = ingot_open_nest(striper->printer, &nest, role == AXIS_PARALLEL);
  declare_count(striper, role);
  return braces;
}

/* Reduces the block's own reduce axes, from the outermost in, into the reduction's strip. */
static void collapse(const Striper *striper, int id, const char *terms) {
  const Printer *printer = striper->printer;
  const Kernel *kernel = printer->kernel;
  for (int axis = striper->first; axis <= kernel->vector_axis; axis++) {
    if (kernel->axes[axis].role != AXIS_REDUCE) continue;
    ingot_line(printer->text, "strip_collapse_%s(%s, %s, %s, %lld, %s);",
               ingot_instruction_function(printer, &kernel->instructions[id]), printer->values[id], terms,
               count_elements(striper, false, striper->first, axis, true), (long long)block_extent(striper, axis),
               count_elements(striper, true, axis + 1, MAX_AXES, false));
    terms = printer->values[id];
  }
}

/* Whether a reduction's terms all lie in one block, and so need no running total. */
static bool is_one_block(const Striper *striper, const Instruction *reduction) {
  const Kernel *kernel = striper->printer->kernel;
  int64_t terms = 1;
  for (int axis = striper->first; axis <= kernel->vector_axis; axis++)
    if (kernel->axes[axis].role == AXIS_REDUCE) terms *= block_extent(striper, axis);
  return terms > 1 && terms == ingot_role_size(kernel, AXIS_REDUCE) && !striper->uniform[reduction->inputs[0]];
}

static void print_reductions(Striper *striper) {
  Printer *printer = striper->printer;
  const Kernel *kernel = printer->kernel;
  for (int id = 0; id < kernel->instruction_count; id++) {
    const Instruction *reduction = &kernel->instructions[id];
    if (reduction->kind != INSTRUCTION_REDUCE) continue;
    const char *total = take_strip(striper, id);
    double lowest = reduction->type == TYPE_FLOAT ? -INFINITY : INT32_MIN;
    if (!is_one_block(striper, reduction))
      fill(printer, total, reduction->type, reduction->op == OP_SUM ? 0 : lowest,
           count_elements(striper, true, striper->first, MAX_AXES, false));
  }
  int braces = open_role(striper, AXIS_REDUCE);
  print_body(striper, true);
  for (int id = 0; id < kernel->instruction_count; id++) {
    const Instruction *reduction = &kernel->instructions[id];
    if (reduction->kind == INSTRUCTION_REDUCE && !is_one_block(striper, reduction))
      call_op(striper, reduction, printer->values[id], (int[]){id, reduction->inputs[0]}, 2, block_size(striper, true));
  }
  ingot_close_braces(printer, braces);
  for (int id = 0; id < kernel->instruction_count; id++) {
    const Instruction *reduction = &kernel->instructions[id];
    if (reduction->kind == INSTRUCTION_REDUCE)
      collapse(striper, id, printer->values[is_one_block(striper, reduction) ? reduction->inputs[0] : id]);
  }
}

/* What a store or a reduction reads, and what is invariant, lives to the end. */
static void analyse(Striper *striper) {
  const Printer *printer = striper->printer;
  const Kernel *kernel = printer->kernel;
  int end = kernel->instruction_count;
  for (int id = 0; id < end; id++) {
    const Instruction *instruction = &kernel->instructions[id];
    bool uniform = instruction->kind != INSTRUCTION_REDUCE;
    for (int axis = striper->first; axis <= kernel->vector_axis; axis++)
      uniform &= !ingot_varies(&instruction->access, axis);
    for (int i = 0; i < instruction->input_count; i++) {
      int input = instruction->inputs[i];
      uniform &= striper->uniform[input];
      striper->last_use[input] =
          (int)ingot_max(striper->last_use[input], instruction->kind == INSTRUCTION_APPLY ? id : end);
    }
    striper->uniform[id] = uniform;
    striper->slots[id] = -1;
    if (printer->invariant[id]) striper->last_use[id] = end;
  }
}

void ingot_print_strips(Printer *printer) {
  Context *context = printer->context;
  int count = printer->kernel->instruction_count;
  Striper striper = {printer, .piece = 1, .uniform = NEW(context, bool, count), .slots = NEW(context, int, count),
                     .last_use = NEW(context, int, count)};
  choose_block(&striper);
  analyse(&striper);

  Text *function = printer->text, loops = {.context = context, .indent = function->indent};
  printer->text = &loops;
  for (int id = 0; id < count; id++)
    if (printer->invariant[id]) print_value(&striper, id);
  int braces = open_role(&striper, AXIS_PARALLEL);
  braces += open_role(&striper, AXIS_SERIAL);
  if (ingot_count_reductions(printer->kernel)) print_reductions(&striper);
  print_body(&striper, false);
  ingot_close_braces(printer, braces);

  printer->text = function;
  ingot_line(function, "float room[%d];", striper.busy.count * STRIP + 2 * INGOT_ALIGNMENT / (int)sizeof(float));
  ingot_line(function, "float *strips = (float *)(((ptrdiff_t)room + %d) & -%d);", INGOT_ALIGNMENT - 1,
             INGOT_ALIGNMENT);
  ingot_append(function, "%s", ingot_string(&loops));
}

/* Giving homes to the values that must land in a particular place: outputs, updates, and the pieces of a padding, a
 * concatenation, a stack or a carry. A value is computed straight into its place, if its other readers can find it
 * there. Otherwise it is copied, and fusion usually makes that copy one more store of the kernel that computes it. */
#include "lower/value.h"

typedef struct {
  Buffer *buffer;
  int64_t offset, step_stride;
  Layout layout;
  const Loop *loop;
  Value *overwrites;
  Value *after; /* what must be written there first */
} Home;

static Home home_of(Lowering *lowering, Value *host) {
  host->stored = true;
  if (!host->buffer) host->buffer = ingot_arena_buffer(lowering->context, host);
  return (Home){host->buffer, host->offset, host->step_stride, host->layout, host->loop, NULL, NULL};
}

static bool is_assembled(const Value *value) {
  Op op = value->op;
  return op == OP_PAD || op == OP_CONCAT || op == OP_FOLD || op == OP_SCATTER || op == OP_STACK || op == OP_FINAL;
}

/* A loop writes its results whenever it runs, and an input is copied in the first phase. The port of a later phase
 * may be NULL then. */
static bool may_come_too_early(const Lowering *lowering, const Value *value, const Buffer *buffer) {
  return (value->op == OP_STACK || value->op == OP_FINAL || value->op == OP_BARRIER) && buffer->kind == BUFFER_OUTPUT &&
         lowering->trace->outputs.items[buffer->port].phase;
}

/* Tiles have been planned for the layout that their factors have now, though those of bytes read any. */
static bool suits_other_readers(const Value *value, const Home *home) {
  if (home->buffer->kind != BUFFER_ARENA || home->buffer->is_overwritten || home->after) return false;
  for (int axis = 0; value->is_factor && !value->holds_bytes && axis < value->shape.rank; axis++)
    if (value->shape.extent[axis] > 1 && value->layout.stride[axis] != home->layout.stride[axis]) return false;
  return !value->layout.panel_width;
}

static bool can_move(const Lowering *lowering, const Value *value, const Home *home) {
  if (value->uses != 1 && !suits_other_readers(value, home)) return false;
  if (value->placed || value->loop != home->loop || value->storage != home->buffer->storage) return false;
  if (ingot_ops[value->op].kind == KIND_LEAF || ingot_is_view(value) || value->op == OP_CARRY) return false;
  if (is_assembled(value) && (home->overwrites || home->after)) return false;
  if (may_come_too_early(lowering, value, home->buffer)) return false;
  if (value->tiled && (lowering->architecture->hosted || home->layout.panel_width)) return false;
  int innermost = ingot_innermost_axis(&value->shape, &value->layout);
  return innermost == ingot_innermost_axis(&value->shape, &home->layout);
}

static Value *place(Lowering *lowering, Value *value, Home home) {
  if (!can_move(lowering, value, &home)) value = ingot_copy_value(lowering, value, value);
  value->stored = value->placed = true;
  value->buffer = home.buffer;
  value->storage = home.buffer->storage;
  value->offset = home.offset;
  value->step_stride = home.step_stride;
  value->layout = home.layout;
  value->loop = home.loop;
  value->overwrites = home.overwrites;
  if (home.after) PUSH(lowering->context, value->after, home.after);
  return value;
}

/* A piece that is another value with its axes in a new order is in its place if that value is. */
static Value *place_piece(Lowering *lowering, Value *piece, Home home) {
  Value *source = piece->op == OP_PERMUTE && !home.layout.panel_width ? piece->inputs.items[0] : NULL;
  Home turned = home;
  for (int axis = 0; source && axis < piece->shape.rank; axis++)
    turned.layout.stride[piece->attributes.order[axis]] = home.layout.stride[axis];
  if (!source || is_assembled(source) || !suits_other_readers(source, &turned) || !can_move(lowering, source, &turned))
    return place(lowering, piece, home);
  return place(lowering, source, turned);
}

static Value *fill(Lowering *lowering, const Value *host, Shape shape, double number, Home home) {
  Value *constant = ingot_new_value(lowering, OP_CONSTANT, host->type, shape, host);
  constant->attributes.number = number;
  return place(lowering, constant, home);
}

static Home shifted(Home home, int axis, int64_t start) {
  home.offset += start * home.layout.stride[axis];
  return home;
}

static void place_concatenation(Lowering *lowering, Value *value) {
  Home home = home_of(lowering, value);
  for (int i = 0; i < value->inputs.count; i++) {
    Value *piece = value->inputs.items[i];
    value->inputs.items[i] = place_piece(lowering, piece, home);
    home = shifted(home, value->attributes.axis, piece->shape.extent[value->attributes.axis]);
  }
}

/* Padding is a concatenation of its input with constants. */
static void place_padding(Lowering *lowering, Value *value) {
  Home home = home_of(lowering, value);
  int axis = value->attributes.axis;
  int64_t start = value->attributes.start, step = value->attributes.step,
          count = value->inputs.items[0]->shape.extent[axis];
  int64_t end = start + (count - 1) * step + 1;
  Home spaced = shifted(home, axis, start);
  spaced.layout.stride[axis] *= step;
  Shape shape = value->shape;
  /* Where there are gaps, filling everything first takes one kernel however wide they are. */
  if (step > 1) spaced.after = fill(lowering, value, shape, value->attributes.number, home);
  value->inputs.items[0] = place_piece(lowering, value->inputs.items[0], spaced);
  value->op = OP_CONCAT;
  const int64_t firsts[] = {0, end}, lengths[] = {start, shape.extent[axis] - end};
  for (int side = 0; step == 1 && side < 2; side++) {
    shape.extent[axis] = lengths[side];
    if (lengths[side])
      PUSH(lowering->context, value->inputs,
           fill(lowering, value, shape, value->attributes.number, shifted(home, axis, firsts[side])));
  }
}

/* A fold adds into zeros, and a scatter into a copy of its table. */
static void place_accumulation(Lowering *lowering, Value *value) {
  Home home = home_of(lowering, value);
  home.buffer->is_overwritten = true;
  if (value->op == OP_FOLD) {
    PUSH(lowering->context, value->after, fill(lowering, value, value->shape, 0, home));
    return;
  }
  Value *table = value->inputs.items[0];
  if (!value->overwrites) table = place(lowering, table, home);
  if (!value->overwrites || table->op == OP_SCATTER) PUSH(lowering->context, value->after, table);
  value->inputs.items++;
  value->inputs.count--;
  value->inputs.capacity--;
}

/* Whether `next` is `old` after one scatter or several, each of which can do without a copy of its table. One that
 * has other readers must suit them where `old` lies, and must not be needed in an earlier phase than its own. */
static bool can_add_in_place(const Lowering *lowering, const Value *next, const Value *old) {
  for (; next != old; next = next->inputs.items[0]) {
    if (next->op != OP_SCATTER || next->placed || next->storage != old->storage) return false;
    if (next->uses > 1 &&
        (!ingot_same_layout(&next->layout, &old->layout) || (!old->loop && lowering->trace->last_phase)))
      return false;
  }
  return true;
}

/* Makes such scatters add into the memory of a variable or a carry, so that they touch only what they change. */
static bool add_in_place(Lowering *lowering, Value *next, Value *old) {
  if (next == old || !can_add_in_place(lowering, next, old)) return false;
  Home home = home_of(lowering, old);
  home.buffer->is_overwritten = true;
  for (; next != old; next = next->overwrites) {
    next->stored = next->placed = true;
    next->buffer = home.buffer;
    next->layout = home.layout;
    next->overwrites = next->inputs.items[0];
    next->overwrites->added_to_by = next;
  }
  return true;
}

/* The final value of a carry that is added to in place is left where it is, rather than copied at every step. */
static void add_to_carries(Lowering *lowering) {
  for (int n = 0; n < lowering->values.count; n++) {
    Value *value = lowering->values.items[n];
    for (int i = 0, count = value->inputs.count / 2; value->op == OP_SCAN && i < count; i++)
      add_in_place(lowering, value->inputs.items[count + i], value->inputs.items[i]);
    const Value *last = value->op == OP_FINAL ? value->inputs.items[0] : NULL;
    if (!last || !last->overwrites || last->added_to_by) continue;
    value->stored = value->placed = true;
    value->buffer = last->buffer;
    value->inputs.count = 0;
  }
}

/* A stack or final value is written by the loop, so the scan waits for its piece. */
static void place_loop_result(Lowering *lowering, Value *value) {
  if (!value->inputs.count) return;
  Value *scan = value->after.items[0];
  Home home = home_of(lowering, value);
  if (value->op == OP_STACK && scan->inputs.count % 2) home.after = fill(lowering, value, value->shape, 0, home);
  home.loop = scan->attributes.data;
  if (value->op == OP_STACK) {
    home.step_stride = home.layout.stride[0];
    for (int i = 1; i < value->shape.rank; i++)
      home.layout.stride[i - 1] = home.layout.stride[i];
  }
  PUSH(lowering->context, scan->after, place(lowering, value->inputs.items[0], home));
  value->inputs.count = 0;
}

/* An int scalar that the routine itself reads, between kernels. */
static Value *place_flag(Lowering *lowering, Value *value) {
  return place(lowering, value, home_of(lowering, ingot_new_value(lowering, OP_COPY, TYPE_INT, (Shape){0}, value)));
}

static void place_carries(Lowering *lowering, Value *scan) {
  int last = scan->inputs.count - 1;
  if (scan->inputs.count % 2) scan->inputs.items[last] = place_flag(lowering, scan->inputs.items[last]);
  for (int i = 0, count = scan->inputs.count / 2; i < count; i++) {
    Value *carry = scan->inputs.items[i];
    Home home = home_of(lowering, carry);
    home.buffer->is_overwritten = true;
    home.overwrites = carry;
    if (!carry->added_to_by) scan->inputs.items[count + i] = place(lowering, scan->inputs.items[count + i], home);
    home.loop = NULL;
    home.overwrites = NULL;
    carry->inputs.items[0] = place(lowering, carry->inputs.items[0], home);
  }
}

static void place_results(Lowering *lowering) {
  const Trace *trace = lowering->trace;
  Value **results = lowering->results.items;
  for (int i = 0; i < trace->outputs.count; i++, results++) {
    Buffer port = {
        .kind = BUFFER_OUTPUT, .shape = (*results)->shape, .storage = trace->outputs.items[i].node->storage, .port = i};
    Home home = {.buffer = ingot_duplicate(lowering->context, &port, 1, sizeof port),
                 .layout = ingot_row_major(&(*results)->shape)};
    *results = place(lowering, *results, home);
  }
  for (int i = 0; i < trace->updates.count; i++, results++) {
    const Variable *variable = trace->updates.items[i].variable;
    Value *old = ingot_variable_value(lowering, variable);
    Home home = {.buffer = old->buffer, .layout = lowering->program->slots[variable->id].layout, .overwrites = old};
    if (*results != old && !add_in_place(lowering, *results, old)) {
      bool borrows_origin =
          ingot_ops[ingot_base_of(*results)->op].kind == KIND_LEAF; /* as a constant does, from its first use */
      *results = place(lowering, *results, home);
      if (borrows_origin) (*results)->origin = old->origin;
    }
  }
  for (int i = 0; i < lowering->guard_count; i++, results++) {
    *results = place_flag(lowering, *results);
    for (int port = 0; i < trace->guards.count && port < trace->outputs.count; port++)
      if (trace->outputs.items[port].phase == trace->guards.items[i].phase)
        PUSH(lowering->context, (*results)->after, lowering->results.items[port]);
  }
}

void ingot_place_pieces(Lowering *lowering) {
  add_to_carries(lowering);
  place_results(lowering);
  for (int n = lowering->values.count - 1; n >= 0; n--) {
    Value *value = lowering->values.items[n];
    switch (value->op) {
    case OP_CONCAT: place_concatenation(lowering, value); break;
    case OP_PAD: place_padding(lowering, value); break;
    case OP_FOLD:
    case OP_SCATTER: place_accumulation(lowering, value); break;
    case OP_STACK:
    case OP_FINAL: place_loop_result(lowering, value); break;
    case OP_SCAN: place_carries(lowering, value); break;
    default: break;
    }
  }
  ingot_sort_values(lowering);
}

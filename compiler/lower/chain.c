/* Growing a chain. Each link in turn joins it if its rows match, goes before it if it needs nothing of it, as a pack of
 * weights does, and otherwise goes after it, as a sum over the rows does. */
#include "lower/chain.h"

enum {
  LONGEST_CHAIN = 512, /* links */
  LONGEST_GAP = 16     /* of links that do not join */
};

enum { UNTRIED = -2, ORDER_BITS = 4 };

struct Split {
  const Kernel *kernel;
  int axis;
  int64_t extent;
};

static const Kernel *kernel_at(const Chain *chain, int step) {
  return chain->kernels[step];
}

static const Buffer *buffer_of(const Kernel *kernel, const Access *access) {
  return kernel->operands.items[access->operand].buffer;
}

Chain *ingot_chain_new(Context *context, const Architecture *architecture, const Routine *routine) {
  int steps = routine->steps.count, buffers = routine->buffers.count;
  Chain *chain = NEW(context, Chain, 1);
  *chain = (Chain){context,
                   architecture,
                   routine,
                   .kernels = NEW(context, const Kernel *, steps),
                   .splits = NEW(context, struct Split, steps),
                   .axes = NEW(context, int, steps),
                   .turns = NEW(context, int64_t, steps),
                   .latest = NEW(context, int, buffers),
                   .accesses = NEW(context, int, buffers),
                   .orders = NEW(context, int, buffers + 1)};
  for (int id = 0; id < buffers; id++)
    chain->latest[id] = -1;
  const Loop *loop = NULL;
  bool in_bands = false;
  for (int s = 0; s < steps; s++) {
    const Step *step = &routine->steps.items[s];
    if (!loop && !in_bands) PUSH(context, chain->links, (Link){.first = s});
    chain->links.items[chain->links.count - 1].end = s + 1;
    if (step->loop) loop = step->kind == STEP_LOOP ? step->loop : NULL;
    if (step->blocks) in_bands = step->kind != STEP_END_BLOCKS;
    chain->kernels[s] = in_bands ? NULL : step->kernel;
    chain->axes[s] = UNTRIED;
    chain->turns[s] = loop ? loop->length : 1;
    if (step->flag) chain->accesses[step->flag->id]++;
    for (int id = 0; step->kernel && id < step->kernel->instruction_count; id++)
      if (ingot_is_in_memory(&step->kernel->instructions[id]))
        chain->accesses[buffer_of(step->kernel, &step->kernel->instructions[id].access)->id]++;
  }
  return chain;
}

static int costliest_step(const Chain *chain, const Link *link) {
  int best = link->first;
  for (int s = link->first; s < link->end; s++)
    if (kernel_at(chain, s) &&
        (!kernel_at(chain, best) || kernel_at(chain, s)->cycles > kernel_at(chain, best)->cycles))
      best = s;
  return best;
}

const Kernel *ingot_costliest(const Chain *chain, int link) {
  return kernel_at(chain, costliest_step(chain, &chain->links.items[link]));
}

/* Rows. */

static Reach reach_of(const Chain *chain, const Touch *touch) {
  return ingot_reach(kernel_at(chain, touch->step), touch->access, chain->axes[touch->step], chain->rows,
                     chain->turns[touch->step]);
}

/* A stride of -1 says that the touches differ. */
Reach ingot_common_reach(const Chain *chain, const Buffer *buffer) {
  const Touch *touches = chain->touches.items;
  Reach common = {reach_of(chain, &touches[chain->latest[buffer->id]]).stride, 0, INT64_MAX, INT64_MIN, 0};
  for (int t = chain->latest[buffer->id]; t >= 0; t = touches[t].earlier) {
    Reach reach = reach_of(chain, &touches[t]);
    if (reach.stride != common.stride) return (Reach){.stride = -1};
    common.period = ingot_gcd(common.period, reach.period);
  }
  for (int axis = 0; axis < buffer->shape.rank; axis++) /* which no loop may have shown yet */
    if (buffer->shape.extent[axis] > 1 && buffer->layout.stride[axis] >= chain->rows * common.stride)
      common.period = ingot_gcd(common.period, buffer->layout.stride[axis]);
  for (int t = chain->latest[buffer->id]; t >= 0; t = touches[t].earlier) {
    Reach reach = reach_of(chain, &touches[t]);
    int64_t offset = common.period ? reach.offset % common.period : reach.offset;
    common.low = ingot_min(common.low, offset + reach.low);
    common.high = ingot_max(common.high, offset + reach.high);
  }
  return common;
}

bool ingot_is_scratch(const Chain *chain, const Buffer *buffer) {
  int latest = chain->latest[buffer->id];
  return buffer->kind == BUFFER_ARENA && latest >= 0 &&
         chain->touches.items[latest].count == chain->accesses[buffer->id];
}

static bool is_written(const Chain *chain, const Buffer *buffer) {
  return chain->latest[buffer->id] >= 0 && chain->touches.items[chain->latest[buffer->id]].is_written;
}

/* Whether each element of a buffer belongs to one row. Within a scan, a buffer may also have no rows at all. */
static bool keeps_rows_apart(const Chain *chain, const Buffer *buffer) {
  if (!is_written(chain, buffer)) return true;
  Reach reach = ingot_common_reach(chain, buffer);
  if (!reach.stride) return buffer->is_in_one_turn;
  return reach.low >= 0 && reach.high - reach.low < reach.stride &&
         (!reach.period || reach.high + (chain->rows - 1) * reach.stride < reach.period);
}

/* What it takes to undo an attempt. */
typedef struct {
  int touches;
  int64_t rows;
} Mark;

static Mark mark(const Chain *chain) {
  return (Mark){chain->touches.count, chain->rows};
}

static bool undo(Chain *chain, Mark back) {
  while (chain->touches.count > back.touches) {
    const Touch *touch = &chain->touches.items[--chain->touches.count];
    chain->latest[buffer_of(kernel_at(chain, touch->step), touch->access)->id] = touch->earlier;
    chain->axes[touch->step] = UNTRIED;
    chain->kernels[touch->step] = chain->routine->steps.items[touch->step].kernel;
  }
  chain->rows = back.rows;
  return false;
}

static void add_touches(Chain *chain, int step) {
  const Kernel *kernel = kernel_at(chain, step);
  for (const Instruction *it = kernel->instructions; it < kernel->instructions + kernel->instruction_count; it++) {
    if (!ingot_is_in_memory(it)) continue;
    const Buffer *buffer = buffer_of(kernel, &it->access);
    int earlier = chain->latest[buffer->id], count = earlier < 0 ? 1 : chain->touches.items[earlier].count + 1;
    bool writes = ingot_is_store(it) || is_written(chain, buffer);
    chain->latest[buffer->id] = chain->touches.count;
    PUSH(chain->context, chain->touches, (Touch){step, &it->access, earlier, count, writes});
  }
}

/* Rows are joined until their number suits every kernel. */
static int64_t rows_with(const Chain *chain, int step, int axis) {
  return axis == NO_AXIS ? chain->rows : ingot_gcd(chain->rows, ingot_most_rows(kernel_at(chain, step), axis));
}

static bool try_axis(Chain *chain, int step, int axis) {
  Mark before = mark(chain);
  chain->rows = rows_with(chain, step, axis);
  if (chain->rows < 2) return undo(chain, before);
  chain->axes[step] = axis;
  add_touches(chain, step);
  for (int t = chain->rows == before.rows ? before.touches : 0; t < chain->touches.count; t++) {
    const Touch *touch = &chain->touches.items[t];
    const Buffer *buffer = buffer_of(kernel_at(chain, touch->step), touch->access);
    if (chain->latest[buffer->id] == t && !keeps_rows_apart(chain, buffer)) return undo(chain, before);
  }
  return true;
}

static bool try_split(Chain *chain, int step, int axis, int64_t extent) {
  const Kernel *whole = chain->kernels[step];
  struct Split *split = &chain->splits[step];
  if (split->axis != axis || split->extent != extent)
    *split = (struct Split){ingot_split_kernel(chain->context, chain->architecture, whole, axis, extent), axis, extent};
  chain->kernels[step] = split->kernel;
  if (split->kernel && try_axis(chain, step, axis + 1)) return true;
  chain->kernels[step] = whole;
  return false;
}

/* One loop may run through the rows again and again, as over all the steps of a scan's stack. */
static bool try_splits(Chain *chain, int step) {
  const Kernel *kernel = kernel_at(chain, step);
  for (const Instruction *it = kernel->instructions; it < kernel->instructions + kernel->instruction_count; it++) {
    if (!ingot_is_in_memory(it) || !is_written(chain, buffer_of(kernel, &it->access))) continue;
    int64_t period = ingot_common_reach(chain, buffer_of(kernel, &it->access)).period;
    for (int axis = 0; axis < kernel->axis_count; axis++) {
      int64_t stride = it->access.linear.stride[axis];
      if (stride > 0 && period > stride && period % stride == 0 && kernel->axes[axis].extent * stride > period)
        return try_split(chain, step, axis, period / stride);
    }
  }
  return false;
}

/* The axis that leaves the most rows goes first. */
static bool try_axes(Chain *chain, int step) {
  int64_t rows[MAX_AXES] = {0};
  int order[MAX_AXES], count = kernel_at(chain, step)->axis_count;
  for (int axis = 0; axis < count; axis++) {
    order[axis] = axis;
    rows[axis] = rows_with(chain, step, axis);
  }
  ingot_sort_axes(order, count, rows);
  for (int i = 0; i < count; i++)
    if (try_axis(chain, step, order[i])) return true;
  return try_splits(chain, step);
}

/* Whether a kernel reads rows that the chain writes, or writes rows that the chain uses. */
static bool meets_chain(const Chain *chain, int step) {
  const Kernel *kernel = kernel_at(chain, step);
  for (const Operand *it = kernel->operands.items; it < kernel->operands.items + kernel->operands.count; it++) {
    int latest = chain->latest[it->buffer->id];
    if (latest >= 0 && (it->written || is_written(chain, it->buffer)) &&
        reach_of(chain, &chain->touches.items[latest]).stride)
      return true;
  }
  return false;
}

/* The next kernel of a link to give an axis to: one that meets the chain if there is any. -1 if all have one. */
static int next_untried(const Chain *chain, const Link *link) {
  int next = -1;
  for (int s = link->first; s < link->end; s++) {
    if (!kernel_at(chain, s) || chain->axes[s] != UNTRIED) continue;
    if (meets_chain(chain, s)) return s;
    next = s;
  }
  return next;
}

/* The rows spread through a scan from kernel to kernel. Every block repeats a kernel that has none. */
static bool spread(Chain *chain, const Link *link) {
  Mark before = mark(chain);
  bool is_scan = link->end - link->first > 1;
  for (int s; (s = next_untried(chain, link)) >= 0;) {
    bool is_repeated = is_scan && !meets_chain(chain, s) && try_axis(chain, s, NO_AXIS);
    if (!is_repeated && !try_axes(chain, s) && !(is_scan && try_axis(chain, s, NO_AXIS))) return undo(chain, before);
  }
  return true;
}

static bool join(Chain *chain, const Link *link) {
  int first = next_untried(chain, link);
  return first >= 0 && meets_chain(chain, first) && spread(chain, link);
}

/* Order. */

/* Calls `visit` for what a link reads and writes, until that gives true. Guards write one more buffer, as it were, and
 * whatever the caller can see reads it. */
static bool any_use(Chain *chain, const Link *link, bool (*visit)(Chain *, int, bool, int), int argument) {
  int guards = chain->routine->buffers.count;
  for (const Step *step = chain->routine->steps.items + link->first; step < chain->routine->steps.items + link->end;
       step++) {
    if (step->flag && visit(chain, step->flag->id, false, argument)) return true;
    if (step->kind == STEP_GUARD && visit(chain, guards, true, argument)) return true;
    for (int i = 0; step->kernel && i < step->kernel->operands.count; i++) {
      const Operand *operand = &step->kernel->operands.items[i];
      bool is_seen = operand->written && operand->buffer->kind != BUFFER_ARENA;
      if (visit(chain, operand->buffer->id, operand->written, argument) ||
          (is_seen && visit(chain, guards, false, argument)))
        return true;
    }
  }
  return false;
}

/* Each of the two places has a bit for a use and, above it, one for a write. */
static int use_bit(int place) {
  return place == LINK_INSIDE ? 1 : 4;
}

static int orders_of(const Chain *chain, int id) {
  return chain->orders[id] >> ORDER_BITS == chain->stamp ? chain->orders[id] : chain->stamp << ORDER_BITS;
}

static bool note_use(Chain *chain, int id, bool writes, int place) {
  chain->orders[id] = orders_of(chain, id) | use_bit(place) * (writes ? 3 : 1);
  return false;
}

static bool must_follow(Chain *chain, int id, bool writes, int place) {
  return orders_of(chain, id) & use_bit(place) * (writes ? 1 : 2);
}

static bool is_use_of(Chain *chain, int id, bool writes, int wanted) {
  (void)chain;
  return wanted == 2 * id + 1 || (writes && wanted == 2 * id);
}

static bool is_needed_by(Chain *chain, int id, bool writes, int link) {
  return any_use(chain, &chain->links.items[link], is_use_of, 2 * id + writes);
}

static void put(Chain *chain, Link *link, int place) {
  link->place = place;
  if (place != LINK_BEFORE) any_use(chain, link, note_use, place);
}

/* What went before the chain may turn out to feed its rows, as the border of a padded image does. */
static void adopt(Chain *chain, int end) {
  for (int l = end - 1; l > chain->first; l--) {
    Link *link = &chain->links.items[l];
    Mark before = mark(chain);
    if (link->place != LINK_BEFORE || !join(chain, link)) continue;
    bool is_free = chain->rows == before.rows;
    for (int later = l + 1; is_free && later < end; later++)
      is_free = chain->links.items[later].place != LINK_BEFORE || !any_use(chain, link, is_needed_by, later);
    if (is_free)
      put(chain, link, LINK_INSIDE);
    else
      undo(chain, before);
  }
}

bool ingot_grow_chain(Chain *chain, int first, int axis, int limit) {
  Link *links = chain->links.items;
  undo(chain, (Mark){0});
  chain->stamp++;
  chain->stops.count = 0;
  chain->first = first;
  chain->end = first + 1;
  if (!try_axis(chain, costliest_step(chain, &links[first]), axis) || !spread(chain, &links[first])) return false;
  put(chain, &links[first], LINK_INSIDE);
  limit = (int)ingot_min(limit, first + LONGEST_CHAIN);
  for (int l = first + 1, last_stop = first; l < limit && l < chain->end + LONGEST_GAP; l++) {
    StepKind kind = chain->routine->steps.items[links[l].first].kind;
    if (kind == STEP_NEXT_PHASE || kind == STEP_BLOCKS) break;
    int64_t rows = chain->rows;
    bool is_late = any_use(chain, &links[l], must_follow, LINK_AFTER);
    if (is_late || !join(chain, &links[l])) {
      put(chain, &links[l], is_late || any_use(chain, &links[l], must_follow, LINK_INSIDE) ? LINK_AFTER : LINK_BEFORE);
      continue;
    }
    if (chain->rows < rows || 2 * (chain->end - first) >= 3 * (last_stop - first))
      PUSH(chain->context, chain->stops, last_stop = chain->end);
    put(chain, &links[l], LINK_INSIDE);
    adopt(chain, l);
    chain->end = l + 1;
  }
  PUSH(chain->context, chain->stops, chain->end);
  return true;
}

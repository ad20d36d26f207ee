/* Planning contractions: along which axis the vectors run, which factors are packed, and so how parameters are stored.
 *
 * A tile broadcasts elements of one factor, A, and loads vectors of the other, B. A is read in place at any strides. B
 * needs stride 1 along the vectors, and is packed into panels if it lacks that. Where no axis pays, as in a depthwise
 * convolution or a product with one column, the contraction is an ordinary reduction of products. */
#include "lower/builder.h"

#include <math.h>
#include <string.h>

/* Estimates, in cycles for each element. */
static const double PACK_CYCLES = 0.5, WRONG_ORDER_CYCLES = 1, UNUSUAL_ORDER_CYCLES = 0.25;

enum {
  MUCH_REUSED = 192, /* rows that must share a factor before packing it pays although it could be read in place */
  FEW_ROWS = 64,     /* with no more, packing the weights is a large part of a product */
  ROW_PANEL = 24     /* a multiple of the usual tile heights */
};

static int axis_with_label(const Value *contraction, int side, int label) {
  const int8_t *labels = contraction->attributes.labels[side];
  const int8_t *place = memchr(labels, label, (size_t)contraction->inputs.items[side]->shape.rank);
  return place ? (int)(place - labels) : -1;
}

/* The side that alone has this axis of the result, or -1. */
static int owner_of(const Value *contraction, int label) {
  bool in_a = axis_with_label(contraction, 0, label) >= 0, in_b = axis_with_label(contraction, 1, label) >= 0;
  return in_a == in_b || contraction->shape.extent[label] == 1 ? -1 : in_b;
}

static int64_t owned_size(const Value *contraction, int side) {
  int64_t size = 1;
  for (int label = 0; label < contraction->shape.rank; label++)
    if (owner_of(contraction, label) == side) size *= contraction->shape.extent[label];
  return size;
}

static int64_t panel_width(const Architecture *architecture, int64_t extent) {
  /* The host's strips cannot stop short in a last panel, so there a ragged axis is one wide panel. */
  bool single = extent <= architecture->panel || (architecture->hosted && extent % architecture->panel);
  return single ? ingot_round_up(extent, architecture->lanes) : architecture->panel;
}

/* Panels along `axis`. Within one, the summed axes are innermost, and the longest of them (a convolution's channels)
 * innermost of all, since it makes the tile's inner loop. */
static Layout panels_of(const Shape *shape, int axis, unsigned summed, int64_t width) {
  int order[MAX_RANK];
  int64_t keys[MAX_RANK];
  for (int i = 0; i < shape->rank; i++) {
    order[i] = i;
    keys[i] = i == axis ? INT64_MIN : summed >> i & 1 ? -shape->extent[i] : 0;
  }
  ingot_sort_axes(order, shape->rank, keys);
  return width ? ingot_panel_layout(shape, order, width) : ingot_ordered_layout(shape, order);
}

static unsigned summed_axes(const Value *contraction, int side) {
  unsigned summed = 0;
  for (int i = 0; i < contraction->inputs.items[side]->shape.rank; i++)
    if (contraction->attributes.labels[side][i] >= contraction->shape.rank) summed |= 1U << i;
  return summed;
}

/* The variable or constant that a factor shows, through views and rounding, and the index of it. NULL if there is none.
 */
static Value *weights_below(Value *value, Space *space, Index *index) {
  for (;; value = value->inputs.items[0]) {
    if (value->op == OP_VARIABLE || value->op == OP_DATA) return value;
    if (value->op == OP_TO_PLANES) { /* the first element of a tile stands for all */
      index->rank -= 2;
      memmove(index->axis, index->axis + 2, (size_t)index->rank * sizeof *index->axis);
      continue;
    }
    bool rounds = value->op == OP_ROUND_BF16 || value->op == OP_ROUND_F16;
    if (!rounds && (!ingot_is_view(value) || value->op == OP_ITEM || !ingot_through_view(space, value, index)))
      return NULL;
  }
}

/* The axis of the result, among those of one side (or of both, for side -1), that fills vectors best; -1 if all are
 * too short. */
static int fullest_label(const Value *contraction, int side, int lanes) {
  int best = -1;
  double best_fill = 0;
  for (int label = 0; label < contraction->shape.rank; label++) {
    int64_t extent = contraction->shape.extent[label];
    double fill = (double)extent / (double)ingot_round_up(extent, lanes);
    if (owner_of(contraction, label) != side || extent == 1 || (extent < 4 && fill < 0.5) || fill <= best_fill)
      continue;
    best = label;
    best_fill = fill;
  }
  return best;
}

/* The layout in which one trace would have a parameter. Any other costs it a repacking, which matters the more the
 * less else it has to do. */
typedef struct Vote {
  Layout layout;
  const Trace *trace;
  double weight;
} Vote;

/* A trace votes by its first contraction with the parameter. Its constants are its own, so there that decides. */
static void cast_vote(Lowering *lowering, Value *weights, Vote vote) {
  const Variable *variable = weights->buffer->variable;
  if (!variable && !weights->weight) {
    weights->layout = weights->buffer->layout = vote.layout;
    weights->weight = ingot_value_size(weights);
  }
  if (!variable || variable->region != REGION_PARAMS || variable->like) return;
  Slot *slot = &lowering->program->slots[variable->id];
  if (!slot->votes.count || slot->votes.items[slot->votes.count - 1].trace != vote.trace)
    PUSH(lowering->context, slot->votes, vote);
}

static void vote(Lowering *lowering, const Value *contraction, int side, double weight) {
  Value *factor = contraction->inputs.items[side];
  int label = fullest_label(contraction, side, lowering->architecture->lanes);
  bool shared = label < 0; /* as the channels of a depthwise convolution are: then there are no tiles, and no panels */
  if (shared) label = fullest_label(contraction, -1, lowering->architecture->lanes);
  if (label < 0) return;
  Space space;
  Index index;
  ingot_start_space(&space, NULL);
  ingot_index_shape(&space, &factor->shape, summed_axes(contraction, side), &index);
  int along = ingot_sole_axis(&index.axis[axis_with_label(contraction, side, label)]);
  Value *weights = weights_below(factor, &space, &index);
  if (!weights) return;

  const Shape *shape = &weights->shape;
  int axis = -1;
  unsigned summed = 0;
  for (int i = 0; i < shape->rank; i++) {
    if (index.axis[i].stride[along] == 1) axis = i;
    for (int other = 0; other < space.count; other++)
      if (index.axis[i].stride[other] && space.axes[other].role == AXIS_SERIAL) summed |= 1U << i;
  }
  if (axis < 0) return;
  Layout layout = panels_of(shape, axis, summed, panel_width(lowering->architecture, shape->extent[axis]));
  Access access = ingot_access_at(&space, &index, shape, &layout);
  if (shared || !ingot_paneled_only_by(&access, along)) layout = panels_of(shape, axis, summed, 0);
  cast_vote(lowering, weights, (Vote){layout, lowering->trace, weight});
}

void ingot_vote_on_parameters(Lowering *lowering) {
  double weight = 1 / fmax(1, ingot_trace_flops(lowering->program->graph, lowering->trace));
  for (int n = 0; n < lowering->values.count; n++)
    for (int side = 1; lowering->values.items[n]->op == OP_CONTRACT && side >= 0; side--)
      vote(lowering, lowering->values.items[n], side, weight);
}

/* The earlier trace wins a tie. */
void ingot_count_votes(Program *program) {
  for (Slot *slot = program->slots; slot < program->slots + program->slot_count; slot++) {
    double most = 0;
    for (int i = 0; i < slot->votes.count; i++) {
      double total = 0;
      for (int j = 0; j < slot->votes.count; j++)
        if (ingot_same_layout(&slot->votes.items[i].layout, &slot->votes.items[j].layout))
          total += slot->votes.items[j].weight;
      if (total > most) slot->layout = slot->votes.items[i].layout;
      most = fmax(most, total);
    }
    slot->decided = slot->votes.count;
  }
}

/* Axes of both factors go outermost, then A's as A has them, then B's, and the vectors innermost. In plain loops
 * the vectors run along the axis that is innermost in A. */
static Layout result_layout(const Value *contraction) {
  int64_t strides[MAX_RANK] = {0}, keys[MAX_RANK];
  int order[MAX_RANK];
  ingot_view_strides(contraction->inputs.items[0], strides);
  for (int label = 0; label < contraction->shape.rank; label++) {
    int owner = owner_of(contraction, label), axis = axis_with_label(contraction, 0, label);
    order[label] = label;
    keys[label] = axis >= 0 ? 2 * strides[axis] : contraction->tiled ? -1 : 3;
    if (contraction->tiled && owner < 0) keys[label] = INT64_MAX;
    if (contraction->tiled && label == contraction->vector_axis) keys[label] = -2;
  }
  ingot_sort_axes(order, contraction->shape.rank, keys);
  return ingot_ordered_layout(&contraction->shape, order);
}

static void swap_sides(Value *contraction) {
  Value *a = contraction->inputs.items[0];
  contraction->inputs.items[0] = contraction->inputs.items[1];
  contraction->inputs.items[1] = a;
  Attributes old = contraction->attributes;
  for (int side = 0; side < 2; side++)
    memcpy(contraction->attributes.labels[side], old.labels[!side], sizeof old.labels[0]);
}

/* One way to compute a contraction. */
typedef struct {
  int label;    /* along which the vectors run; -1 for plain loops */
  int b;        /* which of the inputs is B */
  bool pack[2]; /* A, B */
  double cycles;
} Plan;

static bool shows_weights(const Value *value) {
  while (value->inputs.count == 1 && value->op != OP_ITEM && value->op != OP_CARRY)
    value = value->inputs.items[0];
  return value->op == OP_DATA || (value->op == OP_VARIABLE && ((const Variable *)value->attributes.data)->parameter);
}

/* A gradient that no forward value is shaped like, such as a Jacobian's, has no order to keep. If it has few rows, the
 * vectors may run across them, with the weights as A, which spares their packing. */
static bool runs_across_rows(const Value *contraction) {
  return contraction->tiled && contraction->origin->gradient && contraction->shape.rank >= 3 && !contraction->wanted &&
         shows_weights(contraction->inputs.items[0]) && owned_size(contraction, 1) <= FEW_ROWS;
}

/* Panels of weights in which the terms are in the order that A has them in, so that its runs are as long as can be. */
static Layout panels_like_terms(const Architecture *architecture, const Value *contraction) {
  const Shape *shape = &contraction->inputs.items[1]->shape;
  int axis = axis_with_label(contraction, 1, contraction->vector_axis), order[MAX_RANK];
  int64_t strides[MAX_RANK] = {0}, keys[MAX_RANK];
  ingot_view_strides(contraction->inputs.items[0], strides);
  for (int i = 0; i < shape->rank; i++) {
    int label = (uint8_t)contraction->attributes.labels[1][i];
    order[i] = i;
    keys[i] = i == axis                         ? -1
              : label < contraction->shape.rank ? INT64_MAX
                                                : strides[axis_with_label(contraction, 0, label)];
  }
  ingot_sort_axes(order, shape->rank, keys);
  Architecture tiles = ingot_for_tiles(architecture, true);
  return ingot_panel_layout(shape, order, panel_width(&tiles, shape->extent[axis]));
}

static void apply_plan(Lowering *lowering, Value *contraction, Plan plan) {
  if (plan.b == 0) swap_sides(contraction);
  contraction->tiled = plan.label >= 0;
  contraction->vector_axis = plan.label;
  contraction->across_rows = runs_across_rows(contraction);
  for (int side = 0; side < 2; side++) {
    Value *factor = contraction->inputs.items[side];
    if (!plan.pack[side]) continue;
    Layout layout = ingot_row_major(&factor->shape);
    if (side == 1 && contraction->tiled) {
      int axis = axis_with_label(contraction, 1, plan.label);
      layout = panels_of(&factor->shape, axis, summed_axes(contraction, 1),
                         panel_width(lowering->architecture, factor->shape.extent[axis]));
    }
    contraction->inputs.items[side] = ingot_packed(lowering, factor, layout);
  }
  if (contraction->tiled && contraction->type == TYPE_INT)
    contraction->inputs.items[1] = ingot_weights_for_tiles(lowering, contraction->inputs.items[1],
                                                           panels_like_terms(lowering->architecture, contraction));
  contraction->layout = result_layout(contraction);
}

static bool host_can_read(const Lowering *lowering, const Value *contraction) {
  for (int side = 0;
       lowering->architecture->hosted && contraction->tiled && contraction->type == TYPE_FLOAT && side < 2; side++)
    if (ingot_base_of(contraction->inputs.items[side])->storage != INGOT_F32) return false;
  return true;
}

static double pack_cycles(const Lowering *lowering, const Value *contraction, const Value *pack) {
  if (pack->uses) return -1; /* an earlier contraction has paid for it, and it is the likelier to be in the cache */
  double cycles = PACK_CYCLES * (double)pack->layout.size;
  if (ingot_value_size(pack) > ingot_value_size(ingot_base_of(pack->inputs.items[0])))
    cycles *= 4; /* it spells out windows */
  else if (2 * pack->layout.size * (int64_t)sizeof(float) > lowering->architecture->cache_bytes)
    cycles *= 3; /* it and its source do not fit in the cache */
  return contraction->loop && !pack->loop ? cycles / (double)contraction->loop->length : cycles;
}

static double plan_cycles(Lowering *lowering, const Value *contraction, Plan plan) {
  Value trial = *contraction, *member = &trial,
        *inputs[2] = {contraction->inputs.items[0], contraction->inputs.items[1]};
  trial.inputs.items = inputs;
  trial.stored = true;
  apply_plan(lowering, &trial, plan);
  if (!host_can_read(lowering, &trial) || !ingot_build_kernel(lowering, (ValueList){&member, 1, 1})) return INFINITY;
  double cycles = lowering->builder->kernel.cycles, size = (double)ingot_value_size(contraction);
  for (int side = 0; side < 2; side++)
    if (plan.pack[side]) cycles += pack_cycles(lowering, contraction, inputs[side]);
  if (trial.across_rows) return cycles;
  /* A layer's vectors should run along its features, as the next layer's will; those of anything else along the last
   * axis. */
  int innermost = ingot_innermost_axis(&trial.shape, &trial.layout);
  Layout plain = ingot_row_major(&trial.shape);
  bool right_order =
      innermost == ingot_innermost_axis(&trial.shape, contraction->wanted ? contraction->wanted : &plain);
  if (contraction->wanted) return cycles + !right_order * WRONG_ORDER_CYCLES * size;
  for (int side = 0; side < 2; side++) {
    if (!shows_weights(inputs[side])) continue;
    bool along_features = !trial.tiled || axis_with_label(&trial, side, innermost) >= 0;
    return along_features ? cycles : 1.5 * cycles + WRONG_ORDER_CYCLES * size;
  }
  return cycles + !right_order * UNUSUAL_ORDER_CYCLES * size;
}

static void consider(Lowering *lowering, const Value *contraction, int label, int b, Plan *best) {
  for (int packs = 0; packs < 4; packs++) {
    Plan plan = {label, b, {packs >> 1, packs & 1}, 0};
    if (label >= 0 && contraction->type == TYPE_INT && plan.pack[1]) continue;
    plan.cycles = plan_cycles(lowering, contraction, plan);
    if (plan.cycles < best->cycles) *best = plan;
  }
}

/* The distance in a factor from one term of the sum to the next. */
static int64_t summed_stride(const Value *contraction, int side) {
  int64_t strides[MAX_RANK] = {0}, least = INT64_MAX;
  ingot_view_strides(contraction->inputs.items[side], strides);
  for (int i = 0; i < contraction->inputs.items[side]->shape.rank; i++)
    if (summed_axes(contraction, side) >> i & 1 && strides[i]) least = ingot_min(least, strides[i]);
  return least;
}

/* Terms that lie far apart compete for the same cache sets and each take an entry of the TLB. So a factor that many
 * tiles read is packed even if it could be read in place. */
static void pack_reused_factors(Lowering *lowering, Value *contraction) {
  const Architecture *architecture = lowering->architecture;
  for (int side = 0; side < 2; side++) {
    Value *factor = contraction->inputs.items[side], *member = contraction;
    int64_t strides[MAX_RANK] = {0};
    int axis = -1;
    ingot_view_strides(factor, strides);
    for (int i = 0; i < factor->shape.rank; i++)
      if (strides[i] == 1 && !(summed_axes(contraction, side) >> i & 1)) axis = i;
    if (axis < 0 || ingot_base_of(factor)->layout.panel_width || owned_size(contraction, !side) < MUCH_REUSED ||
        summed_stride(contraction, side) < 8 * architecture->panel ||
        ingot_value_size(factor) > ingot_value_size(ingot_base_of(factor)) ||
        (side == 0 && (architecture->hosted || ROW_PANEL % architecture->lanes)))
      continue;
    int64_t width = side ? panel_width(architecture, factor->shape.extent[axis]) : ROW_PANEL;
    contraction->inputs.items[side] =
        ingot_packed(lowering, factor, panels_of(&factor->shape, axis, summed_axes(contraction, side), width));
    if (!ingot_build_kernel(lowering, (ValueList){&member, 1, 1})) contraction->inputs.items[side] = factor;
  }
}

/* Whether an input can be B. Tiles of ints take bytes, of which B's are a constant. */
static bool prepare_tiles(Lowering *lowering, Value *contraction, int b) {
  if (contraction->type == TYPE_FLOAT) return true;
  Value **inputs = contraction->inputs.items;
  if (inputs[b]->op != OP_DATA || inputs[b]->storage != INGOT_I8 || !inputs[!b]->holds_bytes) return false;
  inputs[!b] = ingot_widened_terms(lowering, inputs[!b]);
  return ingot_base_of(inputs[!b])->storage == lowering->architecture->integers.term;
}

void ingot_plan_contraction(Lowering *lowering, Value *contraction) {
  Plan best = {.cycles = INFINITY};
  for (int label = contraction->shape.rank - 1; label >= 0; label--) {
    int b = owner_of(contraction, label);
    if (b >= 0 && prepare_tiles(lowering, contraction, b)) consider(lowering, contraction, label, b, &best);
  }
  /* In plain loops the result's layout follows A, so A is the larger factor. */
  consider(lowering, contraction, -1,
           ingot_value_size(contraction->inputs.items[0]) >= ingot_value_size(contraction->inputs.items[1]), &best);
  apply_plan(lowering, contraction, best);
  contraction->stored = true;
  if (contraction->tiled && contraction->type == TYPE_FLOAT) pack_reused_factors(lowering, contraction);
  for (int side = 0; side < 2; side++) {
    Value *factor = contraction->inputs.items[side];
    ingot_base_of(factor)->is_factor |= contraction->tiled;
    if (!factor->uses++) factor->origin = contraction->origin; /* a new pack */
  }
}

/* Quantizing keeps order, so it goes down through clamps, maxima and movement until it meets scaled integers, which it
 * rescales, or a function of one byte, which becomes a table. */
#include "graph/requantize.h"

#include "graph/interpret_ops.h"
#include "graph/node.h"

#include <math.h>

enum {
  BYTE_VALUES = 256,
  LONGEST_FUNCTION = 64, /* in operations, of a table */
  MOST_VISITS = 4096     /* on the way down from one quantization */
};

/* From this multiplier on, the fraction of an offset would show in the result. */
static const double COARSE = 1.0 / 16;

typedef struct {
  Folder *folder;
  int *visits;
  Known scale;
  int zero;
  Rounding rounding;
  ingot_storage storage;
  double low, high; /* of the result */
} Target;

static Context *scratch(const Target *target) {
  return target->folder->evaluator.context;
}

/* For a target with one scale. */
static double quantize_number(const Target *target, double number) {
  double steps = ingot_interpret_element(&(Node){.op = OP_QUANTIZE}, number, *target->scale.values, target->rounding);
  return fmin(fmax(steps + target->zero, target->low), target->high);
}

static Node *limit(Graph *graph, Op op, Node *x, double bound) {
  return ingot_binary(graph, op, x, ingot_full_like(graph, x, bound));
}

static Node *saturated(const Target *target, Node *x) {
  Graph *graph = target->folder->graph;
  if (target->low > ingot_element_types[target->storage].least) x = limit(graph, OP_MAXIMUM, x, target->low);
  if (target->high < ingot_element_types[target->storage].most) x = limit(graph, OP_MINIMUM, x, target->high);
  return ingot_saturate(graph, x, target->storage);
}

/* Where a product would overflow, its result saturates anyway. */
static Node *within_headroom(const Target *target, Node *x, double reach, Known multiplier) {
  Graph *graph = target->folder->graph;
  Known bound = ingot_known_scale(scratch(target), multiplier, 0, 0);
  for (int64_t i = 0; i < ingot_known_size(bound); i++) {
    int headroom = ingot_rescale_headroom(multiplier.values[i]);
    bound.values[i] = headroom ? ldexp(LARGEST_SCALED, -headroom) : INT32_MAX;
  }
  if (reach <= ingot_known_least(bound)) return x;
  x = ingot_binary(graph, OP_MINIMUM, x,
                   ingot_known_node(graph, scratch(target), bound, TYPE_INT, INGOT_I32, x->shape));
  bound = ingot_known_scale(scratch(target), bound, -1, 0);
  return ingot_binary(graph, OP_MAXIMUM, x,
                      ingot_known_node(graph, scratch(target), bound, TYPE_INT, INGOT_I32, x->shape));
}

static Node *rescaled(const Target *target, Scaled x) {
  Folder *folder = target->folder;
  Context *context = scratch(target);
  Known multiplier = target->scale;
  if (ingot_known_size(multiplier) == 1)
    multiplier = ingot_known_number(context, x.scale.shape.rank, *multiplier.values);
  multiplier = ingot_known_apply(context, OP_DIV, x.scale, multiplier);
  double largest = ingot_known_magnitude(multiplier), reach = x.magnitude + ingot_known_magnitude(x.offset) + 1;
  if (!(largest < 0x1p24)) return NULL;
  if (ingot_known_least(multiplier) == 1 && largest == 1 && ingot_known_is_whole(x.offset)) {
    x.offset = ingot_known_scale(context, x.offset, 1, target->zero);
    return saturated(target, ingot_offset_integers(folder, x));
  }
  int finer = (int)floor(log2(LARGEST_SCALED / reach));
  if (largest >= COARSE && finer > 0 && target->rounding != ROUND_TWICE && !ingot_known_is_whole(x.offset)) {
    x.integers = limit(folder->graph, OP_SHIFT_LEFT, x.integers, finer);
    x.offset = ingot_known_scale(context, x.offset, ldexp(1, finer), 0);
    multiplier = ingot_known_scale(context, multiplier, ldexp(1, -finer), 0);
    reach = ldexp(reach, finer);
  }
  Node *sum = within_headroom(target, ingot_offset_integers(folder, x), reach, multiplier);
  return saturated(target, ingot_rescale(folder->graph, context, sum, multiplier, target->rounding, target->zero,
                                         target->low < target->zero));
}

/* The values of an elementwise function for each value of its one source, which is found on the way. */
static bool tabulate(const Target *target, Node *node, Node **source, int *room, double *values) {
  if (--*room < 0) return false;
  if (node->is_fixed) {
    Known constant = ingot_known(&target->folder->evaluator, node);
    for (int i = 0; i < BYTE_VALUES; i++)
      values[i] = *constant.values;
    return ingot_known_size(constant) == 1;
  }
  if (ingot_storage_bytes(node->storage) == 1) {
    for (int i = 0; i < BYTE_VALUES; i++)
      values[i] = ingot_element_types[node->storage].least + i;
    *source = *source ? *source : node;
    return *source == node;
  }
  double *inputs = NEW(scratch(target), double, 3 * BYTE_VALUES);
  for (int i = 0; i < node->input_count; i++)
    if (ingot_kind(node) != KIND_ELEMENTWISE ||
        !tabulate(target, node->inputs[i], source, room, inputs + (ptrdiff_t)i * BYTE_VALUES))
      return false;
  for (int i = 0; i < BYTE_VALUES; i++)
    values[i] = ingot_interpret_element(node, inputs[i], inputs[BYTE_VALUES + i], inputs[2 * BYTE_VALUES + i]);
  return node->input_count;
}

static Node *looked_up(const Target *target, Node *x) {
  Graph *graph = target->folder->graph;
  Node *source = NULL;
  Known table = {{1, {BYTE_VALUES}}, NEW(scratch(target), double, BYTE_VALUES)};
  if (!tabulate(target, x, &source, &(int){LONGEST_FUNCTION}, table.values) || !source) return NULL;
  for (int i = 0; i < BYTE_VALUES; i++)
    table.values[i] = quantize_number(target, table.values[i]);
  return ingot_look_up(graph, ingot_known_node(graph, scratch(target), table, TYPE_INT, target->storage, table.shape),
                       source);
}

static Node *descend(const Target *target, Node *x);

static Node *below_bound(const Target *target, Node *x) {
  int side = x->op != OP_RELU && x->inputs[0]->is_fixed;
  if (x->op != OP_RELU && !x->inputs[!side]->is_fixed) return NULL;
  Known bound = x->op == OP_RELU ? ingot_known_number(scratch(target), 0, 0)
                                 : ingot_known(&target->folder->evaluator, x->inputs[!side]);
  if (ingot_known_size(bound) > 1 || isnan(*bound.values)) return NULL;
  Target tighter = *target;
  *(x->op == OP_MINIMUM ? &tighter.high : &tighter.low) = quantize_number(target, *bound.values);
  return descend(&tighter, x->inputs[side]);
}

/* The same op on quantized inputs. */
static Node *below_movement(const Target *target, const Node *x) {
  Node **inputs = NEW(scratch(target), Node *, x->input_count);
  for (int i = 0; i < x->input_count; i++) {
    inputs[i] = descend(target, x->inputs[i]);
    if (!inputs[i]) return NULL;
  }
  Attributes attributes = x->attributes;
  if (x->op == OP_PAD) attributes.number = quantize_number(target, attributes.number) + 0.0;
  return ingot_node(target->folder->graph, x->op, TYPE_INT, x->shape, inputs, x->input_count, &attributes);
}

static Node *descend(const Target *target, Node *x) {
  if (++*target->visits > MOST_VISITS) return NULL;
  Op op = x->op;
  bool has_one_scale = ingot_known_size(target->scale) == 1 && *target->scale.values > 0;
  bool bounds = op == OP_RELU || op == OP_MAXIMUM || op == OP_MINIMUM;
  bool moves = op == OP_MAX || op == OP_PAD || op == OP_CONCAT || ingot_kind(x) == KIND_VIEW;
  Node *result = !has_one_scale ? NULL : bounds ? below_bound(target, x) : NULL;
  if (!result && has_one_scale && (moves || op == OP_MAXIMUM || op == OP_MINIMUM)) result = below_movement(target, x);
  if (result) return result;
  Scaled scaled = ingot_scaled(target->folder, x);
  if (scaled.integers) return rescaled(target, scaled);
  return has_one_scale ? looked_up(target, x) : NULL;
}

Node *ingot_requantize(Folder *folder, Node *q) {
  Graph *graph = folder->graph;
  const Node *quantization = ingot_quantization_of(q), *zero = q->inputs[0]->inputs[1];
  if (!quantization->inputs[1]->is_fixed || !zero->is_fixed) return NULL;
  Known zeros = ingot_known(&folder->evaluator, zero);
  if (ingot_known_size(zeros) > 1 || !ingot_holds(q->storage, *zeros.values)) return NULL;
  /* Unsigned bytes are computed as signed ones, which is how the next layer will want them. */
  int moved = q->storage == INGOT_U8 ? -INT8_MIN : 0;
  ingot_storage storage = moved ? INGOT_I8 : q->storage;
  Target target = {folder,
                   &(int){0},
                   ingot_known(&folder->evaluator, quantization->inputs[1]),
                   (int)*zeros.values - moved,
                   (Rounding)*ingot_known(&folder->evaluator, quantization->inputs[2]).values,
                   storage,
                   ingot_element_types[storage].least,
                   ingot_element_types[storage].most};
  Node *result = descend(&target, quantization->inputs[0]);
  return result && moved ? ingot_saturate(graph, limit(graph, OP_ADD, result, moved), INGOT_U8) : result;
}

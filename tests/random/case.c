/* The leaves, ports and updates of a random case. */
#include "case.h"

#include "ingot_half.h"

Maker maker_new(Graph *graph, int seed, Style style) {
  Maker maker = {.test = NEW(graph->context, Case, 1), .graph = graph, .dice = {(uint64_t)seed}, .style = style};
  *maker.test = (Case){.seed = seed, .graph = graph, .trace = {.name = "predict", .rows = 1}};
  maker.budget = one_in(&maker.dice, 3) ? 200 : 2500;
  if (one_in(&maker.dice, 12) && !style.small) maker.budget = 120000;
  return maker;
}

Node *add_input(Maker *maker, Type type, Shape shape, const void *elements) {
  Context *context = maker->graph->context;
  const char *name = ingot_format(context, "input.x%d", maker->test->inputs.count);
  Node *node = ingot_input(maker->graph, name, type, shape);
  PUSH(context, maker->test->trace.inputs, (Port){.name = name, .node = node});
  PUSH(context, maker->test->inputs, elements);
  return maker->style.copies ? ingot_barrier(maker->graph, node, node) : node;
}

void add_output(Maker *maker, Node *node) {
  Context *context = maker->graph->context;
  const char *name = ingot_format(context, "output.y%d", maker->test->trace.outputs.count);
  PUSH(context, maker->test->trace.outputs, (Port){.name = name, .node = node});
}

static void *random_floats(Maker *maker, Shape shape, ingot_storage storage) {
  int64_t size = ingot_shape_size(&shape);
  void *elements = NEW(maker->graph->context, float, size);
  bool ties = one_in(&maker->dice, 8) && !maker->style.smooth;
  for (int64_t i = 0; i < size; i++) {
    float value = ties ? (float)(roll(&maker->dice, 5) - 2) / 2 : (float)(1.5 * roll_real(&maker->dice));
    if (storage == INGOT_F32)
      ((float *)elements)[i] = value;
    else
      ((uint16_t *)elements)[i] = storage == INGOT_BF16 ? ingot_float_to_bf16(value) : ingot_float_to_f16(value);
  }
  return elements;
}

static Variable *add_variable(Maker *maker, Region region, Type type, Shape shape, const void *elements) {
  Context *context = maker->graph->context;
  const char *name = ingot_format(context, "case%d.v%d", maker->test->seed, maker->test->variables.count);
  Variable *variable = ingot_variable(maker->graph, name, region, type, shape);
  PUSH(context, maker->test->variables, variable);
  PUSH(context, maker->test->initial, elements);
  return variable;
}

static Variable *random_variable(Maker *maker, Region region, Shape shape, ingot_storage storage) {
  Variable *variable = add_variable(maker, region, TYPE_FLOAT, shape, random_floats(maker, shape, storage));
  variable->storage = storage;
  variable->parameter = region == REGION_PARAMS;
  return variable;
}

Node *random_weights(Maker *maker, Shape shape) {
  return add_input(maker, TYPE_FLOAT, shape, random_floats(maker, shape, INGOT_F32));
}

Node *random_leaf(Maker *maker, Shape shape) {
  bool stored = one_in(&maker->dice, 2) && shape.rank <= INGOT_TENSOR_MAX_RANK;
  Node *leaf = stored ? random_variable(maker, REGION_PARAMS, shape, INGOT_F32)->node : random_weights(maker, shape);
  PUSH(maker->graph->context, maker->leaves, leaf);
  return leaf;
}

Node *random_ints(Maker *maker, Shape shape, int64_t limit) {
  static const int32_t edges[] = {0, 1, -1, 2, -7, INT32_MAX, INT32_MIN};
  int64_t size = ingot_shape_size(&shape);
  int32_t *elements = NEW(maker->graph->context, int32_t, size);
  for (int64_t i = 0; i < size; i++) {
    if (limit)
      elements[i] = roll(&maker->dice, limit);
    else if (one_in(&maker->dice, 3))
      elements[i] = ROLL_FROM(&maker->dice, edges);
    else
      elements[i] = (int32_t)(roll_real(&maker->dice) * INT32_MAX);
  }
  return add_input(maker, TYPE_INT, shape, elements);
}

Node *weighted_sum(Maker *maker, Node *const *tensors, int count) {
  Graph *graph = maker->graph;
  Node *total = ingot_constant(graph, TYPE_FLOAT, (Shape){0}, 0);
  for (int i = 0; i < count; i++) {
    Node *terms = ingot_binary(graph, OP_MUL, tensors[i], random_weights(maker, tensors[i]->shape));
    Node *sum = ingot_reduce(graph, OP_SUM, terms, (1U << terms->shape.rank) - 1);
    total = ingot_binary(graph, OP_ADD, total, ingot_reshape(graph, sum, (Shape){0}));
  }
  return total;
}

Node **leaf_gradients(Maker *maker, Node *loss) {
  Node **gradients = NEW(maker->graph->context, Node *, maker->leaves.count);
  ingot_gradients(maker->graph, loss, NULL, maker->leaves.items, maker->leaves.count, gradients);
  for (int i = 0; i < maker->leaves.count; i++)
    if (!gradients[i]) gradients[i] = ingot_constant(maker->graph, TYPE_FLOAT, maker->leaves.items[i]->shape, 0);
  return gradients;
}

static void add_update(Maker *maker, const Variable *variable, Node *value) {
  PUSH(maker->graph->context, maker->test->trace.updates, (Update){variable, value, 0});
}

static Node *scaled(Maker *maker, Node *x, double factor) {
  return ingot_binary(maker->graph, OP_MUL, x, ingot_constant(maker->graph, TYPE_FLOAT, (Shape){0}, factor));
}

static void accumulate(Maker *maker, const Variable *variable, Node *gradient) {
  Variable *sum = random_variable(maker, REGION_GRADIENTS, variable->node->shape, INGOT_F32);
  sum->like = variable;
  add_update(maker, sum, ingot_binary(maker->graph, OP_ADD, sum->node, gradient));
}

/* Adds rows to a cache in place, and reads it back: at times by indices that come from its new contents, so that the
 * guard has to wait for a value that may not be stored yet. */
static void update_cache(Maker *maker, Node *rows) {
  Graph *graph = maker->graph;
  Shape shape = rows->shape;
  shape.extent[0] += roll(&maker->dice, 4);
  Variable *cache = random_variable(maker, ingot_region(graph, "state"), shape, INGOT_F32);
  Node *places = random_ints(maker, rows->shape, shape.extent[0]);
  Node *next = ingot_scatter(graph, cache->node, places, rows, 0);
  add_update(maker, cache, next);
  if (one_in(&maker->dice, 2)) {
    Node *is_negative = ingot_binary(graph, OP_LESS, next, ingot_constant(graph, TYPE_FLOAT, (Shape){0}, 0));
    places = ingot_cast(graph, is_negative, TYPE_INT);
    shape.extent[0] = 2;
    next = random_weights(maker, shape);
  }
  add_output(maker, ingot_gather(graph, next, places, 0));
}

/* A step that touches a few slices: as one scatter after another, or as their scaled sum. What is added may be read
 * from the old value or from one on the way, and any of them may be an output too. */
static void update_slices(Maker *maker, const Variable *variable) {
  Graph *graph = maker->graph;
  Node *old = variable->node;
  bool summed = one_in(&maker->dice, 2);
  Node *next = summed ? ingot_constant(graph, TYPE_FLOAT, old->shape, 0) : old, *zeros = next;
  for (int count = 1 + roll(&maker->dice, 3); count > 0; count--) {
    int axis = roll(&maker->dice, old->shape.rank);
    Shape shape = old->shape, places = shape;
    shape.extent[axis] = 1 + roll(&maker->dice, ingot_ceil_div(shape.extent[axis], 3));
    for (int other = 0; other < shape.rank; other++)
      places.extent[other] = other == axis || one_in(&maker->dice, 4) ? shape.extent[other] : 1;
    Node *indices = random_ints(maker, places, old->shape.extent[axis]);
    Node *source = summed || one_in(&maker->dice, 2) ? old : next;
    Node *values = one_in(&maker->dice, 4) ? ingot_slice(graph, source, axis, 0, shape.extent[axis], 1)
                                           : ingot_gather(graph, source, indices, axis);
    Node *added = ingot_scatter(graph, summed ? zeros : next, indices, ingot_unary(graph, OP_SIN, values), axis);
    next = summed ? ingot_binary(graph, OP_ADD, next, added) : added;
    if (one_in(&maker->dice, 6))
      add_output(maker, one_in(&maker->dice, 2) ? next : ingot_binary(graph, OP_MUL, next, old));
  }
  add_update(maker, variable, summed ? ingot_binary(graph, OP_SUB, old, scaled(maker, next, 0.5)) : next);
}

/* Two variables that each take a step from the old values of both, as a position and a velocity do. */
static void update_pair(Maker *maker, const Variable *variable, Node *gradient) {
  Graph *graph = maker->graph;
  Variable *other = random_variable(maker, REGION_TRAINER, variable->node->shape, INGOT_F32);
  other->like = variable;
  Node *moved = ingot_binary(graph, OP_SUB, other->node, gradient);
  add_update(maker, variable, ingot_binary(graph, OP_ADD, variable->node, moved));
  add_update(maker, other, ingot_binary(graph, OP_MUL, variable->node, other->node));
}

/* An update that could run long before the variable's readers have finished, as that of a running statistic could. */
static void remember_first_leaf(Maker *maker, const Variable *variable) {
  Graph *graph = maker->graph;
  Node *first = maker->leaves.items[0];
  first = ingot_reshape(graph, first, (Shape){1, {ingot_size(first)}});
  first = ingot_pad(graph, first, 0, 0, ingot_size(variable->node) - ingot_size(first), 1, 0);
  add_update(maker, variable, scaled(maker, ingot_reshape(graph, first, variable->node->shape), 0.5));
}

static void update_variable(Maker *maker, const Variable *variable, Node *gradient) {
  static const ingot_storage storages[] = {INGOT_F32, INGOT_F32, INGOT_F32, INGOT_BF16, INGOT_F16};
  Graph *graph = maker->graph;
  Node *value = variable->node;
  Shape shape = value->shape;
  switch (roll(&maker->dice, 16)) {
  case 0: add_output(maker, gradient); break;
  case 1: { /* a swap */
    Variable *other = random_variable(maker, REGION_TRAINER, shape, INGOT_F32);
    add_update(maker, variable, other->node);
    add_update(maker, other, value);
    break;
  }
  case 2: /* an update that reads other elements than it writes */
    if (shape.rank > 0) value = ingot_slice(graph, value, 0, shape.extent[0] - 1, shape.extent[0], -1);
    add_update(maker, variable, ingot_binary(graph, OP_ADD, value, gradient));
    break;
  case 3: accumulate(maker, variable, gradient); break;
  case 4:
  case 5: { /* momentum */
    Variable *moment = random_variable(maker, REGION_TRAINER, shape, ROLL_FROM(&maker->dice, storages));
    moment->like = variable;
    gradient = ingot_binary(graph, OP_ADD, scaled(maker, moment->node, 0.9), gradient);
    add_update(maker, moment, gradient);
    add_update(maker, variable, ingot_binary(graph, OP_SUB, value, scaled(maker, gradient, 0.5)));
    break;
  }
  case 6: update_pair(maker, variable, gradient); break;
  case 7:
    if (shape.rank > 0) update_cache(maker, gradient);
    break;
  case 8: { /* the old value is read once more, just after the new one is made */
    Node *next = ingot_binary(graph, OP_SUB, value, gradient), *both = ingot_binary(graph, OP_MUL, next, value);
    Variable *other = random_variable(maker, REGION_TRAINER, shape, INGOT_F32);
    other->like = variable;
    add_update(maker, variable, next);
    add_update(maker, other, both);
    if (one_in(&maker->dice, 2)) add_output(maker, both);
    break;
  }
  case 9: remember_first_leaf(maker, variable); break;
  case 10:
  case 11:
    if (shape.rank > 0) update_slices(maker, variable);
    break;
  default:
    add_update(maker, variable, ingot_binary(graph, OP_SUB, value, scaled(maker, gradient, 0.5)));
    if (one_in(&maker->dice, 6)) add_output(maker, value);
  }
}

static void count_steps(Maker *maker) {
  static const int32_t taken = 41;
  Variable *step = add_variable(maker, REGION_TRAINER, TYPE_INT, (Shape){0}, &taken);
  Node *one = ingot_constant(maker->graph, TYPE_INT, (Shape){0}, 1);
  add_update(maker, step, ingot_binary(maker->graph, OP_ADD, step->node, one));
  add_output(maker, step->node);
}

void random_cases(Graph *graph, int seed, Style style, Case *forward, Case *training) {
  Maker maker = maker_new(graph, seed, style);
  grow(&maker);
  Node *results[] = {maker.pool.items[maker.pool.count - 1], maker.pool.items[roll(&maker.dice, maker.pool.count)]};
  int count = 1 + roll(&maker.dice, 2);
  for (int i = 0; i < count; i++)
    add_output(&maker, results[i]);
  if (one_in(&maker.dice, 10)) add_output(&maker, results[0]);
  if (one_in(&maker.dice, 10)) add_output(&maker, maker.leaves.items[0]);
  *forward = *maker.test;

  Trace *trace = &maker.test->trace;
  trace->name = "train_step";
  if (one_in(&maker.dice, 2)) {
    trace->outputs.items = NULL;
    trace->outputs.count = trace->outputs.capacity = 0;
  }
  Node *loss = weighted_sum(&maker, results, count);
  add_output(&maker, loss);
  Node **gradients = leaf_gradients(&maker, loss);
  for (int i = 0; i < maker.leaves.count; i++) {
    const Node *leaf = maker.leaves.items[i];
    if (leaf->op == OP_VARIABLE)
      update_variable(&maker, leaf->attributes.data, gradients[i]);
    else if (!one_in(&maker.dice, 3))
      add_output(&maker, gradients[i]);
  }
  if (one_in(&maker.dice, 6)) count_steps(&maker);
  *training = *maker.test;
}

Case random_backward_case(Graph *graph, int seed) {
  Maker maker = maker_new(graph, seed, (Style){.copies = true});
  Trace *trace = &maker.test->trace;
  trace->name = "backward";
  trace->last_phase = 2;
  grow(&maker);
  Node *result = maker.pool.items[maker.pool.count - 1];
  add_output(&maker, result);
  maker.style.copies = false;
  Node **gradients = leaf_gradients(&maker, weighted_sum(&maker, &result, 1));
  trace->inputs.items[trace->inputs.count - 1].name = "output_gradient";
  trace->inputs.items[trace->inputs.count - 1].phase = 1;
  for (int i = 0; i < maker.leaves.count; i++) {
    Node *leaf = maker.leaves.items[i];
    if (leaf->op != OP_VARIABLE) {
      PUSH(graph->context, trace->outputs,
           (Port){ingot_format(graph->context, "input_gradient.x%d", i), gradients[i], ROLE_INPUT_GRADIENT, NULL, 2});
    } else if (one_in(&maker.dice, 4)) { /* a buffer, which the forward pass changes and the backward pass reads */
      add_update(&maker, leaf->attributes.data, scaled(&maker, leaf, 0.9));
    } else {
      accumulate(&maker, leaf->attributes.data, gradients[i]);
      trace->updates.items[trace->updates.count - 1].phase = 1;
    }
  }
  return *maker.test;
}

/* Hash-consing, the leaves and the identities. */
#include "graph/node.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

enum { NODE_LIMIT = 4000000 };

/* Later passes recurse along chains of operations, and must stay within the stack. */
enum { DEPTH_LIMIT = 40000, DEEPEST_FIXED = 256 };

/* Iota and the indices of gathers are int32, and so must be able to count a tensor's elements. */
static const int64_t ELEMENT_LIMIT = INT32_MAX;

/* A view takes no memory, and one such as a convolution's windows may be far larger than what it looks at. */
static const int64_t VIEW_ELEMENT_LIMIT = INT64_C(1) << 44;

Graph *ingot_graph_new(Context *context) {
  static const Origin nowhere = {.file = "", .path = "", .layer = ""};
  Graph *graph = NEW(context, Graph, 1);
  graph->context = context;
  graph->origin = &nowhere;
  static const char *const regions[FIRST_WORKSPACE_REGION] = {"params", "optimizer", "gradients"};
  for (int i = 0; i < COUNT_OF(regions); i++)
    PUSH(context, graph->regions, regions[i]);
  return graph;
}

Region ingot_region(Graph *graph, const char *name) {
  for (Region region = 0; region < graph->regions.count; region++)
    if (!strcmp(graph->regions.items[region], name)) return region;
  PUSH(graph->context, graph->regions, name);
  return graph->regions.count - 1;
}

static uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
  return hash ^ hash >> 29;
}

static uint64_t bits_of(double number) {
  uint64_t bits;
  memcpy(&bits, &number, sizeof bits);
  return bits;
}

static uint64_t hash_node(const Node *node) {
  const Attributes *attributes = &node->attributes;
  uint64_t hash =
      mix(mix(node->op, bits_of(attributes->number)), node->op == OP_DATA ? 0 : (uintptr_t)attributes->data);
  hash = mix(mix(hash, (uint64_t)attributes->start), (uint64_t)attributes->serial);
  for (int i = 0; i < node->shape.rank; i++)
    hash = mix(hash, (uint64_t)node->shape.extent[i]);
  for (int i = 0; i < node->input_count; i++)
    hash = mix(hash, (uint64_t)node->inputs[i]->id);
  return hash;
}

static bool same_attributes(const Attributes *a, const Attributes *b) {
  return a->start == b->start && a->step == b->step && a->dilation == b->dilation &&
         bits_of(a->number) == bits_of(b->number) && a->storage == b->storage && a->axis == b->axis &&
         a->axes == b->axes && a->serial == b->serial && a->first == b->first && a->replaces == b->replaces &&
         !memcmp(a->order, b->order, sizeof a->order) && !memcmp(a->labels, b->labels, sizeof a->labels);
}

static bool same_node(const Node *a, const Node *b) {
  if (a->op != b->op || a->type != b->type || a->input_count != b->input_count) return false;
  for (int i = 0; i < a->input_count; i++)
    if (a->inputs[i] != b->inputs[i]) return false;
  if (!ingot_shape_equal(&a->shape, &b->shape) || !same_attributes(&a->attributes, &b->attributes)) return false;
  return a->attributes.data == b->attributes.data ||
         (a->op == OP_DATA && !memcmp(a->attributes.data, b->attributes.data, (size_t)ingot_size(a) * sizeof(float)));
}

static Node **find_slot(const Graph *graph, const Node *node) {
  size_t index = hash_node(node) & (graph->table_size - 1);
  while (graph->table[index] && !same_node(graph->table[index], node))
    index = (index + 1) & (graph->table_size - 1);
  return &graph->table[index];
}

static void grow_table(Graph *graph) {
  size_t size = graph->table_size ? 4 * graph->table_size : 1024;
  graph->table = NEW(graph->context, Node *, size);
  graph->table_size = size;
  for (int i = 0; i < graph->nodes.count; i++)
    *find_slot(graph, graph->nodes.items[i]) = graph->nodes.items[i];
}

static void check_size(Graph *graph, Op op, const Shape *shape) {
  bool virtual = ingot_ops[op].kind == KIND_VIEW || op == OP_CONSTANT || op == OP_ALIAS || graph->rewriting;
  int64_t limit = virtual ? VIEW_ELEMENT_LIMIT : ELEMENT_LIMIT, size = 1;
  for (int i = 0; i < shape->rank; i++) {
    if (shape->extent[i] < 1)
      ingot_fail(graph->context, "a tensor of shape %s would be empty", ingot_shape_text(graph->context, shape));
    if (shape->extent[i] > ELEMENT_LIMIT || shape->extent[i] > limit / size)
      ingot_fail(graph->context, "a tensor of shape %s is too large: the limit is %lld elements",
                 ingot_shape_text(graph->context, shape), (long long)ELEMENT_LIMIT);
    size *= shape->extent[i];
  }
}

static const Loop *loop_of(Graph *graph, const Node *node) {
  if (node->op == OP_SCAN || node->op == OP_STACK || node->op == OP_FINAL) return NULL;
  bool enters = node->op == OP_ITEM || node->op == OP_CARRY;
  const Loop *loop = enters ? node->attributes.data : NULL;
  for (int i = 0; i < node->input_count; i++) {
    const Loop *other = node->inputs[i]->loop;
    if (other && !other->open && !graph->rewriting)
      ingot_fail(graph->context, "a tensor from inside a scan is used after it; return it from the step instead");
    if (other && loop && (enters || other != loop)) ingot_fail(graph->context, "a scan cannot run inside another scan");
    if (other) loop = other;
  }
  return loop;
}

/* Whether an input leaves a node of this storage as narrow as it is. */
static bool keeps_storage(const Node *input, ingot_storage storage) {
  const Node *base = input;
  while (base->op == OP_BROADCAST || base->op == OP_RESHAPE)
    base = base->inputs[0];
  return input->storage == storage || (base->op == OP_CONSTANT && ingot_holds(storage, base->attributes.number));
}

static ingot_storage shared_storage(Node *const *inputs, int count) {
  ingot_storage storage = INGOT_I32;
  for (int i = 0; i < count; i++)
    if (inputs[i]->storage != INGOT_I32) storage = inputs[i]->storage;
  for (int i = 0; i < count; i++)
    if (!keeps_storage(inputs[i], storage)) return INGOT_I32;
  return storage;
}

static ingot_storage storage_of(const Node *node) {
  if (node->op == OP_INPUT || node->op == OP_DATA) return node->attributes.storage;
  if (node->type != TYPE_INT) return ingot_full_storage(node->type);
  switch (node->op) {
  case OP_TO_INT8: return INGOT_I8;
  case OP_TO_UINT8: return INGOT_U8;
  case OP_TO_INT16: return INGOT_I16;
  case OP_CONCAT:
  case OP_MAXIMUM:
  case OP_MINIMUM: return shared_storage(node->inputs, node->input_count);
  case OP_SELECT: return shared_storage(node->inputs + 1, 2);
  case OP_PAD:
    return ingot_holds(node->inputs[0]->storage, node->attributes.number) ? node->inputs[0]->storage : INGOT_I32;
  case OP_MAX:
  case OP_ITEM:
  case OP_GATHER: return node->inputs[0]->storage;
  case OP_CHECKED: return INGOT_I32;
  default:
    return ingot_kind(node) == KIND_VIEW || ingot_kind(node) == KIND_IDENTITY ? node->inputs[0]->storage : INGOT_I32;
  }
}

static bool is_fixed(const Node *node) {
  Op op = node->op;
  if (op == OP_CONSTANT || op == OP_DATA || op == OP_IOTA) return true;
  if (op == OP_ALIAS || op == OP_DETACH || op == OP_CUSTOM) return node->inputs[0]->is_fixed;
  for (int i = 0; i < node->input_count; i++)
    if (!node->inputs[i]->is_fixed) return false;
  return (ingot_kind(node) == KIND_ELEMENTWISE || ingot_kind(node) == KIND_VIEW) && node->depth <= DEEPEST_FIXED;
}

Node *ingot_node(Graph *graph, Op op, Type type, Shape shape, Node *const *inputs, int count,
                 const Attributes *attributes) {
  check_size(graph, op, &shape);
  Node key = {.op = op, .type = type, .shape = shape, .input_count = count, .inputs = (Node **)inputs};
  if (attributes) key.attributes = *attributes;
  key.loop = loop_of(graph, &key);
  if (2 * (size_t)graph->nodes.count >= graph->table_size) grow_table(graph);
  Node **slot = find_slot(graph, &key);
  if (*slot) return *slot;
  if (graph->nodes.count >= NODE_LIMIT)
    ingot_fail(graph->context, "the model has more than %d operations; use a scan for a long loop", NODE_LIMIT);
  for (int i = 0; i < count; i++)
    key.depth = (int)ingot_max(key.depth, inputs[i]->depth + (op != OP_ALIAS));
  if (key.depth > DEPTH_LIMIT && !graph->rewriting)
    ingot_fail(graph->context, "the model has a chain of more than %d operations: use F.scan for a long recurrence",
               DEPTH_LIMIT);

  Node *node = ingot_duplicate(graph->context, &key, 1, sizeof key);
  node->id = graph->nodes.count;
  node->inputs = ingot_duplicate(graph->context, inputs, (size_t)count, sizeof(Node *));
  if (op == OP_DATA)
    node->attributes.data =
        ingot_duplicate(graph->context, key.attributes.data, (size_t)ingot_size(node), sizeof(float));
  node->storage = storage_of(node);
  node->is_fixed = is_fixed(node);
  node->origin = graph->origin;
  PUSH(graph->context, graph->nodes, node);
  return *slot = node;
}

Node *ingot_remake(Graph *graph, const Node *node, Node *const *inputs) {
  return ingot_node(graph, node->op, node->type, node->shape, inputs, node->input_count, &node->attributes);
}

void ingot_check_type(Graph *graph, Op op, const Node *x) {
  if (!(ingot_ops[op].takes & 1U << x->type))
    ingot_fail(graph->context, "%s does not take %s tensors", ingot_ops[op].name, ingot_type_name(x->type));
}

void ingot_check_axis(Graph *graph, const Node *x, int axis) {
  if (axis < 0 || axis >= x->shape.rank)
    ingot_fail(graph->context, "axis %d is out of range for %s", axis, ingot_shape_of(graph, x));
}

void ingot_check_amount(Graph *graph, const char *what, int64_t amount, int64_t least) {
  if (amount < least || amount > INT32_MAX)
    ingot_fail(graph->context, "%s must be between %lld and %d, not %lld", what, (long long)least, INT32_MAX,
               (long long)amount);
}

Node *ingot_stored_input(Graph *graph, const char *name, Type type, ingot_storage storage, Shape shape) {
  Attributes attributes = {
      .data = ingot_format(graph->context, "%s", name), .storage = storage, .serial = ++graph->serial};
  return ingot_node(graph, OP_INPUT, type, shape, NULL, 0, &attributes);
}

Node *ingot_input(Graph *graph, const char *name, Type type, Shape shape) {
  return ingot_stored_input(graph, name, type, ingot_full_storage(type), shape);
}

Variable *ingot_variable(Graph *graph, const char *name, Region region, Type type, Shape shape) {
  if (shape.rank > INGOT_TENSOR_MAX_RANK)
    ingot_fail(graph->context, "'%s' has %d axes, but the limit is %d", name, shape.rank, INGOT_TENSOR_MAX_RANK);
  Variable *variable = NEW(graph->context, Variable, 1);
  variable->name = ingot_format(graph->context, "%s", name);
  variable->region = region;
  variable->storage = ingot_full_storage(type);
  variable->node = ingot_node(graph, OP_VARIABLE, type, shape, NULL, 0, &(Attributes){.data = variable});
  variable->id = graph->variables.count;
  PUSH(graph->context, graph->variables, variable);
  return variable;
}

const Variable *ingot_find_variable(const Graph *graph, Region region, const char *name) {
  for (int id = 0; id < graph->variables.count; id++)
    if (graph->variables.items[id]->region == region && !strcmp(graph->variables.items[id]->name, name))
      return graph->variables.items[id];
  return NULL;
}

Node *ingot_constant(Graph *graph, Type type, Shape shape, double value) {
  if (type == TYPE_INT && !(value >= INT32_MIN && value <= INT32_MAX))
    ingot_fail(graph->context, "%.17g does not fit in a 32-bit integer", value);
  double held = type == TYPE_FLOAT ? (double)(float)value : type == TYPE_INT ? (double)(int32_t)value : value != 0;
  return ingot_node(graph, OP_CONSTANT, type, shape, NULL, 0, &(Attributes){.number = isnan(held) ? NAN : held});
}

Node *ingot_full_like(Graph *graph, const Node *like, double value) {
  return ingot_constant(graph, like->type, like->shape, value);
}

/* Equal constants are one node, so that all traces share them. `start` is a hash of the elements. */
Node *ingot_stored_data(Graph *graph, Type type, ingot_storage storage, Shape shape, const void *elements) {
  check_size(graph, OP_DATA, &shape);
  int64_t size = ingot_shape_size(&shape);
  for (int64_t i = 0; ingot_is_narrow(storage) && i < size; i++) {
    double element = ingot_read_element(elements, ingot_full_storage(type), i);
    if (!ingot_holds(storage, element))
      ingot_fail(graph->context, "%.17g does not fit in %s", element, ingot_element_types[storage].name);
  }
  Attributes attributes = {.start = (int64_t)(XXH3_64bits(elements, (size_t)size * sizeof(float)) >> 1),
                           .data = elements,
                           .storage = storage};
  return ingot_node(graph, OP_DATA, type, shape, NULL, 0, &attributes);
}

Node *ingot_data(Graph *graph, Type type, Shape shape, const void *elements) {
  return ingot_stored_data(graph, type, ingot_full_storage(type), shape, elements);
}

Node *ingot_iota(Graph *graph, int64_t count) {
  return ingot_node(graph, OP_IOTA, TYPE_INT, (Shape){1, {count}}, NULL, 0, NULL);
}

Node *ingot_alias(Graph *graph, Node *x, int number, const Node *differentiated) {
  Attributes attributes = {.data = differentiated, .serial = number ? -number : ++graph->serial};
  const Origin *origin = graph->origin;
  graph->origin = x->origin;
  Node *alias = ingot_node(graph, OP_ALIAS, x->type, x->shape, &x, 1, &attributes);
  graph->origin = origin;
  return alias;
}

Node *ingot_detach(Graph *graph, Node *x) {
  return ingot_node(graph, OP_DETACH, x->type, x->shape, &x, 1, NULL);
}

Node *ingot_barrier(Graph *graph, Node *x, Node *after) {
  Attributes attributes = {.serial = ++graph->serial};
  return ingot_node(graph, OP_BARRIER, x->type, x->shape, (Node *[]){x, after ? after : x}, 2, &attributes);
}

Node *ingot_custom(Graph *graph, Node *value, Node *const *tensors, int count, const GradientRule *rule) {
  Node **inputs = NEW(graph->context, Node *, count + 1);
  inputs[0] = value;
  for (int i = 0; i < count; i++)
    inputs[i + 1] = tensors[i];
  return ingot_node(graph, OP_CUSTOM, value->type, value->shape, inputs, count + 1, &(Attributes){.data = rule});
}

Node *ingot_checked(Graph *graph, Node *indices, int64_t limit) {
  if (indices->type != TYPE_INT)
    ingot_fail(graph->context, "indices must be int, not %s", ingot_type_name(indices->type));
  ingot_check_amount(graph, "the limit of an index", limit, 1);
  if (indices->op == OP_CHECKED && indices->attributes.number <= (double)limit) return indices;
  return ingot_node(graph, OP_CHECKED, TYPE_INT, indices->shape, &indices, 1, &(Attributes){.number = (double)limit});
}

NodeList ingot_reachable(Graph *graph, Node *const *roots, int count) {
  int end = 0;
  for (int i = 0; i < count; i++)
    end = (int)ingot_max(end, roots[i]->id + 1);
  bool *reached = NEW(graph->context, bool, end);
  for (int i = 0; i < count; i++)
    reached[roots[i]->id] = true;
  for (int id = end - 1; id >= 0; id--)
    for (int i = 0; reached[id] && i < graph->nodes.items[id]->input_count; i++)
      reached[graph->nodes.items[id]->inputs[i]->id] = true;
  NodeList nodes = {0};
  for (int id = 0; id < end; id++)
    if (reached[id]) PUSH(graph->context, nodes, graph->nodes.items[id]);
  return nodes;
}

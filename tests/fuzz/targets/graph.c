/* Graph construction. The input is a list of calls of the builders, whose shapes, axes and amounts may be invalid or
 * huge. A call that is refused is skipped, and what is left goes through autodiff and the passes. */
#include "harness.h"
#include "passes.h"

#include <math.h>

enum { CALL_LIMIT = 24, LOOP_CALLS = 4 };

typedef struct {
  Input input;
  Graph *graph;
  Trace trace;
  NodeList tensors;
  bool in_loop;
} Maker;

static unsigned choose(Maker *maker, int count) {
  return take_byte(&maker->input) % (unsigned)count;
}

/* Mostly from 1 to 4. */
static int64_t take_amount(Maker *maker) {
  static const int64_t edges[] = {0,         -1,        -2,        -5,        7,          8,         16,      17,
                                  33,        64,        100,       1024,      2049,       8193,      46341,   65536,
                                  1 << 20,   1000003,   1 << 30,   INT32_MAX, -INT32_MAX, INT32_MIN, 1 << 15, 5,
                                  INT64_MAX, INT64_MIN, 1LL << 31, 1LL << 32, 1LL << 44,  1LL << 62, 6,       12};
  unsigned byte = take_byte(&maker->input);
  return byte < 192 ? 1 + byte % 4 : edges[byte % COUNT_OF(edges)];
}

static int take_axis(Maker *maker, const Node *x) {
  static const int edges[] = {-1, MAX_RANK, 32, INT32_MIN};
  unsigned byte = take_byte(&maker->input);
  return byte < 248   ? (int)(byte % (unsigned)ingot_max(x->shape.rank, 1))
         : byte < 252 ? x->shape.rank
                      : edges[byte % 4];
}

static Shape take_shape(Maker *maker) {
  unsigned byte = take_byte(&maker->input);
  Shape shape = {.rank = (int)(byte < 224 ? (byte + 2) % 5 : byte % (MAX_RANK + 1))};
  for (int i = 0; i < shape.rank; i++)
    shape.extent[i] = take_amount(maker);
  return shape;
}

static double take_number(Maker *maker) {
  static const double numbers[] = {0, 1, 2, -1, 0.5, 3e9, 1e300, -INFINITY, NAN};
  return numbers[choose(maker, COUNT_OF(numbers))];
}

/* Counts back from the newest. */
static Node *take_tensor(Maker *maker) {
  return maker->tensors.items[maker->tensors.count - 1 - (int)choose(maker, maker->tensors.count)];
}

static Node *new_leaf(Maker *maker, Type type, Shape shape) {
  Graph *graph = maker->graph;
  const char *name = ingot_format(graph->context, "input.x%d", graph->nodes.count);
  if (choose(maker, 2)) {
    Variable *variable = ingot_variable(graph, name, REGION_PARAMS, type, shape);
    variable->parameter = type == TYPE_FLOAT;
    return variable->node;
  }
  Node *input = ingot_input(graph, name, type, shape);
  PUSH(graph->context, maker->trace.inputs, (Port){.name = name, .node = input});
  return input;
}

/* Two tensors seldom fit by chance, so this is often a new one, of the shape that is wanted. */
static Node *take_partner(Maker *maker, Type type, Shape shape) {
  return choose(maker, 2) ? take_tensor(maker) : new_leaf(maker, type, shape);
}

static Node *make_leaf(Maker *maker, Node *x) {
  (void)x;
  unsigned kind = choose(maker, 6);
  if (kind == 5) return ingot_iota(maker->graph, take_amount(maker));
  Shape shape = take_shape(maker);
  if (kind < 4) return new_leaf(maker, kind == 3 ? TYPE_INT : TYPE_FLOAT, shape);
  Type type = choose(maker, 3);
  return ingot_constant(maker->graph, type, shape, take_number(maker));
}

static Node *make_elementwise(Maker *maker, Node *x) {
  Op op = choose(maker, OP_SUM + 1);
  if (op == OP_SUM) return ingot_cast(maker->graph, x, choose(maker, 3));
  if (ingot_ops[op].arity < 2) return ingot_unary(maker->graph, op, x);
  Node *other = take_partner(maker, x->type == TYPE_INT ? TYPE_INT : TYPE_FLOAT, x->shape);
  return op == OP_SELECT ? ingot_select(maker->graph, take_tensor(maker), x, other)
                         : ingot_binary(maker->graph, op, x, other);
}

static Node *make_reduction(Maker *maker, Node *x) {
  unsigned kind = choose(maker, 5), axes = take_byte(&maker->input) * 0x01010101U;
  if (kind < 4) axes &= (1U << x->shape.rank) - 1;
  if (kind == 2) return ingot_max_first(maker->graph, x, axes);
  return kind == 3 ? ingot_argmax(maker->graph, x, axes) : ingot_reduce(maker->graph, kind ? OP_MAX : OP_SUM, x, axes);
}

/* Each axis of `x` is kept, summed over or shared, and the other factor may bring axes of its own. */
static Node *make_contraction(Maker *maker, Node *x) {
  char axes[3][2 * MAX_RANK + 1] = {""};
  Shape shape = {0};
  int kept = 0;
  for (int i = 0, count = x->shape.rank + (int)choose(maker, 3); i < count; i++) {
    unsigned role = choose(maker, 16);
    bool own = i < x->shape.rank;
    char letter = (char)(role == 15 ? 'a' : 'a' + i);
    if (own) axes[0][i] = letter;
    if ((!own || role & 1) && shape.rank < MAX_RANK) {
      axes[1][shape.rank] = letter;
      shape.extent[shape.rank++] = !own ? take_amount(maker) : role == 13 ? 1 : x->shape.extent[i];
    }
    if (role % 4 != 1 && role != 14) axes[2][kept++] = letter;
  }
  Node *other = take_partner(maker, TYPE_FLOAT, shape);
  int side = (int)choose(maker, 2);
  return ingot_contract(maker->graph, side ? other : x, axes[side], side ? x : other, axes[!side], axes[2]);
}

static Node *make_reshape(Maker *maker, Node *x) {
  Shape shape = take_shape(maker);
  int64_t size = ingot_shape_size(&shape);
  if (size > 0 && shape.rank < MAX_RANK && size != ingot_size(x)) shape.extent[shape.rank++] = ingot_size(x) / size;
  return ingot_reshape(maker->graph, x, shape);
}

static Node *make_permutation(Maker *maker, Node *x) {
  int order[MAX_RANK + 1], rank = x->shape.rank;
  for (int i = 0; i <= MAX_RANK; i++)
    order[i] = i;
  for (int i = 0; i + 1 < rank; i++) {
    int other = i + (int)choose(maker, rank - i), moved = order[i];
    order[i] = order[other];
    order[other] = moved;
  }
  unsigned flaw = choose(maker, 32);
  if (flaw == 31) order[0] = take_axis(maker, x);
  return ingot_permute(maker->graph, x, order, rank + (flaw == 30));
}

static Node *make_broadcast(Maker *maker, Node *x) {
  Shape shape = take_shape(maker);
  for (int i = 0; i < x->shape.rank && shape.rank < MAX_RANK; i++)
    shape.extent[shape.rank++] = x->shape.extent[i] == 1 ? take_amount(maker) : x->shape.extent[i];
  return ingot_broadcast(maker->graph, x, shape);
}

static Node *make_strided(Maker *maker, Node *x) {
  unsigned kind = choose(maker, 5);
  int axis = take_axis(maker, x);
  int64_t first = take_amount(maker), second = take_amount(maker), third = take_amount(maker);
  switch (kind) {
  case 0: return ingot_slice(maker->graph, x, axis, first > 0 ? first - 1 : first, second, third);
  case 1: return ingot_window(maker->graph, x, axis, first, second, third);
  case 2: return ingot_fold(maker->graph, x, axis, first > 0 && first < 5 ? 4 * first : first, second, third);
  default: return ingot_pad(maker->graph, x, axis, first, second, third, take_number(maker));
  }
}

static Node *make_concatenation(Maker *maker, Node *x) {
  int axis = take_axis(maker, x), count = (int)choose(maker, 4);
  Node *pieces[] = {take_partner(maker, x->type == TYPE_INT ? TYPE_INT : TYPE_FLOAT, x->shape), x, take_tensor(maker)};
  return ingot_concat(maker->graph, pieces, count, axis);
}

static Node *make_indexing(Maker *maker, Node *x) {
  int axis = take_axis(maker, x);
  Shape shape = x->shape;
  for (int i = 0; i < shape.rank; i++)
    shape.extent[i] = i == axis ? take_amount(maker) : choose(maker, 2) ? shape.extent[i] : 1;
  Node *indices = take_partner(maker, TYPE_INT, shape);
  if (choose(maker, 2)) return ingot_gather(maker->graph, x, indices, axis);
  return ingot_scatter(maker->graph, x, indices, take_partner(maker, TYPE_FLOAT, shape), axis);
}

static Node *make_identity(Maker *maker, Node *x) {
  unsigned kind = choose(maker, 3);
  if (kind == 2) return ingot_checked(maker->graph, x, take_amount(maker));
  return kind ? ingot_detach(maker->graph, x) : ingot_barrier(maker->graph, x, take_tensor(maker));
}

static void try_call(Maker *maker);

static Node *make_scan(Maker *maker, Node *x) {
  Graph *graph = maker->graph;
  unsigned kind = choose(maker, 16);
  if (maker->in_loop) return x;
  Loop *loop = ingot_loop(graph, kind == 15 || !x->shape.rank ? take_amount(maker) : x->shape.extent[0], kind & 1);
  Node *item = x->shape.rank ? ingot_item(graph, loop, x) : x;
  Node *carry = ingot_carry(graph, loop, take_partner(maker, TYPE_FLOAT, item->shape));
  int outside = maker->tensors.count;
  PUSH(graph->context, maker->tensors, item);
  PUSH(graph->context, maker->tensors, carry);
  maker->in_loop = true;
  for (unsigned calls = choose(maker, LOOP_CALLS + 1); calls; calls--)
    try_call(maker);
  maker->in_loop = false;
  Node *next = take_tensor(maker), *result = take_tensor(maker);
  maker->tensors.count = outside;
  if (kind & 2) next = ingot_binary(graph, OP_ADD, next, item);
  Node *scan = kind == 14 ? ingot_limited_scan(graph, loop, &carry, &next, 1, take_partner(maker, TYPE_INT, (Shape){0}))
                          : ingot_scan(graph, loop, &carry, &next, 1);
  return kind & 4 ? ingot_final(graph, scan, result) : ingot_stack(graph, scan, result);
}

static void call(void *argument) {
  static Node *(*const makers[])(Maker *, Node *) = {
      make_leaf,          make_elementwise, make_elementwise, make_reduction, make_contraction,
      make_reshape,       make_permutation, make_broadcast,   make_strided,   make_strided,
      make_concatenation, make_indexing,    make_identity,    make_scan};
  Maker *maker = argument;
  unsigned kind = choose(maker, COUNT_OF(makers));
  Node *made = makers[kind](maker, take_tensor(maker));
  PUSH(maker->graph->context, maker->tensors, made);
}

static void try_call(Maker *maker) {
  if (!ingot_try(maker->graph->context, call, maker)) check_refusal(&maker->graph->context->error);
}

static void add_output(Maker *maker, Node *node) {
  const char *name = ingot_format(maker->graph->context, "output.y%d", maker->trace.outputs.count);
  if (node->type == TYPE_BOOL) node = ingot_cast(maker->graph, node, TYPE_INT);
  PUSH(maker->graph->context, maker->trace.outputs, (Port){.name = name, .node = node});
}

static void build(void *argument) {
  Maker *maker = argument;
  unsigned options = take_byte(&maker->input);
  Node *first = new_leaf(maker, TYPE_FLOAT, (Shape){2, {4, 6}});
  PUSH(maker->graph->context, maker->tensors, first);
  for (int i = 0; i < CALL_LIMIT && maker->input.size; i++)
    try_call(maker);
  if (options & 4) add_output(maker, maker->tensors.items[maker->tensors.count / 2]);
  add_output(maker, maker->tensors.items[maker->tensors.count - 1]);
  if (options & 8) add_gradients(maker->graph, &maker->trace);
  if (options >= 248) add_gradients(maker->graph, &maker->trace);
  check_passes(maker->graph, &maker->trace, options & 3);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  Context context = {0};
  Maker maker = {{bytes, size}, ingot_graph_new(&context), .trace = {.name = "predict", .rows = 1}};
  if (!ingot_try(&context, build, &maker)) check_refusal(&context.error);
  ingot_context_free(&context);
  return 0;
}

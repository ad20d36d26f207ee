/* Long sums in chunks. Where the chunks begin depends on shapes alone, so threads cannot change a result. */
#include "graph/node.h"
#include "graph/rewrite.h"

#include <string.h>

enum {
  LONGEST_SUM = 2048,
  LONGEST_LAYER_SUM = 8192, /* a layer's own sum is left whole for longer, to keep its epilogue and its layout */
  LONGEST_CHUNK = 1024,
  SHORTEST_CHUNK = 128,
  CACHED_ELEMENTS = 32768 /* what a chunk of both factors should keep to, since each tile reads it again */
};

/* How to cut the outermost summed axis: `count` chunks of `length`, and whatever is left over. */
typedef struct {
  int64_t length, count, rest;
} Cut;

static Cut cut_axis(int64_t extent, int64_t terms, int64_t chunk, int64_t most_chunks) {
  int64_t longest = ingot_max(chunk / (terms / extent), ingot_ceil_div(extent, most_chunks));
  for (int64_t length = longest; 2 * length > longest; length--)
    if (extent % length == 0) return (Cut){length, extent / length, 0};
  return (Cut){longest, extent / longest, extent % longest};
}

/* The whole chunks, with the chunk's number as a new axis before `axis`. */
static Node *chunks_of(Graph *graph, Node *x, int axis, Cut cut) {
  x = ingot_slice(graph, x, axis, 0, cut.count * cut.length, 1);
  Shape shape = ingot_shape_insert(graph, x->shape, axis, cut.count);
  shape.extent[axis + 1] = cut.length;
  return ingot_reshape(graph, x, shape);
}

static Node *rest_of(Graph *graph, Node *x, int axis, Cut cut) {
  return ingot_slice(graph, x, axis, cut.count * cut.length, cut.rest, 1);
}

static Node *chunk_reduction(Graph *graph, Node *node) {
  Node *x = node->inputs[0];
  unsigned axes = node->attributes.axes;
  int64_t terms = ingot_size(x) / ingot_size(node);
  int axis = __builtin_ctz(axes);
  if (terms <= LONGEST_SUM || x->shape.rank == MAX_RANK) return node;
  Cut cut = cut_axis(x->shape.extent[axis], terms, LONGEST_CHUNK, INT32_MAX);
  Node *partial = ingot_reduce(graph, node->op, chunks_of(graph, x, axis, cut), axes << 1);
  Node *total = ingot_reshape(graph, ingot_reduce(graph, node->op, partial, 1U << axis), node->shape);
  if (!cut.rest) return total;
  Node *rest = ingot_reduce(graph, node->op, rest_of(graph, x, axis, cut), axes);
  return ingot_binary(graph, node->op == OP_SUM ? OP_ADD : OP_MAXIMUM, total, rest);
}

/* The elements that a view looks at. */
static int64_t footprint(const Node *node) {
  return ingot_kind(node) == KIND_VIEW ? ingot_min(ingot_size(node), footprint(node->inputs[0])) : ingot_size(node);
}

static bool shows_variable(const Node *node) {
  return ingot_kind(node) == KIND_VIEW ? shows_variable(node->inputs[0]) : node->op == OP_VARIABLE;
}

/* The terms that a chunk of a contraction should have; 0 if it should stay whole. */
static int64_t chunk_terms(const Node *node, int64_t terms, int64_t elements) {
  int64_t cached = CACHED_ELEMENTS / ingot_ceil_div(elements, terms);
  bool by_weights = shows_variable(node->inputs[0]) || shows_variable(node->inputs[1]);
  if (terms > (by_weights ? LONGEST_LAYER_SUM : LONGEST_SUM))
    return cached < SHORTEST_CHUNK ? LONGEST_CHUNK : ingot_min(cached, LONGEST_CHUNK);
  /* A small result from large activations, as a weight's gradient often is, is cut for the cache's sake alone. */
  bool pays = cached >= SHORTEST_CHUNK && terms > 4 * cached && ingot_size(node) < CACHED_ELEMENTS / 2;
  return pays && !by_weights ? cached : 0;
}

static Node *chunk_contraction(Graph *graph, Node *node) {
  int64_t extents[MAX_LABELS], terms = 1;
  int labels = ingot_label_extents(node, extents), label = node->shape.rank;
  for (int i = node->shape.rank; i < labels; i++)
    terms *= extents[i];
  /* The chunks' sums should take no more memory than the factors do. */
  int64_t elements = footprint(node->inputs[0]) + footprint(node->inputs[1]), most_chunks = elements / ingot_size(node);
  int64_t chunk = chunk_terms(node, terms, elements);
  if (!chunk || most_chunks < 2 || labels == MAX_LABELS || node->shape.rank == MAX_RANK ||
      node->inputs[0]->shape.rank == MAX_RANK || node->inputs[1]->shape.rank == MAX_RANK)
    return node;
  while (extents[label] == 1)
    label++;
  Cut cut = cut_axis(extents[label], terms, chunk, most_chunks);

  Letters letters = ingot_letters(node);
  Node *chunks[2], *rests[2];
  const char *axes[2];
  for (int side = 0; side < 2; side++) {
    int axis = (int)(strchr(letters.axes[side], 'a' + label) - letters.axes[side]);
    chunks[side] = chunks_of(graph, node->inputs[side], axis, cut);
    rests[side] = cut.rest ? rest_of(graph, node->inputs[side], axis, cut) : NULL;
    axes[side] = ingot_format(graph->context, "%.*sC%s", axis, letters.axes[side], letters.axes[side] + axis);
  }
  const char *result_axes = ingot_format(graph->context, "C%s", letters.axes[2]);
  Node *partial = ingot_contract(graph, chunks[0], axes[0], chunks[1], axes[1], result_axes);
  Node *total = ingot_reshape(graph, ingot_reduce(graph, OP_SUM, partial, 1), node->shape);
  if (!cut.rest) return total;
  Node *rest = ingot_contract(graph, rests[0], letters.axes[0], rests[1], letters.axes[1], letters.axes[2]);
  return ingot_binary(graph, OP_ADD, total, rest);
}

Node *ingot_chunk_sums(const Computation *computation, Node *node) {
  if (ingot_kind(node) == KIND_REDUCE) return chunk_reduction(computation->graph, node);
  return node->op == OP_CONTRACT && node->type == TYPE_FLOAT ? chunk_contraction(computation->graph, node) : node;
}

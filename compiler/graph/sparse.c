/* Taking sparse tensors apart, and the rewrite that adds one to a table without storing it. */
#include "graph/sparse.h"

#include "graph/node.h"
#include "graph/rewrite.h"

/* A tensor with more parts than this counts as dense, which bounds the search. */
enum { MOST_PARTS = 1024 };

typedef struct {
  Graph *graph;
  LIST(SparseTerm) terms;
  int parts;
} Search;

/* The scalar that a tensor repeats, or NULL. */
static Node *repeated_scalar(Graph *graph, const Node *x) {
  if (x->op == OP_CONSTANT) return ingot_constant(graph, x->type, (Shape){0}, x->attributes.number);
  return x->op == OP_BROADCAST && ingot_size(x->inputs[0]) == 1 ? ingot_reshape(graph, x->inputs[0], (Shape){0}) : NULL;
}

static void scale_terms(Search *search, int first, Node *factor) {
  for (SparseTerm *term = search->terms.items + first; term < search->terms.items + search->terms.count; term++)
    term->values = ingot_binary(search->graph, OP_MUL, term->values, factor);
}

/* Lists the terms of `x`. False if it is not sparse. */
static bool find_terms(Search *search, Node *x) {
  int first = search->terms.count;
  if (++search->parts > MOST_PARTS) return false;
  switch (x->op) {
  case OP_CONSTANT: return x->attributes.number == 0;
  case OP_ALIAS: return find_terms(search, x->inputs[0]);
  case OP_ADD: return find_terms(search, x->inputs[0]) && find_terms(search, x->inputs[1]);
  case OP_SCATTER:
    if (x->attributes.replaces || !find_terms(search, x->inputs[0])) return false;
    PUSH(search->graph->context, search->terms, (SparseTerm){x->inputs[1], x->inputs[2], x->attributes.axis});
    return true;
  case OP_MUL:
    for (int side = 0; side < 2; side++) {
      Node *factor = repeated_scalar(search->graph, x->inputs[side]);
      if (!factor) continue;
      if (!find_terms(search, x->inputs[!side])) return false;
      if (search->terms.count > first) scale_terms(search, first, factor);
      return search->terms.count > first;
    }
    return false;
  default: return false;
  }
}

static Node *without_broadcast(Node *x) {
  while (x->op == OP_BROADCAST)
    x = x->inputs[0];
  return x;
}

/* A scatter's indices with an extent of 1 on each other axis along which they repeat. */
static Node *distinct_indices(Graph *graph, Node *indices, int axis) {
  Shape shape = without_broadcast(indices)->shape;
  shape.extent[axis] = indices->shape.extent[axis];
  return ingot_broadcast(graph, without_broadcast(indices), shape);
}

SparseTerm ingot_sparse_rows(Graph *graph, Node *x) {
  Search search = {.graph = graph};
  if (!find_terms(&search, x) || !search.terms.count) return (SparseTerm){0};
  int count = search.terms.count;
  Node **indices = NEW(graph->context, Node *, count), **values = NEW(graph->context, Node *, count);
  for (int i = 0; i < count; i++) {
    SparseTerm term = search.terms.items[i];
    Node *column = distinct_indices(graph, term.indices, term.axis);
    if (term.axis || ingot_size(column) != column->shape.extent[0]) return (SparseTerm){0};
    indices[i] = ingot_reshape(graph, column, (Shape){1, {ingot_size(column)}});
    values[i] = term.values;
  }
  return (SparseTerm){ingot_concat(graph, indices, count, 0), ingot_concat(graph, values, count, 0), 0};
}

/* The values of all the steps, one after another along an axis. */
static Node *joined_steps(Graph *graph, Node *scan, Node *x, int axis) {
  Node *stack = ingot_stack(graph, scan, x);
  Shape shape = x->shape;
  shape.extent[axis] *= stack->shape.extent[0];
  return ingot_reshape(graph, ingot_move_axis(graph, stack, 0, axis), shape);
}

Node *ingot_scatter_steps(Graph *graph, Node *scan, const Node *scatter) {
  int axis = scatter->attributes.axis;
  Node *indices = joined_steps(graph, scan, distinct_indices(graph, scatter->inputs[1], axis), axis);
  return ingot_scatter(graph, scatter->inputs[0], indices, joined_steps(graph, scan, scatter->inputs[2], axis), axis);
}

/* Whether lowering can add to it in place. */
static bool is_state(const Node *x) {
  while (x->op == OP_SCATTER)
    x = x->inputs[0];
  if (x->op == OP_VARIABLE) return ((const Variable *)x->attributes.data)->storage == INGOT_F32;
  return x->op == OP_CARRY;
}

/* A table that has no more elements than are added to it is better off with one pass, which also rounds it once. */
static Node *add_terms(Graph *graph, Node *table, Node *addend, bool subtracts) {
  Search search = {.graph = graph};
  if (!is_state(table) || !find_terms(&search, addend)) return NULL;
  int64_t touched = 0;
  for (int i = 0; i < search.terms.count; i++)
    touched += ingot_size(search.terms.items[i].values);
  if (!touched || touched >= ingot_size(table)) return NULL;
  for (int i = 0; i < search.terms.count; i++) {
    SparseTerm term = search.terms.items[i];
    Node *inputs[] = {table, term.indices, subtracts ? ingot_unary(graph, OP_NEG, term.values) : term.values};
    table = ingot_node(graph, OP_SCATTER, table->type, table->shape, inputs, 3, &(Attributes){.axis = term.axis});
  }
  return table;
}

Node *ingot_add_sparsely(const Computation *computation, Node *node) {
  if (node->op != OP_ADD && node->op != OP_SUB) return node;
  Node *sum = add_terms(computation->graph, node->inputs[0], node->inputs[1], node->op == OP_SUB);
  if (!sum && node->op == OP_ADD) sum = add_terms(computation->graph, node->inputs[1], node->inputs[0], false);
  return sum ? sum : node;
}

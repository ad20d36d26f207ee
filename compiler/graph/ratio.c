#include "graph/ratio.h"

#include "graph/node.h"

static Node *as_scalar(Graph *graph, Node *x) {
  return ingot_reshape(graph, x, (Shape){0});
}

/* Goes down through identities and constant factors, which `factor` is multiplied by, and perhaps constant terms. */
static Node *peel(Graph *graph, Node *x, Node **factor, bool has_terms) {
  for (;;) {
    if (has_terms && x->op == OP_SELECT && x->inputs[2]->op == OP_MAXIMUM) x = x->inputs[2]; /* a clamp */
    bool is_pair = x->input_count == 2 && x->inputs[0]->is_fixed != x->inputs[1]->is_fixed;
    int fixed = is_pair && x->inputs[1]->is_fixed;
    if (x->op == OP_ALIAS || x->op == OP_DETACH || x->op == OP_RESHAPE || x->op == OP_TO_FLOAT) {
      x = x->inputs[0];
    } else if (is_pair && x->type == TYPE_FLOAT && (x->op == OP_MUL || (x->op == OP_DIV && fixed))) {
      *factor = ingot_binary(graph, x->op, *factor, as_scalar(graph, x->inputs[fixed]));
      x = x->inputs[!fixed];
    } else if (is_pair && has_terms && (x->op == OP_ADD || x->op == OP_MAXIMUM)) {
      x = x->inputs[!fixed];
    } else {
      return x;
    }
  }
}

Ratio ingot_find_ratio(Graph *graph, Node *loss, bool is_known) {
  Node *one = ingot_constant(graph, TYPE_FLOAT, (Shape){0}, 1), *outer = one, *inner = one, *ignored = one;
  Node *quotient = peel(graph, loss, &outer, false);
  if (quotient->op != OP_DIV || quotient->type != TYPE_FLOAT) return (Ratio){0};
  Node *above = quotient->inputs[0], *below = quotient->inputs[1];
  Op upper = peel(graph, above, &ignored, true)->op, lower = peel(graph, below, &inner, true)->op;
  if (!is_known && (upper != OP_SUM || lower != OP_SUM)) return (Ratio){0};
  above = ingot_binary(graph, OP_MUL, as_scalar(graph, above), outer);
  return (Ratio){ingot_binary(graph, OP_DIV, above, inner),
                 ingot_binary(graph, OP_DIV, as_scalar(graph, below), inner)};
}

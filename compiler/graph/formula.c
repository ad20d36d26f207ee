/* Walks down from a loss through the arithmetic on scalars. */
#include "graph/formula.h"

#include "graph/interpret_ops.h"
#include "graph/node.h"

static bool passes_on(const Node *node) {
  return ingot_kind(node) == KIND_IDENTITY || node->op == OP_RESHAPE;
}

static int operand_count(const Node *node) {
  return passes_on(node) ? 1 : node->input_count;
}

static bool is_step(const Node *node) {
  return node->op == OP_CONSTANT || ingot_kind(node) == KIND_ELEMENTWISE || passes_on(node);
}

static Formula walk(Context *context, Node *loss) {
  Formula formula = {.values = NEW(context, double, loss->id + 1)};
  bool *is_seen = NEW(context, bool, loss->id + 1);
  NodeList open = {0};
  PUSH(context, open, loss);
  while (open.count) {
    Node *node = open.items[open.count - 1], *next = NULL;
    for (int i = 0; is_step(node) && !next && i < operand_count(node); i++)
      if (!is_seen[node->inputs[i]->id]) next = node->inputs[i];
    if (next) {
      PUSH(context, open, next);
      continue;
    }
    open.count--;
    is_seen[node->id] = true;
    PUSH(context, *(is_step(node) ? &formula.steps : &formula.terms), node);
  }
  return formula;
}

static bool is_linear(const Node *node, const bool *has_sum) {
  if (passes_on(node) || node->op == OP_ADD || node->op == OP_SUB || node->op == OP_NEG || node->op == OP_TO_FLOAT)
    return true;
  if (node->op == OP_MUL) return !has_sum[node->inputs[0]->id] || !has_sum[node->inputs[1]->id];
  return node->op == OP_DIV && !has_sum[node->inputs[1]->id];
}

Formula ingot_read_formula(Context *context, Node *loss) {
  Formula formula = walk(context, loss);
  bool *has_sum = NEW(context, bool, loss->id + 1);
  for (int i = 0; i < formula.terms.count; i++) {
    const Node *term = formula.terms.items[i];
    has_sum[term->id] = !term->is_fixed && (term->op == OP_SUM || term->op == OP_CONTRACT);
  }
  for (int n = 0; n < formula.steps.count; n++) {
    const Node *node = formula.steps.items[n];
    for (int i = 0; i < operand_count(node); i++)
      has_sum[node->id] |= has_sum[node->inputs[i]->id];
    if (has_sum[node->id] && !is_linear(node, has_sum)) return formula;
  }
  return (Formula){0};
}

double ingot_formula_value(const Formula *formula, const double *terms) {
  double *values = formula->values;
  for (int i = 0; i < formula->terms.count; i++)
    values[formula->terms.items[i]->id] = terms[i];
  for (int n = 0; n < formula->steps.count; n++) {
    Node node = *formula->steps.items[n];
    double operands[3] = {node.attributes.number};
    for (int i = 0; i < operand_count(&node); i++)
      operands[i] = values[node.inputs[i]->id];
    if (node.type == TYPE_INT && node.op != OP_DIV) node.type = TYPE_FLOAT; /* a mean count need not be whole */
    values[node.id] = ingot_kind(&node) == KIND_ELEMENTWISE
                          ? ingot_interpret_element(&node, operands[0], operands[1], operands[2])
                          : operands[0];
  }
  return values[formula->steps.items[formula->steps.count - 1]->id];
}

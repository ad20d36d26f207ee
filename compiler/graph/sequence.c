/* Follows the first axis with the strides of graph/rows.h. */
#include "graph/sequence.h"

#include "graph/rows.h"

#include <string.h>

/* In place of a stride: the node differs from row to row, though it depends on no input. */
enum { POSITIONAL = -1 };

static bool varies_along(const Node *data, int axis) {
  int64_t stride = ingot_axis_stride(&data->shape, axis), extent = data->shape.extent[axis];
  const char *elements = data->attributes.data;
  for (int64_t i = 0, size = ingot_size(data); i < size; i++)
    if (memcmp(elements + 4 * i, elements + 4 * (i - i / stride % extent * stride), 4) != 0) return true;
  return false;
}

static bool counts_rows(const Node *node, int64_t rows) {
  for (int axis = 0; axis < node->shape.rank; axis++) {
    if (node->op == OP_IOTA && node->shape.extent[axis] % rows == 0) return true;
    if (node->shape.extent[axis] != rows) continue;
    if (node->op == OP_DATA && varies_along(node, axis)) return true;
    if (node->op == OP_SLICE && node->attributes.axis == axis && node->inputs[0]->op != OP_BROADCAST) return true;
  }
  return false;
}

static bool is_indexing(const Node *node) {
  return node->op == OP_GATHER || node->op == OP_SCATTER;
}

/* Exporters index within each row by counting the rows in the indices, often after merging the batch with later axes.
 */
static bool indexes_each_row(const Node *node, int64_t rows) {
  if (!is_indexing(node)) return false;
  int axis = node->attributes.axis;
  return node->inputs[0]->shape.extent[axis] % rows == 0 && node->inputs[1]->shape.extent[axis] % rows == 0;
}

static bool may_number_rows(const Node *node, int64_t rows) {
  return (node->op == OP_IOTA || node->op == OP_DATA) && ingot_size(node) % rows == 0;
}

/* Marks, by id, the nodes that reach the outputs otherwise than as indices, in which row numbers are at home. */
static bool *find_values(Graph *graph, NodeList nodes, NodeList outputs) {
  bool *is_value = NEW(graph->context, bool, graph->nodes.count);
  for (int i = 0; i < outputs.count; i++)
    is_value[outputs.items[i]->id] = true;
  for (int n = nodes.count - 1; n >= 0; n--) {
    const Node *node = nodes.items[n];
    for (int i = 0; is_value[node->id] && i < node->input_count; i++)
      is_value[node->inputs[i]->id] |= !(is_indexing(node) && i == 1);
  }
  return is_value;
}

const Node *ingot_find_sequence(Graph *graph, NodeList inputs, NodeList outputs, int64_t rows, bool is_unique) {
  int64_t *strides = NEW(graph->context, int64_t, graph->nodes.count);
  for (int i = 0; i < inputs.count; i++)
    strides[inputs.items[i]->id] = ingot_axis_stride(&inputs.items[i]->shape, 0);
  NodeList nodes = ingot_reachable(graph, outputs.items, outputs.count);
  const bool *is_value = find_values(graph, nodes, outputs);
  bool *has_row_numbers = NEW(graph->context, bool, graph->nodes.count);
  for (int n = 0; n < nodes.count; n++) {
    const Node *node = nodes.items[n];
    int64_t *stride = &strides[node->id];
    bool is_positional = false, takes_places = false;
    has_row_numbers[node->id] = !is_unique || may_number_rows(node, rows);
    for (int i = 0; i < node->input_count; i++) {
      has_row_numbers[node->id] |= node->type != TYPE_FLOAT && has_row_numbers[node->inputs[i]->id];
      int64_t from = strides[node->inputs[i]->id];
      is_positional |= from == POSITIONAL;
      takes_places |= from == POSITIONAL && !(is_indexing(node) && i == 1);
      int64_t to = from > 0 ? ingot_follow_axis(node, i, from, rows) : 0;
      if (to < 0 && indexes_each_row(node, rows) && has_row_numbers[node->inputs[1]->id]) continue;
      if (to < 0 || (to && *stride && to != *stride)) return node;
      if (to) *stride = to;
    }
    if (*stride && takes_places && is_value[node->id]) return node;
    if (*stride || node->op == OP_SCATTER || (is_indexing(node) && strides[node->inputs[0]->id] > 0)) continue;
    if (indexes_each_row(node, rows) && !strides[node->inputs[0]->id]) continue; /* every row finds the same */
    if (is_positional || (is_unique && counts_rows(node, rows))) *stride = POSITIONAL;
  }
  for (int i = 0; i < outputs.count; i++)
    if (strides[outputs.items[i]->id] == POSITIONAL) return outputs.items[i];
  return NULL;
}

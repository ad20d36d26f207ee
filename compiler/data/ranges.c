/* Reads the bounds on labels and indices out of a trace. */
#include "data/ranges.h"

#include "data/tokens.h"

#include <inttypes.h>

/* Looks through the ops that keep every element. */
static const Node *source_of(const Node *node) {
  while (node->op == OP_RESHAPE || node->op == OP_PERMUTE || node->op == OP_BROADCAST || node->op == OP_CHECKED)
    node = node->inputs[0];
  return node;
}

IndexRange ingot_port_range(Graph *graph, const Entry *entry, const Trace *trace, int port) {
  IndexRange range = {.limit = ingot_field_at(entry, port)->classes};
  const Node *input = trace->inputs.items[port].node;
  if (input->type != TYPE_INT) return range;
  NodeList nodes = ingot_trace_nodes(graph, trace);
  for (int i = 0; i < nodes.count; i++) {
    const Node *node = nodes.items[i];
    if (node->op == OP_CHECKED && source_of(node) == input) {
      int64_t limit = (int64_t)node->attributes.number;
      range.limit = range.limit ? ingot_min(range.limit, limit) : limit;
    }
    if (node->op != OP_EQUAL) continue;
    for (int side = 0; side < 2; side++) {
      const Node *other = source_of(node->inputs[1 - side]);
      if (source_of(node->inputs[side]) == input && other->op == OP_CONSTANT)
        PUSH(graph->context, range.special, other->attributes.number);
    }
  }
  return range;
}

static void check_indices(const Reader *reader, const Array *array, IndexRange range, int port) {
  int64_t width = ingot_shape_size(&array->row);
  for (int64_t i = 0; range.limit && i < array->rows * width; i++) {
    double value = ingot_array_value(array, i);
    bool allowed = value >= 0 && value < (double)range.limit;
    for (int j = 0; !allowed && j < range.special.count; j++)
      allowed = value == range.special.items[j];
    if (!allowed)
      ingot_fail(reader->context, "%s: row %" PRId64 ": %s %.0f is outside the model's range, 0 to %" PRId64,
                 array->name, i / width, port < reader->entry->inputs.count ? "index" : "label", value,
                 range.limit - 1);
  }
}

void ingot_check_ranges(Reader *reader, const Dataset *dataset, Graph *graph, const Trace *trace) {
  for (int port = 0; port < dataset->count; port++) {
    IndexRange range = ingot_port_range(graph, reader->entry, trace, port);
    if (dataset->is_text[port]) ingot_check_vocabulary(reader, port, range.limit, dataset->arrays[port].name);
    check_indices(reader, &dataset->arrays[port], range, port);
  }
}

/* Reads the bounds on labels and indices out of a trace. */
#include "cli/ports.h"

const Field *ingot_port_field(const Description *description, int port) {
  const FieldList *inputs = &description->inputs;
  return port < inputs->count ? &inputs->items[port] : &description->targets.items[port - inputs->count];
}

/* Looks through the ops that keep every element. */
static const Node *source_of(const Node *node) {
  while (node->op == OP_RESHAPE || node->op == OP_PERMUTE || node->op == OP_BROADCAST || node->op == OP_CHECKED)
    node = node->inputs[0];
  return node;
}

IndexRange ingot_port_range(Job *job, const Trace *trace, int port) {
  IndexRange range = {.limit = ingot_port_field(job->description, port)->classes};
  const Node *input = trace->inputs.items[port].node;
  if (input->type != TYPE_INT) return range;
  NodeList nodes = ingot_trace_nodes(ingot_script_graph(job->script), trace);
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
        PUSH(job->context, range.special, other->attributes.number);
    }
  }
  return range;
}

/* Questions about a whole trace. */
#include "graph/trace.h"

#include "base/text.h"
#include "graph/node.h"

const char *const ingot_role_names[ROLE_COUNT + 1] = {
    "input",  "target", "output_gradient", "seed",           "clock", "loss", "weight",
    "metric", "output", "derivative",      "input_gradient", "share", "print"};

NodeList ingot_trace_roots(Graph *graph, const Trace *trace) {
  NodeList roots = {0};
  for (int i = 0; i < trace->outputs.count; i++)
    PUSH(graph->context, roots, trace->outputs.items[i].node);
  for (int i = 0; i < trace->updates.count; i++)
    PUSH(graph->context, roots, trace->updates.items[i].value);
  for (int i = 0; i < trace->guards.count; i++)
    PUSH(graph->context, roots, trace->guards.items[i].fails);
  return roots;
}

NodeList ingot_trace_nodes(Graph *graph, const Trace *trace) {
  NodeList roots = ingot_trace_roots(graph, trace);
  return ingot_reachable(graph, roots.items, roots.count);
}

bool ingot_trace_writes(const Trace *trace, Region region) {
  for (int i = 0; i < trace->updates.count; i++)
    if (trace->updates.items[i].variable->region == region) return true;
  return false;
}

double ingot_trace_flops(Graph *graph, const Trace *trace) {
  NodeList nodes = ingot_trace_nodes(graph, trace);
  double total = 0;
  for (int n = 0; n < nodes.count; n++) {
    const Node *node = nodes.items[n];
    if (node->op != OP_CONTRACT) continue;
    int64_t extents[MAX_LABELS];
    double flops = node->loop ? 2.0 * (double)node->loop->length : 2.0;
    for (int label = ingot_label_extents(node, extents) - 1; label >= 0; label--)
      flops *= (double)extents[label];
    total += flops;
  }
  return total;
}

static void append_attributes(Text *text, const Node *node) {
  const Attributes *attributes = &node->attributes;
  if (node->op == OP_INPUT) ingot_append(text, " %s", (const char *)attributes->data);
  if (node->op == OP_VARIABLE) ingot_append(text, " %s", ((const Variable *)attributes->data)->name);
  if (node->op == OP_CONSTANT || attributes->number != 0) ingot_append(text, " %.9g", attributes->number);
  if (attributes->axis) ingot_append(text, " axis=%d", attributes->axis);
  if (attributes->axes) ingot_append(text, " axes=%#x", attributes->axes);
  if (attributes->start) ingot_append(text, " start=%lld", (long long)attributes->start);
  if (attributes->step) ingot_append(text, " step=%lld", (long long)attributes->step);
  if (attributes->dilation) ingot_append(text, " dilation=%lld", (long long)attributes->dilation);
  for (int i = 0; node->op == OP_PERMUTE && i < node->shape.rank; i++)
    ingot_append(text, " %d", attributes->order[i]);
  if (node->op == OP_CONTRACT) {
    Letters letters = ingot_letters(node);
    ingot_append(text, " %s,%s->%s", letters.axes[0], letters.axes[1], letters.axes[2]);
  }
}

const char *ingot_trace_text(Graph *graph, const Trace *trace) {
  Text text = {.context = graph->context};
  NodeList nodes = ingot_trace_nodes(graph, trace);
  for (int n = 0; n < nodes.count; n++) {
    const Node *node = nodes.items[n];
    ingot_append(&text, "%s%%%d %s %s = %s", node->loop ? "  " : "", node->id, ingot_type_name(node->type),
                 ingot_shape_of(graph, node), ingot_ops[node->op].name);
    for (int i = 0; i < node->input_count; i++)
      ingot_append(&text, " %%%d", node->inputs[i]->id);
    append_attributes(&text, node);
    if (*node->origin->path) ingot_append(&text, "  # %s%s", node->origin->path, node->origin->gradient ? "'" : "");
    ingot_append(&text, "\n");
  }
  for (int i = 0; i < trace->outputs.count; i++)
    ingot_append(&text, "%s = %%%d\n", trace->outputs.items[i].name, trace->outputs.items[i].node->id);
  for (int i = 0; i < trace->updates.count; i++)
    ingot_append(&text, "%s <- %%%d\n", trace->updates.items[i].variable->name, trace->updates.items[i].value->id);
  for (int i = 0; i < trace->guards.count; i++)
    ingot_append(&text, "fail if %%%d\n", trace->guards.items[i].fails->id);
  return ingot_string(&text);
}

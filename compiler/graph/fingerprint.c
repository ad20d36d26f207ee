/* A node's hash covers its inputs' hashes, and nothing that depends on the order in which nodes were made. */
#include "graph/fingerprint.h"

#include <string.h>
#include <xxhash.h>

static uint64_t hash_text(const char *text, uint64_t hash) {
  return XXH64(text, strlen(text), hash);
}

static uint64_t hash_alone(const Node *node) {
  const Attributes *attributes = &node->attributes;
  const int64_t numbers[] = {node->op,         node->type,           attributes->start,
                             attributes->step, attributes->dilation, attributes->axis,
                             attributes->axes, attributes->first,    node->loop && node->loop->reverse};
  uint64_t hash = XXH64(numbers, sizeof numbers, 0);
  hash = XXH64(node->shape.extent, (size_t)node->shape.rank * sizeof *node->shape.extent, hash);
  hash = XXH64(&attributes->number, sizeof attributes->number, hash);
  hash = XXH64(attributes->order, sizeof attributes->order, hash);
  hash = XXH64(attributes->labels, sizeof attributes->labels, hash);
  if (node->op == OP_INPUT) return hash_text(attributes->data, hash);
  if (node->op == OP_VARIABLE) return hash_text(((const Variable *)attributes->data)->name, hash);
  return node->op == OP_DATA ? XXH64(attributes->data, (size_t)ingot_size(node) * sizeof(float), hash) : hash;
}

uint64_t ingot_fingerprint(Graph *graph, const Trace *trace) {
  NodeList nodes = ingot_trace_nodes(graph, trace);
  uint64_t *hashes = NEW(graph->context, uint64_t, graph->nodes.count), whole = 0;
  for (int n = 0; n < nodes.count; n++) {
    const Node *node = nodes.items[n];
    uint64_t hash = hash_alone(node);
    for (int i = 0; i < node->input_count; i++)
      hash = XXH64(&hashes[node->inputs[i]->id], sizeof *hashes, hash);
    bool changes_no_value = ingot_kind(node) == KIND_IDENTITY;
    hashes[node->id] = changes_no_value ? hashes[node->inputs[0]->id] : hash;
  }
  for (int i = 0; i < trace->outputs.count; i++)
    if (trace->outputs.items[i].role != ROLE_PRINT)
      whole = hash_text(trace->outputs.items[i].name, whole ^ hashes[trace->outputs.items[i].node->id]);
  return whole;
}

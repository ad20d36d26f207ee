/* The interpreter has no arena in which values could wait for a later phase. So each phase computes afresh all that it
 * needs, from copies of the inputs and variables that the earlier ones saw. */
#include "engine/reference.h"

#include "lower/kernel.h"

#include <string.h>

struct Reference {
  Graph *graph;
  const Trace *trace;
  void *const *variables;
  Trace *phases;                     /* each with its own outputs, updates and guards */
  void **input_copies, **old_values; /* by input, and by update; NULL for those of the last phase */
  void **seen_variables, **inputs, **outputs;
};

static size_t bytes_of(const Node *node) {
  ingot_storage storage = node->op == OP_VARIABLE ? ((const Variable *)node->attributes.data)->storage : INGOT_F32;
  return (size_t)ingot_size(node) * (size_t)ingot_storage_bytes(storage);
}

Reference *ingot_reference_new(Graph *graph, const Trace *trace, void *const *variables) {
  Context *context = graph->context;
  Reference *reference = NEW(context, Reference, 1);
  *reference = (Reference){.graph = graph,
                           .trace = trace,
                           .variables = variables,
                           .phases = NEW(context, Trace, trace->last_phase + 1),
                           .input_copies = NEW(context, void *, trace->inputs.count),
                           .old_values = NEW(context, void *, trace->updates.count),
                           .seen_variables =
                               ingot_duplicate(context, variables, (size_t)graph->variables.count, sizeof *variables),
                           .inputs = NEW(context, void *, trace->inputs.count),
                           .outputs = NEW(context, void *, trace->outputs.count)};
  for (int phase = 0; phase <= trace->last_phase; phase++)
    reference->phases[phase] = (Trace){.name = trace->name, .rows = trace->rows, .inputs = trace->inputs};
  for (int i = 0; i < trace->inputs.count; i++)
    if (trace->inputs.items[i].phase < trace->last_phase)
      reference->input_copies[i] = NEW(context, char, bytes_of(trace->inputs.items[i].node));
  for (int i = 0; i < trace->outputs.count; i++)
    PUSH(context, reference->phases[trace->outputs.items[i].phase].outputs, trace->outputs.items[i]);
  for (int i = 0; i < trace->guards.count; i++)
    PUSH(context, reference->phases[trace->guards.items[i].phase].guards, trace->guards.items[i]);
  for (int i = 0; i < trace->updates.count; i++) {
    const Update *update = &trace->updates.items[i];
    PUSH(context, reference->phases[update->phase].updates, *update);
    if (update->phase < trace->last_phase)
      reference->old_values[i] = NEW(context, char, bytes_of(update->variable->node));
  }
  return reference;
}

ingot_status ingot_reference_call(Reference *reference, int phase, const void *const *inputs, void *const *outputs,
                                  Observer *observer) {
  const Trace *trace = reference->trace;
  for (int i = 0; i < trace->inputs.count; i++) {
    const Port *port = &trace->inputs.items[i];
    void *copy = reference->input_copies[i];
    if (copy && port->phase == phase) memcpy(copy, inputs[i], bytes_of(port->node));
    reference->inputs[i] = copy ? copy : (void *)inputs[i];
  }
  for (int i = 0, count = 0; i < trace->outputs.count; i++)
    if (trace->outputs.items[i].phase == phase) reference->outputs[count++] = outputs[i];
  for (int i = 0; i < trace->updates.count; i++) {
    const Update *update = &trace->updates.items[i];
    void *own = reference->variables[update->variable->id], *old = reference->old_values[i];
    if (old && update->phase == phase) memcpy(old, own, bytes_of(update->variable->node));
    reference->seen_variables[update->variable->id] = update->phase < phase ? old : own;
  }
  return ingot_interpret_observed(reference->graph, &reference->phases[phase], reference->seen_variables,
                                  (const void *const *)reference->inputs, reference->outputs, observer);
}

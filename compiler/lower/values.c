/* Making values, and keeping them in order. */
#include "lower/value.h"

#include <limits.h>

Value *ingot_new_value(Lowering *lowering, Op op, Type type, Shape shape, const Value *beside) {
  Value *value = NEW(lowering->context, Value, 1);
  value->op = op;
  value->type = type;
  value->shape = shape;
  value->storage = ingot_full_storage(type);
  value->layout = ingot_row_major(&shape);
  if (beside) {
    value->loop = beside->loop;
    value->origin = beside->origin;
    value->phase = beside->phase;
  }
  return value;
}

Value *ingot_copy_value(Lowering *lowering, Value *source, const Value *beside) {
  Value *copy = ingot_new_value(lowering, OP_COPY, source->type, source->shape, beside);
  PUSH(lowering->context, copy->inputs, source);
  copy->stored = true;
  if (source->type == TYPE_INT) copy->storage = ingot_base_of(source)->storage;
  return copy;
}

static Buffer *new_buffer(Lowering *lowering, Value *value, Buffer buffer) {
  buffer.storage = value->storage;
  buffer.shape = value->shape;
  value->stored = true;
  return ingot_duplicate(lowering->context, &buffer, 1, sizeof buffer);
}

Value *ingot_variable_value(Lowering *lowering, const Variable *variable) {
  Value **value = &lowering->variables.items[variable->id];
  if (*value) return *value;
  *value = ingot_new_value(lowering, OP_VARIABLE, variable->node->type, variable->node->shape, NULL);
  (*value)->attributes.data = variable;
  (*value)->origin = variable->node->origin;
  (*value)->storage = variable->storage;
  (*value)->buffer = new_buffer(lowering, *value, (Buffer){.kind = BUFFER_VARIABLE, .variable = variable});
  return *value;
}

static int port_of(Lowering *lowering, const Node *input) {
  for (int i = 0; i < lowering->trace->inputs.count; i++)
    if (lowering->trace->inputs.items[i].node == input) return i;
  ingot_fail(lowering->context,
             "%s:%d: a tensor from one call of the model is used in another; do not keep tensors in "
             "variables outside forward",
             input->origin->file, input->origin->line);
}

static Value *value_for(Lowering *lowering, const Node *node, Value *const *by_id) {
  if (node->op == OP_VARIABLE) return ingot_variable_value(lowering, node->attributes.data);
  Value *value = ingot_new_value(lowering, node->op, node->type, node->shape, NULL);
  value->attributes = node->attributes;
  value->storage = node->storage;
  value->holds_bytes = node->type == TYPE_INT && ingot_storage_bytes(node->storage) == 1;
  value->loop = node->loop;
  value->origin = node->origin;
  for (int i = 0; i < node->input_count; i++) {
    bool only_orders = (node->op == OP_BARRIER && i == 1) || ((node->op == OP_STACK || node->op == OP_FINAL) && i == 0);
    ValueList *list = only_orders ? &value->after : &value->inputs;
    PUSH(lowering->context, *list, by_id[node->inputs[i]->id]);
  }
  if (node->op == OP_INPUT)
    value->buffer = new_buffer(lowering, value, (Buffer){.kind = BUFFER_INPUT, .port = port_of(lowering, node)});
  if (node->op == OP_DATA)
    value->buffer = new_buffer(lowering, value, (Buffer){.kind = BUFFER_DATA, .data = node, .layout = value->layout});
  return value;
}

void ingot_make_values(Lowering *lowering, const Computation *computation) {
  Context *context = lowering->context;
  lowering->variables.count = computation->graph->variables.count;
  lowering->variables.items = NEW(context, Value *, lowering->variables.count);
  Value **by_id = NEW(context, Value *, computation->graph->nodes.count);
  for (int n = 0; n < computation->nodes.count; n++) {
    const Node *node = computation->nodes.items[n];
    by_id[node->id] = value_for(lowering, node, by_id);
    PUSH(context, lowering->values, by_id[node->id]);
  }
  for (int i = 0; i < computation->roots.count; i++)
    PUSH(context, lowering->results, by_id[computation->roots.items[i]->id]);
  lowering->guards = computation->guards.items;
  lowering->guard_count = computation->guards.count;
  ingot_sort_values(lowering);
}

static void list_value(Lowering *lowering, ValueList *list, Value *value) {
  if (value->listed == lowering->stamp) return;
  value->listed = lowering->stamp;
  value->uses = 0;
  for (int i = 0; i < value->inputs.count + value->after.count; i++) {
    Value *earlier = i < value->inputs.count ? value->inputs.items[i] : value->after.items[i - value->inputs.count];
    list_value(lowering, list, earlier);
    earlier->uses++;
  }
  value->position = list->count;
  PUSH(lowering->context, *list, value);
}

/* A view is listed only by way of a user, since rewiring may have left it none. */
void ingot_sort_values(Lowering *lowering) {
  ValueList list = {0};
  lowering->stamp++;
  for (int i = 0; i < lowering->values.count; i++)
    if (!ingot_is_view(lowering->values.items[i])) list_value(lowering, &list, lowering->values.items[i]);
  for (int i = 0; i < lowering->results.count; i++) {
    list_value(lowering, &list, lowering->results.items[i]);
    lowering->results.items[i]->uses++;
  }
  lowering->values = list;
}

/* Such a copy is taken while the caller's array is there, even if only a gradient rule reads it. */
static bool copies_first_input(const Lowering *lowering, const Value *value) {
  const Value *source = value->op == OP_BARRIER ? value->inputs.items[0] : NULL;
  return source && source->op == OP_INPUT && value->after.items[0] == source &&
         !lowering->trace->inputs.items[source->buffer->port].phase;
}

void ingot_assign_phases(Lowering *lowering) {
  const Trace *trace = lowering->trace;
  const ValueList *values = &lowering->values;
  for (int n = 0; n < values->count; n++)
    values->items[n]->phase = INT_MAX;
  Value **results = lowering->results.items;
  for (int i = 0; i < trace->outputs.count; i++)
    (*results++)->phase = trace->outputs.items[i].phase;
  for (int i = 0; i < trace->updates.count; i++)
    (*results++)->phase = trace->updates.items[i].phase;
  for (int i = 0; i < lowering->guard_count; i++)
    (*results++)->phase = lowering->guards[i].phase;
  for (int n = values->count - 1; n >= 0; n--) {
    Value *value = values->items[n];
    if (value->phase == INT_MAX || copies_first_input(lowering, value)) value->phase = 0;
    for (int i = 0; i < value->inputs.count + value->after.count; i++) {
      Value *earlier = i < value->inputs.count ? value->inputs.items[i] : value->after.items[i - value->inputs.count];
      if (earlier->phase > value->phase) earlier->phase = value->phase;
    }
  }
}

bool ingot_is_view(const Value *value) {
  return ingot_ops[value->op].kind == KIND_VIEW || value->op == OP_ITEM;
}

Value *ingot_base_of(Value *value) {
  while (ingot_is_view(value))
    value = value->inputs.items[0];
  return value;
}

bool ingot_has_kernel(const Value *value) {
  switch (value->op) {
  case OP_INPUT:
  case OP_VARIABLE:
  case OP_DATA:
  case OP_CONCAT:
  case OP_CARRY:
  case OP_SCAN:
  case OP_STACK:
  case OP_FINAL: return false;
  default: return value->stored;
  }
}

Buffer *ingot_arena_buffer(Context *context, const Value *value) {
  Buffer buffer = {.kind = BUFFER_ARENA,
                   .storage = value->storage,
                   .shape = value->shape,
                   .layout = value->layout,
                   .origin = value->origin};
  buffer.bytes = value->layout.size * ingot_storage_bytes(value->storage);
  return ingot_duplicate(context, &buffer, 1, sizeof buffer);
}

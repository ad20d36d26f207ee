/* The weights of integer tiles. A dot product takes a group of terms for each lane at once, so the innermost sum is cut
 * into groups, which lie inside the lanes. Each contraction has a constant of its own for that, laid out in the order
 * in which its other factor has the terms. */
#include "lower/builder.h"

Value *ingot_weights_for_tiles(Lowering *lowering, const Value *weights, Layout layout) {
  Value *own = ingot_new_value(lowering, OP_DATA, weights->type, weights->shape, weights);
  own->storage = weights->storage;
  own->stored = true;
  own->buffer = ingot_duplicate(lowering->context, weights->buffer, 1, sizeof *own->buffer);
  own->layout = own->buffer->layout = layout;
  return own;
}

static void widen_pieces(Value *value, ingot_storage storage) {
  if (value->storage != INGOT_I8 || ingot_ops[value->op].kind == KIND_LEAF) return;
  value->storage = storage;
  for (int i = 0; (value->op == OP_PAD || value->op == OP_CONCAT) && i < value->inputs.count; i++)
    widen_pieces(value->inputs.items[i], storage);
}

Value *ingot_widened_terms(Lowering *lowering, Value *value) {
  ingot_storage storage = lowering->architecture->integers.term;
  Value *base = ingot_base_of(value);
  if (storage != INGOT_I16) return value;
  widen_pieces(base, storage);
  if (base->storage != INGOT_I8) return value;
  if (value == base) {
    value = ingot_copy_value(lowering, base, base);
    value->layout = base->layout;
    value->storage = storage;
    value->holds_bytes = true;
    return value;
  }
  Value *view = ingot_new_value(lowering, value->op, value->type, value->shape, value);
  view->attributes = value->attributes;
  view->holds_bytes = true;
  PUSH(lowering->context, view->inputs, ingot_widened_terms(lowering, value->inputs.items[0]));
  return view;
}

void ingot_interleave(Kernel *kernel, const Architecture *architecture) {
  Access *access = &kernel->instructions[ingot_factor(kernel, 1) - kernel->instructions].access;
  Buffer *buffer = kernel->operands.items[access->operand].buffer;
  int64_t group = architecture->integers.group, width = buffer->layout.panel_width;
  int64_t run = kernel->group > 1 ? kernel->axes[kernel->vector_axis - 1].extent : 1,
          whole = ingot_round_up(run, group);
  buffer->interleaving = (Interleaving){width, run, group, run > group && !architecture->hosted ? whole - run : 0};
  buffer->bytes = buffer->layout.size / run * whole + group * width;
  for (int axis = 0; axis < kernel->vector_axis; axis++)
    if (access->linear.stride[axis] >= run * width)
      access->linear.stride[axis] = access->linear.stride[axis] / run * whole;
  access->panel_stride = access->panel_stride / run * whole;
  access->linear.stride[kernel->vector_axis] *= group;
  access->paneled.stride[kernel->vector_axis] *= group;
  access->panel_width *= group;
}

/* Deciding which values are stored. The rest are computed inside whichever kernel reads them. */
#include "lower/builder.h"

enum { LARGEST_EXPRESSION = 48, DEEPEST_RECOMPUTATION = 3 };

/* Who reads a value: one kernel at one index, or more. */
typedef struct {
  const Value *reader; /* the stored value or the view through which the reading comes */
  bool several;
  bool repeated; /* an element is read more than once, through a broadcast or a window */
  bool in_loop;  /* by every step of a loop that it is outside */
} Demand;

static bool is_elementwise(const Value *value) {
  return ingot_ops[value->op].kind == KIND_ELEMENTWISE;
}

/* Whether computing a value again costs less than loading it, as with a mask made from labels. */
static bool is_nearly_free(Value *value, int depth) {
  if (value->op == OP_BROADCAST || value->op == OP_CONSTANT || ingot_base_of(value)->op == OP_IOTA) return true;
  /* A product could be rounded differently in each kernel, by a fused multiply-add. */
  if (!is_elementwise(value) || ingot_ops[value->op].cost > 1 || value->op == OP_MUL || depth == 0) return false;
  for (int i = 0; i < value->inputs.count; i++)
    if (!is_nearly_free(value->inputs.items[i], depth - 1)) return false;
  return true;
}

static void store_what_must_be(Value *value) {
  if (!is_elementwise(value) && !ingot_is_view(value) && value->op != OP_CONSTANT && value->op != OP_IOTA)
    value->stored = true;
  /* If anything on the way is to be stored, it had better be the fewest bytes. */
  if (ingot_is_saturation(value->op)) value->stored = true;
  /* Tiles, gathers, scans and changes of basis read memory; so does a scatter, for its indices. */
  int from_memory = value->op == OP_CONTRACT || value->op == OP_GATHER
                        ? 2
                        : value->op == OP_ITEM || value->op == OP_SCATTER || ingot_changes_basis(value);
  for (int i = 0; i < from_memory; i++)
    ingot_base_of(value->inputs.items[i])->stored = true;
  for (int i = 0; i < value->after.count; i++)
    ingot_base_of(value->after.items[i])->stored = true;
}

static void store_what_is_shared(Lowering *lowering) {
  Demand *demands = NEW(lowering->context, Demand, lowering->values.count);
  for (int n = lowering->values.count - 1; n >= 0; n--) {
    Value *value = lowering->values.items[n];
    Demand demand = demands[n];
    bool repeated = demand.repeated && ingot_value_size(value) > 1; /* a kernel computes a scalar before its loops */
    if (is_elementwise(value) &&
        (demand.in_loop || repeated || (demand.several && !is_nearly_free(value, DEEPEST_RECOMPUTATION))))
      value->stored = true;
    if (value->stored) demand = (Demand){.reader = value};
    if (ingot_is_view(value)) demand.reader = value;
    demand.repeated |= value->op == OP_BROADCAST ||
                       (value->op == OP_WINDOW && ingot_value_size(value) > ingot_value_size(value->inputs.items[0]));
    for (int i = 0; i < value->inputs.count; i++) {
      const Value *input = value->inputs.items[i];
      Demand *total = &demands[input->position];
      total->several |= demand.several || (total->reader && total->reader != demand.reader);
      total->repeated |= demand.repeated;
      total->in_loop |= demand.in_loop || input->loop != value->loop;
      total->reader = demand.reader;
    }
  }
}

static void store_what_is_long(Lowering *lowering) {
  int *sizes = NEW(lowering->context, int, lowering->values.count);
  for (int n = 0; n < lowering->values.count; n++) {
    Value *value = lowering->values.items[n];
    sizes[n] = !ingot_is_view(value);
    for (int i = 0; i < value->inputs.count; i++)
      sizes[n] += sizes[value->inputs.items[i]->position];
    if (sizes[n] > LARGEST_EXPRESSION && is_elementwise(value)) value->stored = true;
    if (value->stored) sizes[n] = 1;
  }
}

/* Where strides cannot express a reshape, its input is stored in case that is row-major; failing that, it is copied. */
static bool store_what_strides_miss(Lowering *lowering) {
  bool changed = false;
  for (int n = lowering->values.count - 1; n >= 0; n--) {
    Value *value = lowering->values.items[n];
    while (ingot_has_kernel(value) && !ingot_build_kernel(lowering, (ValueList){&value, 1, 1})) {
      Value *reshape = lowering->builder->culprit;
      if (!reshape || reshape->stored)
        ingot_fail(lowering->context, "%s:%d: %s: this %s has too many axes to compile", value->origin->file,
                   value->origin->line, value->origin->path, ingot_ops[value->op].name);
      Value *input = reshape->inputs.items[0];
      (input->stored || ingot_is_view(input) ? reshape : input)->stored = true;
      changed = true;
    }
  }
  return changed;
}

void ingot_choose_stored(Lowering *lowering) {
  for (int n = 0; n < lowering->values.count; n++)
    store_what_must_be(lowering->values.items[n]);
  store_what_is_shared(lowering);
  store_what_is_long(lowering);
  while (store_what_strides_miss(lowering)) {
  }
}

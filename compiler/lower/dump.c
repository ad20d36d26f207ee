/* Values and routines as text, for people who work on the compiler. */
#include "base/text.h"
#include "lower/value.h"

static void append_value(Text *text, const Value *value) {
  static const char *const homes[] = {"the arena", "scratch", "a variable", "an input", "an output", "a constant"};
  ingot_append(text, "%%%d %s = %s", value->position, ingot_shape_text(text->context, &value->shape),
               ingot_ops[value->op].name);
  for (int i = 0; i < value->inputs.count; i++)
    ingot_append(text, " %%%d", value->inputs.items[i]->position);
  for (int i = 0; i < value->after.count; i++)
    ingot_append(text, " after %%%d", value->after.items[i]->position);
  for (int axis = 0; axis < value->shape.rank && !ingot_is_view(value); axis++)
    ingot_append(text, "%s %lld", axis ? "" : ", strides", (long long)value->layout.stride[axis]);
  if (value->layout.panel_width) ingot_append(text, ", axis %d in panels", value->layout.panel_axis);
  if (value->stored) ingot_append(text, ", stored");
  if (value->placed) ingot_append(text, " in %s at %lld", homes[value->buffer->kind], (long long)value->offset);
  if (value->overwrites) ingot_append(text, " over %%%d", value->overwrites->position);
  if (value->phase) ingot_append(text, ", phase %d", value->phase);
  if (value->group && value->group->members.count > 1)
    ingot_append(text, ", fused with %%%d", value->group->members.items[0]->position);
  ingot_append(text, "  # %s%s\n", value->origin->path, value->origin->gradient ? "'" : "");
}

const char *ingot_values_text(const Lowering *lowering) {
  Text text = {.context = lowering->context};
  ingot_append(&text, "== %s\n", lowering->trace->name);
  for (int n = 0; n < lowering->values.count; n++)
    append_value(&text, lowering->values.items[n]);
  return ingot_string(&text);
}

static void append_kernel(Text *text, const Kernel *kernel) {
  static const char *const forms[] = {"loops", "tile", "pack", "sort"};
  ingot_append(text, "%-5s %9.0f cycles ", forms[kernel->form], kernel->cycles);
  for (int axis = 0; axis < kernel->axis_count; axis++)
    ingot_append(text, " %lld%c", (long long)kernel->axes[axis].extent, "psri"[kernel->axes[axis].role]);
  if (kernel->form == FORM_TILE) ingot_append(text, " (%dx%d)", kernel->tile.rows, kernel->tile.vectors);
  ingot_append(text, " :");
  for (int i = 0; i < kernel->instruction_count; i++) {
    const Instruction *instruction = &kernel->instructions[i];
    long long stride = ingot_lane_stride(&instruction->access, kernel->vector_axis);
    if (instruction->kind == INSTRUCTION_APPLY || instruction->kind == INSTRUCTION_REDUCE)
      ingot_append(text, " %s", ingot_ops[instruction->op].name);
    else if (instruction->kind == INSTRUCTION_LOAD || ingot_is_store(instruction))
      ingot_append(text, " %c%lld", ingot_is_store(instruction) ? '>' : '<', stride);
  }
  ingot_append(text, " #");
  for (int i = 0; i < kernel->origins.count; i++)
    ingot_append(text, " %s%s", kernel->origins.items[i]->path, kernel->origins.items[i]->gradient ? "'" : "");
}

static void append_blocks(Text *text, const Step *step) {
  const Blocks *blocks = step->blocks;
  if (!blocks->rows)
    ingot_append(text, "branch %lld", (long long)step->first_block);
  else if (step->first_block && blocks->are_bands)
    ingot_append(text, "from band %lld on", (long long)step->first_block);
  else if (step->first_block)
    ingot_append(text, "last block");
  else
    ingot_append(text, "%s of %lld of %lld rows, with %lld bytes of scratch", blocks->are_bands ? "bands" : "blocks",
                 (long long)blocks->size, (long long)blocks->rows, (long long)blocks->scratch_bytes);
}

const char *ingot_routine_text(Context *context, const Routine *routine) {
  Text text = {.context = context};
  ingot_append(&text, "== %s: arena of %lld bytes, %lld live\n", routine->trace->name, (long long)routine->arena_bytes,
               (long long)routine->live_bytes);
  for (int s = 0; s < routine->steps.count; s++) {
    const Step *step = &routine->steps.items[s];
    switch (step->kind) {
    case STEP_KERNEL: append_kernel(&text, step->kernel); break;
    case STEP_LOOP: ingot_append(&text, "loop %lld", (long long)step->loop->length); break;
    case STEP_END_LOOP: ingot_append(&text, "end"); break;
    case STEP_BLOCKS:
    case STEP_OTHER_BLOCKS: append_blocks(&text, step); break;
    case STEP_END_BLOCKS: ingot_append(&text, "end of blocks"); break;
    case STEP_NEXT_PHASE: ingot_append(&text, "next phase"); break;
    case STEP_GUARD: ingot_append(&text, "guard"); break;
    }
    ingot_append(&text, "\n");
  }
  return ingot_string(&text);
}

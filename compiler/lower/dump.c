/* A routine as text, for people who work on the compiler. */
#include "base/text.h"
#include "lower/program.h"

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
    case STEP_NEXT_PHASE: ingot_append(&text, "next phase"); break;
    case STEP_GUARD: ingot_append(&text, "guard"); break;
    }
    ingot_append(&text, "\n");
  }
  return ingot_string(&text);
}

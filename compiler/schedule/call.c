/* How a routine runs a kernel: the smallest ones are a statement, and need no function. */
#include "schedule/ir.h"

#include <math.h>

static bool only_stores(const Kernel *kernel, InstructionKind source) {
  const Instruction *store = &kernel->instructions[kernel->instruction_count - 1];
  return kernel->form == FORM_LOOPS && kernel->axis_count == 1 && kernel->instruction_count == 2 &&
         kernel->instructions[0].kind == source && store->kind == INSTRUCTION_STORE && !store->access.panel_width;
}

static bool is_clearing(const Kernel *kernel) {
  double number = kernel->instructions[0].number;
  return only_stores(kernel, INSTRUCTION_CONSTANT) && number == 0 && !signbit(number) &&
         kernel->instructions[1].access.linear.stride[0] == 1 && (kernel->cycles < THREAD_CYCLES || kernel->is_in_task);
}

static bool is_assignment(const Kernel *kernel) {
  for (int i = 0; i < kernel->operands.count; i++)
    if (ingot_storage_bytes(kernel->operands.items[i].buffer->storage) != 4) return false;
  bool copies = only_stores(kernel, INSTRUCTION_LOAD) && !kernel->instructions[0].access.panel_width;
  return (copies || only_stores(kernel, INSTRUCTION_CONSTANT)) && kernel->axes[0].extent == 1;
}

CallForm ingot_call_form(const Architecture *architecture, const Kernel *kernel) {
  if (architecture->hosted) return CALL_FUNCTION;
  return is_assignment(kernel) ? CALL_ASSIGNMENT : is_clearing(kernel) ? CALL_CLEARING : CALL_FUNCTION;
}

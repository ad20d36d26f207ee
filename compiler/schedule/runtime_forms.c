/* The forms that the runtime does: a copy into panels or a transpose by its packer, and a sort of each line. */
#include "schedule/scheduler.h"

void ingot_schedule_packing(Scheduler *scheduler) {
  Context *context = scheduler->context;
  const Kernel *kernel = scheduler->kernel;
  const Access *from = &kernel->instructions[0].access, *to = &kernel->instructions[1].access;
  int lines = kernel->row_axis, along = kernel->vector_axis;
  int64_t length = kernel->axes[along].extent;
  int64_t width = to->panel_width ? to->panel_width : ingot_round_up(length, scheduler->architecture->lanes);
  const int64_t members[] = {kernel->axes[lines].extent,
                             length,
                             ingot_lane_stride(from, lines),
                             from->linear.stride[along],
                             from->panel_width,
                             from->panel_stride,
                             width,
                             to->linear.stride[lines],
                             to->panel_stride};
  Statement packing = {.name = "how", .local = LOCAL_PACKING};
  for (int i = 0; i < COUNT_OF(members); i++)
    PUSH(context, packing.values, ingot_number(context, members[i]));
  ingot_let(scheduler, packing, NULL);
  Nest nest = {0};
  ingot_nest_axes(&nest, kernel, AXIS_PARALLEL, lines);
  ingot_enter_nest(scheduler, &nest, LOOP_TASKS);
  bool uses_pool = scheduler->procedure->uses_pool = !scheduler->scope->parent && ingot_worth_threads(kernel);
  ingot_add(scheduler, (Statement){.kind = STATEMENT_DO},
            CALL(context, "ingot_pack", ingot_name(context, uses_pool ? "pool" : "NULL"),
                 ingot_address(scheduler, to, ALL_AXES), ingot_address(scheduler, from, ALL_AXES),
                 ingot_name(context, "&how")),
            NULL);
}

void ingot_schedule_sort(Scheduler *scheduler) {
  Context *context = scheduler->context;
  const Kernel *kernel = scheduler->kernel;
  const Access *from = &kernel->instructions[0].access, *to = &kernel->instructions[1].access;
  int written = kernel->row_axis, read = kernel->vector_axis;
  Nest nest = {0};
  ingot_nest_axes(&nest, kernel, AXIS_PARALLEL, written);
  ingot_enter_nest(scheduler, &nest, LOOP_TASKS);
  ingot_add(scheduler, (Statement){.kind = STATEMENT_DO},
            CALL(context, ingot_storage_of(scheduler, from) == INGOT_I32 ? "ingot_order_i32" : "ingot_order",
                 ingot_address(scheduler, to, ALL_AXES), ingot_number(context, to->linear.stride[written]),
                 ingot_number(context, kernel->axes[written].extent), ingot_address(scheduler, from, ALL_AXES),
                 ingot_number(context, from->linear.stride[read]), ingot_number(context, kernel->axes[read].extent),
                 ingot_name(context, kernel->instructions[1].number < 0 ? "1 /* descending */" : "0 /* ascending */")),
            NULL);
}

/* A copy into panels, or a transpose, as calls of the runtime's packer. */
#include "emit/printer.h"

void ingot_print_packing(Printer *printer) {
  const Kernel *kernel = printer->kernel;
  const Access *from = &kernel->instructions[0].access, *to = &kernel->instructions[1].access;
  int lines = kernel->row_axis, along = kernel->vector_axis;
  int64_t length = kernel->axes[along].extent;
  int64_t width = to->panel_width ? to->panel_width : ingot_round_up(length, printer->architecture->lanes);
  ingot_line(
      printer->text,
      "static const ingot_packing how = {.lines = %lld, .length = %lld, .line_step = %lld, .element_stride = %lld, "
      ".group = %lld, .group_step = %lld, .width = %lld, .packed_line_step = %lld, .panel_step = %lld};",
      (long long)kernel->axes[lines].extent, (long long)length, (long long)ingot_lane_stride(from, lines),
      (long long)from->linear.stride[along], (long long)from->panel_width, (long long)from->panel_stride,
      (long long)width, (long long)to->linear.stride[lines], (long long)to->panel_stride);
  Nest nest = {0};
  ingot_nest_axes(&nest, kernel, AXIS_PARALLEL, lines);
  int braces = ingot_open_nest(printer, &nest, true);
  printer->uses_pool = !braces && ingot_worth_threads(kernel);
  ingot_line(printer->text, "ingot_pack(%s, %s, %s, &how);", printer->uses_pool ? "pool" : "NULL",
             ingot_address(printer, to), ingot_address(printer, from));
  ingot_close_braces(printer, braces);
}

/* A sort, as a call of the runtime's for each line. */
#include "emit/printer.h"

void ingot_print_sort(Printer *printer) {
  const Kernel *kernel = printer->kernel;
  const Access *from = &kernel->instructions[0].access, *to = &kernel->instructions[1].access;
  int written = kernel->row_axis, read = kernel->vector_axis;
  Nest nest = {0};
  ingot_nest_axes(&nest, kernel, AXIS_PARALLEL, written);
  int braces = ingot_open_nest(printer, &nest, true);
  ingot_line(printer->text, "ingot_order%s(%s, %lld, %lld, %s, %lld, %lld, %s);",
             ingot_storage_suffix(ingot_storage_of(printer, from)), ingot_address(printer, to),
             (long long)to->linear.stride[written], (long long)kernel->axes[written].extent,
             ingot_address(printer, from), (long long)from->linear.stride[read], (long long)kernel->axes[read].extent,
             kernel->instructions[1].number < 0 ? "1 /* descending */" : "0 /* ascending */");
  ingot_close_braces(printer, braces);
}

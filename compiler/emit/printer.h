/* What the emitters of a kernel's forms share: its names, its outer loops and its addresses. */
#ifndef INGOT_EMIT_PRINTER_H
#define INGOT_EMIT_PRINTER_H

#include "emit/spell.h"
#include "lower/kernel.h"

typedef struct {
  Context *context;
  Text *text;
  const Architecture *architecture;
  const Kernel *kernel;
  const char **operands;       /* their names */
  const char *index[MAX_AXES]; /* the variable or number that holds each axis's index here; NULL for 0 */
  const char **values;         /* by instruction: the expression that gives it */
  int *uses;                   /* by instruction */
  bool *invariant;             /* by instruction: the same in all iterations */
  int temporaries;
  int64_t tasks;  /* set by ingot_open_nest: into how many the kernel is cut; 0 if it is too small to be worth it */
  bool uses_pool; /* other than through tasks */
} Printer;

/* One loop, over blocks of an axis. */
typedef struct {
  int axis;
  int64_t block;
} Level;

typedef struct {
  Level levels[MAX_AXES];
  int count;
} Nest;

Printer ingot_printer(Context *context, Text *text, const Architecture *architecture, const Kernel *kernel);

/* Whether the kernel is long enough for a pool. */
bool ingot_worth_threads(const Kernel *kernel);

/* Adds the axes below `end` that have this role, one index at a time. */
void ingot_nest_axes(Nest *nest, const Kernel *kernel, AxisRole role, int end);

/* The block of an axis, a multiple of `unit` and no more than `most`, that leaves a pool enough tasks. */
int64_t ingot_task_block(const Kernel *kernel, const Nest *outside, int axis, int64_t unit, int64_t most);

/* Opens the loops, and returns how many braces to close. Each axis's index becomes the start of its block. With
 * `as_tasks`, and if that pays, the outermost loops become one from `begin` to `end`. */
int ingot_open_nest(Printer *printer, const Nest *nest, bool as_tasks);
void ingot_close_braces(Printer *printer, int count);

/* A name for an axis's index; `part` tells the start of a block or tile from the index itself. */
const char *ingot_axis_name(const Printer *printer, int axis, const char *part);

/* Opens a loop from the axis's current index, in steps, to the end of its block or to `limit`. */
void ingot_open_block_loop(Printer *printer, int axis, const char *name, int64_t block, int64_t step, int64_t limit);

/* Opens a brace that is entered in the axis's last block alone; returns how many it opened. */
int ingot_open_last_block(Printer *printer, int axis, int64_t block);

enum { ALL_AXES = -1 };

/* The terms of an access for a mask of axes, plus a constant; "0" if there are none. */
const char *ingot_offset(const Printer *printer, const Access *access, int axes, int64_t constant);

/* `base + offset`, or just `base`. */
const char *ingot_pointer(Context *context, const char *base, const char *offset);

/* A pointer to an access's element at the current indices. */
const char *ingot_address(const Printer *printer, const Access *access);

ingot_storage ingot_storage_of(const Printer *printer, const Access *access);

/* Reads the index of the indirect axis. */
void ingot_print_index(Printer *printer, const Instruction *instruction);

/* The name of an op's vector function without its prefix: "vadd", "iless". */
const char *ingot_function_name(Context *context, Op op, Type type);
const char *ingot_instruction_function(const Printer *printer, const Instruction *instruction);

/* The forms. */
void ingot_print_loops(Printer *printer);
void ingot_print_strips(Printer *printer);
void ingot_print_tiles(Printer *printer);
void ingot_print_packing(Printer *printer);
void ingot_print_sort(Printer *printer);

#endif

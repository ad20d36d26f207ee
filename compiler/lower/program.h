/* Lowering: from traces to lists of kernel calls over planned memory. */
#ifndef INGOT_LOWER_PROGRAM_H
#define INGOT_LOWER_PROGRAM_H

#include "graph/trace.h"
#include "lower/kernel.h"

enum { MOST_BLOCK_TASKS = 16 };

/* Steps that are taken for each of some blocks, in any order or at once. The tasks share the blocks evenly. */
typedef struct {
  int64_t count, tasks;
  int64_t rows, size;    /* in all, and in a block; 0 for branches, which have steps of their own and no rows */
  Buffer *scratch;       /* of all the tasks, or NULL */
  int64_t scratch_bytes; /* of each */
  bool are_bands;        /* which may differ in their kernels, and overlap in what they compute into scratch */
} Blocks;

typedef enum {
  STEP_KERNEL,
  STEP_LOOP,         /* the steps up to STEP_END_LOOP repeat: as often as the int in `flag` says, if there is one */
  STEP_END_LOOP,     /* loops do not nest */
  STEP_BLOCKS,       /* the kernels and loops that follow are for the blocks from `first_block` to before `end_block` */
  STEP_OTHER_BLOCKS, /* the same, for blocks of another kind: a shorter last one, a band or a branch */
  STEP_END_BLOCKS,
  STEP_NEXT_PHASE,
  STEP_GUARD /* returns `status` unless the int in `flag` is 0 */
} StepKind;

typedef struct {
  StepKind kind;
  Kernel *kernel;
  const Loop *loop;
  Blocks *blocks;
  int64_t first_block, end_block;
  Buffer *flag;
  ingot_status status;
} Step;

typedef LIST(Step) StepList;
typedef LIST(Buffer *) BufferList;

typedef struct {
  const Trace *trace;
  StepList steps;
  BufferList buffers; /* all that the steps use */
  int64_t arena_bytes;
  int64_t live_bytes; /* the most that is live at once: what a perfect plan would need */
  bool holds_inputs;  /* as in Architecture */
} Routine;

/* Where a variable is in its region. */
typedef struct {
  Layout layout;
  int64_t offset, bytes;
  bool decided;
  LIST(struct Vote) votes; /* for its layout, until that is decided */
} Slot;

/* Those come last in their region, side by side. Every other variable is a whole number of cache lines. */
static inline bool ingot_is_scalar(const Variable *variable) {
  return !variable->node->shape.rank && ingot_storage_bytes(variable->storage) == 4 && !variable->is_scales;
}

typedef struct {
  Context *context;
  Graph *graph;
  Architecture architecture;
  Slot *slots; /* by variable id */
  int slot_count;
  int64_t *region_bytes; /* 0 for a region that no trace uses, other than the parameters */
  int region_count;
  Routine *routines; /* one for each trace */
  int routine_count;
  bool profiled; /* its code reports the end of each kernel */
} Program;

/* Fails through the graph's context. */
Program *ingot_lower(Graph *graph, const Trace *const *traces, int count, const Architecture *architecture);

/* The same in a context that may be freed before the graph's, and with the variables where `lead`, if any, has them. */
Program *ingot_lower_like(Context *context, const Program *lead, Graph *graph, const Trace *const *traces, int count,
                          const Architecture *architecture);

/* A program with no routines and row-major variables, as the interpreter wants them. */
Program *ingot_plain_program(Graph *graph, const Trace *const *traces, int count);

ingot_table ingot_program_table(const Program *program, Region region);

/* The last passes, which work on steps alone. */
void ingot_make_bands(Context *context, const Architecture *architecture, Routine *routine);
void ingot_make_blocks(Context *context, const Architecture *architecture, Routine *routine);
void ingot_make_branches(Context *context, const Architecture *architecture, Routine *routine, bool is_forced);
void ingot_plan_memory(Context *context, Routine *routine);

/* Lists a routine's buffers with their lives, and gives the bytes of the arena that are live at each step. */
int64_t *ingot_find_lifetimes(Context *context, Routine *routine);

BufferList ingot_largest_first(Context *context, const Routine *routine, BufferKind kind);

/* One line for each step. */
const char *ingot_routine_text(Context *context, const Routine *routine);

#endif

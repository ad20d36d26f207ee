/* Lowering: from traces to lists of kernel calls over planned memory. */
#ifndef INGOT_LOWER_PROGRAM_H
#define INGOT_LOWER_PROGRAM_H

#include "graph/trace.h"
#include "lower/kernel.h"

/* Where a tensor's elements are, as in ingot_tensor. The panel axis has stride 1 within a panel. */
typedef struct {
  int64_t stride[MAX_RANK];
  int panel_axis;
  int64_t panel_width; /* 0: no panels */
  int64_t panel_stride;
  int64_t size; /* in elements, with padding */
} Layout;

typedef enum {
  STEP_KERNEL,
  STEP_LOOP,     /* the steps up to STEP_END_LOOP repeat: as often as the int in `flag` says, if there is one */
  STEP_END_LOOP, /* loops do not nest */
  STEP_NEXT_PHASE,
  STEP_GUARD /* returns `status` unless the int in `flag` is 0 */
} StepKind;

typedef struct {
  StepKind kind;
  Kernel *kernel;
  const Loop *loop;
  Buffer *flag;
  ingot_status status;
} Step;

typedef struct {
  const Trace *trace;
  LIST(Step) steps;
  LIST(Buffer *) buffers; /* all that the steps use */
  int64_t arena_bytes;
  int64_t live_bytes; /* the most that is live at once: what a perfect plan would need */
} Routine;

/* Where a variable is in its region. */
typedef struct {
  Layout layout;
  int64_t offset, bytes;
  bool decided;
  LIST(struct Vote) votes; /* for its layout, until that is decided */
} Slot;

typedef struct {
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

/* A program with no routines and row-major variables, as the interpreter wants them. */
Program *ingot_plain_program(Graph *graph, const Trace *const *traces, int count);

ingot_table ingot_program_table(const Program *program, Region region);

/* One line for each step. */
const char *ingot_routine_text(Context *context, const Routine *routine);

#endif

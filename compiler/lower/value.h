/* What the passes of lowering share. A value is a graph node that can still be rewired, with all that has been decided
 * about it. */
#ifndef INGOT_LOWER_VALUE_H
#define INGOT_LOWER_VALUE_H

#include "graph/rewrite.h"
#include "lower/program.h"

typedef struct Value Value;
typedef struct Group Group;
typedef struct Builder Builder;
typedef LIST(Value *) ValueList;
typedef LIST(Group *) GroupList;

struct Value {
  Op op;
  Type type;
  Shape shape;
  Attributes attributes;
  const Loop *loop;
  const Origin *origin;
  ValueList inputs;
  ValueList after; /* what must be computed first although it is not read */
  int position;    /* in the list of values */
  int uses;
  int phase;  /* the first that needs it */
  int listed; /* scratch, for sorting */

  /* Layouts. */
  int64_t shared_padding; /* indices at the end of its padded axis, which are also the start of the next line */
  Layout layout;
  ingot_storage storage;
  bool holds_bytes;     /* its ints are bytes, even if its storage has been made wider */
  int64_t weight;       /* how much say its layout has in that of a value computed from it */
  const Layout *wanted; /* that of the variable which it goes to update */
  bool tiled;           /* a contraction in register tiles: inputs[1] is B, and the vectors run along vector_axis */
  bool across_rows;     /* its tiles read weights as A, in place, and sum along their panels */
  bool is_table;        /* of a scatter */
  bool is_factor;       /* of tiles */
  int vector_axis;
  ValueList packs; /* its copies in panels */

  /* Homes. */
  bool stored; /* has a kernel or memory of its own, rather than being computed by each reader */
  bool placed; /* lives in a port, a variable or a part of another value */
  Buffer *buffer;
  int64_t offset, step_stride;
  Value *overwrites;  /* the variable, carry or scatter whose memory it takes */
  Value *added_to_by; /* the scatter that takes its memory */

  /* Fusion. */
  Group *group;
  ValueList reads, readers; /* the stored values that its kernel loads, and those whose kernels load it */
};

/* Stored values that one kernel computes; or one that needs no kernel, being a leaf or assembled from pieces. */
struct Group {
  ValueList members; /* in order of position */
  GroupList waits;   /* for readers of what it overwrites */
  double cycles;
  int64_t rank; /* above those of all that it waits for, which bounds a search */
  int priority;
  int visited;
  bool scheduled;
};

typedef struct {
  Context *context;
  Program *program;
  const Architecture *architecture;
  const Trace *trace;
  Routine *routine;
  ValueList values;    /* inputs first */
  ValueList results;   /* one for each root of the computation */
  const Guard *guards; /* their flags are the last of the results */
  int guard_count;
  ValueList variables; /* by id; NULL for those that are neither read nor written */
  ValueList twins;     /* while layouts are chosen: the latest forward value of each shape */
  Builder *builder;
  int64_t allowance; /* of groups that long searches may still pass */
  GroupList pending; /* scratch, for searches */
  int stamp;         /* for `listed` and `visited` */
} Lowering;

/* values.c */
void ingot_make_values(Lowering *lowering, const Computation *computation);
Value *ingot_new_value(Lowering *lowering, Op op, Type type, Shape shape, const Value *beside);
Value *ingot_copy_value(Lowering *lowering, Value *source, const Value *beside);
Value *ingot_variable_value(Lowering *lowering, const Variable *variable);
Buffer *ingot_arena_buffer(Context *context, const Value *value);
void ingot_sort_values(Lowering *lowering); /* lists new values before their users, and counts uses */
Value *ingot_base_of(Value *value);         /* below all views */
bool ingot_is_view(const Value *value);
bool ingot_has_kernel(const Value *value);

/* layout.c */
Layout ingot_row_major(const Shape *shape);
Layout ingot_ordered_layout(const Shape *shape, const int *order);              /* outermost first */
Layout ingot_panel_layout(const Shape *shape, const int *order, int64_t width); /* the last axis in panels */
Value *ingot_packed(Lowering *lowering, Value *source, Layout layout); /* a copy, which all who want it share */
bool ingot_same_layout(const Layout *a, const Layout *b);
int ingot_innermost_axis(const Shape *shape, const Layout *layout); /* -1 if all extents are 1 */
bool ingot_view_strides(const Value *value, int64_t *strides);      /* false if none express it */

/* The passes, in order. */
void ingot_vote_on_parameters(Lowering *lowering);
void ingot_count_votes(Program *program); /* once, when every trace has voted */
void ingot_choose_layouts(Lowering *lowering);
void ingot_plan_contraction(Lowering *lowering, Value *contraction); /* a part of choosing layouts */
void ingot_place_pieces(Lowering *lowering);
void ingot_assign_phases(Lowering *lowering);
void ingot_choose_stored(Lowering *lowering);
void ingot_fuse(Lowering *lowering);
void ingot_schedule(Lowering *lowering);

/* dump.c: one line for each value, with all that has been decided so far. */
const char *ingot_values_text(const Lowering *lowering);

/* fuse.c */
Group *ingot_new_group(Lowering *lowering, Value *value);
bool ingot_depends_on(Lowering *lowering, const Group *group, Group *target); /* whether it must run after that */
void ingot_wait_for(Lowering *lowering, Group *group, Group *earlier);
GroupList ingot_dependencies(Lowering *lowering, const Group *group);

static inline Value **ingot_guard_flag(const Lowering *lowering, int guard) {
  return &lowering->results.items[lowering->results.count - lowering->guard_count + guard];
}

static inline bool ingot_changes_basis(const Value *value) {
  return value->op == OP_TO_PLANES || value->op == OP_FROM_PLANES;
}

static inline int64_t ingot_value_size(const Value *value) {
  return ingot_shape_size(&value->shape);
}

#endif

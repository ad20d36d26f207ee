/* An entry is one thing that a caller can ask a model to do. The files in lua/ingot/entries/ declare them, a script's
 * own like the built-in ones, and the header's writer and the driver serve them all from what is here. */
#ifndef INGOT_MODEL_ENTRY_H
#define INGOT_MODEL_ENTRY_H

#include "model/field.h"

/* The structs that callers of generated code allocate, in the order in which functions take them. */
typedef enum { STRUCT_PARAMS, STRUCT_WORKSPACE, STRUCT_TRAINER, STRUCT_GRADIENTS, STRUCT_COUNT } StructKind;

typedef enum { USE_NONE, USE_READS, USE_WRITES } Use;

/* How a call is cut into pieces, each of which is one run of a trace. */
typedef enum {
  DRIVE_ONCE, /* exactly `rows` */
  DRIVE_ROWS, /* any number of rows */
  DRIVE_STEPS /* any number of time steps, which go on from those of the call before */
} Drive;

/* What a function of generated code hands back beside its status. */
typedef enum { REPORTS_NOTHING, REPORTS_LOSS, REPORTS_METRICS } Report;

/* How a stream goes through time. All of these count steps of its input. */
typedef struct {
  int64_t hop;          /* the fewest that are a whole number of steps at each of the net's rates */
  int64_t phase;        /* of junk, which the first hop starts with */
  int64_t latency;      /* by which the outputs trail */
  bool keeps_rate;      /* each output has as many steps as the input */
  LIST(int64_t) pieces; /* longest first */
} Pace;

typedef struct Entry Entry;
typedef LIST(const Entry *) EntryList;

struct Entry {
  const char *name;
  const char *stem;    /* how the names of its function's types and macros start: "" or "act_" */
  const char *summary; /* for NAME.h, where `$` and `#` are the model's name; NULL if only Ingot calls it */
  bool is_offered;     /* --entries takes it */
  EntryList needs;     /* those that go with it */
  bool starts;         /* it is called once, with the seed, before those that need it */
  Use structs[STRUCT_COUNT];

  const Entry *traced; /* whose trace it runs: mostly itself. NULL if it clears `state`, or warms up */
  int first_phase, last_phase;
  Region state; /* of a stream, or what it clears; NOT_GIVEN if neither */
  Drive drive;
  int64_t rows;     /* of its longest piece; 0 if it takes none */
  int64_t capacity; /* the most steps of a stream between resets; 0 if there is no limit */
  Pace pace;
  int64_t silence; /* of a warm-up: the steps of it that it gives its `stream`, after a reset */
  bool mixes_rows; /* a row's output depends on other rows, or the script takes no other row count */
  bool needs_separate_rows;
  bool gives_last_step; /* a stream's outputs hold the last step alone */

  FieldList inputs, targets, outputs; /* in the order of the trace's ports */
  bool has_loss;                      /* it takes the targets, which are otherwise only declared */
  bool sums_loss;                     /* the loss of a batch is the sum of its parts' losses, not their weighted mean */
  bool compares_values; /* the loss takes outputs as estimates of the targets, not as scores or probabilities */
  NameList metrics;
  Report reports;
  const char *counter; /* of a training step: the trainer's variable that counts its calls. Otherwise NULL */
  int64_t accumulate;  /* its calls to an update */

  /* Related entries, or NULL. */
  const Entry *base;       /* the function that it runs */
  const Entry *evaluation; /* gives its loss and metrics with inference behaviour, and updates nothing */
  const Entry *shared;     /* the same step for one of several ranks, with ports of ROLE_SHARE */
  const Entry *flush;      /* makes the update that `accumulate` has left pending */
  const Entry *reset;      /* forgets what is carried from call to call */
  const Entry *stream, *last_step;
  const Entry *warm_up; /* of a stream that should have one before it takes a recording */
};

/* A function of the script, `predict` among them. */
static inline bool ingot_is_function(const Entry *entry) {
  return entry->drive == DRIVE_ROWS && !entry->base;
}

static inline bool ingot_is_step(const Entry *entry) {
  return entry->counter && entry->is_offered;
}

/* The inputs, then the targets. The second counts only those that a call takes. */
static inline int ingot_field_count(const Entry *entry) {
  return entry->inputs.count + entry->targets.count;
}

static inline int ingot_array_count(const Entry *entry) {
  return entry->has_loss ? ingot_field_count(entry) : entry->inputs.count;
}

static inline const Field *ingot_field_at(const Entry *entry, int index) {
  return index < entry->inputs.count ? &entry->inputs.items[index] : &entry->targets.items[index - entry->inputs.count];
}

/* Whether a field is standardised, and shares its statistics with none before it. */
bool ingot_needs_fit(const Entry *entry, int index);

#define NOTHING_TO_TRAIN "there is nothing to train: the loss depends on no parameter that is not frozen"

/* What the steps in a call of a stream must be a multiple of. */
static inline int64_t ingot_call_hop(const Entry *stream) {
  return stream->pace.keeps_rate ? 1 : stream->pace.hop;
}

/* Whether a stream keeps the steps of a hop that is not yet whole, in a variable for each field. */
static inline bool ingot_holds_steps(const Entry *stream) {
  return stream->pace.keeps_rate && stream->pace.hop > 1;
}

const char *ingot_held_name(Context *context, const Field *field);

/* The rows of a field's array in a call of this many rows or steps. */
static inline int64_t ingot_field_steps(const Entry *entry, const Field *field, int64_t steps) {
  if (entry->drive != DRIVE_STEPS) return steps;
  return field->is_per_call ? 1 : field->per_hop ? steps * field->per_hop / entry->pace.hop : steps;
}

/* Of its array in the shortest call of a stream. */
static inline int64_t ingot_unit_bytes(const Entry *stream, const Field *field) {
  return ingot_field_steps(stream, field, ingot_call_hop(stream)) * ingot_row_bytes(field);
}

enum { MOST_PIECES = 5 };

/* The row counts of the traces that serve calls of up to `most_rows`, longest first. Returns how many there are. */
int ingot_entry_pieces(const Entry *entry, int64_t most_rows, int64_t rows[MOST_PIECES]);

/* A target, and the output that predicts it, as indices among an entry's. Both are -1 if there is none. */
typedef struct {
  int target, output;
} Pairing;

/* A target of class labels, and the output that scores its classes along the last axis. */
Pairing ingot_find_classifier(const Entry *entry);

/* A target of quantities, and the output that estimates them. */
Pairing ingot_find_regressor(const Entry *entry);

/* Whether an output has the units and the columns of a target: the script says so, or they share a key, or each is
 * the only one. */
bool ingot_stands_for(const Entry *entry, const Field *output, const Field *target);

bool ingot_has_metric(const Entry *entry, const char *name);

#endif

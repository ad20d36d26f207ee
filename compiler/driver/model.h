/* A model in this process: what the command, the generator and ingot.h all open, compile, call, load and save.
 *
 * Open it, prepare each entry that will be called, start it, and then call. A function that takes no `error` fails
 * through the model's context, which owns the model and closes it when it is freed. */
#ifndef INGOT_DRIVER_MODEL_H
#define INGOT_DRIVER_MODEL_H

#include "engine/executable.h"
#include "script/script.h"

typedef struct Model Model;

typedef struct {
  const char *path;
  ScriptOptions script;     /* but for its `config` and `carried`, which follow from the next three */
  const char *weights;      /* NULL, a file, or a published model's folder */
  const char *checkpoint;   /* NULL, or the file that names and settings come from. Then the caller gives the weights */
  const char *config;       /* NULL, a file or its folder */
  const char *quantization; /* NULL: that of the weights. An empty one is none */
  const Model *former; /* NULL, or what a reload replaces, which stands for the file. It is read only while opening */
  bool trains;         /* so quantized weights stay floats, which each call rounds, instead of being compiled in */
  bool embeds_frozen;  /* parameters that are frozen are compiled in */
  ingot_storage weight_type;
  const char *engine; /* as ingot_engine_name has it; anything else leaves the choice to the size of the job */
  int threads;        /* of a pool of its own; NOT_GIVEN for the cores allowed, and 0 or 1 for none */
  bool profiled;
} ModelOptions;

typedef struct Piece Piece;
typedef struct Stream Stream;

/* An entry that has been prepared. */
typedef struct {
  Model *model;
  const Entry *entry;
  LIST(Piece *) pieces;         /* longest first */
  Stream *stream;               /* NULL unless it is driven over steps */
  const Piece *last;            /* the one that ran last */
  uint32_t seed;                /* for a port of ROLE_SEED */
  float loss, weight, *metrics; /* of the last piece */
  int metric_count;             /* an evaluation may have more than its entry names: see ingot/entries/evaluation.lua */
  void (*sum_shares)(void *argument, float *values, size_t count); /* between the phases of a shared step */
  void *argument;
  float *shares;
  int64_t share_count;
} Call;

struct Model {
  Context *context;
  ModelOptions options; /* `weights` and `config` are the files that were found */
  Script *script;
  Graph *graph;
  const Description *description;
  LIST(Call *) calls;
  NameList unloaded;  /* patterns of tensors that starting leaves out of `weights`, beside the script's own */
  const char *misfit; /* NULL, or why load.optional has left a tensor untrained */
  Engine engine;
  Executable *executable;
  ingot_pool *pool, *own_pool;
  int threads;
  int next_phase;                                                      /* not 0 while the arena holds a forward pass */
  void (*print)(void *argument, const Port *port, const void *values); /* shows what F.print gives */
  void *print_argument;
  Model *floats; /* if any weights are compiled in, the same model with none */
};

/* model.c */

/* Whether an entry that takes gradients is among these, which may have commas between them. */
bool ingot_names_training(NameList entries);

Model *ingot_open(Context *context, const ModelOptions *options);

/* Compiles what has been prepared, for a job of about this many floating-point operations. Then it loads the weights
 * or draws them, and starts the trainer and the random numbers from the seed. */
void ingot_start(Model *model, double flops);

/* Calls the prepared entries that start something: those that write the struct, or all with STRUCT_COUNT. */
ingot_status ingot_restart(Model *model, StructKind kind, uint32_t seed, ingot_error *error);

/* The weights in float32, whatever the weight type. Call it before ingot_start. */
ingot_section ingot_full_weights(Model *model);

/* The first weight that starting would draw at random, or NULL. */
const char *ingot_find_random_weight(Model *model);

/* A region, for the runtime's functions, with the prefix that it has in a checkpoint. */
ingot_section ingot_section_of(const Model *model, Region region);

/* Where a variable of one element or one axis is, or NULL. */
void *ingot_scalar(const Model *model, Region region, const char *name);

/* call.c */

/* Adds a piece of exactly this many rows to the entry's call. Where the script cannot be traced so, the second gives
 * NULL, and the cause is the context's error. */
Call *ingot_prepare(Model *model, const Entry *entry, int64_t rows);
Call *ingot_try_prepare(Model *model, const Entry *entry, int64_t rows);

/* Adds the pieces for calls of any size up to `most_rows`. */
Call *ingot_prepare_any(Model *model, const Entry *entry, int64_t most_rows);

/* Takes an array for each of the entry's inputs, targets and outputs. A list that it does not use may be NULL. */
ingot_status ingot_call(Call *call, const void *const *inputs, const void *const *targets, void *const *outputs,
                        int64_t rows, ingot_error *error);

/* The trace of its longest piece. */
const Trace *ingot_call_trace(const Call *call);

/* Those of the contractions in a call of this many rows, counting attention over a full cache. */
double ingot_call_flops(const Call *call, int64_t rows);

/* That of the random numbers outside training. If the model draws none, it has no tensors. */
Region ingot_random_region(const Model *model);

/* Makes the random numbers outside training go on as if this many rows had come since the seed. */
void ingot_seek_row(Model *model, int64_t row);

/* Aligned room for this many rows of each field. */
void **ingot_new_arrays(Context *context, const FieldList *fields, int64_t rows);

/* stream.c */

/* The steps that a stream has taken since its reset. */
int64_t ingot_position(const Call *stream);

/* diagnosis.c */

/* Where the last piece of a call first makes a NaN, or else an infinity, that reaches its loss or an update: as
 * "it starts at FILE:LINE, in ...". The arrays and the variables must be as they were before it. False if there is
 * none, or if the search would take more than `most_flops`. `is_inherited` says that a variable held it already. */
typedef struct {
  ingot_error text;
  bool is_inherited;
} Diagnosis;

bool ingot_diagnose(const Call *call, double most_flops, Diagnosis *diagnosis);

#endif

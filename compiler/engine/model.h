/* A model that is ready to run in this process. All three engines stand behind this one descriptor. */
#ifndef INGOT_ENGINE_MODEL_H
#define INGOT_ENGINE_MODEL_H

#include "graph/trace.h"

typedef enum {
  ENGINE_JIT,      /* libtcc, calling the host's vector routines */
  ENGINE_NATIVE,   /* $CC and dlopen, cached by content */
  ENGINE_REFERENCE /* the interpreter */
} Engine;

typedef struct Model Model;

/* "jit", "native" or "reference". */
const char *ingot_engine_name(Engine engine);

/* What `--engine auto` stands for, on a job of this many floating-point operations in all. */
Engine ingot_engine_choose(double flops);

/* Compiles the traces, which share `graph`, and allocates zeroed regions. The graph must outlive the model. Layouts
 * suit the earliest traces best, so put the one that matters first. NULL on error. */
Model *ingot_model_new(Graph *graph, const Trace *const *traces, int count, Engine engine, ingot_error *error);
void ingot_model_free(Model *model);

/* The time spent in one kernel. */
typedef struct {
  const Origin *const *origins; /* of what it computes, the main one first */
  int origin_count;
  double flops;   /* in one call of the trace */
  double seconds; /* in all calls so far */
} KernelTime;

/* As ingot_model_new, but the model reads the clock after each kernel of the first trace. Not for the interpreter. */
Model *ingot_model_new_profiled(Graph *graph, const Trace *const *traces, int count, Engine engine, ingot_error *error);

/* An item for each step of the first trace; one that is no kernel has no origins. */
const KernelTime *ingot_model_profile(const Model *model, int *count);

/* The size of the arena, and the most of it that is live at once in any trace. */
void ingot_model_arena(const Model *model, int64_t *bytes, int64_t *live_bytes);

/* Runs one of the model's traces, with an array for each of its ports; `pool` may be NULL. */
ingot_status ingot_model_call(Model *model, const Trace *trace, const void *const *inputs, void *const *outputs,
                              ingot_pool *pool, ingot_error *error);

/* A region's memory, and where its tensors are in it: what the runtime's load, save and copy functions take. */
void *ingot_model_memory(Model *model, Region region);
size_t ingot_model_bytes(const Model *model, Region region);
ingot_table ingot_model_table(const Model *model, Region region);

/* Copies every tensor between two layouts of the same model. Fails through the context. */
void ingot_copy_weights(Context *context, const ingot_section *to, const ingot_section *from);

/* Writes the variables that have `contents`. With ENTRY_INIT after it, that gives every parameter its first value. */
void ingot_model_write_contents(Model *model);

#endif

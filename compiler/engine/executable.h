/* A model's traces, compiled and given memory in this process. All three engines stand behind this one descriptor. */
#ifndef INGOT_ENGINE_EXECUTABLE_H
#define INGOT_ENGINE_EXECUTABLE_H

#include "graph/interpret.h"

typedef enum {
  ENGINE_JIT,      /* libtcc, calling the host's vector routines */
  ENGINE_NATIVE,   /* $CC and dlopen, cached by content */
  ENGINE_REFERENCE /* the interpreter */
} Engine;

typedef struct Executable Executable;

/* "jit", "native" or "reference". */
const char *ingot_engine_name(Engine engine);

/* False if the name, which may be NULL, is none of those. */
bool ingot_find_engine(const char *name, Engine *engine);

/* What `--engine auto` stands for, on a job of this many floating-point operations in all. */
Engine ingot_engine_choose(double flops);

/* Compiles the traces, which share `graph`, and allocates zeroed regions. The graph must outlive the model. One that is
 * `profiled` reads the clock after each kernel of the first trace, which the interpreter cannot. NULL on error. */
Executable *ingot_executable_new(Graph *graph, const Trace *const *traces, int count, Engine engine, bool profiled,
                                 ingot_error *error);
void ingot_executable_free(Executable *executable);

/* The time spent in one kernel. */
typedef struct {
  const Origin *const *origins; /* of what it computes, the main one first */
  int origin_count;
  double flops;   /* in one call of the trace */
  double seconds; /* in all calls so far */
} KernelTime;

/* An item for each step of the first trace; one that is no kernel has no origins. */
const KernelTime *ingot_executable_profile(const Executable *executable, int *count);

/* The size of the arena, and the most of it that is live at once in any trace. */
void ingot_executable_arena(const Executable *executable, int64_t *bytes, int64_t *live_bytes);

/* Runs a phase of one of the traces, with an array for each of that phase's ports; `pool` may be NULL. */
ingot_status ingot_executable_call(Executable *executable, const Trace *trace, int phase, const void *const *inputs,
                                   void *const *outputs, ingot_pool *pool, ingot_error *error);

/* Shows every node of later calls to an observer. Only the interpreter can. */
void ingot_executable_observe(Executable *executable, Observer *observer);

/* A region's memory, and where its tensors are in it: what the runtime's load, save and copy functions take. One
 * that no trace uses is empty. */
void *ingot_executable_memory(Executable *executable, Region region);
size_t ingot_executable_bytes(const Executable *executable, Region region);
ingot_table ingot_executable_table(const Executable *executable, Region region);

/* Copies the tensors that have the same name, shape and kind of element in both. One that `from` lacks is copied from
 * its source, as when a file lacks it. Fails through the context. */
void ingot_copy_weights(Context *context, const ingot_section *to, const ingot_section *from);

/* Writes the variables that have `contents`. With `init` after it, that gives every parameter its first value. */
void ingot_executable_write_contents(Executable *executable);

#endif

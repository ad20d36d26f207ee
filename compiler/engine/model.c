/* The descriptor that all engines share. */
#include "engine/model.h"

#include "engine/backend.h"
#include "engine/room.h"
#include "graph/interpret.h"
#include "ingot_float_mode.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

/* Below this the JIT has finished before the C compiler would have. */
static const double SMALL_JOB_FLOPS = 1e11;

typedef struct {
  void *bytes;
  size_t size;
} Mapping;

struct Model {
  Graph *graph;
  Engine engine;
  const Trace *const *traces;
  int trace_count;
  Mapping mappings[REGION_COUNT + 1]; /* the arena is last */
  void *regions[REGION_COUNT];
  ingot_table tables[REGION_COUNT];
  void **variables; /* by id, for the interpreter */
  Loaded loaded;
  int64_t arena_bytes, live_bytes;
  bool profiled;
  struct {
    KernelTime *kernels;
    int count;
    bool running;
    double marked; /* when the last kernel ended */
  } profile;
};

const char *ingot_engine_name(Engine engine) {
  return engine == ENGINE_JIT ? "jit" : engine == ENGINE_NATIVE ? "native" : "reference";
}

Engine ingot_engine_choose(double flops) {
  return ingot_has_jit() && (flops < SMALL_JOB_FLOPS || !ingot_has_c_compiler()) ? ENGINE_JIT : ENGINE_NATIVE;
}

/* Zeroed pages, which cost nothing until they are touched. Huge ones spare large models many misses of the TLB. */
static void *map_memory(Context *context, Mapping *mapping, int64_t size, const char *purpose) {
  size_t bytes = (size_t)ingot_max(size, 1);
  void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED)
    ingot_fail(context, "out of memory: the model needs %lld bytes for its %s", (long long)size, purpose);
#ifdef MADV_HUGEPAGE
  madvise(pages, bytes, MADV_HUGEPAGE);
#endif
  *mapping = (Mapping){pages, bytes};
  return pages;
}

/* INGOT_ARCH picks a lesser architecture than the CPU's best. */
static Program *lower_for_host(const Model *model) {
  const char *name = getenv("INGOT_ARCH");
  const Architecture *best = ingot_find_architecture("native"),
                     *found = name && *name ? ingot_find_architecture(name) : best;
  if (!found || !ingot_runs_here(found))
    ingot_fail(model->graph->context, "INGOT_ARCH: this CPU cannot run '%s'", name);
  Architecture architecture = *found;
  architecture.hosted = model->engine == ENGINE_JIT;
  return ingot_lower(model->graph, model->traces, model->trace_count, &architecture);
}

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void mark_kernel(void *context, int step) {
  Model *model = context;
  if (!model->profile.running) return;
  double now = seconds_now();
  model->profile.kernels[step].seconds += now - model->profile.marked;
  model->profile.marked = now;
}

static void start_profile(Model *model, const Routine *routine) {
  *model->loaded.marker = (Marker){mark_kernel, model};
  model->profile.count = routine->steps.count;
  model->profile.kernels = NEW(model->graph->context, KernelTime, routine->steps.count);
  double repeats = 1;
  for (int s = 0; s < routine->steps.count; s++) {
    const Step *step = &routine->steps.items[s];
    const Kernel *kernel = step->kernel;
    if (step->loop) repeats = step->kind == STEP_LOOP ? (double)step->loop->length : 1;
    if (kernel)
      model->profile.kernels[s] =
          (KernelTime){kernel->origins.items, kernel->origins.count, repeats * kernel->flops, 0};
  }
}

static const char *const purposes[REGION_COUNT] = {"parameters", "optimizer state", "gradients", "streaming state"};

static void require_room(Context *context, const Program *program, int64_t arena_bytes) {
  int64_t total = arena_bytes, limit = ingot_memory_limit();
  const char *parts = "";
  for (Region region = 0; region < REGION_COUNT; region++) {
    total += program->region_bytes[region];
    if (program->region_bytes[region])
      parts = ingot_format(context, "%s%lld for its %s, ", parts, (long long)program->region_bytes[region],
                           purposes[region]);
  }
  if (total > limit)
    ingot_fail(context,
               "out of memory: the model needs %lld bytes (%s%lld for its activations), but this process can have %lld",
               (long long)total, parts, (long long)arena_bytes, (long long)limit);
}

static void prepare(void *argument) {
  Model *model = argument;
  Context *context = model->graph->context;
  model->traces = ingot_duplicate(context, model->traces, (size_t)model->trace_count, sizeof(Trace *));
  Program *program = model->engine == ENGINE_REFERENCE ? ingot_plain_program(model->graph) : lower_for_host(model);
  for (int i = 0; i < program->routine_count; i++) {
    model->arena_bytes = ingot_max(model->arena_bytes, program->routines[i].arena_bytes);
    model->live_bytes = ingot_max(model->live_bytes, program->routines[i].live_bytes);
  }
  require_room(context, program, model->arena_bytes);
  for (Region region = 0; region < REGION_COUNT; region++) {
    model->regions[region] =
        map_memory(context, &model->mappings[region], program->region_bytes[region], purposes[region]);
    model->tables[region] = ingot_program_table(program, region);
  }
  map_memory(context, &model->mappings[REGION_COUNT], model->arena_bytes, "activations");
  model->variables = NEW(context, void *, program->slot_count);
  for (int id = 0; id < program->slot_count; id++)
    model->variables[id] =
        (char *)model->regions[model->graph->variables.items[id]->region] + program->slots[id].offset;
  if (model->engine == ENGINE_REFERENCE) return;
  program->profiled = model->profiled;
  model->loaded = (model->engine == ENGINE_JIT ? ingot_load_jit : ingot_load_native)(program);
  if (model->profiled) start_profile(model, &program->routines[0]);
}

static Model *new_model(Model wanted, ingot_error *error) {
  Graph *graph = wanted.graph;
  Model *model = calloc(1, sizeof *model);
  if (!model) {
    ingot_report(error, "out of memory");
    return NULL;
  }
  *model = wanted;
  if (ingot_try(graph->context, prepare, model)) return model;
  graph->rewriting = false;
  ingot_report(error, "%s", graph->context->error.message);
  ingot_model_free(model);
  return NULL;
}

Model *ingot_model_new(Graph *graph, const Trace *const *traces, int count, Engine engine, ingot_error *error) {
  return new_model((Model){.graph = graph, .engine = engine, .traces = traces, .trace_count = count}, error);
}

Model *ingot_model_new_profiled(Graph *graph, const Trace *const *traces, int count, Engine engine,
                                ingot_error *error) {
  return new_model((Model){.graph = graph, .engine = engine, .traces = traces, .trace_count = count, .profiled = true},
                   error);
}

const KernelTime *ingot_model_profile(const Model *model, int *count) {
  *count = model->profile.count;
  return model->profile.kernels;
}

void ingot_model_arena(const Model *model, int64_t *bytes, int64_t *live_bytes) {
  *bytes = model->arena_bytes;
  *live_bytes = model->live_bytes;
}

void ingot_model_free(Model *model) {
  if (!model) return;
  if (model->loaded.unload) model->loaded.unload(model->loaded.handle);
  for (int i = 0; i < COUNT_OF(model->mappings); i++)
    if (model->mappings[i].bytes) munmap(model->mappings[i].bytes, model->mappings[i].size);
  free(model);
}

typedef struct {
  Model *model;
  const Trace *trace;
  const void *const *inputs;
  void *const *outputs;
  ingot_status status;
} Interpretation;

static void interpret(void *argument) {
  Interpretation *call = argument;
  call->status = ingot_interpret(call->model->graph, call->trace, call->model->variables, call->inputs, call->outputs);
}

ingot_status ingot_model_call(Model *model, const Trace *trace, const void *const *inputs, void *const *outputs,
                              ingot_pool *pool, ingot_error *error) {
  int index = 0;
  while (index < model->trace_count && model->traces[index] != trace)
    index++;
  if (index == model->trace_count) {
    ingot_report(error, "the model was not compiled with this %s entry point", ingot_entry_name(trace->kind));
    return INGOT_ERROR_ARGUMENT;
  }
  Interpretation call = {model, trace, inputs, outputs, INGOT_OK};
  if (model->engine != ENGINE_REFERENCE) {
    model->profile.running = model->profiled && index == 0;
    if (model->profile.running) model->profile.marked = seconds_now();
    ingot_float_mode mode = ingot_enter();
    call.status = (ingot_status)model->loaded.entries[index](model->regions, model->mappings[REGION_COUNT].bytes,
                                                             inputs, outputs, pool);
    ingot_leave(mode);
  } else if (!ingot_try(model->graph->context, interpret, &call)) {
    ingot_report(error, "%s", model->graph->context->error.message);
    return INGOT_ERROR_ARGUMENT;
  }
  if (call.status) ingot_report(error, "%s", ingot_status_text(call.status));
  return call.status;
}

void *ingot_model_memory(Model *model, Region region) {
  return model->regions[region];
}

size_t ingot_model_bytes(const Model *model, Region region) {
  return model->mappings[region].size;
}

ingot_table ingot_model_table(const Model *model, Region region) {
  return model->tables[region];
}

void ingot_copy_weights(Context *context, const ingot_section *to, const ingot_section *from) {
  for (size_t i = 0; i < to->table.count; i++) {
    const ingot_tensor *target = &to->table.tensors[i], *source = ingot_find_tensor(from->table, target->name);
    void *values = source ? calloc(ingot_tensor_count(source), sizeof(float)) : NULL;
    if (!values)
      ingot_fail(context, source ? "out of memory: cannot copy '%s'" : "there are no weights for '%s'", target->name);
    ingot_tensor_read(source, from->memory, values);
    ingot_tensor_write(target, to->memory, values);
    free(values);
  }
}

void ingot_model_write_contents(Model *model) {
  for (int id = 0; id < model->graph->variables.count; id++) {
    const Variable *variable = model->graph->variables.items[id];
    const ingot_tensor *tensor = ingot_find_tensor(model->tables[variable->region], variable->name);
    if (variable->contents && tensor) ingot_tensor_write(tensor, model->regions[variable->region], variable->contents);
  }
}

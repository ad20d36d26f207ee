/* The descriptor that all engines share. */
#include "engine/executable.h"

#include "base/clock.h"
#include "engine/backend.h"
#include "engine/reference.h"
#include "engine/room.h"
#include "engine/toolchain.h"
#include "ingot_float_mode.h"
#include "ingot_internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Below this the JIT has finished before the C compiler would have. */
static const double SMALL_JOB_FLOPS = 1e11;

typedef struct {
  void *bytes;
  size_t size;
} Mapping;

struct Executable {
  Graph *graph;
  Engine engine;
  const Trace *const *traces;
  int trace_count;
  int region_count;
  Mapping *mappings, arena;
  void **regions;
  ingot_table *tables;
  Reference **references; /* by trace, for the interpreter */
  Observer *observer;
  Loaded loaded;
  int64_t arena_bytes, live_bytes;
  bool profiled;
  struct {
    const Step *steps;
    KernelTime *kernels;
    int count;
    bool running;
    double marked; /* when the last kernel ended */
  } profile;
};

const char *ingot_engine_name(Engine engine) {
  return engine == ENGINE_JIT ? "jit" : engine == ENGINE_NATIVE ? "native" : "reference";
}

bool ingot_find_engine(const char *name, Engine *engine) {
  for (*engine = ENGINE_JIT; name && *engine <= ENGINE_REFERENCE; ++*engine)
    if (!strcmp(name, ingot_engine_name(*engine))) return true;
  return false;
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

/* INGOT_ARCH picks a lesser architecture than the CPU's best. INGOT_LAYOUTS gives it the weights' layouts of another,
 * as in a build for any CPU. */
static Program *lower_for_host(const Executable *executable) {
  const char *name = getenv("INGOT_ARCH");
  const Architecture *best = ingot_find_architecture("native"),
                     *found = name && *name ? ingot_find_architecture(name) : best;
  if (!found || !ingot_runs_here(found))
    ingot_fail(executable->graph->context, "INGOT_ARCH: this CPU cannot run '%s'", name);
  if (executable->engine == ENGINE_JIT && found->extends) found = ingot_find_architecture(found->extends);
  Architecture architecture = *found;
  architecture.hosted = executable->engine == ENGINE_JIT;
  Graph *graph = executable->graph;
  const char *layouts = architecture.hosted ? NULL : getenv("INGOT_LAYOUTS");
  const Architecture *other = layouts ? ingot_find_architecture(layouts) : NULL;
  const Program *lead = other ? ingot_lower(graph, executable->traces, executable->trace_count, other) : NULL;
  return ingot_lower_like(graph->context, lead, graph, executable->traces, executable->trace_count, &architecture);
}

static void mark_kernel(void *context, int step) {
  Executable *executable = context;
  if (!executable->profile.running) return;
  double now = ingot_seconds();
  executable->profile.kernels[step].seconds += now - executable->profile.marked;
  executable->profile.marked = now;
}

static void start_profile(Executable *executable, const Routine *routine) {
  *executable->loaded.marker = (Marker){mark_kernel, executable};
  executable->profile.count = routine->steps.count;
  executable->profile.kernels = NEW(executable->graph->context, KernelTime, routine->steps.count);
  executable->profile.steps = routine->steps.items;
  int64_t turns = 1, blocks = 1;
  for (int s = 0; s < routine->steps.count; s++) {
    const Step *step = &routine->steps.items[s];
    const Kernel *kernel = step->kernel;
    if (step->loop) turns = step->kind == STEP_LOOP ? step->loop->length : 1;
    if (step->blocks) blocks = ingot_max(step->end_block - step->first_block, 1);
    if (kernel)
      executable->profile.kernels[s] =
          (KernelTime){kernel->origins.items, kernel->origins.count, (double)(turns * blocks) * kernel->flops, 0};
  }
}

static const char *purpose_of(Region region) {
  static const char *const purposes[] = {"parameters", "optimizer state", "gradients", "streaming state"};
  return purposes[ingot_min(region, FIRST_WORKSPACE_REGION)];
}

static void require_room(Context *context, const Program *program, int64_t arena_bytes) {
  int64_t total = arena_bytes, limit = ingot_memory_limit();
  const char *parts = "";
  for (Region region = 0; region < program->region_count; region++) {
    total += program->region_bytes[region];
    if (program->region_bytes[region])
      parts = ingot_format(context, "%s%lld for its %s, ", parts, (long long)program->region_bytes[region],
                           purpose_of(region));
  }
  if (total > limit)
    ingot_fail(context,
               "out of memory: the model needs %lld bytes (%s%lld for its activations), but this process can have %lld",
               (long long)total, parts, (long long)arena_bytes, (long long)limit);
}

static void prepare_references(Executable *executable, const Program *program) {
  Graph *graph = executable->graph;
  void **variables = NEW(graph->context, void *, program->slot_count);
  for (int id = 0; id < program->slot_count; id++)
    variables[id] = (char *)executable->regions[graph->variables.items[id]->region] + program->slots[id].offset;
  executable->references = NEW(graph->context, Reference *, executable->trace_count);
  for (int i = 0; i < executable->trace_count; i++)
    executable->references[i] = ingot_reference_new(graph, executable->traces[i], variables);
}

static void prepare(void *argument) {
  Executable *executable = argument;
  Context *context = executable->graph->context;
  executable->traces = ingot_duplicate(context, executable->traces, (size_t)executable->trace_count, sizeof(Trace *));
  Program *program = executable->engine == ENGINE_REFERENCE
                         ? ingot_plain_program(executable->graph, executable->traces, executable->trace_count)
                         : lower_for_host(executable);
  for (int i = 0; i < program->routine_count; i++) {
    executable->arena_bytes = ingot_max(executable->arena_bytes, program->routines[i].arena_bytes);
    executable->live_bytes = ingot_max(executable->live_bytes, program->routines[i].live_bytes);
  }
  require_room(context, program, executable->arena_bytes);
  executable->regions = NEW(context, void *, program->region_count);
  executable->tables = NEW(context, ingot_table, program->region_count);
  executable->mappings = NEW(context, Mapping, program->region_count);
  executable->region_count = program->region_count;
  for (Region region = 0; region < program->region_count; region++) {
    executable->regions[region] =
        map_memory(context, &executable->mappings[region], program->region_bytes[region], purpose_of(region));
    executable->tables[region] = ingot_program_table(program, region);
  }
  map_memory(context, &executable->arena, executable->arena_bytes, "activations");
  if (executable->engine == ENGINE_REFERENCE) {
    prepare_references(executable, program);
    return;
  }
  program->profiled = executable->profiled;
  executable->loaded = (executable->engine == ENGINE_JIT ? ingot_load_jit : ingot_load_native)(program);
  if (executable->profiled) start_profile(executable, &program->routines[0]);
}

Executable *ingot_executable_new(Graph *graph, const Trace *const *traces, int count, Engine engine, bool profiled,
                                 ingot_error *error) {
  Executable *executable = calloc(1, sizeof *executable);
  if (!executable) {
    ingot_report(error, "out of memory");
    return NULL;
  }
  *executable =
      (Executable){.graph = graph, .engine = engine, .traces = traces, .trace_count = count, .profiled = profiled};
  if (ingot_try(graph->context, prepare, executable)) return executable;
  graph->rewriting = false;
  ingot_report(error, "%s", graph->context->error.message);
  ingot_executable_free(executable);
  return NULL;
}

/* Only the first task of some blocks reads the clock. The wait for the others is shared out among its kernels. */
const KernelTime *ingot_executable_profile(const Executable *executable, int *count) {
  KernelTime *kernels = executable->profile.kernels;
  for (int first = 0, end = 0; end < executable->profile.count; end++) {
    if (executable->profile.steps[end].kind == STEP_BLOCKS) first = end;
    if (executable->profile.steps[end].kind != STEP_END_BLOCKS) continue;
    double seconds = 0;
    for (int s = first; s < end; s++)
      seconds += kernels[s].seconds;
    for (int s = first; s < end && seconds > 0; s++)
      kernels[s].seconds *= 1 + kernels[end].seconds / seconds;
    kernels[end].seconds = 0;
  }
  *count = executable->profile.count;
  return kernels;
}

void ingot_executable_arena(const Executable *executable, int64_t *bytes, int64_t *live_bytes) {
  *bytes = executable->arena_bytes;
  *live_bytes = executable->live_bytes;
}

void ingot_executable_free(Executable *executable) {
  if (!executable) return;
  if (executable->loaded.unload) executable->loaded.unload(executable->loaded.handle);
  for (int i = 0; i < executable->region_count; i++)
    if (executable->mappings[i].bytes) munmap(executable->mappings[i].bytes, executable->mappings[i].size);
  if (executable->arena.bytes) munmap(executable->arena.bytes, executable->arena.size);
  free(executable);
}

typedef struct {
  Executable *executable;
  int index, phase;
  const void *const *inputs;
  void *const *outputs;
  ingot_status status;
} Interpretation;

static void interpret(void *argument) {
  Interpretation *call = argument;
  call->status = ingot_reference_call(call->executable->references[call->index], call->phase, call->inputs,
                                      call->outputs, call->executable->observer);
}

void ingot_executable_observe(Executable *executable, Observer *observer) {
  executable->observer = observer;
}

ingot_status ingot_executable_call(Executable *executable, const Trace *trace, int phase, const void *const *inputs,
                                   void *const *outputs, ingot_pool *pool, ingot_error *error) {
  int index = 0;
  while (index < executable->trace_count && executable->traces[index] != trace)
    index++;
  if (index == executable->trace_count) {
    ingot_report(error, "the model was not compiled with this trace of %s", trace->name);
    return INGOT_ERROR_ARGUMENT;
  }
  Interpretation call = {executable, index, phase, inputs, outputs, INGOT_OK};
  if (executable->engine != ENGINE_REFERENCE) {
    executable->profile.running = executable->profiled && index == 0;
    if (executable->profile.running) executable->profile.marked = ingot_seconds();
    ingot_float_mode mode = ingot_enter();
    call.status = (ingot_status)executable->loaded.entries[index](executable->regions, executable->arena.bytes, inputs,
                                                                  outputs, pool, phase);
    ingot_leave(mode);
  } else if (!ingot_try(executable->graph->context, interpret, &call)) {
    ingot_report(error, "%s", executable->graph->context->error.message);
    return INGOT_ERROR_MEMORY; /* nothing else stops the interpreter on a graph that a script has traced */
  }
  if (call.status) ingot_report(error, "%s", ingot_status_text(call.status));
  return call.status;
}

void *ingot_executable_memory(Executable *executable, Region region) {
  return region < executable->region_count ? executable->regions[region] : NULL;
}

size_t ingot_executable_bytes(const Executable *executable, Region region) {
  return region < executable->region_count ? executable->mappings[region].size : 0;
}

ingot_table ingot_executable_table(const Executable *executable, Region region) {
  return region < executable->region_count ? executable->tables[region] : (ingot_table){0};
}

static bool are_alike(const ingot_tensor *a, const ingot_tensor *b) {
  return (a->storage == INGOT_I32) == (b->storage == INGOT_I32) && a->rank == b->rank &&
         !memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape);
}

void ingot_copy_weights(Context *context, const ingot_section *to, const ingot_section *from) {
  for (size_t i = 0; i < to->table.count; i++) {
    const ingot_tensor *target = &to->table.tensors[i], *source = ingot_find_tensor(from->table, target->name);
    if (!source && target->source) source = ingot_find_tensor(from->table, target->source);
    if (!source || !are_alike(source, target)) continue;
    void *values = calloc(ingot_tensor_size(source), sizeof(float));
    if (!values) ingot_fail(context, "out of memory: cannot copy '%s'", target->name);
    ingot_tensor_read(source, from->memory, values);
    bool fits = ingot_tensor_can_hold(target, ingot_tensor_size(source), values);
    ingot_tensor_write(target, to->memory, values);
    free(values);
    if (!fits)
      ingot_fail(context, "'%s' holds a number too large for this weight type; bf16 has the range", target->name);
  }
}

void ingot_executable_write_contents(Executable *executable) {
  for (int id = 0; id < executable->graph->variables.count; id++) {
    const Variable *variable = executable->graph->variables.items[id];
    const ingot_tensor *tensor =
        ingot_find_tensor(ingot_executable_table(executable, variable->region), variable->name);
    if (variable->contents && tensor)
      ingot_tensor_write(tensor, executable->regions[variable->region], variable->contents);
  }
}

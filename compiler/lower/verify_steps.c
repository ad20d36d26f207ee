/* The verifiers of the passes that work on steps. A breach here shows in the numbers only if the bytes happen to
 * collide, the threads to race, or the caller to look. */
#include "lower/verify.h"

enum { MOST_ELEMENTS = 1 << 16, MOST_ITERATIONS = 1 << 18 }; /* that are followed one by one */

/* The steps from `first` to `last`. */
typedef struct {
  int first, last;
} Span;

/* A kernel's operand, or a step's flag. */
typedef struct {
  const Buffer *buffer;
  bool written;
  int step, phase;
  Span loop, blocks; /* around it, or else its step alone */
} Visit;

typedef LIST(Visit) VisitList;

static void require(const Lowering *lowering, bool holds, int step, const char *breach) {
  if (!holds) ingot_fail(lowering->context, "a fault in Ingot: in %s, step %d %s", lowering->trace->name, step, breach);
}

static void advance(Span *span, const Step *steps, int step, StepKind opening, StepKind closing) {
  if (step <= span->last) return;
  *span = (Span){step, step};
  while (steps[step].kind == opening && steps[span->last].kind != closing)
    span->last++;
}

static VisitList list_visits(const Lowering *lowering) {
  const StepList *steps = &lowering->routine->steps;
  VisitList visits = {0};
  for (Visit visit = {.loop.last = -1, .blocks.last = -1}; visit.step < steps->count; visit.step++) {
    const Step *step = &steps->items[visit.step];
    advance(&visit.loop, steps->items, visit.step, STEP_LOOP, STEP_END_LOOP);
    advance(&visit.blocks, steps->items, visit.step, STEP_BLOCKS, STEP_END_BLOCKS);
    visit.phase += step->kind == STEP_NEXT_PHASE;
    visit.buffer = step->kind == STEP_BLOCKS ? step->blocks->scratch : step->flag;
    visit.written = step->kind == STEP_BLOCKS;
    if (visit.buffer) PUSH(lowering->context, visits, visit);
    for (int i = 0; step->kernel && i < step->kernel->operands.count; i++) {
      visit.buffer = step->kernel->operands.items[i].buffer;
      visit.written = step->kernel->operands.items[i].written;
      PUSH(lowering->context, visits, visit);
    }
  }
  return visits;
}

static void verify_update(const Lowering *lowering, const VisitList *visits, const Visit *write) {
  const Trace *trace = lowering->trace;
  const Step *steps = lowering->routine->steps.items;
  const Update *update = trace->updates.items;
  while (update < trace->updates.items + trace->updates.count && update->variable != write->buffer->variable)
    update++;
  require(lowering, update < trace->updates.items + trace->updates.count, write->step,
          "writes a variable that has no update");
  require(lowering, write->phase >= update->phase, write->step, "writes a variable in too early a phase");
  bool scatters = write->buffer->is_overwritten; /* and is read in place */
  for (const Visit *visit = write; visit < visits->items + visits->count; visit++) {
    require(lowering, steps[visit->step].kind != STEP_GUARD || visit->phase > write->phase, write->step,
            "writes a variable before a guard");
    require(lowering, scatters || visit->buffer != write->buffer || visit->written, visit->step,
            "reads a variable that has been overwritten");
  }
}

/* A caller who runs one phase passes only that phase's ports, though a shared step gets its rows in each. */
void ingot_verify_order(Lowering *lowering) {
  const Trace *trace = lowering->trace;
  VisitList visits = list_visits(lowering);
  bool is_shared = false;
  for (int i = 0; i < trace->outputs.count; i++)
    is_shared |= trace->outputs.items[i].role == ROLE_SHARE;
  for (const Visit *visit = visits.items; visit < visits.items + visits.count; visit++) {
    const Buffer *buffer = visit->buffer;
    if (buffer->kind == BUFFER_VARIABLE && visit->written) verify_update(lowering, &visits, visit);
    if (buffer->kind == BUFFER_OUTPUT)
      require(lowering, visit->phase == trace->outputs.items[buffer->port].phase, visit->step,
              "uses an output of another phase");
    if (buffer->kind == BUFFER_INPUT || buffer->kind == BUFFER_DATA)
      require(lowering, !visit->written, visit->step, "writes an input or a constant");
    if (buffer->kind == BUFFER_INPUT && !(is_shared && !trace->inputs.items[buffer->port].phase))
      require(lowering, (visit->phase == 0) == (trace->inputs.items[buffer->port].phase == 0), visit->step,
              "reads an input of another phase");
  }
}

/* Which block has touched an element, from 1; or SEVERAL. */
typedef struct {
  int64_t reader, writer;
} Claim;

enum { SEVERAL = -1 };

typedef struct {
  Lowering *lowering;
  Claim **claims; /* by buffer */
  bool *is_skipped;
  int step;
  int64_t block, turns;
} Walk;

static int64_t element_at(const Kernel *kernel, const Access *access, int64_t iteration) {
  int64_t linear = access->linear.offset, across = access->paneled.offset;
  for (int axis = 0; axis < kernel->axis_count; axis++) {
    if (!ingot_varies(access, axis)) continue;
    int64_t index = iteration % kernel->axes[axis].extent;
    iteration /= kernel->axes[axis].extent;
    linear += index * access->linear.stride[axis];
    across += index * access->paneled.stride[axis];
    if (access->wrap.jump && access->wrap.axis == axis) linear += index / access->wrap.period * access->wrap.jump;
  }
  int64_t width = access->panel_width;
  return width ? linear + across / width * access->panel_stride + across % width : linear;
}

static int64_t elements_of(const Lowering *lowering, const Buffer *buffer) {
  int64_t bytes = buffer->variable ? lowering->program->slots[buffer->variable->id].bytes : buffer->bytes;
  return bytes ? bytes / ingot_storage_bytes(buffer->storage)
               : ingot_max(buffer->layout.size, ingot_shape_size(&buffer->shape));
}

static void walk_access(const Walk *walk, const Kernel *kernel, const Instruction *instruction) {
  const Operand *operand = &kernel->operands.items[instruction->access.operand];
  int64_t iterations = 1, elements = elements_of(walk->lowering, operand->buffer), block = walk->block + 1;
  for (int axis = 0; axis < kernel->axis_count && iterations <= MOST_ITERATIONS; axis++)
    if (ingot_varies(&instruction->access, axis)) iterations *= kernel->axes[axis].extent;
  if (iterations > MOST_ITERATIONS / walk->turns || elements > MOST_ELEMENTS)
    walk->is_skipped[operand->buffer->id] = true;
  if (walk->is_skipped[operand->buffer->id]) return;
  Claim **claims = &walk->claims[operand->buffer->id];
  if (!*claims) *claims = NEW(walk->lowering->context, Claim, elements);
  for (int64_t i = 0; i < iterations * (operand->step_stride ? walk->turns : 1); i++) {
    int64_t element = operand->offset + walk->block * operand->block_stride + i / iterations * operand->step_stride +
                      element_at(kernel, &instruction->access, i % iterations);
    require(walk->lowering, element >= 0 && element < elements, walk->step, "reaches outside a buffer");
    Claim *claim = &(*claims)[element];
    int64_t *own = ingot_is_store(instruction) ? &claim->writer : &claim->reader;
    if (operand->buffer->kind == BUFFER_SCRATCH) {
      require(walk->lowering, own == &claim->writer || claim->writer == block, walk->step,
              "reads scratch that is stale");
      *own = block;
      continue;
    }
    *own = *own && *own != block ? SEVERAL : block;
    require(walk->lowering, !claim->writer || (claim->writer == block && (!claim->reader || claim->reader == block)),
            walk->step, "shares an element between blocks");
  }
}

static void walk_block(Walk walk) {
  for (const Step *steps = walk.lowering->routine->steps.items; !steps[++walk.step].blocks;) {
    const Step *step = &steps[walk.step];
    if (step->loop) walk.turns = step->kind == STEP_LOOP ? step->loop->length : 1;
    require(walk.lowering, step->kernel || step->loop, walk.step, "cannot be among blocks");
    for (int id = 0; step->kernel && id < step->kernel->instruction_count; id++)
      if (ingot_is_in_memory(&step->kernel->instructions[id]))
        walk_access(&walk, step->kernel, &step->kernel->instructions[id]);
  }
}

/* The first two blocks and the last stand for all. */
void ingot_verify_blocks(Lowering *lowering) {
  Routine *routine = lowering->routine;
  ingot_find_lifetimes(lowering->context, routine);
  Claim **claims = NULL;
  bool *is_skipped = NEW(lowering->context, bool, routine->buffers.count);
  for (int s = 0; s < routine->steps.count; s++) {
    const Step *step = &routine->steps.items[s];
    if (step->kind == STEP_BLOCKS) claims = NEW(lowering->context, Claim *, routine->buffers.count);
    for (int64_t block = step->first_block; claims && block < step->end_block;
         block = block ? ingot_max(block + 1, step->end_block - 1) : 1)
      walk_block((Walk){lowering, claims, is_skipped, s, block, 1});
  }
}

/* What one turn of a loop makes and uses up is free for the rest of that turn. Anything else that a loop touches is
 * needed in all its turns, and what tasks share is needed until the last of them ends. */
static Span life_of(const Visit *first, const Visit *last) {
  Span life = first->loop.first == last->loop.first && first->loop.first != first->step
                  ? (Span){first->step, last->step}
                  : (Span){first->loop.first, last->loop.last};
  if (first->buffer->kind == BUFFER_SCRATCH) return life;
  return (Span){(int)ingot_min(life.first, first->blocks.first), (int)ingot_max(life.last, last->blocks.last)};
}

void ingot_verify_memory(Lowering *lowering) {
  const Routine *routine = lowering->routine;
  VisitList visits = list_visits(lowering);
  const Visit **firsts = NEW(lowering->context, const Visit *, routine->buffers.count);
  Span *lives = NEW(lowering->context, Span, routine->buffers.count);
  bool *is_repeat = NEW(lowering->context, bool, routine->steps.count + 1); /* in a last block */
  for (int s = 0; s < routine->steps.count; s++) {
    const Step *step = &routine->steps.items[s];
    is_repeat[s + 1] =
        step->blocks ? step->first_block && step->blocks->rows && !step->blocks->are_bands : is_repeat[s];
  }
  for (const Visit *visit = visits.items; visit < visits.items + visits.count; visit++) {
    int id = visit->buffer->id;
    if (!firsts[id]) firsts[id] = visit;
    if (!is_repeat[visit->step]) lives[id] = life_of(firsts[id], visit);
  }
  for (int id = 0; id < routine->buffers.count; id++) {
    const Buffer *buffer = routine->buffers.items[id];
    if (buffer->kind != BUFFER_ARENA && buffer->kind != BUFFER_SCRATCH) continue;
    int step = firsts[id]->step;
    int64_t room = buffer->kind == BUFFER_ARENA ? routine->arena_bytes
                                                : routine->steps.items[firsts[id]->blocks.first].blocks->scratch_bytes;
    require(lowering, firsts[id]->written, step, "reads a buffer that nothing has written");
    require(lowering, buffer->offset % INGOT_ALIGNMENT == 0, step, "writes a buffer that is not aligned");
    require(lowering, buffer->offset >= 0 && buffer->offset + buffer->bytes <= room, step, "writes outside the arena");
    for (int earlier = 0; earlier < id; earlier++) {
      const Buffer *other = routine->buffers.items[earlier];
      bool at_once = other->kind == buffer->kind && lives[id].first <= lives[earlier].last &&
                     lives[earlier].first <= lives[id].last;
      bool overlap = buffer->offset < other->offset + other->bytes && other->offset < buffer->offset + buffer->bytes;
      require(lowering, !at_once || !overlap, step, "writes over a buffer that is still needed");
    }
  }
}

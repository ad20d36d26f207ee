/* Taking chains of kernels a block of rows at a time: choosing the chains, and writing their steps anew. */
#include "lower/chain.h"

#include <stdlib.h>

/* Blocks may raise the most that is live by this share of it, and by this many caches. */
enum { SPARE_SHARE = 4, SPARE_CACHES = 2 };

typedef struct {
  Context *context;
  const Architecture *architecture;
  const Routine *routine;
  Chain *chain;
  const int64_t *live_bytes; /* by step */
  int64_t forced_size;       /* or NOT_GIVEN */
  StepList steps;
} Blocker;

typedef struct {
  int axis, end;
  Blocking blocking;
} Choice;

static Blocking assess(const Blocker *blocker) {
  const Chain *chain = blocker->chain;
  if (blocker->forced_size != NOT_GIVEN)
    return (Blocking){blocker->forced_size, blocker->forced_size < chain->rows ? chain->touches.count : 0};
  int64_t most = blocker->routine->live_bytes;
  most += most / SPARE_SHARE + SPARE_CACHES * blocker->architecture->cache_bytes;
  return ingot_best_blocking(chain, most - blocker->live_bytes[chain->links.items[chain->first].first]);
}

/* Of the chains that start at a link. If none gains, `end` is where the longest ended. */
static Choice choose_chain(const Blocker *blocker, int first) {
  Chain *chain = blocker->chain;
  const Kernel *kernel = ingot_costliest(chain, first);
  Choice best = {.end = first + 1};
  int longest = first + 1;
  for (int axis = 0; kernel && axis < kernel->axis_count; axis++) {
    for (int end = chain->links.count; end > first && ingot_grow_chain(chain, first, axis, end);) {
      Blocking blocking = assess(blocker);
      if (blocking.gain > best.blocking.gain) best = (Choice){axis, chain->end, blocking};
      longest = (int)ingot_max(longest, chain->end);
      end = chain->stops.count > 1 ? chain->stops.items[chain->stops.count - 2] : first;
    }
  }
  return best.blocking.gain > 0 ? best : (Choice){.end = longest};
}

static void keep_links(Blocker *blocker, int first, int end, int place) {
  for (const Link *link = blocker->chain->links.items + first; link < blocker->chain->links.items + end; link++)
    for (int s = link->first; s < link->end && (place == NOT_GIVEN || (int)link->place == place); s++)
      PUSH(blocker->context, blocker->steps, blocker->routine->steps.items[s]);
}

/* The elements from one repeat of a scratch buffer's rows to the next, or else in all of it. */
static int64_t shortened(const Chain *chain, Reach reach, int64_t elements, int64_t size) {
  return elements - (chain->rows - size) * reach.stride;
}

/* An operand that two accesses cut differently becomes two. */
static Kernel *cut_kernel(const Blocker *blocker, int step, int64_t size, int64_t kept) {
  Context *context = blocker->context;
  const Chain *chain = blocker->chain;
  const Kernel *whole = chain->kernels[step];
  int axis = chain->axes[step];
  Kernel *kernel = ingot_cut_kernel(context, blocker->architecture, whole, axis, chain->rows, kept);
  for (int stores = 1; stores >= 0; stores--)
    for (Instruction *it = kernel->instructions; it < kernel->instructions + kernel->instruction_count; it++) {
      if (!ingot_is_in_memory(it) || ingot_is_store(it) != stores) continue;
      Operand operand = whole->operands.items[it->access.operand];
      if (!ingot_is_scratch(chain, operand.buffer))
        operand.block_stride = size * ingot_reach(whole, &it->access, axis, chain->rows, 1).stride;
      it->access.operand = ingot_add_operand(context, kernel, operand);
    }
  for (int i = 0; i < kernel->operands.count; i++) {
    const Buffer *buffer = kernel->operands.items[i].buffer;
    Reach reach = ingot_is_scratch(chain, buffer) ? ingot_common_reach(chain, buffer) : (Reach){0};
    if (reach.stride && reach.period)
      ingot_compact(kernel, i, axis, reach.stride, reach.period, shortened(chain, reach, reach.period, size));
  }
  return kernel;
}

static void add_block(Blocker *blocker, Blocks *blocks, int64_t first, int64_t end) {
  const Chain *chain = blocker->chain;
  int64_t kept = ingot_min(blocks->size, blocks->rows - first * blocks->size);
  PUSH(blocker->context, blocker->steps,
       (Step){
           .kind = first ? STEP_OTHER_BLOCKS : STEP_BLOCKS, .blocks = blocks, .first_block = first, .end_block = end});
  for (const Link *link = chain->links.items + chain->first; link < chain->links.items + chain->end; link++)
    for (int s = link->first; s < link->end && link->place == LINK_INSIDE; s++) {
      Step step = blocker->routine->steps.items[s];
      if (step.kernel) step.kernel = cut_kernel(blocker, s, blocks->size, kept);
      PUSH(blocker->context, blocker->steps, step);
    }
}

static void make_scratch(const Blocker *blocker, int64_t size) {
  const Chain *chain = blocker->chain;
  for (const Touch *touch = chain->touches.items; touch < chain->touches.items + chain->touches.count; touch++) {
    Buffer *buffer = blocker->routine->steps.items[touch->step].kernel->operands.items[touch->access->operand].buffer;
    if (!ingot_is_scratch(chain, buffer)) continue;
    Reach reach = ingot_common_reach(chain, buffer);
    int64_t unit = ingot_storage_bytes(buffer->storage), elements = buffer->bytes / unit;
    int64_t period = reach.stride && reach.period ? reach.period : elements;
    buffer->bytes = ingot_ceil_div(elements, period) * shortened(chain, reach, period, size) * unit;
    buffer->kind = BUFFER_SCRATCH;
  }
}

static void add_chain(Blocker *blocker, int64_t size) {
  Context *context = blocker->context;
  const Chain *chain = blocker->chain;
  Blocks *blocks = NEW(context, Blocks, 1);
  int64_t count = ingot_ceil_div(chain->rows, size);
  *blocks = (Blocks){count, ingot_min(count, MOST_BLOCK_TASKS), .rows = chain->rows, .size = size};
  keep_links(blocker, chain->first, chain->end, LINK_BEFORE);
  add_block(blocker, blocks, 0, chain->rows / size);
  if (chain->rows % size) add_block(blocker, blocks, count - 1, count);
  PUSH(context, blocker->steps, (Step){.kind = STEP_END_BLOCKS, .blocks = blocks});
  keep_links(blocker, chain->first, chain->end, LINK_AFTER);
  make_scratch(blocker, size);
}

/* INGOT_BLOCKS overrules the estimate with the rows of a block, or 0. A microcontroller has neither caches nor cores.
 */
void ingot_make_blocks(Context *context, const Architecture *architecture, Routine *routine) {
  const char *wanted = getenv("INGOT_BLOCKS");
  int64_t forced_size = wanted && *wanted ? strtol(wanted, NULL, 10) : architecture->is_small ? 0 : NOT_GIVEN;
  if (forced_size <= 0 && forced_size != NOT_GIVEN) return;
  const int64_t *live_bytes = ingot_find_lifetimes(context, routine);
  Blocker blocker = {context,    architecture, routine, ingot_chain_new(context, architecture, routine),
                     live_bytes, forced_size,  {0}};
  for (int first = 0, end; first < blocker.chain->links.count; first = end) {
    Choice choice = choose_chain(&blocker, first);
    if (choice.blocking.size) {
      ingot_grow_chain(blocker.chain, first, choice.axis, end = choice.end);
      add_chain(&blocker, choice.blocking.size);
    } else { /* a chain that starts a little later would be much the same */
      keep_links(&blocker, first, end = first + 1 + (choice.end - first) / 8, NOT_GIVEN);
    }
  }
  routine->steps = blocker.steps;
  ingot_make_branches(context, architecture, routine, forced_size != NOT_GIVEN);
}

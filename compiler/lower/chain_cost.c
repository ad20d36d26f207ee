/* Whether a chain is quicker in blocks, and in which. Blocks keep what one kernel leaves for the next in the cache, and
 * let threads share kernels that are too short to share one by one. But they read the weights again, fill tiles less
 * well, and make fewer tasks than a long kernel does. */
#include "lower/chain.h"

#include <math.h>
#include <stdlib.h>

/* Estimates, in cycles: for a byte from beyond the cache, for one from another core's, and for a fork and join. */
static const double MISS_CYCLES = 0.06, MOVE_CYCLES = 0.12, FORK_CYCLES = 4000;

/* The code is for any number of threads, so a gain is the sum of those with these. */
static const int THREADS[] = {1, 2, 8};

/* A gain must be this large, also as a share of the time. One thread may lose this share for the sake of several. */
static const double LEAST_GAIN = 30000, LEAST_SHARE = 0.04, MOST_LOSS = 0.04;

/* The price of a second copy of the code, for a last block that is shorter. */
static const double RAGGED = 1.01;

/* A buffer as one block meets it, or the whole chain without blocks. */
typedef struct {
  double bytes, last_use; /* the second on a clock that counts the bytes touched */
} Presence;

typedef struct {
  const Chain *chain;
  const Architecture *architecture;
  Presence *presences; /* by a buffer's last touch */
  double clock, distinct_bytes;
  double cycles, moved_bytes, reread_bytes;
  double threaded[COUNT_OF(THREADS)]; /* the cycles, if each kernel makes its own tasks */
} Run;

static double bytes_of(const Kernel *kernel, const Access *access) {
  double count = 1, span = 1;
  for (int axis = 0; axis < kernel->axis_count; axis++) {
    if (!ingot_varies(access, axis)) continue;
    double extent = (double)kernel->axes[axis].extent;
    span += (extent - 1) * fabs((double)ingot_lane_stride(access, axis));
    if (kernel->axes[axis].role != AXIS_INDIRECT) count *= extent;
  }
  bool is_dense = !access->panel_width && !access->wrap.jump;
  if (kernel->axes[kernel->axis_count - 1].role == AXIS_INDIRECT && ingot_varies(access, kernel->axis_count - 1))
    count = (double)ingot_role_size(kernel, AXIS_PARALLEL) * (double)ingot_role_size(kernel, AXIS_SERIAL);
  return (is_dense ? fmin(count, span) : count) * ingot_storage_bytes(kernel->operands.items[access->operand].buffer->storage);
}

/* The bytes of each operand that a call touches, and whether they are the same for every row. */
static double measure(const Kernel *kernel, int axis, double share, double *bytes, bool *is_shared) {
  double total = 0;
  for (int i = 0; i < kernel->operands.count; i++)
    bytes[i] = 0;
  for (const Instruction *it = kernel->instructions; it < kernel->instructions + kernel->instruction_count; it++) {
    if (!ingot_is_in_memory(it)) continue;
    bytes[it->access.operand] += bytes_of(kernel, &it->access);
    is_shared[it->access.operand] = axis == NO_AXIS || !ingot_varies(&it->access, axis);
  }
  for (int i = 0; i < kernel->operands.count; i++) {
    const Buffer *buffer = kernel->operands.items[i].buffer;
    double whole = (double)ingot_shape_size(&buffer->shape) * ingot_storage_bytes(buffer->storage);
    total += bytes[i] = fmin(bytes[i], is_shared[i] ? whole : whole * share);
  }
  return total;
}

/* An operand is in the cache if little has been touched since it was. A scan's own are, if one turn is small. */
static void run_kernel(Run *run, int step, int64_t size, double turn_bytes) {
  const Chain *chain = run->chain;
  bool in_blocks = size < chain->rows, is_shared[MAX_INSTRUCTIONS];
  Kernel kernel = ingot_shorten(run->architecture, chain->routine->steps.items[step].kernel, chain->axes[step], chain->rows, size);
  double bytes[MAX_INSTRUCTIONS], cache = (double)run->architecture->cache_bytes, turns = (double)chain->turns[step];
  double touched = measure(&kernel, chain->axes[step], (double)size / (double)chain->rows, bytes, is_shared), missed = 0;
  for (int i = 0; i < kernel.operands.count; i++) {
    const Operand *operand = &kernel.operands.items[i];
    Presence *presence = &run->presences[chain->latest[operand->buffer->id]];
    bool is_scratch = ingot_is_scratch(chain, operand->buffer), is_new = !presence->bytes;
    double all = bytes[i] * (operand->step_stride ? turns : 1);
    double distance = operand->step_stride ? turn_bytes * turns : touched;
    if (!is_new) distance += run->clock - presence->last_use;
    if (is_new && in_blocks && is_shared[i] && !is_scratch)
      run->reread_bytes += all;
    else if (distance > cache || (is_new && !is_scratch && !is_shared[i]))
      missed += all;
    if (turn_bytes > cache && !operand->step_stride) missed += all * (turns - 1);
    if (!is_scratch) run->moved_bytes += fmax(0, all - presence->bytes);
    run->distinct_bytes += fmax(0, all - presence->bytes);
    *presence = (Presence){fmax(all, presence->bytes), run->clock + touched};
  }
  run->clock += touched;
  double cycles = kernel.cycles * turns + missed * MISS_CYCLES;
  run->cycles += cycles;
  for (int i = 0; i < COUNT_OF(THREADS); i++) {
    bool forks = THREADS[i] > 1 && kernel.cycles >= THREAD_CYCLES;
    double moves = fmin(touched / THREADS[i], cache) * MOVE_CYCLES / 2;
    run->threaded[i] += forks ? cycles / THREADS[i] + (FORK_CYCLES + moves) * turns : cycles;
  }
}

static double turn_bytes_of(const Run *run, const Link *link, int64_t size) {
  const Chain *chain = run->chain;
  double total = 0, bytes[MAX_INSTRUCTIONS];
  bool is_shared[MAX_INSTRUCTIONS];
  for (int s = link->first + 1; s < link->end - 1; s++) {
    Kernel kernel = ingot_shorten(run->architecture, chain->routine->steps.items[s].kernel, chain->axes[s], chain->rows, size);
    measure(&kernel, chain->axes[s], (double)size / (double)chain->rows, bytes, is_shared);
    for (int i = 0; i < kernel.operands.count; i++) {
      const Operand *operand = &kernel.operands.items[i];
      if (operand->written || !operand->buffer->is_in_one_turn) total += bytes[i];
    }
  }
  return total;
}

/* One block of this many rows. */
static Run run_block(const Chain *chain, const Architecture *architecture, Presence *presences, int64_t size) {
  Run run = {chain, architecture, .presences = presences};
  for (int t = 0; t < chain->touches.count; t++)
    presences[t] = (Presence){0};
  for (const Link *link = chain->links.items + chain->first; link < chain->links.items + chain->end; link++) {
    if (link->place != LINK_INSIDE) continue;
    double turn_bytes = turn_bytes_of(&run, link, size);
    for (int s = link->first; s < link->end; s++)
      if (chain->routine->steps.items[s].kernel) run_kernel(&run, s, size, turn_bytes);
    run.clock += turn_bytes * (double)(chain->turns[link->first] - 1);
  }
  if (run.distinct_bytes > (double)architecture->cache_bytes) run.cycles += run.reread_bytes * MISS_CYCLES;
  return run;
}

static double gain_of(const Run *whole, const Run *block, int64_t size) {
  const Chain *chain = whole->chain;
  int64_t blocks = ingot_ceil_div(chain->rows, size), tasks = ingot_min(blocks, MOST_BLOCK_TASKS);
  double total = block->cycles * (double)chain->rows / (double)size * (chain->rows % size ? RAGGED : 1);
  double gain = whole->cycles - total, cache = (double)whole->architecture->cache_bytes;
  if (gain < -MOST_LOSS * whole->cycles) return 0;
  for (int i = 1; i < COUNT_OF(THREADS); i++) {
    double turns = (double)ingot_ceil_div(blocks * ingot_ceil_div(tasks, THREADS[i]), tasks);
    gain += whole->threaded[i] - block->cycles * turns - FORK_CYCLES - fmin(block->moved_bytes * turns, cache) * MOVE_CYCLES;
  }
  return gain > fmax(LEAST_GAIN, LEAST_SHARE * whole->cycles) ? gain : 0;
}

/* Every buffer that the chain shares with the rest is in use until its last task ends. */
static bool fits_memory(const Chain *chain, int64_t spare_bytes) {
  int start = chain->links.items[chain->first].first;
  for (int t = 0; t < chain->touches.count; t++) {
    const Touch *touch = &chain->touches.items[t];
    const Buffer *buffer = chain->routine->steps.items[touch->step].kernel->operands.items[touch->access->operand].buffer;
    if (touch->earlier < 0 && buffer->kind == BUFFER_ARENA && buffer->first >= start && !ingot_is_scratch(chain, buffer))
      spare_bytes -= buffer->bytes;
  }
  return spare_bytes >= 0;
}

Blocking ingot_best_blocking(const Chain *chain, const Architecture *architecture, int64_t spare_bytes) {
  Blocking best = {0};
  if (!fits_memory(chain, spare_bytes)) return best;
  Presence *presences = calloc((size_t)chain->touches.count, sizeof *presences);
  if (!presences) ingot_exhaust(chain->context, "blocks");
  Run whole = run_block(chain, architecture, presences, chain->rows);
  for (int64_t blocks = 2, last = chain->rows; last > 1 && whole.cycles > 2 * LEAST_GAIN; blocks += ingot_max(blocks / 3, 1)) {
    int64_t size = ingot_ceil_div(chain->rows, blocks);
    for (int64_t even = size; 4 * even > 3 * size && even > size - 64 && chain->rows % size; even--)
      if (chain->rows % even == 0) size = even;
    if (size >= last) continue;
    Run block = run_block(chain, architecture, presences, last = size);
    double gain = gain_of(&whole, &block, size);
    if (gain > best.gain) best = (Blocking){size, gain};
    if (block.distinct_bytes - block.reread_bytes < (double)architecture->cache_bytes / 8 && blocks >= MOST_BLOCK_TASKS) break;
  }
  free(presences);
  return best;
}

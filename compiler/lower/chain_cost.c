/* Whether a chain is quicker in blocks, and in which. Blocks keep what one kernel leaves for the next in the cache, and
 * let threads share kernels that are too short to share one by one. But they read the weights again, fill tiles less
 * well, and make fewer tasks than a long kernel does. */
#include "lower/chain.h"

#include <math.h>
#include <stdlib.h>

/* Estimates, in cycles: for a byte from the last-level cache, from memory and from another core, and for a fork and
 * join. */
static const double NEAR_CYCLES = 0.06, FAR_CYCLES = 0.2, MOVE_CYCLES = 0.12, FORK_CYCLES = 4000, TILE_LATENCY = 20;

/* The code is for any number of threads, so a gain is the sum of those with these. */
static const int THREADS[] = {1, 2, 8};

/* A gain must be this large, also as a share of the time. One thread may lose this share for the sake of several. */
static const double LEAST_GAIN = 30000, LEAST_SHARE = 0.04, MOST_LOSS = 0.04;

/* Vectors that are cut into runs of fewer elements than this cost twice as much. */
enum { SHORT_RUN = 256 };

/* The price of a second copy of the code, for a last block that is shorter. */
static const double RAGGED = 1.03;

/* A buffer as one block meets it, or the whole chain without blocks. */
typedef struct {
  double bytes, last_use; /* the second on a clock that counts the bytes touched */
} Presence;

typedef struct {
  const Chain *chain;
  Presence *presences; /* by a buffer's last touch */
  double clock, stepped_bytes, cycles;
  double weight_bytes, row_bytes; /* shared with the rest: those that every block reads, and the block's own */
  double scratch_bytes, live_bytes, most_live_bytes;
  double threaded[COUNT_OF(THREADS)]; /* the cycles, if each kernel makes its own tasks */
} Run;

/* Of a byte that is wanted again after this many others. */
static double miss_cycles(const Chain *chain, double distance) {
  double cache = (double)chain->architecture->cache_bytes;
  return distance <= cache ? 0 : distance <= LARGEST_CACHED * cache ? NEAR_CYCLES : FAR_CYCLES;
}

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
  return (is_dense ? fmin(count, span) : count) *
         ingot_storage_bytes(kernel->operands.items[access->operand].buffer->storage);
}

/* The bytes of each operand that a call touches, and whether they are the same for every row. */
static double measure(const Kernel *kernel, int axis, double share, double *bytes, bool *is_shared) {
  double total = 0;
  for (int i = 0; i < kernel->operands.count; i++) {
    bytes[i] = 0;
    is_shared[i] = true;
  }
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

/* The cycles of the misses of an operand. Those of its first use are counted at the end, by the kind of bytes. */
static double use_operand(Run *run, int step, const Operand *operand, double bytes, bool is_shared, double touched) {
  const Chain *chain = run->chain;
  Presence *presence = &run->presences[chain->latest[operand->buffer->id]];
  bool is_scratch = ingot_is_scratch(chain, operand->buffer);
  double new_bytes = fmax(0, bytes - presence->bytes), distance = run->clock - presence->last_use + touched;
  *(is_scratch ? &run->scratch_bytes : is_shared ? &run->weight_bytes : &run->row_bytes) += new_bytes;
  *presence = (Presence){presence->bytes + new_bytes, run->clock + touched};
  if (is_scratch) run->most_live_bytes = fmax(run->most_live_bytes, run->live_bytes += new_bytes);
  if (is_scratch && operand->buffer->last <= step + 1) run->live_bytes -= presence->bytes;
  return (bytes - new_bytes) * miss_cycles(chain, distance);
}

/* A kernel's last results are waited for, and the fewer its rows, the more that counts. */
static double latency_of(const Kernel *kernel) {
  double cycles = kernel->form == FORM_TILE ? TILE_LATENCY : 0;
  for (const Instruction *it = kernel->instructions; it < kernel->instructions + kernel->instruction_count; it++)
    cycles += it->kind == INSTRUCTION_APPLY ? ingot_ops[it->op].cost : 1;
  return cycles;
}

static void run_kernel(Run *run, int step, int64_t size, double turn_bytes) {
  const Chain *chain = run->chain;
  bool is_shared[MAX_INSTRUCTIONS];
  Kernel kernel = ingot_shorten(chain->architecture, chain->kernels[step], chain->axes[step], chain->rows, size);
  double bytes[MAX_INSTRUCTIONS], cache = (double)chain->architecture->cache_bytes, turns = (double)chain->turns[step];
  double touched = measure(&kernel, chain->axes[step], (double)size / (double)chain->rows, bytes, is_shared);
  double cycles = (kernel.cycles + latency_of(&kernel)) * turns;
  int axis = chain->axes[step];
  int64_t run_length = axis == kernel.vector_axis ? kernel.axes[axis].extent : SHORT_RUN;
  if (size < chain->rows && run_length < SHORT_RUN && touched > 8 * (double)run_length * kernel.operands.count)
    cycles *= 2;
  for (int i = 0; i < kernel.operands.count; i++) {
    const Operand *operand = &kernel.operands.items[i];
    cycles += use_operand(run, step, operand, bytes[i] * (operand->step_stride ? turns : 1), is_shared[i], touched);
    if (!operand->step_stride) cycles += bytes[i] * (turns - 1) * miss_cycles(chain, turn_bytes);
    run->stepped_bytes += operand->step_stride && operand->written ? bytes[i] * turns : 0;
  }
  run->clock += touched;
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
    Kernel kernel = ingot_shorten(chain->architecture, chain->kernels[s], chain->axes[s], chain->rows, size);
    measure(&kernel, chain->axes[s], (double)size / (double)chain->rows, bytes, is_shared);
    for (int i = 0; i < kernel.operands.count; i++) {
      const Operand *operand = &kernel.operands.items[i];
      if (operand->written || !operand->buffer->is_in_one_turn) total += bytes[i];
    }
  }
  return total;
}

/* One block of this many rows. */
static Run run_block(const Chain *chain, Presence *presences, int64_t size) {
  Run run = {chain, .presences = presences};
  for (int t = 0; t < chain->touches.count; t++)
    presences[t] = (Presence){0};
  for (const Link *link = chain->links.items + chain->first; link < chain->links.items + chain->end; link++) {
    if (link->place != LINK_INSIDE) continue;
    double turn_bytes = turn_bytes_of(&run, link, size);
    for (int s = link->first; s < link->end; s++)
      if (chain->routine->steps.items[s].kernel) run_kernel(&run, s, size, turn_bytes);
    run.clock += run.stepped_bytes;
    run.stepped_bytes = 0;
  }
  double distance = run.most_live_bytes + run.weight_bytes + run.row_bytes;
  double outside = miss_cycles(chain, (double)chain->routine->live_bytes + run.weight_bytes);
  double first_uses = run.scratch_bytes * miss_cycles(chain, run.most_live_bytes) + run.row_bytes * outside +
                      run.weight_bytes * outside * (double)size / (double)chain->rows +
                      run.weight_bytes * miss_cycles(chain, distance) * (1 - (double)size / (double)chain->rows);
  run.cycles += first_uses;
  for (int i = 0; i < COUNT_OF(THREADS); i++)
    run.threaded[i] *= run.cycles / (run.cycles - first_uses);
  return run;
}

static double gain_of(const Run *whole, const Run *block, int64_t size) {
  const Chain *chain = whole->chain;
  int64_t blocks = ingot_ceil_div(chain->rows, size), tasks = ingot_min(blocks, MOST_BLOCK_TASKS);
  double total = block->cycles * (double)chain->rows / (double)size * (chain->rows % size ? RAGGED : 1);
  double gain = whole->cycles - total, cache = (double)chain->architecture->cache_bytes;
  if (gain < -MOST_LOSS * whole->cycles) return 0;
  for (int i = 1; i < COUNT_OF(THREADS); i++) {
    double turns = (double)ingot_ceil_div(blocks * ingot_ceil_div(tasks, THREADS[i]), tasks);
    gain += whole->threaded[i] - block->cycles * turns - FORK_CYCLES -
            fmin(block->weight_bytes + block->row_bytes * turns, cache) * MOVE_CYCLES;
  }
  return gain > fmax(LEAST_GAIN, LEAST_SHARE * whole->cycles) ? gain : 0;
}

/* Every buffer that the chain shares with the rest is in use until its last task ends. */
static bool fits_memory(const Chain *chain, int64_t spare_bytes) {
  int start = chain->links.items[chain->first].first;
  for (int t = 0; t < chain->touches.count; t++) {
    const Touch *touch = &chain->touches.items[t];
    const Buffer *buffer =
        chain->routine->steps.items[touch->step].kernel->operands.items[touch->access->operand].buffer;
    if (touch->earlier < 0 && buffer->kind == BUFFER_ARENA && buffer->first >= start &&
        !ingot_is_scratch(chain, buffer))
      spare_bytes -= buffer->bytes;
  }
  return spare_bytes >= 0;
}

Blocking ingot_best_blocking(const Chain *chain, int64_t spare_bytes) {
  Blocking best = {0};
  if (!fits_memory(chain, spare_bytes)) return best;
  Presence *presences = calloc((size_t)chain->touches.count, sizeof *presences);
  if (!presences) ingot_exhaust(chain->context, "blocks");
  Run whole = run_block(chain, presences, chain->rows);
  for (int64_t blocks = 2, last = chain->rows; last > 1 && whole.cycles > 2 * LEAST_GAIN;
       blocks += ingot_max(blocks / 3, 1)) {
    int64_t size = ingot_ceil_div(chain->rows, blocks);
    for (int64_t even = size; 4 * even > 3 * size && even > size - 64 && chain->rows % size; even--)
      if (chain->rows % even == 0) size = even;
    if (size >= last) continue;
    Run block = run_block(chain, presences, last = size);
    double gain = gain_of(&whole, &block, size);
    if (gain > best.gain) best = (Blocking){size, gain};
    if (block.most_live_bytes + block.row_bytes < (double)chain->architecture->cache_bytes / 8 &&
        blocks >= MOST_BLOCK_TASKS)
      break;
  }
  free(presences);
  return best;
}

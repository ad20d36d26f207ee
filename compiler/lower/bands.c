/* Choosing where to take an image in bands, and writing those steps anew. On a microcontroller that is where it lowers
 * the most memory in use, and elsewhere where the image is too large for the cache. */
#include "lower/band.h"

#include <math.h>
#include <stdlib.h>

enum {
  MOST_KINDS = 4,       /* of bands, each with its own code: the first, the middle ones, and one or two at the end */
  LEAST_BYTES = 1 << 14 /* of a buffer that is worth that */
};

/* On a microcontroller: the share of the largest buffer that another must have to count as outsized too, the share of
 * the memory that bands must save, and the share that they may add to their kernels' time. */
static const double OUTSIZED = 0.75, LEAST_SAVING = 0.125, MOST_DELAY = 0.125;

/* Elsewhere: the cycles that a byte costs if it goes to main memory and comes back. */
static const double SPILL_CYCLES = 0.3;

typedef struct {
  BandRun run;
  int first, end; /* steps */
  int64_t size;   /* in rows of the last stage */
  int64_t live_bytes;
  double gain;
} Banding;

typedef struct {
  Context *context;
  const Architecture *architecture;
  Routine *routine;
  int64_t *live_bytes; /* by step */
  bool *is_free;       /* by step: a kernel outside any scan, and in no bands yet */
  Banding **bandings;  /* by their first step */
  int64_t forced_lines;
} Bander;

static int64_t rows_of(const Banding *banding) {
  return banding->run.stages[banding->run.stage_count - 1].rows;
}

static Band band_at(const Banding *banding, int64_t index) {
  return ingot_band(&banding->run,
                    (Interval){index * banding->size, ingot_min((index + 1) * banding->size, rows_of(banding))});
}

static int64_t length_of(Interval interval) {
  return interval.end - interval.first;
}

/* Whether the code of `first` serves a band `distance` further on, with the pointers moving as they do to `second`. */
static bool shares_code(const BandRun *run, const Band *first, const Band *second, const Band *band, int64_t distance) {
  for (int i = 0; i < run->stage_count; i++) {
    const Kernel *kernel = run->stages[i].kernel;
    if (length_of(band->rows[i]) != length_of(first->rows[i])) return false;
    for (int id = 0; length_of(band->rows[i]) && id < kernel->instruction_count; id++) {
      const Access *access = &kernel->instructions[id].access;
      if (!ingot_is_in_memory(&kernel->instructions[id])) continue;
      int64_t start = ingot_band_offset(run, first, i, access),
              step = ingot_band_offset(run, second, i, access) - start;
      if (ingot_band_offset(run, band, i, access) != start + distance * step) return false;
    }
  }
  return true;
}

/* The end of the bands that are of one kind with this one. */
static int64_t end_of_kind(const Banding *banding, int64_t index) {
  int64_t count = ingot_ceil_div(rows_of(banding), banding->size), end = index + 1;
  Band first = band_at(banding, index), second = band_at(banding, ingot_min(end, count - 1));
  for (; end < count; end++) {
    Band band = band_at(banding, end);
    if (!shares_code(&banding->run, &first, &second, &band, end - index)) break;
  }
  return end;
}

static int64_t scratch_bytes(const Banding *banding, int index) {
  int64_t most = 0;
  for (int64_t b = 0; b * banding->size < rows_of(banding); b++)
    most = ingot_max(most, length_of(band_at(banding, b).elements[index]));
  return most * ingot_storage_bytes(banding->run.buffers[index]->storage);
}

/* Of all the bands, or infinite if they are of too many kinds. */
static double cycles_of(const Bander *bander, const Banding *banding) {
  double cycles = 0;
  for (int64_t index = 0, end, kinds = 0; index * banding->size < rows_of(banding); index = end) {
    if (++kinds > MOST_KINDS) return INFINITY;
    Band band = band_at(banding, index);
    end = end_of_kind(banding, index);
    for (int i = 0; i < banding->run.stage_count; i++) {
      const Stage *stage = &banding->run.stages[i];
      int64_t kept = length_of(band.rows[i]);
      if (kept)
        cycles += (double)(end - index) *
                  ingot_shorten(bander->architecture, stage->kernel, stage->axis, stage->rows, kept).cycles;
    }
  }
  return cycles;
}

/* What is in use during a run and does not become scratch. */
static int64_t shared_bytes(const Bander *bander, const Banding *banding) {
  int64_t bytes = 0;
  for (int i = 0; i < bander->routine->buffers.count; i++) {
    const Buffer *buffer = bander->routine->buffers.items[i];
    bool takes_room = buffer->kind == BUFFER_ARENA || (buffer->kind == BUFFER_INPUT && bander->routine->holds_inputs);
    if (takes_room && buffer->first < banding->end && buffer->last > banding->first &&
        ingot_banded_index(&banding->run, buffer) < 0)
      bytes += buffer->bytes;
  }
  return bytes;
}

static int64_t most_live(const Bander *bander, int first, int end) {
  int64_t most = 0;
  for (int s = first; s < end; s++)
    most = ingot_max(most, bander->live_bytes[s]);
  return most;
}

static void assess(const Bander *bander, Banding *banding) {
  const BandRun *run = &banding->run;
  double whole = 0, spilled = 0, scratch = 0, cache = (double)bander->architecture->cache_bytes;
  for (int i = 0; i < run->stage_count; i++)
    whole += run->stages[i].is_inside ? run->stages[i].kernel->cycles : 0;
  for (int i = 0; i < run->buffer_count; i++) {
    spilled += (double)run->buffers[i]->bytes;
    scratch += (double)scratch_bytes(banding, i);
  }
  double delay = cycles_of(bander, banding) - whole;
  if (bander->forced_lines) {
    banding->gain = isfinite(delay) ? run->buffer_count : 0;
  } else if (bander->architecture->is_small) {
    double peak = (double)most_live(bander, 0, bander->routine->steps.count);
    banding->live_bytes = shared_bytes(bander, banding) + (int64_t)scratch;
    double saving = 1 - (double)banding->live_bytes / peak;
    bool is_at_peak = (double)most_live(bander, banding->first, banding->end) == peak;
    banding->gain = is_at_peak && saving >= LEAST_SAVING && delay <= MOST_DELAY * whole ? saving - delay / whole : 0;
  } else {
    banding->gain = scratch <= LARGEST_CACHED * cache / 2 ? spilled * SPILL_CYCLES - delay : 0;
  }
}

/* Rows that no window reads across are left to chains, which can be longer. */
static bool has_overlap(const Banding *banding) {
  Band first = band_at(banding, 0), second = band_at(banding, 1);
  for (int i = 0; i < banding->run.buffer_count; i++)
    if (first.elements[i].end > second.elements[i].first) return true;
  return false;
}

static void consider_run(const Bander *bander, const Buffer *buffer, int end, Banding *best) {
  Banding banding = {.first = buffer->first, .end = end};
  if (!ingot_find_run(bander->routine, banding.first, end, &banding.run) ||
      ingot_banded_index(&banding.run, buffer) < 0)
    return;
  int64_t line = banding.run.line, lines = ingot_ceil_div(rows_of(&banding), line);
  for (int64_t size = ingot_max(ingot_ceil_div(lines, MOST_BANDS), bander->forced_lines); size < lines;
       size += bander->forced_lines ? lines : ingot_max(size / 4, 1)) {
    banding.size = size * line;
    if (!bander->forced_lines && !bander->architecture->is_small && !has_overlap(&banding)) return;
    assess(bander, &banding);
    if (banding.gain > best->gain) *best = banding;
  }
}

static void consider_buffer(const Bander *bander, const Buffer *buffer) {
  Banding best = {0};
  for (int s = buffer->first; s < bander->routine->steps.count && s < buffer->first + LONGEST_RUN; s++) {
    if (!bander->is_free[s]) break;
    if (s + 1 >= buffer->last) consider_run(bander, buffer, s + 1, &best);
  }
  if (best.gain <= 0) return;
  bander->bandings[best.first] = ingot_duplicate(bander->context, &best, 1, sizeof best);
  for (int s = best.first; s < best.end; s++) {
    bander->is_free[s] = false;
    bander->live_bytes[s] = best.live_bytes;
  }
}

/* Each access gets an operand of its own, unless another moves just as it does. */
static Kernel *cut_stage(const Bander *bander, const Banding *banding, int stage, int64_t index, int64_t end) {
  const BandRun *run = &banding->run;
  const Kernel *whole = run->stages[stage].kernel;
  Band band = band_at(banding, index), next = band_at(banding, ingot_min(index + 1, end - 1));
  if (!length_of(band.rows[stage])) return NULL;
  Kernel *kernel = ingot_cut_kernel(bander->context, bander->architecture, whole, run->stages[stage].axis,
                                    run->stages[stage].rows, length_of(band.rows[stage]));
  for (int stores = 1; stores >= 0; stores--)
    for (int id = 0; id < whole->instruction_count; id++) {
      const Instruction *it = &whole->instructions[id];
      if (!ingot_is_in_memory(it) || ingot_is_store(it) != stores) continue;
      Operand operand = whole->operands.items[it->access.operand];
      int64_t offset = ingot_band_offset(run, &band, stage, &it->access);
      operand.block_stride = ingot_band_offset(run, &next, stage, &it->access) - offset;
      operand.offset = offset - index * operand.block_stride;
      if (offset < 0) { /* the rows run backwards, and the pointer is to stay within its buffer */
        operand.offset += it->access.linear.offset;
        kernel->instructions[id].access.linear.offset = 0;
      }
      kernel->instructions[id].access.operand = ingot_add_operand(bander->context, kernel, operand);
    }
  return kernel;
}

static void add_bands(const Bander *bander, const Banding *banding, StepList *steps) {
  Context *context = bander->context;
  const BandRun *run = &banding->run;
  int64_t count = ingot_ceil_div(rows_of(banding), banding->size);
  Blocks *blocks = NEW(context, Blocks, 1);
  *blocks = (Blocks){count, bander->architecture->is_small ? 1 : ingot_min(count, MOST_BLOCK_TASKS), rows_of(banding),
                     banding->size, .are_bands = true};
  for (int i = 0; i < run->stage_count; i++)
    if (!run->stages[i].is_inside) PUSH(context, *steps, bander->routine->steps.items[banding->first + i]);
  for (int64_t index = 0, end; index < count; index = end) {
    end = end_of_kind(banding, index);
    PUSH(
        context, *steps,
        (Step){
            .kind = index ? STEP_OTHER_BLOCKS : STEP_BLOCKS, .blocks = blocks, .first_block = index, .end_block = end});
    for (int i = 0; i < run->stage_count; i++) {
      Kernel *kernel = cut_stage(bander, banding, i, index, end);
      if (kernel) PUSH(context, *steps, (Step){.kind = STEP_KERNEL, .kernel = kernel});
    }
  }
  PUSH(context, *steps, (Step){.kind = STEP_END_BLOCKS, .blocks = blocks});
  for (int i = 0; i < run->buffer_count; i++) {
    run->buffers[i]->bytes = scratch_bytes(banding, i);
    run->buffers[i]->kind = BUFFER_SCRATCH;
  }
}

static void choose_bandings(const Bander *bander) {
  BufferList buffers = ingot_largest_first(bander->context, bander->routine, BUFFER_ARENA);
  for (int i = 0; i < buffers.count; i++) {
    const Architecture *architecture = bander->architecture;
    double least = architecture->is_small ? fmax(LEAST_BYTES, OUTSIZED * (double)buffers.items[0]->bytes)
                                          : LARGEST_CACHED * (double)architecture->cache_bytes;
    if (buffers.items[i]->kind == BUFFER_INPUT) continue;
    if (bander->forced_lines || (double)buffers.items[i]->bytes >= least) consider_buffer(bander, buffers.items[i]);
  }
}

/* INGOT_BANDS overrules the estimate with the lines of a band, or 0 for none. */
void ingot_make_bands(Context *context, const Architecture *architecture, Routine *routine) {
  const char *wanted = getenv("INGOT_BANDS");
  int64_t forced_lines = wanted && *wanted ? strtol(wanted, NULL, 10) : 0;
  if (wanted && *wanted && forced_lines <= 0) return;
  int count = routine->steps.count;
  Bander bander = {context,
                   architecture,
                   routine,
                   ingot_find_lifetimes(context, routine),
                   NEW(context, bool, count),
                   NEW(context, Banding *, count),
                   forced_lines};
  bool in_scan = false;
  for (int s = 0; s < count; s++) {
    if (routine->steps.items[s].loop) in_scan = routine->steps.items[s].kind == STEP_LOOP;
    bander.is_free[s] = routine->steps.items[s].kernel && !in_scan;
  }
  double peak = (double)most_live(&bander, 0, count);
  choose_bandings(&bander);
  if (!forced_lines && architecture->is_small && (double)most_live(&bander, 0, count) > (1 - LEAST_SAVING) * peak)
    return;
  StepList steps = {0};
  for (int s = 0; s < count; s = bander.bandings[s] ? bander.bandings[s]->end : s + 1)
    if (bander.bandings[s])
      add_bands(&bander, bander.bandings[s], &steps);
    else
      PUSH(context, steps, routine->steps.items[s]);
  routine->steps = steps;
}

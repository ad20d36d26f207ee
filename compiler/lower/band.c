/* Which kernels of a run can be taken in bands, and what one band needs of each. */
#include "lower/band.h"

#define FOR_ACCESSES(it, kernel)                                                                                       \
  for (const Instruction *it = (kernel)->instructions; it < (kernel)->instructions + (kernel)->instruction_count;      \
       it++)                                                                                                           \
    if (ingot_is_in_memory(it))

int ingot_banded_index(const BandRun *run, const Buffer *buffer) {
  for (int i = 0; i < run->buffer_count; i++)
    if (run->buffers[i] == buffer) return i;
  return -1;
}

static int index_of(const BandRun *run, const Stage *stage, const Access *access) {
  return ingot_banded_index(run, stage->kernel->operands.items[access->operand].buffer);
}

static Reach span_of(const Stage *stage, const Access *access) {
  return ingot_span(stage->kernel, access, stage->axis, stage->rows);
}

/* The rows are on the axis that strides furthest through scratch: where it is written or, in the last stage, read. */
static void choose_rows(const BandRun *run, Stage *stage, bool is_last) {
  int64_t furthest = 0;
  stage->axis = NO_AXIS;
  stage->rows = 1;
  FOR_ACCESSES(it, stage->kernel) {
    for (int axis = 0; axis < stage->kernel->axis_count; axis++) {
      int64_t rows = ingot_most_rows(stage->kernel, axis);
      if (rows == 1 || ingot_is_store(it) == is_last || index_of(run, stage, &it->access) < 0) continue;
      int64_t stride = ingot_span(stage->kernel, &it->access, axis, rows).stride;
      if (stride <= furthest) continue;
      furthest = stride;
      stage->axis = axis;
      stage->rows = rows;
    }
  }
}

/* Gives up the buffers that this stage cannot have in scratch, and says whether there were any. */
static bool settle(BandRun *run, Stage *stage, bool is_last) {
  int before = run->buffer_count;
  stage->is_inside = true;
  FOR_ACCESSES(it, stage->kernel) {
    stage->is_inside &= is_last || !ingot_is_store(it) || index_of(run, stage, &it->access) >= 0;
  }
  choose_rows(run, stage, is_last);
  FOR_ACCESSES(it, stage->kernel) {
    int index = index_of(run, stage, &it->access);
    int64_t stride = span_of(stage, &it->access).stride;
    bool suits = ingot_is_store(it) ? !is_last && (stride > 0 || stage->axis == NO_AXIS) : stride > 0;
    if (index >= 0 && !(stage->is_inside && suits)) run->buffers[index] = run->buffers[--run->buffer_count];
  }
  return run->buffer_count < before;
}

/* Kernels change places and run again, so none may write what is not new. */
static bool list_stages(const Routine *routine, int first, int end, BandRun *run) {
  for (int s = first; s < end; s++) {
    const Kernel *kernel = run->stages[run->stage_count++].kernel = routine->steps.items[s].kernel;
    for (const Operand *it = kernel->operands.items; it < kernel->operands.items + kernel->operands.count; it++) {
      Buffer *buffer = it->buffer;
      if (it->written && (buffer->kind == BUFFER_VARIABLE || buffer->is_overwritten)) return false;
      if (buffer->kind == BUFFER_ARENA && buffer->first >= first && buffer->last <= end &&
          !buffer->layout.panel_width && ingot_banded_index(run, buffer) < 0 && run->buffer_count < MOST_BANDED)
        run->buffers[run->buffer_count++] = buffer;
    }
  }
  return true;
}

static int64_t rows_in_a_line(const BandRun *run, const Stage *last) {
  FOR_ACCESSES(it, last->kernel) {
    int index = index_of(run, last, &it->access);
    int64_t line = 1;
    for (int axis = 0; index >= 0 && axis < run->buffers[index]->shape.rank; axis++)
      if (run->buffers[index]->shape.extent[axis] > 1) line = ingot_max(line, run->buffers[index]->layout.stride[axis]);
    if (index >= 0) return line / ingot_gcd(line, span_of(last, &it->access).stride);
  }
  return 0;
}

bool ingot_find_run(const Routine *routine, int first, int end, BandRun *run) {
  *run = (BandRun){0};
  if (end - first > LONGEST_RUN || !list_stages(routine, first, end, run)) return false;
  for (bool changed = true; changed;) {
    changed = false;
    for (int i = run->stage_count - 1; i >= 0; i--)
      changed |= settle(run, &run->stages[i], i == run->stage_count - 1);
  }
  run->line = rows_in_a_line(run, &run->stages[run->stage_count - 1]);
  return run->line;
}

static void widen(Interval *interval, Interval more) {
  if (more.first >= more.end) return;
  bool is_empty = interval->first >= interval->end;
  *interval = is_empty ? more : (Interval){ingot_min(interval->first, more.first), ingot_max(interval->end, more.end)};
}

/* Those of a stage's rows in which an access touches any of these elements. */
static Interval rows_within(const Stage *stage, const Access *access, Interval elements) {
  Reach span = span_of(stage, access);
  int64_t behind = elements.first - span.offset - span.high, ahead = elements.end - span.offset - span.low;
  if (ahead <= 0 || elements.first >= elements.end) return (Interval){0};
  if (stage->axis == NO_AXIS) return (Interval){0, behind <= 0};
  return (Interval){ingot_ceil_div(ingot_max(behind, 0), span.stride),
                    ingot_min(ingot_ceil_div(ahead, span.stride), stage->rows)};
}

Band ingot_band(const BandRun *run, Interval rows) {
  Band band = {0};
  Interval needed[MOST_BANDED] = {0};
  band.rows[run->stage_count - 1] = rows;
  for (int i = run->stage_count - 1; i >= 0; i--) {
    const Stage *stage = &run->stages[i];
    Interval *own = &band.rows[i];
    FOR_ACCESSES(it, stage->kernel) {
      int index = index_of(run, stage, &it->access);
      if (index >= 0 && ingot_is_store(it)) widen(own, rows_within(stage, &it->access, needed[index]));
    }
    FOR_ACCESSES(it, stage->kernel) {
      int index = index_of(run, stage, &it->access);
      if (index < 0 || own->first == own->end) continue;
      Reach span = span_of(stage, &it->access);
      int64_t start = span.offset + own->first * span.stride, pointer = start - it->access.linear.offset;
      Interval touched = {start + span.low, span.offset + (own->end - 1) * span.stride + span.high + 1};
      if (!ingot_is_store(it)) widen(&needed[index], touched);
      widen(&band.elements[index], (Interval){ingot_min(touched.first, pointer), touched.end});
    }
  }
  return band;
}

int64_t ingot_band_offset(const BandRun *run, const Band *band, int stage, const Access *access) {
  const Stage *it = &run->stages[stage];
  int index = index_of(run, it, access);
  return it->kernel->operands.items[access->operand].offset + band->rows[stage].first * span_of(it, access).stride -
         (index < 0 ? 0 : band->elements[index].first);
}

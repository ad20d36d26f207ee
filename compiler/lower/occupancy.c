/* A binary tree over the steps. Each node has the bytes that are taken at all of its steps, and those that are taken at
 * any, as sorted runs. Neighbouring runs merge, so a search does not slow down with the number of buffers. */
#include "lower/occupancy.h"

#include <string.h>

typedef struct {
  int64_t start, end;
} Run;

typedef LIST(Run) Runs;

struct Occupancy {
  Context *context;
  int steps;
  struct {
    Runs always, ever;
  } * nodes;
};

Occupancy *ingot_occupancy_new(Context *context, int steps) {
  Occupancy *occupancy = NEW(context, Occupancy, 1);
  *occupancy = (Occupancy){context, steps, ingot_allocate(context, 4 * (size_t)steps, sizeof *occupancy->nodes)};
  return occupancy;
}

static int first_to_end_after(const Runs *runs, int64_t offset) {
  int low = 0;
  for (int high = runs->count; low < high;) {
    int middle = (low + high) / 2;
    if (runs->items[middle].end > offset)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

static void add_run(Context *context, Runs *runs, Run run) {
  int first = first_to_end_after(runs, run.start - 1), end = first, count = runs->count;
  for (; end < count && runs->items[end].start <= run.end; end++)
    run = (Run){ingot_min(run.start, runs->items[end].start), ingot_max(run.end, runs->items[end].end)};
  if (end == first) PUSH(context, *runs, run);
  memmove(runs->items + first + 1, runs->items + end, (size_t)(count - end) * sizeof run);
  runs->items[first] = run;
  runs->count = count + first + 1 - end;
}

/* A search, or a taking, over the steps from `first` to before `end`. */
typedef struct {
  Occupancy *occupancy;
  int first, end;
  Run run;
  bool takes, has_moved;
} Visit;

static void move_past(Visit *visit, const Runs *runs) {
  for (int i = first_to_end_after(runs, visit->run.start); i < runs->count && runs->items[i].start < visit->run.end;
       i++) {
    visit->run = (Run){runs->items[i].end, runs->items[i].end + visit->run.end - visit->run.start};
    visit->has_moved = true;
  }
}

static void descend(Visit *visit, int node, int first, int end) {
  if (end <= visit->first || visit->end <= first) return;
  Runs *always = &visit->occupancy->nodes[node].always, *ever = &visit->occupancy->nodes[node].ever;
  bool is_covered = visit->first <= first && end <= visit->end;
  if (!visit->takes) move_past(visit, is_covered ? ever : always);
  if (visit->takes) add_run(visit->occupancy->context, ever, visit->run);
  if (visit->takes && is_covered) add_run(visit->occupancy->context, always, visit->run);
  if (is_covered) return;
  descend(visit, 2 * node, first, (first + end) / 2);
  descend(visit, 2 * node + 1, (first + end) / 2, end);
}

int64_t ingot_occupy(Occupancy *occupancy, int first, int end, int64_t bytes) {
  Visit visit = {occupancy, first, end, {0, bytes}, false, true};
  while (!visit.takes) {
    visit.takes = !visit.has_moved;
    visit.has_moved = false;
    descend(&visit, 1, 0, occupancy->steps);
  }
  return visit.run.start;
}

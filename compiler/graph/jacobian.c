/* Jacobians, row by row. A component is an element of one row of the result.
 *
 * One reverse sweep starts from a seed, a leaf that stands for the result's gradient. What that sweep made is then
 * batched over the rows of an identity matrix, one for each component. Many components are taken in groups, which
 * share their memory. */
#include "graph/batch.h"
#include "graph/node.h"
#include "graph/rows.h"

enum {
  GROUP_ELEMENTS = 1 << 18, /* of a group's largest tensor, unless the group would be smaller than LEAST_GROUP */
  LEAST_GROUP = 8,          /* components, to keep the products efficient */
  MOST_COPIES = 16          /* of a sweep whose groups cannot be the steps of a loop */
};

typedef struct {
  Graph *graph;
  Node *seed;
  NodeList gradients; /* from the seed, of the tensors that have one */
  int64_t components, group_size, groups;
  bool looped; /* the groups are the steps of a loop */
} Jacobian;

/* Summing over the rows, as one sweep does, is right only if no row's gradient comes from another row's seed. */
static void check_rows(const Jacobian *jacobian, Node *gradient) {
  const Node *mixer = ingot_row_mixer(jacobian->graph, jacobian->seed, gradient);
  if (!mixer) return;
  const Origin *origin = mixer->origin;
  Context *context = jacobian->graph->context;
  ingot_fail(context, "a row of the output may depend only on its own row of the input, but rows are mixed at %s:%d%s",
             origin->file, origin->line,
             *origin->layer ? ingot_format(context, ", in %s (%s)", origin->path, origin->layer) : "");
}

static void choose_groups(Jacobian *jacobian) {
  NodeList nodes = ingot_reachable(jacobian->graph, jacobian->gradients.items, jacobian->gradients.count);
  int first = jacobian->seed->id;
  bool *seeded = NEW(jacobian->graph->context, bool, jacobian->graph->nodes.count - first), has_loop = false;
  int64_t largest = ingot_size(jacobian->seed);
  seeded[0] = true;
  for (int n = 0; n < nodes.count; n++) {
    const Node *node = nodes.items[n];
    if (node->id <= first) continue;
    for (int i = 0; i < node->input_count; i++)
      seeded[node->id - first] |= node->inputs[i]->id >= first && seeded[node->inputs[i]->id - first];
    if (seeded[node->id - first] && ingot_kind(node) != KIND_VIEW) largest = ingot_max(largest, ingot_size(node));
    has_loop |= node->loop != NULL;
  }
  int64_t size = ingot_max(GROUP_ELEMENTS / largest, LEAST_GROUP);
  size = ingot_max(ingot_min(size, INT32_MAX / largest), 1); /* the limit on any tensor */
  jacobian->groups = ingot_ceil_div(jacobian->components, size);
  if (has_loop) jacobian->groups = ingot_min(jacobian->groups, MOST_COPIES); /* loops do not nest */
  jacobian->group_size = ingot_ceil_div(jacobian->components, jacobian->groups);
  jacobian->groups = ingot_ceil_div(jacobian->components, jacobian->group_size);
  jacobian->looped = !has_loop && jacobian->groups > 1;
}

/* The gradients of some components, each as [components, rows, ...]. A component past the last has a seed of zeros. */
static Node **sweep_group(const Jacobian *jacobian, Node *components) {
  Graph *graph = jacobian->graph;
  Node *wanted = ingot_reshape(graph, components, (Shape){2, {jacobian->group_size, 1}});
  Node *identity = ingot_binary(graph, OP_EQUAL, wanted, ingot_iota(graph, jacobian->components));
  Shape shape = ingot_shape_insert(graph, jacobian->seed->shape, 0, jacobian->group_size), one_row = shape;
  one_row.extent[1] = 1;
  Node *seeds = ingot_broadcast(graph, ingot_reshape(graph, ingot_cast(graph, identity, TYPE_FLOAT), one_row), shape);
  Node **results = NEW(graph->context, Node *, jacobian->gradients.count);
  ingot_batch(graph, jacobian->seed, seeds, jacobian->gradients.items, jacobian->gradients.count, results);
  return results;
}

static Node **sweep_in_loop(const Jacobian *jacobian, Node *components) {
  Graph *graph = jacobian->graph;
  Loop *loop = ingot_loop(graph, jacobian->groups, false);
  Node *groups = ingot_reshape(graph, components, (Shape){2, {jacobian->groups, jacobian->group_size}});
  Node **results = sweep_group(jacobian, ingot_item(graph, loop, groups));
  Node *scan = ingot_scan(graph, loop, NULL, NULL, 0);
  for (int i = 0; i < jacobian->gradients.count; i++) {
    Shape shape = results[i]->shape;
    shape.extent[0] *= jacobian->groups;
    results[i] = ingot_reshape(graph, ingot_stack(graph, scan, results[i]), shape);
  }
  return results;
}

static Node **sweep_in_copies(const Jacobian *jacobian, Node *components) {
  Graph *graph = jacobian->graph;
  int64_t size = jacobian->group_size;
  Node **groups[MOST_COPIES], *pieces[MOST_COPIES], **results = NEW(graph->context, Node *, jacobian->gradients.count);
  for (int group = 0; group < jacobian->groups; group++)
    groups[group] = sweep_group(jacobian, ingot_slice(graph, components, 0, group * size, size, 1));
  for (int i = 0; i < jacobian->gradients.count; i++) {
    for (int group = 0; group < jacobian->groups; group++)
      pieces[group] = groups[group][i];
    results[i] = ingot_concat(graph, pieces, (int)jacobian->groups, 0);
  }
  return results;
}

void ingot_jacobians(Graph *graph, Node *result, Node *const *tensors, int count, Node **jacobians) {
  for (int i = 0; i < count; i++)
    if (!result->shape.rank || !tensors[i]->shape.rank || result->shape.extent[0] != tensors[i]->shape.extent[0])
      ingot_fail(graph->context, "the output and the input must have the same rows as their first axis, not %s and %s",
                 ingot_shape_of(graph, result), ingot_shape_of(graph, tensors[i]));
  Jacobian jacobian = {.graph = graph, .seed = ingot_input(graph, "seed", TYPE_FLOAT, result->shape)};
  ingot_gradients(graph, result, jacobian.seed, tensors, count, jacobians);
  for (int i = 0; i < count; i++) {
    if (!jacobians[i]) continue;
    check_rows(&jacobian, jacobians[i]);
    PUSH(graph->context, jacobian.gradients, jacobians[i]);
  }
  if (!jacobian.gradients.count) return;

  jacobian.components = ingot_axis_stride(&result->shape, 0);
  choose_groups(&jacobian);
  Node *components = ingot_iota(graph, jacobian.groups * jacobian.group_size);
  Node **found = (jacobian.looped ? sweep_in_loop : sweep_in_copies)(&jacobian, components);
  for (int i = 0; i < count; i++)
    if (jacobians[i])
      jacobians[i] = ingot_move_axis(graph, ingot_slice(graph, *found++, 0, 0, jacobian.components, 1), 0, 1);
}

/* Finds a model's layers, and quantizes them or measures what that would do. */
#include "graph/quantize_layers.h"

#include "base/map.h"
#include "graph/node.h"
#include "graph/quantize.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct {
  const char *name;
  Node *product, *input; /* the second is what its factor is a view of */
  const Node *mean;      /* if set, the layer is this sum, which makes the product's factor, and `input` is its own */
  int side;              /* of the weights */
  const LayerScale *scale;
} Layer;

typedef LIST(Layer) Layers;

static Node *below_views(Node *x) {
  while (ingot_kind(x) == KIND_VIEW || x->op == OP_ALIAS || (x->op == OP_PAD && x->attributes.number == 0))
    x = x->inputs[0];
  return x;
}

/* The sum in a mean, such as a pooling's; NULL if the tensor is not one. */
static const Node *sum_of_mean(Node *x) {
  while ((x->op == OP_MUL || x->op == OP_DIV) && x->inputs[1]->is_fixed)
    x = below_views(x->inputs[0]);
  return x->op == OP_SUM ? x : NULL;
}

/* Of the layers of one kind that one module makes. */
typedef struct {
  int count, named;
  bool has_scale; /* any of them */
} Family;

static Family *family_of(Context *context, Map *families, const char *name) {
  Family **family = (Family **)ingot_map_at(context, families, name);
  return *family ? *family : (*family = NEW(context, Family, 1));
}

/* Several in one module are told apart by their order, as "net#1/2". With the count in the name, a module that makes
 * more or fewer than it did, perhaps only in training, cannot hand its scales to the wrong ones. */
static void name_layers(Context *context, Layers layers, LayerScales scales) {
  Map families = {0}, by_name = {0};
  for (int i = 0; i < scales.count; i++)
    *ingot_map_at(context, &by_name, scales.items[i].name) = &scales.items[i];
  for (int i = 0; i < layers.count; i++)
    family_of(context, &families, layers.items[i].name)->count++;
  for (Layer *layer = layers.items; layers.count && layer < layers.items + layers.count; layer++) {
    Family *family = family_of(context, &families, layer->name);
    if (family->count > 1) layer->name = ingot_format(context, "%s#%d/%d", layer->name, ++family->named, family->count);
    const LayerScale *scale = *ingot_map_at(context, &by_name, layer->name);
    family->has_scale |= scale != NULL;
    layer->scale = layer->product->loop ? NULL : scale;
  }
  for (int i = 0; i < scales.count; i++) {
    const char *name = scales.items[i].name, *mark = strrchr(name, '#');
    const Family *family = family_of(context, &families, name);
    if (!family->count && mark)
      family = family_of(context, &families, ingot_format(context, "%.*s", (int)(mark - name), name));
    if (family->count && !family->has_scale)
      ingot_fail(context,
                 "the weights have a scale for the layer %s, but its module now makes %d: one that does not always "
                 "run needs a module of its own",
                 name, family->count);
  }
}

/* By id: whether a node depends on the model's inputs. */
static const bool *find_varying(Graph *graph, NodeList nodes) {
  bool *varies = NEW(graph->context, bool, graph->nodes.count);
  for (int n = 0; n < nodes.count; n++) {
    const Node *node = nodes.items[n];
    varies[node->id] = node->op == OP_INPUT || node->op == OP_CARRY;
    for (int i = 0; i < node->input_count; i++)
      varies[node->id] |= varies[node->inputs[i]->id];
  }
  return varies;
}

static Layers find_layers(Graph *graph, NodeList nodes, LayerScales scales) {
  Context *context = graph->context;
  const bool *varies = find_varying(graph, nodes);
  Layers layers = {0};
  for (int n = 0; n < nodes.count; n++) {
    Node *node = nodes.items[n];
    if (node->op != OP_CONTRACT || node->type != TYPE_FLOAT || node->origin->gradient ||
        varies[node->inputs[0]->id] == varies[node->inputs[1]->id])
      continue;
    int side = varies[node->inputs[0]->id];
    Node *input = below_views(node->inputs[!side]);
    const Node *sum = node->loop ? NULL : sum_of_mean(input);
    if (sum)
      PUSH(context, layers,
           (Layer){ingot_format(context, "%s (mean)", sum->origin->path), node, below_views(sum->inputs[0]), sum, side,
                   NULL});
    PUSH(context, layers, (Layer){node->origin->path, node, input, NULL, side, NULL});
  }
  name_layers(context, layers, scales);
  return layers;
}

static Node *there_and_back(Graph *graph, Node *x, Node *scale, int zero_point) {
  Node *zero = ingot_constant(graph, TYPE_INT, (Shape){0}, zero_point);
  return ingot_dequantize(graph, ingot_quantize(graph, x, scale, zero, INGOT_I8, ROUND_EVEN), scale, zero);
}

static Node *quantized_input(Graph *graph, Node *x, const LayerScale *how) {
  return there_and_back(graph, x, ingot_constant(graph, TYPE_FLOAT, (Shape){0}, how->scale), how->zero_point);
}

/* The largest weight of each output becomes 127. */
static Node *quantized_weights(Graph *graph, Evaluator *evaluator, Node *weights, unsigned summed) {
  Node *sizes = ingot_unary(graph, OP_ABS, ingot_detach(graph, weights));
  Node *largest = ingot_reduce(graph, OP_MAX, sizes, summed);
  if (sizes->is_fixed && largest->op == OP_MAX)
    largest = ingot_known_node(graph, evaluator->context,
                               ingot_known_reduce(evaluator->context, largest, ingot_known(evaluator, sizes)),
                               TYPE_FLOAT, INGOT_F32, largest->shape);
  Node *scale = ingot_binary(graph, OP_DIV, largest, ingot_full_like(graph, largest, INT8_MAX));
  Node *is_empty = ingot_binary(graph, OP_LESS, scale, ingot_full_like(graph, scale, FLT_MIN));
  /* Any scale suits zeros, but their output's bias is counted in it. */
  return there_and_back(graph, weights, ingot_select(graph, is_empty, ingot_full_like(graph, scale, 0x1p-10), scale),
                        0);
}

static Node *quantized_product(Graph *graph, Evaluator *evaluator, const Layer *layer, Node **factors) {
  factors[layer->side] =
      quantized_weights(graph, evaluator, factors[layer->side], ingot_summed_axes(layer->product, layer->side));
  return ingot_remake(graph, layer->product, factors);
}

static double span_of(const LayerScale *scale) {
  return scale ? scale->scale : 0;
}

/* The same views of another tensor. */
static Node *with_base(Graph *graph, Node *view, const Node *base, Node *other) {
  NodeList views = {0};
  for (; view != base; view = view->inputs[0])
    PUSH(graph->context, views, view);
  for (int i = views.count - 1; i >= 0; i--)
    other = ingot_remake(graph, views.items[i], &other);
  return other;
}

/* Whether every element of a node carries the rounding of an earlier layer, so that one more does it no new harm. */
static bool inherits_rounding(const Node *node, const bool *varies, const bool *is_rounded) {
  bool has_exact_padding = node->op == OP_PAD && node->attributes.number != 0 && isfinite(node->attributes.number);
  bool any = false, all = node->type == TYPE_FLOAT && !has_exact_padding;
  for (int i = 0; i < node->input_count; i++) {
    int id = node->inputs[i]->id;
    any |= is_rounded[id];
    all &= is_rounded[id] || node->inputs[i]->type != TYPE_FLOAT || (!varies[id] && node->op != OP_CONCAT);
  }
  return any && all;
}

NodeList ingot_quantize_layers(Graph *graph, NodeList results, LayerScales scales) {
  Context *context = graph->context;
  NodeList nodes = ingot_reachable(graph, results.items, results.count), inputs = {0}, changed = {0};
  Layers layers = find_layers(graph, nodes, scales);
  const Layer **as_reader = NEW(context, const Layer *, graph->nodes.count);
  const LayerScale **as_input = NEW(context, const LayerScale *, graph->nodes.count);
  Node **replacement = NEW(context, Node *, graph->nodes.count), **rounded = NEW(context, Node *, graph->nodes.count);
  const bool *varies = find_varying(graph, nodes);
  bool *is_rounded = NEW(context, bool, graph->nodes.count);
  for (const Layer *layer = layers.items; layers.count && layer < layers.items + layers.count; layer++) {
    if (layer->scale) as_reader[(layer->mean ? layer->mean : layer->product)->id] = layer;
    if (span_of(layer->scale) > span_of(as_input[layer->input->id])) as_input[layer->input->id] = layer->scale;
  }
  Evaluator evaluator = {.context = context};
  const Origin *origin = graph->origin;
  graph->rewriting = true;
  for (int n = 0; n < nodes.count; n++) {
    Node *node = nodes.items[n], **result = &replacement[node->id];
    const Layer *layer = as_reader[node->id];
    if (layer && layer->mean && !is_rounded[layer->input->id]) layer = NULL; /* the mean may have other readers */
    inputs.count = 0;
    for (int i = 0; i < node->input_count; i++)
      PUSH(context, inputs, replacement[node->inputs[i]->id]);
    graph->origin = node->origin;
    if (inputs.count && layer && !is_rounded[layer->input->id])
      inputs.items[!layer->side] =
          with_base(graph, node->inputs[!layer->side], layer->input, rounded[layer->input->id]);
    *result = !inputs.count           ? node
              : layer && !layer->mean ? quantized_product(graph, &evaluator, layer, inputs.items)
                                      : ingot_remake(graph, node, inputs.items);
    is_rounded[node->id] = layer || inherits_rounding(node, varies, is_rounded);
    if (!as_input[node->id]) continue;
    rounded[node->id] = quantized_input(graph, *result, as_input[node->id]);
    if (is_rounded[node->id]) *result = rounded[node->id];
  }
  graph->rewriting = false;
  graph->origin = origin;
  for (int i = 0; i < results.count; i++)
    PUSH(context, changed, replacement[results.items[i]->id]);
  return changed;
}

static Node *over_all(Graph *graph, Op op, Node *x) {
  return ingot_reduce(graph, op, ingot_reshape(graph, x, (Shape){1, {ingot_size(x)}}), 1);
}

static Node *make_probe(Graph *graph, Node *x, Obstacle obstacle, Node *signal, Node *noise) {
  Node *zero = ingot_constant(graph, TYPE_FLOAT, (Shape){1, {1}}, 0);
  Node *elements[PROBE_SIZE] = {
      [PROBE_LEAST] = x ? ingot_unary(graph, OP_NEG, over_all(graph, OP_MAX, ingot_unary(graph, OP_NEG, x))) : zero,
      [PROBE_MOST] = x ? over_all(graph, OP_MAX, x) : zero,
      [PROBE_OBSTACLE] = ingot_full_like(graph, zero, obstacle),
      [PROBE_SIGNAL] = signal ? over_all(graph, OP_SUM, ingot_binary(graph, OP_MUL, signal, signal)) : zero,
      [PROBE_NOISE] = noise ? over_all(graph, OP_SUM, ingot_binary(graph, OP_MUL, noise, noise)) : zero};
  return ingot_concat(graph, elements, PROBE_SIZE, 0);
}

Node *ingot_probe_range(Graph *graph, Node *x) {
  return make_probe(graph, x, OBSTACLE_NONE, NULL, NULL);
}

/* Whether they have parameters, and whether they would be constants if those were. */
static bool inspect_weights(Graph *graph, Node *weights, Obstacle *obstacle) {
  NodeList nodes = ingot_reachable(graph, &weights, 1);
  bool has_parameters = false;
  for (int n = 0; n < nodes.count; n++) {
    const Node *node = nodes.items[n];
    has_parameters |= node->op == OP_VARIABLE;
    if (ingot_kind(node) == KIND_REDUCE || ingot_kind(node) == KIND_OTHER) *obstacle = OBSTACLE_COMPUTED;
  }
  return has_parameters;
}

Probes ingot_probe_layers(Graph *graph, NodeList results, LayerScales scales) {
  Layers layers = find_layers(graph, ingot_reachable(graph, results.items, results.count), scales);
  Evaluator evaluator = {.context = graph->context};
  Probes probes = {0};
  for (const Layer *layer = layers.items; layers.count && layer < layers.items + layers.count; layer++) {
    Node *product = layer->product, *factors[] = {product->inputs[0], product->inputs[1]}, *noise = NULL;
    Obstacle obstacle = OBSTACLE_NONE;
    if (!inspect_weights(graph, factors[layer->side], &obstacle)) continue;
    if (product->loop) obstacle = OBSTACLE_SCAN;
    if (!obstacle && layer->scale && layer->mean) {
      product = layer->input;
      noise = ingot_binary(graph, OP_SUB, quantized_input(graph, product, layer->scale), product);
    } else if (!obstacle && layer->scale) {
      factors[!layer->side] =
          with_base(graph, factors[!layer->side], layer->input, quantized_input(graph, layer->input, layer->scale));
      noise = ingot_binary(graph, OP_SUB, quantized_product(graph, &evaluator, layer, factors), product);
    }
    PUSH(graph->context, probes,
         (Probe){layer->name,
                 make_probe(graph, obstacle ? NULL : layer->input, obstacle, noise ? product : NULL, noise)});
  }
  return probes;
}

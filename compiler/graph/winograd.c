/* Winograd's algorithm for 3x3 convolutions of stride 1. A tile of the result is A' ((G w G') * (B' x B)) A, where *
 * multiplies element by element. Summed over channels, that is one matrix product for each element of a transformed
 * tile: 36 products for 4x4 results in place of 144, or 16 for 2x2 in place of 36. The gradient of the weights is
 * G' ((A y A') * (B' x B)) G, summed over tiles. */
#include "graph/node.h"
#include "graph/rewrite.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The larger algorithm evaluates at 0, infinity and these points with both signs. They have less than half the error of
 * the usual 1 and 2, and all of A and B is exact in a float. */
#define P 0.625
#define Q 1.5
#define BY_P (1 / (2 * P * P * (P * P - Q * Q)))
#define BY_Q (1 / (2 * Q * Q * (Q * Q - P * P)))

/* clang-format off */
static const double INPUT_4[] = {
    P * P * Q * Q, 0,             -P * P - Q * Q, 0,              1, 0,
    0,             -P * Q * Q,    -Q * Q,         P,              1, 0,
    0,             P * Q * Q,     -Q * Q,         -P,             1, 0,
    0,             -Q * P * P,    -P * P,         Q,              1, 0,
    0,             Q * P * P,     -P * P,         -Q,             1, 0,
    0,             P * P * Q * Q, 0,              -P * P - Q * Q, 0, 1};
static const double WEIGHT_4[] = {
    1 / (P * P * Q * Q), 0,         0,
    BY_P,                BY_P * P,  BY_P * P * P,
    BY_P,                -BY_P * P, BY_P * P * P,
    BY_Q,                BY_Q * Q,  BY_Q * Q * Q,
    BY_Q,                -BY_Q * Q, BY_Q * Q * Q,
    0,                   0,         1};
static const double OUTPUT_4[] = {
    1, 0,  0,     0,
    1, P,  P * P, P * P * P,
    1, -P, P * P, -P * P * P,
    1, Q,  Q * Q, Q * Q * Q,
    1, -Q, Q * Q, -Q * Q * Q,
    0, 0,  0,     1};
static const double INPUT_2[] = {
    1, 0,  -1, 0,
    0, 1,  1,  0,
    0, -1, 1,  0,
    0, -1, 0,  1};
static const double WEIGHT_2[] = {
    1,   0,    0,
    0.5, 0.5,  0.5,
    0.5, -0.5, 0.5,
    0,   0,    1};
static const double OUTPUT_2[] = {
    1, 0,
    1, 1,
    1, -1,
    0, 1};
/* clang-format on */

typedef struct {
  TileBasis input, weight, output; /* B', G and A */
} Algorithm;

static const Algorithm ALGORITHMS[] = {
    {{4, 4, 2, INPUT_2}, {4, 3, 3, WEIGHT_2}, {4, 2, 2, OUTPUT_2}},
    {{6, 6, 4, INPUT_4}, {6, 3, 3, WEIGHT_4}, {6, 4, 4, OUTPUT_4}},
};

/* Estimates, in cycles, for a vector of a plane: of its arithmetic, natively and under the JIT, of writing and reading
 * each lane, and of fetching it from beyond the cache. */
static const double PLANE_CYCLES = 2, HOSTED_PLANE_CYCLES = 8, LANE_CYCLES = 0.2, FAR_CYCLES = 8;

/* An image's planes cost more than the weights': the layers next to it no longer fuse with the products. */
static const double IMAGE_PASSES = 1.5;

enum { MOST_BLOCKS = 32, PLANES_TO_A_SUM = 4 };

/* The share of the direct form's estimate that is worth the larger error and the memory. */
static const double WORTHWHILE = 0.75;

/* The axes of a convolution. The image has the first four. */
enum { BATCH, HEIGHT, WIDTH, IN, OUT, TAP_ROW, TAP_COLUMN, ROLES };

/* A contraction of an image's windows with weights, or with the gradient of a result to give that of the weights. */
typedef struct {
  Node *contraction, *image, *other;
  bool gives_weights;
  Letters letters; /* the image's, the other factor's and the result's */
  char letter[ROLES];
  int64_t extent[ROLES]; /* the height and the width are the result's */
} Convolution;

static bool is_window_of_three(const Node *node) {
  return node->op == OP_WINDOW && node->shape.extent[node->shape.rank - 1] == 3 && node->attributes.step == 1 &&
         node->attributes.dilation == 1;
}

static bool has_role(const Convolution *convolution, int tensor, int role) {
  return convolution->letter[role] && strchr(convolution->letters.axes[tensor], convolution->letter[role]);
}

/* Whether a tensor has these axes and no others. The batch may be absent from all. */
static bool has_roles(const Convolution *convolution, int tensor, const int *roles) {
  size_t found = 0;
  for (int i = 0; i < 4; i++) {
    if (has_role(convolution, tensor, roles[i]))
      found++;
    else if (roles[i] != BATCH || convolution->letter[BATCH])
      return false;
  }
  return found == strlen(convolution->letters.axes[tensor]);
}

static const int IMAGE_ROLES[] = {BATCH, HEIGHT, WIDTH, IN}, RESULT_ROLES[] = {BATCH, HEIGHT, WIDTH, OUT},
                 WEIGHT_ROLES[] = {TAP_ROW, TAP_COLUMN, IN, OUT};

static bool match(Node *node, int side, Convolution *convolution) {
  Node *outer = node->inputs[side], *inner = is_window_of_three(outer) ? outer->inputs[0] : NULL;
  if (!inner || !is_window_of_three(inner)) return false;
  int rank = inner->inputs[0]->shape.rank, first = inner->attributes.axis, second = outer->attributes.axis;
  if (rank < 3 || rank > 4 || first == second || second == rank) return false;
  Letters letters = ingot_letters(node);
  *convolution = (Convolution){node, inner->inputs[0], node->inputs[!side], .letters = letters};
  memcpy(convolution->letters.axes[0], letters.axes[side], sizeof letters.axes[0]);
  memcpy(convolution->letters.axes[1], letters.axes[!side], sizeof letters.axes[0]);
  char *axes = convolution->letters.axes[0], *letter = convolution->letter;
  bool swapped = first > second;
  letter[HEIGHT + swapped] = axes[first];
  letter[WIDTH - swapped] = axes[second];
  letter[TAP_ROW + swapped] = axes[rank];
  letter[TAP_COLUMN - swapped] = axes[rank + 1];
  convolution->gives_weights = has_role(convolution, 2, TAP_ROW);
  const char *weight_axes = convolution->letters.axes[convolution->gives_weights ? 2 : 1];
  for (int i = 0; i < rank; i++) {
    int role = strchr(weight_axes, axes[i]) ? IN : BATCH;
    if (i == first || i == second) continue;
    if (letter[role]) return false;
    letter[role] = axes[i];
  }
  for (const char *axis = weight_axes; *axis; axis++)
    if (!strchr(axes, *axis)) letter[OUT] = *axis;
  axes[rank] = 0;

  int64_t extents[MAX_LABELS];
  ingot_label_extents(node, extents);
  for (int role = 0; role < ROLES; role++)
    convolution->extent[role] = letter[role] ? extents[letter[role] - 'a'] : 1;
  return has_roles(convolution, convolution->gives_weights ? 2 : 1, WEIGHT_ROLES) &&
         has_roles(convolution, convolution->gives_weights ? 1 : 2, RESULT_ROLES);
}

/* A factor with four axes, in the order of these roles. */
static Node *arranged(Graph *graph, const Convolution *convolution, int tensor, const int *roles) {
  Node *x = tensor ? convolution->other : convolution->image;
  const char *axes = convolution->letters.axes[tensor];
  int order[4], count = 0;
  for (int i = 0; i < 4; i++)
    if (convolution->letter[roles[i]]) order[count++] = (int)(strchr(axes, convolution->letter[roles[i]]) - axes);
  x = ingot_permute(graph, x, order, count);
  return count == 4 ? x : ingot_reshape(graph, x, ingot_shape_insert(graph, x->shape, 0, 1));
}

/* The reverse, for the result. */
static Node *as_result(Graph *graph, const Convolution *convolution, Node *x, const int *roles) {
  int order[4], absent = !convolution->letter[roles[0]];
  if (absent) x = ingot_reshape(graph, x, ingot_shape_remove(x->shape, 0));
  for (int i = absent; i < 4; i++)
    order[convolution->letter[roles[i]] - 'a'] = i - absent;
  return ingot_permute(graph, x, order, x->shape.rank);
}

/* Zeros after the end of an axis. They join a padding that is there already, so that the image is written once. */
static Node *extended(Graph *graph, Node *x, int axis, int64_t amount) {
  if (!amount) return x;
  if (x->op != OP_PAD || x->attributes.number != 0) return ingot_pad(graph, x, axis, 0, amount, 1, 0);
  Shape shape = x->shape;
  shape.extent[axis] += amount;
  Node *input = x->attributes.axis == axis ? x->inputs[0] : extended(graph, x->inputs[0], axis, amount);
  return ingot_node(graph, OP_PAD, x->type, shape, &input, 1, &x->attributes);
}

static Node *in_whole_tiles(Graph *graph, const Convolution *convolution, int tensor, int tile) {
  Node *x = tensor ? convolution->other : convolution->image;
  const char *axes = convolution->letters.axes[tensor];
  for (int role = HEIGHT; role <= WIDTH; role++)
    x = extended(graph, x, (int)(strchr(axes, convolution->letter[role]) - axes),
                 ingot_round_up(convolution->extent[role], tile) - convolution->extent[role]);
  return x;
}

static Node *to_planes(Graph *graph, Node *image, const TileBasis *basis) {
  Shape shape = image->shape;
  for (int axis = HEIGHT; axis <= WIDTH; axis++)
    shape.extent[axis] = (shape.extent[axis] - basis->size) / basis->step + 1;
  for (int i = 0; i < 2; i++)
    shape = ingot_shape_insert(graph, shape, 0, basis->planes);
  return ingot_node(graph, OP_TO_PLANES, TYPE_FLOAT, shape, &image, 1, &(Attributes){.data = basis});
}

static Node *from_planes(Graph *graph, Node *planes, const TileBasis *basis) {
  Shape shape = ingot_shape_remove(ingot_shape_remove(planes->shape, 0), 0);
  for (int axis = HEIGHT; axis <= WIDTH; axis++)
    shape.extent[axis] *= basis->size;
  return ingot_node(graph, OP_FROM_PLANES, TYPE_FLOAT, shape, &planes, 1, &(Attributes){.data = basis});
}

static int64_t count_tiles(const Convolution *convolution, const Algorithm *algorithm) {
  const int64_t *extent = convolution->extent;
  int tile = algorithm->output.size;
  return extent[BATCH] * ingot_ceil_div(extent[HEIGHT], tile) * ingot_ceil_div(extent[WIDTH], tile);
}

static bool planes_fit(const Architecture *architecture, const Algorithm *algorithm, int64_t elements) {
  int64_t planes = algorithm->input.planes;
  return planes * planes * elements * (int64_t)sizeof(float) <= architecture->cache_bytes * 5 / 4;
}

/* The output channels to take at a time, so that the planes of their weights stay in the cache. Each block reads all
 * the planes of the input, so with many tiles there is only one. */
static int64_t block_of_outputs(const Architecture *architecture, const Convolution *convolution,
                                const Algorithm *algorithm) {
  int64_t in = convolution->extent[IN], out = convolution->extent[OUT], block = 2 * (int64_t)architecture->lanes;
  if (planes_fit(architecture, algorithm, in * out)) return out;
  while (planes_fit(architecture, algorithm, in * 2 * block) || block * MOST_BLOCKS < out)
    block *= 2;
  return count_tiles(convolution, algorithm) > 3 * block ? out : block;
}

/* The images go in groups where the groups' sums are small beside their planes, which then need not outlast a group. */
static Node *sum_over_tiles(Graph *graph, Node *inputs, Node *outputs) {
  int64_t images = inputs->shape.extent[2], in = inputs->shape.extent[5], out = outputs->shape.extent[5], group = 1;
  int64_t tiles = inputs->shape.extent[3] * inputs->shape.extent[4];
  while (group < images && (images % group || group * tiles * (in + out) < PLANES_TO_A_SUM * in * out))
    group++;
  if (group == images) return ingot_contract(graph, inputs, "abnhwc", outputs, "abnhwo", "abco");
  Node *sides[] = {inputs, outputs};
  for (int i = 0; i < 2; i++) {
    Shape shape = ingot_shape_insert(graph, sides[i]->shape, 2, images / group);
    shape.extent[3] = group;
    sides[i] = ingot_reshape(graph, sides[i], shape);
  }
  Node *sums =
      ingot_reduce(graph, OP_SUM, ingot_contract(graph, sides[0], "abgnhwc", sides[1], "abgnhwo", "abgco"), 1U << 2);
  return ingot_reshape(graph, sums, ingot_shape_remove(sums->shape, 2));
}

/* `other` is some output channels of the weights, or of the gradient of the result. */
static Node *compute_block(Graph *graph, const Convolution *convolution, const Algorithm *algorithm, Node *inputs,
                           Node *other) {
  if (!convolution->gives_weights) {
    Node *weights = to_planes(graph, other, &algorithm->weight);
    return from_planes(graph, ingot_contract(graph, inputs, "abnhwc", weights, "abxyzco", "abnhwo"),
                       &algorithm->output);
  }
  Node *products = sum_over_tiles(graph, inputs, to_planes(graph, other, &algorithm->output));
  Shape shape = products->shape;
  for (int i = 0; i < 3; i++)
    shape = ingot_shape_insert(graph, shape, 2, 1);
  return from_planes(graph, ingot_reshape(graph, products, shape), &algorithm->weight);
}

static Node *convolve(const Computation *computation, Convolution *convolution, const Algorithm *algorithm) {
  Graph *graph = computation->graph;
  const int64_t *extent = convolution->extent;
  bool gives_weights = convolution->gives_weights;
  convolution->image = in_whole_tiles(graph, convolution, 0, algorithm->output.size);
  if (gives_weights) convolution->other = in_whole_tiles(graph, convolution, 1, algorithm->output.size);
  Node *inputs = to_planes(graph, arranged(graph, convolution, 0, IMAGE_ROLES), &algorithm->input);
  Node *other = arranged(graph, convolution, 1, gives_weights ? RESULT_ROLES : WEIGHT_ROLES);
  if (!gives_weights) other = ingot_reshape(graph, other, ingot_shape_insert(graph, other->shape, 0, 1));

  NodeList blocks = {0};
  int64_t block = block_of_outputs(computation->architecture, convolution, algorithm);
  for (int64_t first = 0; first < extent[OUT]; first += block) {
    Node *part = ingot_slice(graph, other, other->shape.rank - 1, first, ingot_min(block, extent[OUT] - first), 1);
    PUSH(graph->context, blocks, compute_block(graph, convolution, algorithm, inputs, part));
  }
  Node *y = ingot_concat(graph, blocks.items, blocks.count, blocks.items[0]->shape.rank - 1);
  if (gives_weights)
    return as_result(graph, convolution, ingot_reshape(graph, y, ingot_shape_remove(y->shape, 0)), WEIGHT_ROLES);
  for (int axis = HEIGHT; axis <= WIDTH; axis++)
    y = ingot_slice(graph, y, axis, 0, extent[axis], 1);
  return as_result(graph, convolution, y, RESULT_ROLES);
}

/* The estimate of an algorithm's time, as a share of the direct form's. A core starts two multiply-adds in a cycle. */
static double relative_cost(const Architecture *architecture, const Convolution *convolution,
                            const Algorithm *algorithm) {
  const int64_t *extent = convolution->extent;
  double tiles = (double)count_tiles(convolution, algorithm), planes = pow(algorithm->input.planes, 2);
  double in = (double)ingot_ceil_div(extent[IN], architecture->lanes),
         out = (double)ingot_ceil_div(extent[OUT], architecture->lanes), weights = (double)extent[IN] * out;
  bool far = 9 * extent[IN] * extent[OUT] * (int64_t)sizeof(float) > 2 * architecture->cache_bytes;
  double direct = 9 * weights * ((double)(extent[BATCH] * extent[HEIGHT] * extent[WIDTH]) / 2 + far * FAR_CYCLES);
  double vector = (architecture->hosted ? HOSTED_PLANE_CYCLES : PLANE_CYCLES) + LANE_CYCLES * architecture->lanes;
  int64_t block = block_of_outputs(architecture, convolution, algorithm);
  double weight = vector + !planes_fit(architecture, algorithm, extent[IN] * block / 2) * FAR_CYCLES;
  return planes * (tiles * (weights / 2 + IMAGE_PASSES * vector * (in + out)) + weight * weights) / direct;
}

/* NULL for the direct form. INGOT_WINOGRAD overrules the estimate with the size of a tile, or 0.
 *
 * A forward pass that has a gradient stays direct. An error there moves values across the kink of a ReLU, which changes
 * their gradients altogether, while one in the backward pass stays as small as it is. */
static const Algorithm *choose_algorithm(const Computation *computation, const Convolution *convolution) {
  const Architecture *architecture = computation->architecture;
  const char *wanted = getenv("INGOT_WINOGRAD");
  const Algorithm *best = NULL;
  const Origin *origin = convolution->contraction->origin;
  bool is_exact = computation->has_gradients && (!origin->gradient || origin->is_custom);
  double least = !architecture->is_small && !is_exact ? WORTHWHILE : 0; /* a microcontroller has no memory for planes */
  for (const Algorithm *algorithm = ALGORITHMS; algorithm < ALGORITHMS + COUNT_OF(ALGORITHMS); algorithm++) {
    double cost = relative_cost(architecture, convolution, algorithm);
    if (wanted && *wanted ? strtol(wanted, NULL, 10) == algorithm->output.size : cost < least) best = algorithm;
    least = fmin(least, cost);
  }
  return best;
}

Node *ingot_winograd(const Computation *computation, Node *node) {
  Convolution convolution;
  if (node->op != OP_CONTRACT || node->type != TYPE_FLOAT ||
      !(match(node, 0, &convolution) || match(node, 1, &convolution)))
    return node;
  const Algorithm *algorithm = choose_algorithm(computation, &convolution);
  return algorithm ? convolve(computation, &convolution, algorithm) : node;
}

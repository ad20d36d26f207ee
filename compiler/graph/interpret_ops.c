/* Each primitive by its definition. Floats, ints and booleans are all held as doubles. The engines are judged by this
 * file, so it shares no index arithmetic with them. */
#include "graph/interpret_ops.h"

#include "graph/quantize.h"
#include "ingot_half.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Scalars. */

static double wrap(int64_t x) {
  int64_t low = (uint32_t)x;
  return (double)(low > INT32_MAX ? low - (INT64_C(1) << 32) : low);
}

static uint32_t bits(double x) {
  return (uint32_t)(int64_t)x;
}

static uint32_t mix(uint32_t x) {
  x ^= x >> 16;
  x *= 0x7feb352dU;
  x ^= x >> 15;
  x *= 0x846ca68bU;
  return x ^ x >> 16;
}

static double hash(uint32_t key, uint32_t counter) {
  return wrap(mix(mix(mix(counter + 0x9e3779b9U) ^ key) + key));
}

static double add(Type type, double a, double b) {
  return type == TYPE_INT ? wrap((int64_t)a + (int64_t)b) : a + b;
}

static double divide_down(int64_t a, int64_t b) {
  if (b == 0) return 0;
  return wrap(a / b - (a % b != 0 && (a < 0) != (b < 0)));
}

static double maximum(double a, double b) {
  return isnan(a) || a > b ? a : b;
}

/* A literal is a float32 like any other element: `x <= 0.1` must hold for the float nearest to 0.1. */
static double literal(const Node *node) {
  return node->type == TYPE_FLOAT ? (float)node->attributes.number : node->attributes.number;
}

static double saturate(double x, ingot_storage storage) {
  return fmin(fmax(x, ingot_element_types[storage].least), ingot_element_types[storage].most);
}

static double multiply_fractions(int64_t a, int64_t b, int64_t addend) {
  const int64_t one = INT64_C(1) << 31;
  return divide_down(a * b + addend, one);
}

static double quantize(double x, double scale, double rounding) {
  double steps = (float)((float)x / (double)(float)scale);
  if (isnan(steps)) return 0;
  steps = fmin(fmax(steps, -0x1p22), 0x1p22);
  return (rounding == ROUND_EVEN ? steps - remainder(steps, 1) : round(steps)) + 0.0;
}

double ingot_interpret_element(const Node *node, double a, double b, double c) {
  bool whole = node->type == TYPE_INT;
  switch (node->op) {
  case OP_NEG: return whole ? wrap((int64_t)-a) : -a;
  case OP_ABS: return whole ? wrap((int64_t)fabs(a)) : fabs(a);
  case OP_RELU: return maximum(a, 0);
  case OP_FLOOR: return floor(a);
  case OP_SQRT: return sqrt(a);
  case OP_EXP: return exp(a);
  case OP_EXPM1: return expm1(a);
  case OP_LOG: return log(a);
  case OP_LOG1P: return log1p(a);
  case OP_SIN: return sin(a);
  case OP_COS: return cos(a);
  case OP_TANH: return tanh(a);
  case OP_SIGMOID: return 1 / (1 + exp(-a));
  case OP_ERF: return erf(a);
  case OP_ROUND_BF16: return ingot_bf16_to_float(ingot_float_to_bf16((float)a));
  case OP_ROUND_F16: return ingot_f16_to_float(ingot_float_to_f16((float)a));
  case OP_TO_FLOAT: return (float)a;
  case OP_TO_INT: return a >= -0x1p31 && a < 0x1p31 ? (int32_t)a : INT32_MIN;
  case OP_TO_INT8: return saturate(a, INGOT_I8);
  case OP_TO_UINT8: return saturate(a, INGOT_U8);
  case OP_TO_INT16: return saturate(a, INGOT_I16);
  case OP_UNIFORM: return (bits(a) >> 8) * 0x1p-24;
  case OP_NOT: return whole ? -1 - a : a == 0;
  case OP_ADD: return add(node->type, a, b);
  case OP_SUB: return add(node->type, a, -b);
  case OP_MUL: return whole ? wrap((int64_t)a * (int64_t)b) : a * b;
  case OP_DIV: return whole ? divide_down((int64_t)a, (int64_t)b) : a / b;
  case OP_ATAN2: return atan2(a, b);
  case OP_POW: return pow(a, b);
  case OP_FMOD: return fmod(a, b);
  case OP_MAXIMUM: return maximum(a, b);
  case OP_MINIMUM: return isnan(a) || a < b ? a : b;
  case OP_HASH: return hash(bits(a), bits(b));
  case OP_LESS: return a < b;
  case OP_LESS_EQUAL: return a <= b;
  case OP_EQUAL: return a == b;
  case OP_AND: return wrap(bits(a) & bits(b));
  case OP_OR: return wrap(bits(a) | bits(b));
  case OP_XOR: return wrap(bits(a) ^ bits(b));
  case OP_SHIFT_LEFT: return bits(b) < 32 ? wrap(bits(a) << bits(b)) : 0;
  case OP_SHIFT_RIGHT: return floor(ldexp(a, bits(b) < 32 ? -(int)b : -32));
  case OP_MUL_FLOOR: return multiply_fractions((int64_t)a, (int64_t)b, 0);
  case OP_MUL_ROUND: return multiply_fractions((int64_t)a, (int64_t)b, 1 << 30);
  case OP_QUANTIZE: return quantize(a, b, c);
  case OP_SELECT: return a != 0 ? b : c;
  default: return NAN;
  }
}

/* Coordinates. */

static int64_t offset_of(const Shape *shape, const Point *point) {
  int64_t offset = 0;
  for (int axis = 0; axis < shape->rank; axis++)
    offset = offset * shape->extent[axis] + point->at[axis];
  return offset;
}

/* Moves to the next row-major position; false after the last. */
static bool advance(int rank, const int64_t *extents, int64_t *digits) {
  for (int axis = rank - 1; axis >= 0; axis--) {
    if (++digits[axis] < extents[axis]) return true;
    digits[axis] = 0;
  }
  return false;
}

bool ingot_next_point(const Shape *shape, Point *point) {
  return advance(shape->rank, shape->extent, point->at);
}

/* Movement. */

Point ingot_view_source(const Node *node, const Point *point) {
  const Attributes *attributes = &node->attributes;
  int rank = node->shape.rank, axis = attributes->axis;
  Point source = *point;
  if (node->op == OP_RESHAPE) {
    const Shape *shape = &node->inputs[0]->shape;
    int64_t offset = offset_of(&node->shape, point);
    for (int i = shape->rank - 1; i >= 0; offset /= shape->extent[i--])
      source.at[i] = offset % shape->extent[i];
  }
  if (node->op == OP_SLICE) source.at[axis] = attributes->start + point->at[axis] * attributes->step;
  if (node->op == OP_WINDOW)
    source.at[axis] = point->at[axis] * attributes->step + point->at[rank - 1] * attributes->dilation;
  for (int i = 0; i < rank; i++) {
    if (node->op == OP_PERMUTE) source.at[attributes->order[i]] = point->at[i];
    if (node->op == OP_BROADCAST && node->inputs[0]->shape.extent[i] == 1) source.at[i] = 0;
  }
  return source;
}

static void view(const Node *node, const double *x, double *result) {
  Point point = {{0}};
  do {
    Point source = ingot_view_source(node, &point);
    *result++ = x[offset_of(&node->inputs[0]->shape, &source)];
  } while (ingot_next_point(&node->shape, &point));
}

static void fill(const Node *node, double *result, double value) {
  for (int64_t i = 0, size = ingot_size(node); i < size; i++)
    result[i] = value;
}

/* Writes index i of the piece, along the node's axis, to `start + i * step` if that is inside the result. */
static void place(const Node *node, const Shape *piece, const double *x, int64_t start, int64_t step, double *result) {
  int axis = node->attributes.axis;
  Point point = {{0}};
  do {
    Point target = point;
    target.at[axis] = start + point.at[axis] * step;
    if (target.at[axis] >= 0 && target.at[axis] < node->shape.extent[axis])
      result[offset_of(&node->shape, &target)] = *x;
    x++;
  } while (ingot_next_point(piece, &point));
}

static void concat(const Node *node, double *const *values, double *result) {
  int64_t start = 0;
  for (int i = 0; i < node->input_count; i++) {
    const Node *piece = node->inputs[i];
    place(node, &piece->shape, values[piece->id], start, 1, result);
    start += piece->shape.extent[node->attributes.axis];
  }
}

/* Each element of each plane, with each element of its tile. */
static void change_basis(const Node *node, const double *x, double *result) {
  const TileBasis *basis = node->attributes.data;
  bool to_planes = node->op == OP_TO_PLANES;
  const Shape *planes = to_planes ? &node->shape : &node->inputs[0]->shape;
  const Shape *image = to_planes ? &node->inputs[0]->shape : &node->shape;
  Point point = {{0}};
  do {
    int64_t in_planes = offset_of(planes, &point);
    Point place = {{0}};
    memcpy(place.at, point.at + 2, (size_t)image->rank * sizeof *place.at);
    for (int i = 0; i < basis->size * basis->size; i++) {
      double factor = 1;
      for (int axis = 0; axis < 2; axis++) {
        int within = axis ? i % basis->size : i / basis->size;
        place.at[axis + 1] = point.at[axis + 3] * basis->step + within;
        factor *= basis->matrix[point.at[axis] * basis->size + within];
      }
      int64_t in_image = offset_of(image, &place);
      if (factor != 0) result[to_planes ? in_planes : in_image] += factor * x[to_planes ? in_image : in_planes];
    }
  } while (ingot_next_point(planes, &point));
}

static void fold(const Node *node, const double *x, double *result) {
  const Attributes *attributes = &node->attributes;
  int axis = attributes->axis;
  Point point = {{0}};
  do {
    Point target = point;
    target.at[axis] = point.at[axis] * attributes->step + point.at[node->shape.rank] * attributes->dilation;
    double *sum = &result[offset_of(&node->shape, &target)];
    *sum = add(node->type, *sum, *x++);
  } while (ingot_next_point(&node->inputs[0]->shape, &point));
}

/* A gather reads, and a scatter adds to, the table's element at each index. */
static bool index_table(const Node *node, double *const *values, double *result) {
  const Shape *shape = &node->inputs[0]->shape;
  const double *table = values[node->inputs[0]->id], *indices = values[node->inputs[1]->id];
  int axis = node->attributes.axis;
  if (node->op == OP_SCATTER) memcpy(result, table, (size_t)ingot_size(node) * sizeof *result);
  Point point = {{0}};
  int64_t i = 0;
  do {
    Point target = point;
    target.at[axis] = (int64_t)indices[i];
    if (target.at[axis] < 0 || target.at[axis] >= shape->extent[axis]) return false;
    int64_t offset = offset_of(shape, &target);
    if (node->op == OP_GATHER)
      result[i] = table[offset];
    else if (node->attributes.replaces)
      result[offset] = values[node->inputs[2]->id][i];
    else
      result[offset] = add(node->type, result[offset], values[node->inputs[2]->id][i]);
    i++;
  } while (ingot_next_point(&node->inputs[1]->shape, &point));
  return true;
}

/* Sorting. */

/* What an element is compared by, in this order: whether it is a NaN, its value and its index. */
typedef struct {
  double keys[3];
} Ranked;

static int by_keys(const void *a, const void *b) {
  const double *left = ((const Ranked *)a)->keys, *right = ((const Ranked *)b)->keys;
  for (int i = 0; i < 3; i++)
    if (left[i] != right[i]) return left[i] < right[i] ? -1 : 1;
  return 0;
}

void ingot_interpret_sort(Context *context, const Node *node, const double *x, double *result) {
  int axis = node->attributes.axis;
  const Shape *shape = &node->inputs[0]->shape;
  size_t length = (size_t)shape->extent[axis];
  Ranked *line = calloc(length, sizeof *line);
  if (!line) ingot_fail(context, "out of memory: cannot allocate %zu bytes", length * sizeof *line);
  Shape lines = *shape;
  lines.extent[axis] = 1;
  double sign = (double)node->attributes.step;
  Point start = {{0}};
  do {
    for (Point point = start; point.at[axis] < shape->extent[axis]; point.at[axis]++) {
      double value = x[offset_of(shape, &point)], index = (double)point.at[axis];
      line[point.at[axis]] = isnan(value) ? (Ranked){{sign, 0, index}} : (Ranked){{0, sign * value, index}};
    }
    qsort(line, length, sizeof *line, by_keys);
    for (Point point = start; point.at[axis] < node->shape.extent[axis]; point.at[axis]++)
      result[offset_of(&node->shape, &point)] = line[point.at[axis]].keys[2];
  } while (ingot_next_point(&lines, &start));
  free(line);
}

/* Sums. */

static void reduce(const Node *node, const double *x, double *result) {
  if (node->op == OP_MAX) fill(node, result, -INFINITY);
  Point point = {{0}};
  do {
    Point target = point;
    for (int axis = 0; axis < node->shape.rank; axis++)
      if (node->attributes.axes >> axis & 1) target.at[axis] = 0;
    double *total = &result[offset_of(&node->shape, &target)];
    *total = node->op == OP_MAX ? maximum(*total, *x) : add(node->type, *total, *x);
    x++;
  } while (ingot_next_point(&node->inputs[0]->shape, &point));
}

/* For each label, its extent and how far a step along it moves in the two operands and the result. */
typedef struct {
  int count;
  int64_t extent[MAX_LABELS];
  int64_t step[3][MAX_LABELS];
} Labels;

static Labels labels_of(const Node *node) {
  Labels labels = {.count = 1};
  for (int label = 0; label < MAX_LABELS; label++)
    labels.extent[label] = 1;
  for (int side = 0; side < 3; side++) {
    const Shape *shape = side < 2 ? &node->inputs[side]->shape : &node->shape;
    int64_t step = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
      int label = side < 2 ? (uint8_t)node->attributes.labels[side][axis] : axis;
      if (label >= labels.count) labels.count = label + 1;
      if (shape->extent[axis] == 1) continue;
      labels.extent[label] = shape->extent[axis];
      labels.step[side][label] = step;
      step *= shape->extent[axis];
    }
  }
  return labels;
}

/* Any label would do. A long one that moves little through memory is quickest. */
static int innermost_label(const Labels *labels) {
  int best = 0;
  double least = INFINITY;
  for (int label = 0; label < labels->count; label++) {
    double cost = 64.0 / (double)labels->extent[label];
    for (int side = 0; side < 3; side++)
      cost += labels->step[side][label] > 1;
    if (cost >= least) continue;
    least = cost;
    best = label;
  }
  return best;
}

static void contract(const Node *node, const double *a, const double *b, double *result) {
  Labels labels = labels_of(node);
  int inner = innermost_label(&labels);
  int64_t length = labels.extent[inner], digits[MAX_LABELS] = {0};
  int64_t a_step = labels.step[0][inner], b_step = labels.step[1][inner], result_step = labels.step[2][inner];
  labels.extent[inner] = 1;
  do {
    const double *x = a, *y = b;
    double *z = result;
    for (int label = 0; label < labels.count; label++) {
      x += digits[label] * labels.step[0][label];
      y += digits[label] * labels.step[1][label];
      z += digits[label] * labels.step[2][label];
    }
    if (result_step) {
      for (int64_t i = 0; i < length; i++)
        z[i * result_step] += x[i * a_step] * y[i * b_step];
    } else {
      double sum = *z;
      for (int64_t i = 0; i < length; i++)
        sum += x[i * a_step] * y[i * b_step];
      *z = sum;
    }
  } while (advance(labels.count, labels.extent, digits));
  for (int64_t i = 0, size = node->type == TYPE_INT ? ingot_size(node) : 0; i < size; i++)
    result[i] = wrap((int64_t)result[i]);
}

/* Nodes. */

static void leaf(const Node *node, double *result) {
  for (int64_t i = 0, size = ingot_size(node); i < size; i++) {
    if (node->op == OP_CONSTANT)
      result[i] = literal(node);
    else if (node->op == OP_IOTA)
      result[i] = (double)i;
    else if (node->type == TYPE_INT)
      result[i] = ((const int32_t *)node->attributes.data)[i];
    else
      result[i] = ((const float *)node->attributes.data)[i];
  }
}

bool ingot_interpret_node(const Node *node, double *const *values, double *result) {
  if (node->input_count == 0) {
    leaf(node, result);
    return true;
  }
  const Attributes *attributes = &node->attributes;
  const double *a = values[node->inputs[0]->id];
  const double *b = node->input_count > 1 ? values[node->inputs[1]->id] : a;
  const double *c = node->input_count > 2 ? values[node->inputs[2]->id] : a;
  int64_t size = ingot_size(node);
  switch (node->op) {
  case OP_SUM:
  case OP_MAX: reduce(node, a, result); break;
  case OP_CONTRACT: contract(node, a, b, result); break;
  case OP_PERMUTE:
  case OP_BROADCAST:
  case OP_SLICE:
  case OP_WINDOW: view(node, a, result); break;
  case OP_PAD:
    fill(node, result, literal(node));
    place(node, &node->inputs[0]->shape, a, attributes->start, attributes->step, result);
    break;
  case OP_CONCAT: concat(node, values, result); break;
  case OP_FOLD: fold(node, a, result); break;
  case OP_TO_PLANES:
  case OP_FROM_PLANES: change_basis(node, a, result); break;
  case OP_GATHER:
  case OP_SCATTER: return index_table(node, values, result);
  case OP_CHECKED:
    for (int64_t i = 0; i < size; i++) {
      if (a[i] < 0 || a[i] >= attributes->number) return false;
      result[i] = a[i];
    }
    break;
  case OP_RESHAPE:
  case OP_ALIAS:
  case OP_DETACH:
  case OP_BARRIER:
  case OP_CUSTOM:
  case OP_COPY: memcpy(result, a, (size_t)size * sizeof *result); break;
  default:
    for (int64_t i = 0; i < size; i++)
      result[i] = ingot_interpret_element(node, a[i], b[i], c[i]);
  }
  return true;
}

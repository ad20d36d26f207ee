/* The body of a kernel that changes the basis of tiles: it loads a whole tile, multiplies by the matrix along one axis
 * and then the other, and stores a whole tile. The matrix is written out, so its zeros and ones cost nothing. */
#include "lower/builder.h"

#include "graph/node.h"

enum { LONGEST_LINE = 6, NONE = -2 };

typedef struct {
  Builder *builder;
  const Value *value;
  int rows, columns;
  double matrix[LONGEST_LINE][LONGEST_LINE];
} Transform;

/* An instruction times a number. */
typedef struct {
  int id;
  double factor;
} Term;

static int apply(const Transform *transform, Op op, int a, int b) {
  return ingot_add_arithmetic(transform->builder, transform->value, op, a, b);
}

static int scaled(const Transform *transform, int id, double factor) {
  if (factor == 1) return id;
  return apply(transform, OP_MUL, id, ingot_add_number(transform->builder, transform->value, factor));
}

/* It starts from a term that needs no product, so that each other takes one multiply-add. NONE if all are zero. */
static int sum(const Transform *transform, const Term *terms, int count) {
  int first = -1;
  for (int i = 0; i < count; i++)
    if (terms[i].factor != 0 && (first < 0 || terms[i].factor == 1)) first = i;
  if (first < 0) return NONE;
  int total = scaled(transform, terms[first].id, terms[first].factor);
  for (int i = 0; i < count; i++) {
    if (i == first || terms[i].factor == 0) continue;
    total = terms[i].factor == -1 ? apply(transform, OP_SUB, total, terms[i].id)
                                  : apply(transform, OP_ADD, total, scaled(transform, terms[i].id, terms[i].factor));
  }
  return total;
}

/* Whether the next row is this one with its odd columns negated, as those of a point and its negative are. */
static bool rows_mirror(const Transform *transform, int row) {
  for (int column = 0; row + 1 < transform->rows && column < transform->columns; column++)
    if (transform->matrix[row + 1][column] != (column % 2 ? -1 : 1) * transform->matrix[row][column]) return false;
  return row + 1 < transform->rows;
}

static bool columns_mirror(const Transform *transform, int column) {
  for (int row = 0; column + 1 < transform->columns && row < transform->rows; row++)
    if (transform->matrix[row][column + 1] != (row % 2 ? -1 : 1) * transform->matrix[row][column]) return false;
  return column + 1 < transform->columns;
}

/* Mirrored columns share the sum and the difference of their inputs, and mirrored rows their even and odd parts. */
static void transform_line(const Transform *transform, const int *inputs, int *outputs) {
  Term terms[LONGEST_LINE][LONGEST_LINE];
  for (int column = 0; column < transform->columns; column++) {
    bool mirrored = columns_mirror(transform, column);
    int ids[2] = {inputs[column], inputs[column]};
    for (int odd = 0; mirrored && odd < 2; odd++)
      ids[odd] = apply(transform, odd ? OP_SUB : OP_ADD, inputs[column], inputs[column + 1]);
    for (int row = 0; row < transform->rows; row++) {
      terms[row][column] = (Term){ids[row % 2], transform->matrix[row][column]};
      if (mirrored) terms[row][column + 1] = (Term){0};
    }
    column += mirrored;
  }
  for (int row = 0; row < transform->rows; row++) {
    if (!rows_mirror(transform, row)) {
      outputs[row] = sum(transform, terms[row], transform->columns);
      continue;
    }
    Term parts[2][LONGEST_LINE] = {0};
    for (int column = 0; column < transform->columns; column++)
      parts[column % 2][column] = terms[row][column];
    int even = sum(transform, parts[0], transform->columns), odd = sum(transform, parts[1], transform->columns);
    outputs[row] = apply(transform, OP_ADD, even, odd);
    outputs[++row] = apply(transform, OP_SUB, even, odd);
  }
}

/* The index of one element of a tile, in the planes or in the image. `tile` is an index of one plane. */
static void locate(const Space *space, Index *tile, const TileBasis *basis, bool in_planes, int row, int column,
                   Index *index) {
  ingot_refresh_index(space, tile);
  ingot_copy_index(index, tile);
  const int place[] = {row, column};
  for (int i = 0; in_planes && i < tile->rank; i++)
    index->axis[i + 2] = tile->axis[i];
  for (int i = 0; i < 2; i++) {
    index->axis[i + !in_planes] = (Affine){.offset = place[i]};
    if (!in_planes) ingot_add_scaled(&index->axis[i + 1], &tile->axis[i + 1], basis->step);
  }
  index->rank += in_planes ? 2 : 0;
}

bool ingot_build_planes(Builder *builder, Value *value) {
  const TileBasis *basis = value->attributes.data;
  Value *input = value->inputs.items[0];
  bool forward = value->op == OP_TO_PLANES;
  Transform transform = {
      builder, value, forward ? basis->planes : basis->size, forward ? basis->size : basis->planes, {{0}}};
  for (int plane = 0; plane < basis->planes; plane++)
    for (int i = 0; i < basis->size; i++)
      transform.matrix[forward ? plane : i][forward ? i : plane] = basis->matrix[plane * basis->size + i];

  const Shape *planes = forward ? &value->shape : &input->shape;
  Shape plane = ingot_shape_remove(ingot_shape_remove(*planes, 0), 0);
  Index tile, index;
  ingot_index_shape(&builder->space, &plane, 0, &tile);
  int halfway[LONGEST_LINE][LONGEST_LINE], line[LONGEST_LINE], results[LONGEST_LINE];
  for (int row = 0; row < transform.columns; row++) {
    for (int column = 0; column < transform.columns; column++) {
      locate(&builder->space, &tile, basis, !forward, row, column, &index);
      line[column] = ingot_add_element(builder, input, &index);
      if (line[column] < 0) return false;
    }
    transform_line(&transform, line, halfway[row]);
  }
  for (int column = 0; column < transform.rows; column++) {
    for (int row = 0; row < transform.columns; row++)
      line[row] = halfway[row][column];
    transform_line(&transform, line, results);
    for (int row = 0; row < transform.rows; row++) {
      locate(&builder->space, &tile, basis, forward, row, column, &index);
      if (!ingot_add_result(builder, value, results[row], &index)) return false;
    }
  }
  return true;
}

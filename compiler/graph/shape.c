/* Shapes and types. */
#include "base/text.h"
#include "graph/node.h"

int64_t ingot_shape_size(const Shape *shape) {
  int64_t size = 1;
  for (int i = 0; i < shape->rank; i++)
    if (__builtin_mul_overflow(size, shape->extent[i], &size)) return INT64_MAX;
  return size;
}

bool ingot_shape_equal(const Shape *a, const Shape *b) {
  if (a->rank != b->rank) return false;
  for (int i = 0; i < a->rank; i++)
    if (a->extent[i] != b->extent[i]) return false;
  return true;
}

const char *ingot_shape_text(Context *context, const Shape *shape) {
  Text text = {.context = context};
  ingot_append(&text, "[");
  for (int i = 0; i < shape->rank; i++)
    ingot_append(&text, "%s%lld", i ? ", " : "", (long long)shape->extent[i]);
  ingot_append(&text, "]");
  return ingot_string(&text);
}

Shape ingot_shape_insert(Graph *graph, Shape shape, int axis, int64_t extent) {
  if (shape.rank == MAX_RANK)
    ingot_fail(graph->context, "%s has too many axes for this", ingot_shape_text(graph->context, &shape));
  for (int i = shape.rank++; i > axis; i--)
    shape.extent[i] = shape.extent[i - 1];
  shape.extent[axis] = extent;
  return shape;
}

Shape ingot_shape_remove(Shape shape, int axis) {
  shape.rank--;
  for (int i = axis; i < shape.rank; i++)
    shape.extent[i] = shape.extent[i + 1];
  return shape;
}

const char *ingot_type_name(Type type) {
  return type == TYPE_FLOAT ? "float" : type == TYPE_INT ? "int" : "bool";
}

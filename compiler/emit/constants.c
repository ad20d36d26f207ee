/* Constants, as arrays in the layout that their readers want. */
#include "emit/buffers.h"
#include "emit/spell.h"

#include <string.h>

enum { NUMBERS_IN_A_LINE = 8, BYTES_IN_A_LINE = 20 };

/* Where an element goes that a layout has at this place. */
static int64_t interleaved(Interleaving how, int64_t place) {
  if (!how.group) return place;
  int64_t lane = place % how.width, term = place / how.width % how.run, run = place / how.width / how.run;
  if (term >= how.run / how.group * how.group) term += how.overlap;
  return (run * ingot_round_up(how.run, how.group) + term / how.group * how.group) * how.width + lane * how.group +
         term % how.group;
}

typedef union {
  float real;
  int32_t bits;
} Element;

static const Element *laid_out(Context *context, const Buffer *buffer) {
  const Layout *layout = &buffer->layout;
  Element *elements = NEW(context, Element, ingot_constant_size(buffer));
  for (int64_t i = 0, size = ingot_size(buffer->data); i < size; i++) {
    int64_t place = 0, rest = i;
    for (int axis = buffer->shape.rank - 1; axis >= 0; rest /= buffer->shape.extent[axis--]) {
      int64_t index = rest % buffer->shape.extent[axis], width = axis == layout->panel_axis ? layout->panel_width : 0;
      place += width ? index / width * layout->panel_stride + index % width : index * layout->stride[axis];
    }
    elements[interleaved(buffer->interleaving, place)] = ((const Element *)buffer->data->attributes.data)[i];
  }
  return elements;
}

/* After the layer that made it. A number keeps it apart from all other names. */
static const char *name_of(Unit *unit, const Buffer *buffer) {
  const char *path = buffer->data->origin->path, *last = strrchr(path, '/');
  path = last ? last + 1 : strncmp(path, "net.", strlen("net.")) ? "" : path + strlen("net.");
  const char *layer = ingot_sanitize(unit->context, ingot_format(unit->context, "%.40s", path));
  return ingot_format(unit->context, "constant%d%s%s", unit->data_count++, *path ? "_of_" : "", *path ? layer : "");
}

static const char *write_constant(Unit *unit, const Buffer *buffer) {
  Context *context = unit->context;
  const char *name = name_of(unit, buffer);
  const Element *elements = laid_out(context, buffer);
  /* Floats are written as bits for the JIT, whose compiler reads them by the locale. */
  bool is_float = buffer->storage == INGOT_F32, as_bits = is_float && unit->program->architecture.hosted;
  const ElementType *type = &ingot_element_types[as_bits ? INGOT_I32 : buffer->storage];
  ingot_append(&unit->constants, "%sstatic const %s %s[] = {",
               unit->program->architecture.hosted ? "" : "INGOT_WEIGHTS ", type->c_name, name);
  unit->constant_bytes += ingot_constant_size(buffer) * type->bytes;
  for (int64_t i = 0, size = ingot_constant_size(buffer); i < size; i++) {
    const char *gap = !i ? "" : i % (type->bytes == 1 ? BYTES_IN_A_LINE : NUMBERS_IN_A_LINE) ? ", " : ",\n    ";
    if (type->bytes == 4)
      ingot_append(&unit->constants, "%s%s", gap,
                   is_float && !as_bits ? ingot_float_literal(context, elements[i].real)
                                        : ingot_int_literal(context, elements[i].bits));
    else
      ingot_append(&unit->constants, "%s%d", gap,
                   buffer->data->type == TYPE_FLOAT ? (int)elements[i].real : elements[i].bits);
  }
  ingot_append(&unit->constants, "};\n");
  return as_bits ? ingot_format(context, "(const float *)%s", name) : name;
}

const char *ingot_constant_name(Unit *unit, const Buffer *buffer) {
  Text key = {.context = unit->context};
  ingot_append(&key, "%d %lld %lld", buffer->data->id, (long long)buffer->layout.panel_stride,
               (long long)buffer->interleaving.run);
  for (int axis = 0; axis < buffer->shape.rank; axis++)
    ingot_append(&key, " %lld", (long long)buffer->layout.stride[axis]);
  void **name = ingot_map_at(unit->context, &unit->data, ingot_string(&key));
  if (!*name) *name = (void *)write_constant(unit, buffer);
  return *name;
}

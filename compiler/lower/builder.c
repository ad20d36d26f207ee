/* Walks from the stored values of a kernel down to what it loads, carrying an index through the views on the way. */
#include "lower/builder.h"

#include <string.h>

enum { FAILED = -1, FAR_BYTES_A_CYCLE = 8 };

/* How a value is reached. */
typedef struct {
  bool inner; /* from inside a reduction */
  bool whole; /* each of its elements exactly once, so that it can be stored on the way */
} Path;

static int visit(Builder *builder, Value *value, const Index *at, Path path);

static int add_instruction(Builder *builder, InstructionKind kind, const Value *value, Path path) {
  int id = builder->kernel.instruction_count;
  if (id == (ingot_changes_basis(builder->members.items[0]) ? MAX_INSTRUCTIONS : MAX_VISITS)) return FAILED;
  builder->instructions[id] = (Instruction){.kind = kind, .op = value->op, .type = value->type, .inner = path.inner};
  builder->targets[id] = NULL;
  builder->flat[id] = false;
  builder->kernel.instruction_count++;
  return id;
}

static int add_operation(Builder *builder, InstructionKind kind, Op op, const Value *value, const int *inputs,
                         int count, Path path) {
  for (int i = 0; i < count; i++)
    if (inputs[i] == FAILED) return FAILED;
  int id = add_instruction(builder, kind, value, path);
  if (id == FAILED) return FAILED;
  builder->instructions[id].op = op;
  builder->instructions[id].input_count = count;
  memcpy(builder->instructions[id].inputs, inputs, (size_t)count * sizeof *inputs);
  return id;
}

static int give_target(Builder *builder, int id, Value *value, const Index *index) {
  if (id == FAILED) return FAILED;
  builder->targets[id] = value;
  ingot_copy_index(&builder->indices[id], index);
  return id;
}

static int add_store(Builder *builder, InstructionKind kind, Value *value, int input, const Index *index, Path path) {
  return give_target(builder, add_operation(builder, kind, value->op, value, &input, 1, path), value, index);
}

static bool is_member(const Builder *builder, const Value *value) {
  for (int i = 0; i < builder->members.count; i++)
    if (builder->members.items[i] == value) return true;
  return false;
}

static bool is_read_elsewhere(const Builder *builder, const Value *value) {
  for (int i = 0; i < value->readers.count; i++)
    if (!is_member(builder, value->readers.items[i])) return true;
  return value->placed || !value->readers.count;
}

static bool is_row_major(const Value *value) {
  Layout plain = ingot_row_major(&value->shape);
  for (int i = 0; i < value->shape.rank; i++)
    if (value->shape.extent[i] > 1 && value->layout.stride[i] != plain.stride[i]) return false;
  return !value->layout.panel_width;
}

/* Any reshape of row-major memory is the same memory. */
static int load_flat(Builder *builder, Value *reshape, Index *index, bool known_stored, Path path) {
  Value *input = reshape->inputs.items[0];
  bool in_memory = known_stored ? !ingot_is_view(input) : input->stored;
  if (!in_memory || is_member(builder, input) || !is_row_major(input)) {
    builder->culprit = reshape;
    return FAILED;
  }
  ingot_flatten_index(&builder->space, &reshape->shape, index);
  int id = give_target(builder, add_instruction(builder, INSTRUCTION_LOAD, input, path), input, index);
  if (id != FAILED) builder->flat[id] = true;
  return id;
}

/* A contraction's factor is always loaded from the value below all its views, as it was when the tiles were planned. */
static int load_factor(Builder *builder, Value *value, Index *index) {
  Path path = {.inner = true};
  for (; ingot_is_view(value); value = value->inputs.items[0])
    if (!ingot_through_view(&builder->space, value, index)) return load_flat(builder, value, index, true, path);
  if (is_member(builder, value)) return FAILED;
  return give_target(builder, add_instruction(builder, INSTRUCTION_LOAD, value, path), value, index);
}

/* Makes the reduce axes, or finds that those of an earlier reduction are the same. */
static bool enter_reduction(Builder *builder, const Shape *shape, Path path) {
  if (path.inner || builder->tiled) return false;
  if (builder->reduced.rank >= 0) {
    ingot_refresh_index(&builder->space, &builder->reduced);
    return ingot_shape_equal(shape, &builder->reduced_shape);
  }
  for (int i = 0; i < shape->rank; i++)
    if (!ingot_add_axis(&builder->space, shape->extent[i], AXIS_REDUCE, &builder->reduced.axis[i])) return false;
  builder->reduced.rank = shape->rank;
  builder->reduced.known = builder->space.count;
  builder->reduced_shape = *shape;
  return true;
}

static int compute_reduction(Builder *builder, Value *value, Index *index, Path path) {
  Value *input = value->inputs.items[0];
  Shape reduced = {0};
  for (int i = 0; i < input->shape.rank; i++)
    if (value->attributes.axes >> i & 1) reduced.extent[reduced.rank++] = input->shape.extent[i];
  if (!enter_reduction(builder, &reduced, path)) return FAILED;
  Index inside;
  ingot_refresh_index(&builder->space, index);
  ingot_copy_index(&inside, index);
  for (int i = 0, next = 0; i < input->shape.rank; i++)
    if (value->attributes.axes >> i & 1) inside.axis[i] = builder->reduced.axis[next++];
  int term = visit(builder, input, &inside, (Path){.inner = true, .whole = path.whole});
  return add_operation(builder, INSTRUCTION_REDUCE, value->op, value, &term, 1, path);
}

static int compute_contraction(Builder *builder, Value *value, Index *index, Path path) {
  int rank = value->shape.rank;
  Shape reduced = {0};
  for (int i = 0; i < value->inputs.items[0]->shape.rank; i++) {
    int summed = value->attributes.labels[0][i] - rank;
    if (summed < 0) continue;
    reduced.extent[summed] = value->inputs.items[0]->shape.extent[i];
    reduced.rank++;
  }
  if ((value->tiled && builder->reduced.rank >= 0) || !enter_reduction(builder, &reduced, path)) return FAILED;
  if (value->tiled) {
    builder->tiled = value;
    ingot_copy_index(&builder->tiled_index, index);
  }
  builder->kernel.flops += 2 * (double)ingot_value_size(value) * (double)ingot_shape_size(&reduced);

  int factors[2];
  for (int side = 0; side < 2; side++) {
    Value *input = value->inputs.items[side];
    ingot_refresh_index(&builder->space, index);
    ingot_refresh_index(&builder->space, &builder->reduced);
    Index inside;
    inside.rank = input->shape.rank;
    inside.known = builder->space.count;
    for (int i = 0; i < inside.rank; i++) {
      int label = (uint8_t)value->attributes.labels[side][i];
      inside.axis[i] = label < rank ? index->axis[label] : builder->reduced.axis[label - rank];
    }
    factors[side] = load_factor(builder, input, &inside);
    if (factors[side] == FAILED) return FAILED;
  }
  int product = add_operation(builder, INSTRUCTION_APPLY, OP_MUL, value, factors, 2, (Path){.inner = true});
  return add_operation(builder, INSTRUCTION_REDUCE, OP_SUM, value, &product, 1, path);
}

/* Replaces one axis of an index by what `indices` holds there. */
static bool follow_indices(Builder *builder, Value *indices, int axis, int64_t extent, Index *index) {
  int id = visit(builder, indices, index, (Path){0});
  if (id == FAILED) return false;
  builder->instructions[id].kind = INSTRUCTION_INDEX;
  builder->visit_count = 0; /* the same ints may be needed as values too */
  ingot_refresh_index(&builder->space, index);
  if (!ingot_add_axis(&builder->space, extent, AXIS_INDIRECT, &index->axis[axis])) return false;
  index->known = builder->space.count;
  return true;
}

static int compute_gather(Builder *builder, Value *value, const Index *index, Path path) {
  Value *table = value->inputs.items[0];
  int axis = value->attributes.axis;
  Index inside;
  ingot_copy_index(&inside, index);
  if (!follow_indices(builder, value->inputs.items[1], axis, table->shape.extent[axis], &inside)) return FAILED;
  return visit(builder, table, &inside, path);
}

static int compute(Builder *builder, Value *value, Index *index, Path path) {
  int inputs[3], id;
  switch (value->op) {
  case OP_CONSTANT:
    id = add_instruction(builder, INSTRUCTION_CONSTANT, value, path);
    if (id != FAILED) builder->instructions[id].number = value->attributes.number;
    return id;
  case OP_IOTA: return give_target(builder, add_instruction(builder, INSTRUCTION_IOTA, value, path), NULL, index);
  case OP_SUM:
  case OP_MAX: return compute_reduction(builder, value, index, path);
  case OP_CONTRACT: return compute_contraction(builder, value, index, path);
  case OP_GATHER: return compute_gather(builder, value, index, path);
  case OP_COPY:
  case OP_BARRIER: return visit(builder, value->inputs.items[0], index, path);
  default:
    for (int i = 0; i < value->inputs.count; i++) {
      inputs[i] = visit(builder, value->inputs.items[i], index, path);
      if (inputs[i] == FAILED) return FAILED;
    }
    return add_operation(builder, INSTRUCTION_APPLY, value->op, value, inputs, value->inputs.count, path);
  }
}

static int visit(Builder *builder, Value *value, const Index *at, Path path) {
  Index index;
  ingot_copy_index(&index, at);
  for (; ingot_is_view(value) && !value->stored; value = value->inputs.items[0]) {
    if (!ingot_through_view(&builder->space, value, &index)) return load_flat(builder, value, &index, false, path);
    path.whole &= value->op == OP_RESHAPE || value->op == OP_PERMUTE;
  }
  bool member = is_member(builder, value);
  if (member && !path.whole) return FAILED;
  for (int i = 0; i < builder->visit_count; i++) {
    Visit *earlier = &builder->visits[i];
    if (earlier->value != value) continue;
    if (earlier->inner == path.inner && ingot_same_index(&builder->space, &earlier->index, &index))
      return earlier->instruction;
    if (member) return FAILED;
  }

  int id = value->stored && !member
               ? give_target(builder, add_instruction(builder, INSTRUCTION_LOAD, value, path), value, &index)
               : compute(builder, value, &index, path);
  if (id == FAILED || builder->visit_count == MAX_VISITS) return FAILED;
  if (member && is_read_elsewhere(builder, value) &&
      add_store(builder, INSTRUCTION_STORE, value, id, &index, path) == FAILED)
    return FAILED;
  Visit *record = &builder->visits[builder->visit_count++];
  record->value = value;
  record->inner = path.inner;
  record->instruction = id;
  ingot_copy_index(&record->index, &index);
  return id;
}

int ingot_add_element(Builder *builder, Value *input, const Index *index) {
  return visit(builder, input, index, (Path){0});
}

int ingot_add_number(Builder *builder, const Value *value, double number) {
  for (int id = 0; id < builder->kernel.instruction_count; id++)
    if (builder->instructions[id].kind == INSTRUCTION_CONSTANT && builder->instructions[id].number == number) return id;
  int id = add_instruction(builder, INSTRUCTION_CONSTANT, value, (Path){0});
  if (id != FAILED) builder->instructions[id].number = number;
  return id;
}

int ingot_add_arithmetic(Builder *builder, const Value *value, Op op, int a, int b) {
  return add_operation(builder, INSTRUCTION_APPLY, op, value, (int[]){a, b}, 2, (Path){0});
}

bool ingot_add_result(Builder *builder, Value *value, int instruction, const Index *index) {
  return add_store(builder, INSTRUCTION_STORE, value, instruction, index, (Path){0}) != FAILED;
}

static bool was_visited(const Builder *builder, const Value *value) {
  for (int i = 0; i < builder->visit_count; i++)
    if (builder->visits[i].value == value) return true;
  return false;
}

/* The loops run over the last member. One that it does not use must have the same shape. */
static bool build_over_results(Builder *builder) {
  const Shape *shape = &builder->members.items[builder->members.count - 1]->shape;
  Index index;
  ingot_index_shape(&builder->space, shape, 0, &index);
  for (int i = builder->members.count - 1; i >= 0; i--) {
    Value *member = builder->members.items[i];
    if (was_visited(builder, member)) continue;
    if (!ingot_shape_equal(&member->shape, shape) || visit(builder, member, &index, (Path){.whole = true}) == FAILED)
      return false;
  }
  return true;
}

/* A reshape that must be copied, a fold and a scatter: the loops run over the input, and find where each element goes.
 */
static bool build_over_input(Builder *builder, Value *value) {
  const Attributes *attributes = &value->attributes;
  Value *input = value->inputs.items[value->inputs.count - 1];
  int axis = attributes->axis, last = input->shape.rank - 1;
  unsigned serial = value->op == OP_FOLD ? 1U << axis | 1U << last : value->op == OP_SCATTER ? 1U << axis : 0;
  Index index;
  ingot_index_shape(&builder->space, &input->shape, serial, &index);
  int element = visit(builder, input, &index, (Path){0});
  if (element == FAILED) return false;
  ingot_refresh_index(&builder->space, &index);
  if (value->op == OP_RESHAPE) {
    ingot_flatten_index(&builder->space, &input->shape, &index);
  } else if (value->op == OP_FOLD) {
    Affine place = {0};
    ingot_add_scaled(&place, &index.axis[axis], attributes->step);
    ingot_add_scaled(&place, &index.axis[last], attributes->dilation);
    index.axis[axis] = place;
    index.rank--;
  } else {
    builder->visit_count = 0;
    if (!follow_indices(builder, value->inputs.items[0], axis, value->shape.extent[axis], &index)) return false;
  }
  bool adds = value->op != OP_RESHAPE && !attributes->replaces;
  int id = add_store(builder, adds ? INSTRUCTION_ADD_TO : INSTRUCTION_STORE, value, element, &index, (Path){0});
  if (id != FAILED) builder->flat[id] = value->op == OP_RESHAPE;
  return id != FAILED;
}

/* The loops run over the other axes. The sorted one is two: the elements that are read, and the indices written. */
static bool build_sort(Builder *builder, Value *value) {
  Value *input = value->inputs.items[0];
  int axis = value->attributes.axis;
  Index written, read;
  ingot_index_shape(&builder->space, &value->shape, 1U << axis, &written);
  ingot_copy_index(&read, &written);
  if (!ingot_add_axis(&builder->space, input->shape.extent[axis], AXIS_REDUCE, &read.axis[axis])) return false;
  int load = visit(builder, input, &read, (Path){.inner = true});
  int store = add_store(builder, INSTRUCTION_STORE, value, load, &written, (Path){0});
  if (store == FAILED) return false;
  builder->instructions[store].number = (double)value->attributes.step;
  builder->kernel.form = FORM_SORT;
  return true;
}

/* The space's axis along which a tiled contraction has its vectors; -1 if that has been split. */
static int find_vector_axis(Builder *builder) {
  ingot_refresh_index(&builder->space, &builder->tiled_index);
  return ingot_sole_axis(&builder->tiled_index.axis[builder->tiled->vector_axis]);
}

bool ingot_build_kernel(Lowering *lowering, ValueList members) {
  Builder *builder = lowering->builder;
  Value *last = members.items[members.count - 1];
  builder->lowering = lowering;
  builder->members = members;
  builder->kernel = (Kernel){.instructions = builder->instructions};
  builder->visit_count = 0;
  builder->reduced.rank = -1;
  builder->tiled = builder->culprit = NULL;
  ingot_start_space(&builder->space, last->loop);
  if (last->op == OP_ARGSORT) return build_sort(builder, last) && ingot_shape_loops(builder, -1);
  if (ingot_changes_basis(last)) return ingot_build_planes(builder, last) && ingot_shape_loops(builder, -1);
  bool over_input = last->op == OP_RESHAPE || last->op == OP_FOLD || last->op == OP_SCATTER;
  if (!(over_input ? build_over_input(builder, last) : build_over_results(builder))) return false;
  int vector_axis = builder->tiled ? find_vector_axis(builder) : -1;
  return (!builder->tiled || vector_axis >= 0) && ingot_shape_loops(builder, vector_axis);
}

static Buffer *buffer_of(Context *context, Value *value) {
  if (!value->buffer) value->buffer = ingot_arena_buffer(context, value);
  return value->buffer;
}

static void add_origin(Context *context, Kernel *kernel, const Origin *origin) {
  if (kernel->origins.count && !*origin->path) return;
  for (int i = 0; i < kernel->origins.count; i++) {
    const Origin *other = kernel->origins.items[i];
    if (!strcmp(other->path, origin->path) && !strcmp(other->layer, origin->layer)) return;
  }
  PUSH(context, kernel->origins, origin);
}

/* The weights of a model that no cache holds come from main memory at every call, which threads can share. */
static int64_t far_bytes(const Lowering *lowering, const Kernel *kernel) {
  const Program *program = lowering->program;
  const Variable *weights = kernel->operands.items[ingot_factor(kernel, 1)->access.operand].buffer->variable;
  bool far = weights && program->region_bytes[weights->region] > LARGEST_CACHED * lowering->architecture->cache_bytes;
  return far && weights->region == REGION_PARAMS ? program->slots[weights->id].bytes : 0;
}

Kernel *ingot_keep_kernel(Lowering *lowering) {
  Context *context = lowering->context;
  Builder *builder = lowering->builder;
  Kernel *kernel = ingot_duplicate(context, &builder->kernel, 1, sizeof *kernel);
  kernel->instructions =
      ingot_duplicate(context, builder->instructions, (size_t)kernel->instruction_count, sizeof(Instruction));
  for (int stores = 1; stores >= 0; stores--) {
    for (int i = 0; i < kernel->instruction_count; i++) {
      Instruction *instruction = &kernel->instructions[i];
      Value *value = builder->targets[i];
      if (!value || ingot_is_store(instruction) != stores) continue;
      Operand operand = {buffer_of(context, value), value->offset, value->step_stride + builder->step_strides[i],
                         .written = stores, .type = value->type};
      instruction->access.operand = ingot_add_operand(context, kernel, operand);
    }
  }
  if (kernel->group) ingot_interleave(kernel, lowering->architecture);
  if (builder->tiled) kernel->cycles += (double)far_bytes(lowering, kernel) / FAR_BYTES_A_CYCLE;
  if (builder->tiled) add_origin(context, kernel, builder->tiled->origin);
  for (int i = 0; i < builder->visit_count; i++) {
    const Value *value = builder->visits[i].value;
    bool computed = value->stored ? is_member(builder, value) : ingot_ops[value->op].kind == KIND_ELEMENTWISE;
    if (computed) add_origin(context, kernel, value->origin);
  }
  add_origin(context, kernel, builder->members.items[builder->members.count - 1]->origin);
  return kernel;
}

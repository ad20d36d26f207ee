/* Building the kernel that computes a set of stored values, with every unstored value that they use inlined. */
#ifndef INGOT_LOWER_BUILDER_H
#define INGOT_LOWER_BUILDER_H

#include "lower/index.h"

enum { MAX_VISITS = 192 }; /* and instructions, other than in a change of basis */

/* A value at an index, and the instruction that gives it. */
typedef struct {
  Value *value;
  Index index;
  bool inner;
  int instruction;
} Visit;

/* Scratch space. What a build leaves here lasts until the next one. */
struct Builder {
  Lowering *lowering;
  ValueList members;
  Space space;
  Kernel kernel;
  Instruction instructions[MAX_INSTRUCTIONS];
  Value *targets[MAX_INSTRUCTIONS]; /* the value that each instruction loads or stores, else NULL */
  Index indices[MAX_INSTRUCTIONS];
  bool flat[MAX_INSTRUCTIONS]; /* the index is into the elements of a row-major value as one axis */
  int64_t step_strides[MAX_INSTRUCTIONS];
  Visit visits[MAX_VISITS];
  int visit_count;
  Index reduced; /* the reduce axes, which all the reductions of a kernel share */
  Shape reduced_shape;
  Value *tiled; /* the member that is a tiled contraction */
  Index tiled_index;
  Value *culprit; /* after a failure: the reshape that strides cannot express, if that was the cause */
};

/* False if the values cannot be one kernel. `members` are in order of position. The kernel has no operands yet. */
bool ingot_build_kernel(Lowering *lowering, ValueList members);

/* Adds the instructions of an OP_TO_PLANES or an OP_FROM_PLANES. */
bool ingot_build_planes(Builder *builder, Value *value);

/* What that is made of. An instruction is negative after a failure, which those that use it pass on. */
int ingot_add_element(Builder *builder, Value *input, const Index *index);
int ingot_add_number(Builder *builder, const Value *value, double number);
int ingot_add_arithmetic(Builder *builder, const Value *value, Op op, int a, int b);
bool ingot_add_result(Builder *builder, Value *value, int instruction, const Index *index);

/* Merges axes, picks the form, the vector axis and the loop order, and estimates the cycles. `vector_axis` is that of
 * a tiled contraction, else -1. False if the accesses do not suit its tiles. */
bool ingot_shape_loops(Builder *builder, int vector_axis);

/* Parts of that. A plain copy of floats goes to the packer if it fills panels or transposes. */
bool ingot_plan_tiles(Kernel *kernel, const Architecture *architecture, int vector_axis);
bool ingot_plan_packing(Builder *builder, int lanes);
void ingot_plan_sort(Kernel *kernel);

static inline bool ingot_is_loop(const Kernel *kernel, int axis) {
  return kernel->axes[axis].extent > 1 && kernel->axes[axis].role != AXIS_INDIRECT;
}

/* An axis of extent 1, for a kernel that has no better one. */
static inline int ingot_add_idle_axis(Kernel *kernel) {
  kernel->axes[kernel->axis_count] = (Axis){1, AXIS_PARALLEL};
  return kernel->axis_count++;
}

/* interleave.c: a constant that is one contraction's own; its other factor, as the dot products want it; and the last
 * change to the kernel, once its loops are known. */
Value *ingot_weights_for_tiles(Lowering *lowering, const Value *weights, Layout layout);
Value *ingot_widened_terms(Lowering *lowering, Value *value);
void ingot_interleave(Kernel *kernel, const Architecture *architecture);

/* A lasting copy of the kernel just built, with its operands. */
Kernel *ingot_keep_kernel(Lowering *lowering);

#endif

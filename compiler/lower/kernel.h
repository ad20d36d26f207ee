/* The second level of IR: a kernel is a nest of loops over operands at constant strides, and a body. */
#ifndef INGOT_LOWER_KERNEL_H
#define INGOT_LOWER_KERNEL_H

#include "graph/graph.h"
#include "target/architecture.h"

enum {
  MAX_AXES = 24,
  MAX_INSTRUCTIONS = 448, /* a change of basis is written out for a whole tile */
  LARGEST_CACHED = 16,    /* second-level caches that the last level is taken to hold */
  MOST_TOTALS = 4,        /* that a reduction in plain loops keeps going at once */
  SHORT_SUM = 16          /* the processor overlaps sums of up to this many terms unaided */
};

/* Below this a fork and join, and the cache lines that move between cores, cost more than they save. */
#define THREAD_CYCLES 40000.0

#define CALL_CYCLES 20.0

typedef enum {
  AXIS_PARALLEL, /* its indices write different elements */
  AXIS_SERIAL,   /* its indices may add to the same element, so one thread takes them in order */
  AXIS_REDUCE,   /* summed over (or maximised), inside all the others */
  AXIS_INDIRECT, /* no loop: its index is read from memory, by the kernel's INSTRUCTION_INDEX */
  AXIS_STEP      /* no loop: the step of the scan around the kernel. Gone from a finished kernel */
} AxisRole;

typedef struct {
  int64_t extent;
  AxisRole role;
} Axis;

/* The offset plus each axis's index times its stride. */
typedef struct {
  int64_t offset;
  int64_t stride[MAX_AXES];
} Affine;

/* An element of an operand: `linear`, plus `paneled / panel_width * panel_stride + paneled % panel_width`. */
typedef struct {
  int operand;
  Affine linear, paneled;
  int64_t panel_width; /* 0: there is no paneled part */
  int64_t panel_stride;
  /* The rows of a tile may run on from one line of an image into the next: add `index / period * jump` for that axis.
   */
  struct {
    int axis;
    int64_t period, jump;
  } wrap;
  bool padded; /* the lines of stride 1 are whole, and have room up to a multiple of the lanes */
} Access;

typedef enum {
  INSTRUCTION_CONSTANT,
  INSTRUCTION_IOTA,  /* the value of `access.linear` */
  INSTRUCTION_INDEX, /* loads the index of the indirect axis */
  INSTRUCTION_LOAD,
  INSTRUCTION_APPLY,  /* an elementwise op */
  INSTRUCTION_REDUCE, /* of an inner instruction, over the reduce axes */
  INSTRUCTION_STORE,  /* stores come after all else at their level, so an operand can be updated in place */
  INSTRUCTION_ADD_TO  /* a store that adds */
} InstructionKind;

typedef struct {
  InstructionKind kind;
  Op op;
  Type type;
  bool inner; /* runs inside the reduce axes */
  int input_count;
  int inputs[3]; /* earlier instructions */
  double number;
  Access access;
} Instruction;

/* Where a tensor's elements are, as in ingot_tensor. The panel axis has stride 1 within a panel. */
typedef struct {
  int64_t stride[MAX_RANK];
  int panel_axis;
  int64_t panel_width; /* 0: no panels */
  int64_t panel_stride;
  int64_t size; /* in elements, with padding */
} Layout;

/* A layout's panels are `width` wide. Each `run` of their lines is padded to whole groups, which go inside the lanes.
 * The last group may start with `overlap` zeros, so that the other factor can be read a whole group at a time. */
typedef struct {
  int64_t width, run, group, overlap;
} Interleaving;

typedef enum {
  BUFFER_ARENA,
  BUFFER_SCRATCH, /* holds one block of rows, in the part of the arena that is its task's own */
  BUFFER_VARIABLE,
  BUFFER_INPUT,
  BUFFER_OUTPUT,
  BUFFER_DATA
} BufferKind;

typedef struct {
  BufferKind kind;
  ingot_storage storage;
  Shape shape;
  const Variable *variable;  /* BUFFER_VARIABLE */
  int port;                  /* BUFFER_INPUT and BUFFER_OUTPUT */
  const Node *data;          /* BUFFER_DATA */
  Interleaving interleaving; /* the same, for integer tiles; else zeros */
  Layout layout;             /* those and the next */
  /* BUFFER_ARENA and BUFFER_SCRATCH: */
  const Origin *origin;
  int64_t bytes, offset;
  bool is_overwritten; /* as a carry is, or the table of a scatter */
  /* Its life: */
  int id;              /* in the routine's list */
  int first, last;     /* the steps between which it is live */
  bool is_in_one_turn; /* of a scan, and made anew in each */
} Buffer;

/* The elements of a BUFFER_DATA, with its padding. */
static inline int64_t ingot_constant_size(const Buffer *buffer) {
  Interleaving how = buffer->interleaving;
  return how.group ? buffer->layout.size / how.run * ingot_round_up(how.run, how.group) : buffer->layout.size;
}

/* What a call passes: a pointer `offset + step * step_stride + block * block_stride` elements into a buffer. */
typedef struct {
  Buffer *buffer;
  int64_t offset, step_stride, block_stride;
  int steps_ahead; /* in a scan: the step, counted from this one, whose elements to send for; or 0 */
  bool written;
  Type type;
} Operand;

typedef LIST(Operand) OperandList;

typedef enum {
  FORM_LOOPS, /* plain loops, one of them over vectors */
  FORM_TILE,  /* register tiles: the inner instructions are load A, load B, multiply */
  FORM_PACK,  /* a load and a store, done by the runtime's packer */
  FORM_SORT   /* a load along the vector axis and a store of indices along the row axis, done by the runtime's sort */
} KernelForm;

/* Axes are in loop order, outermost first. The last one that has a loop is the vector axis. In FORM_TILE and
 * FORM_PACK the parallel axis before that one holds the rows of a tile, or the lines of a packing. */
typedef struct {
  KernelForm form;
  int axis_count;
  Axis axes[MAX_AXES];
  int vector_axis, row_axis;
  Tile tile;
  int group; /* in tiles of ints, the terms of the innermost sum that are taken at once; else 0 */
  int instruction_count;
  Instruction *instructions;
  OperandList operands;
  LIST(const Origin *) origins; /* of what it computes, in order */
  double cycles;                /* an estimate */
  double flops;                 /* of a contraction */
  int partial_sums;      /* above 1, a sum's terms take turns among this many totals, since its results are too few */
  bool is_in_small_step; /* of a scan whose steps wait for each other: it is inlined, and its latency counts */
  bool is_in_task;       /* so it makes none of its own */
} Kernel;

static inline bool ingot_has_access(const Instruction *instruction) {
  InstructionKind kind = instruction->kind;
  return kind != INSTRUCTION_CONSTANT && kind != INSTRUCTION_APPLY && kind != INSTRUCTION_REDUCE;
}

static inline bool ingot_is_in_memory(const Instruction *instruction) {
  return ingot_has_access(instruction) && instruction->kind != INSTRUCTION_IOTA;
}

static inline bool ingot_is_store(const Instruction *instruction) {
  return instruction->kind == INSTRUCTION_STORE || instruction->kind == INSTRUCTION_ADD_TO;
}

static inline bool ingot_varies(const Access *access, int axis) {
  return access->linear.stride[axis] || access->paneled.stride[axis] ||
         (access->wrap.jump && access->wrap.axis == axis);
}

/* The distance between the elements of neighbouring lanes along an axis. */
static inline int64_t ingot_lane_stride(const Access *access, int axis) {
  return access->linear.stride[axis] + access->paneled.stride[axis];
}

/* Whether the paneled part of an access is absent, or is exactly the index of this axis. */
bool ingot_paneled_only_by(const Access *access, int axis);

/* The product of the extents of the axes in a role. */
int64_t ingot_role_size(const Kernel *kernel, AxisRole role);

/* Gives its index, or that of an operand that points to the same place. */
int ingot_add_operand(Context *context, Kernel *kernel, Operand operand);

int ingot_count_reductions(const Kernel *kernel);

/* Stable, with the largest key first. */
void ingot_sort_axes(int *order, int count, const int64_t *keys);

/* The best tile for this many of a contraction's rows. */
Tile ingot_tile_for(const Architecture *architecture, const Kernel *kernel, int64_t rows);

/* The loads of A (side 0) and of B (side 1) in a contraction. */
const Instruction *ingot_factor(const Kernel *kernel, int side);

#endif

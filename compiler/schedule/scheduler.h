/* What the forms of a kernel share as they become statements: names, outer loops, addresses and instructions. */
#ifndef INGOT_SCHEDULE_SCHEDULER_H
#define INGOT_SCHEDULE_SCHEDULER_H

#include "schedule/ir.h"

typedef struct {
  Context *context;
  const Architecture *architecture;
  const Kernel *kernel;
  Procedure *procedure;
  Statement *scope;                  /* that statements are being added to */
  const Expression *index[MAX_AXES]; /* each axis's index here; NULL for 0 */
  const Expression **values;         /* by instruction */
  int *uses;                         /* by instruction */
  bool *invariant;                   /* by instruction: the same in all iterations */
  int temporaries;
} Scheduler;

/* nest.c */

/* Adds a statement. After the second, those that follow go into its body, until `scope` is put back. */
Statement *ingot_add(Scheduler *scheduler, Statement statement, const Expression *first, const Expression *second);
void ingot_enter_scope(Scheduler *scheduler, Statement statement, const Expression *first, const Expression *second);

/* Both give the name. An index that is a number or a name already is given back as it is. */
const Expression *ingot_let(Scheduler *scheduler, Statement local, const Expression *value);
const Expression *ingot_let_index(Scheduler *scheduler, const char *name, const Expression *value);

/* Enters a loop from `first` to before `end` and gives its index. One that runs once is only a scope. */
const Expression *ingot_enter_loop(Scheduler *scheduler, const char *name, int64_t first, int64_t end, int64_t step,
                                   LoopMode mode);

/* One loop, over blocks of an axis. */
typedef struct {
  int axis;
  int64_t block;
} Level;

typedef struct {
  Level levels[MAX_AXES];
  int count;
} Nest;

/* Whether the kernel is long enough for a pool, and is not in a task already. */
bool ingot_worth_threads(const Kernel *kernel);

/* Adds the axes below `end` that have this role, one index at a time. */
void ingot_nest_axes(Nest *nest, const Kernel *kernel, AxisRole role, int end);

/* The block of an axis, a multiple of `unit` and no more than `most`, that leaves a pool enough tasks. */
int64_t ingot_task_block(const Kernel *kernel, const Nest *outside, int axis, int64_t unit, int64_t most);

/* Enters the loops. Each axis's index becomes the start of its block. With LOOP_TASKS the outermost become one loop
 * over tasks, if that pays. */
void ingot_enter_nest(Scheduler *scheduler, const Nest *nest, LoopMode mode);

/* A name for an axis's index; `part` tells the start of a block or tile from the index itself. */
const char *ingot_axis_name(const Scheduler *scheduler, int axis, const char *part);

/* Enters a loop from the axis's current index, in steps, to the end of its block or to `limit`. */
void ingot_enter_block(Scheduler *scheduler, int axis, const char *name, int64_t block, int64_t step, int64_t limit);

/* Enters a scope that runs in the axis's last block alone. */
void ingot_enter_last_block(Scheduler *scheduler, int axis, int64_t block);

enum { ALL_AXES = -1 };

/* The terms of an access for a mask of axes, plus a constant. */
const Expression *ingot_offset(const Scheduler *scheduler, const Access *access, int axes, int64_t constant);

/* A pointer to an access's element at the current indices of a mask of axes. */
const Expression *ingot_address(const Scheduler *scheduler, const Access *access, int axes);

static inline ingot_storage ingot_storage_of(const Scheduler *scheduler, const Access *access) {
  return scheduler->kernel->operands.items[access->operand].buffer->storage;
}

/* As 8-bit weights are. */
static inline bool ingot_has_floats_as_ints(const Scheduler *scheduler, const Access *access) {
  return scheduler->kernel->operands.items[access->operand].type == TYPE_FLOAT &&
         ingot_is_integer(ingot_storage_of(scheduler, access));
}

/* Reads the index of the indirect axis. */
void ingot_read_index(Scheduler *scheduler, const Instruction *instruction);

/* The type that an instruction's op works on. */
static inline Type ingot_operand_type(const Kernel *kernel, const Instruction *instruction) {
  return kernel->instructions[instruction->inputs[instruction->input_count - 1]].type;
}

static inline Op ingot_combining_op(Op op) {
  return op == OP_SUM ? OP_ADD : op == OP_MAX ? OP_MAXIMUM : op;
}

/* body.c */

/* Computes what is the same in every iteration. */
void ingot_add_invariants(Scheduler *scheduler);

/* Adds the inner or the outer instructions for a vector of which `lanes` count. The values of the reductions must be
 * in `scheduler->values`: the inner instructions add to them, and the outer ones read them. */
void ingot_add_body(Scheduler *scheduler, bool inner, int lanes);

/* The cost of the inner or the outer instructions, as in OpInfo. */
int ingot_body_cost(const Scheduler *scheduler, bool inner);

/* Of `lanes` elements from an address; a single one fills the vector. */
const Expression *ingot_load_at(const Scheduler *scheduler, const Access *access, const Expression *address, int lanes);
const Expression *ingot_operate(const Scheduler *scheduler, Op op, Type type, const Expression *a, const Expression *b);

/* The forms. */
void ingot_schedule_loops(Scheduler *scheduler);
void ingot_schedule_strips(Scheduler *scheduler);
void ingot_schedule_tiles(Scheduler *scheduler);
void ingot_schedule_packing(Scheduler *scheduler);
void ingot_schedule_sort(Scheduler *scheduler);

#endif

/* The loop IR: a kernel as statements, with every choice made. emit/ only spells it. */
#ifndef INGOT_SCHEDULE_IR_H
#define INGOT_SCHEDULE_IR_H

#include "lower/kernel.h"

typedef enum {
  EXPRESSION_NAME,
  EXPRESSION_ITEM, /* of an array: the first input at the second */
  EXPRESSION_CALL, /* of a function of the runtime or the host, by `name` */

  /* Indices and conditions. */
  EXPRESSION_SUM,       /* `number` plus each input times its factor. With no inputs it is just a number */
  EXPRESSION_QUOTIENT,  /* of the input by `number` */
  EXPRESSION_REMAINDER, /* the same */
  EXPRESSION_LESS,
  EXPRESSION_EQUAL,
  EXPRESSION_BOTH,
  EXPRESSION_ADDRESS, /* a pointer and an offset */

  /* Vectors. `type` is that of the inputs' lanes, or else of the result's. */
  EXPRESSION_CONSTANT,     /* `real` in every lane */
  EXPRESSION_IOTA,         /* the input, plus `number` for each lane */
  EXPRESSION_LOAD,         /* of `lanes` elements from an address, `number` apart. A stride of 0 fills every lane */
  EXPRESSION_OPERATION,    /* an elementwise `op` */
  EXPRESSION_MULTIPLY_ADD, /* rounded once, where the target can */
  EXPRESSION_ACROSS_LANES  /* a reduction by `op`, whose result is in every lane */
} ExpressionKind;

typedef struct Expression Expression;

struct Expression {
  ExpressionKind kind;
  const char *name;
  int64_t number;
  double real;
  Op op;
  Type type;
  ingot_storage storage;
  int lanes;
  int count;
  const Expression *const *inputs;
  const int64_t *factors;
};

typedef LIST(const Expression *) ExpressionList;

/* What a name holds. */
typedef enum {
  LOCAL_INDEX,
  LOCAL_VECTOR,  /* of `type` */
  LOCAL_POINTER, /* to elements of `storage`, for reading */
  LOCAL_AHEAD,   /* an address as a number, since it may run past the end of its array */
  LOCAL_TOTALS,  /* an array of vectors that change */
  LOCAL_TABLE,   /* an array of constant indices */
  LOCAL_PACKING, /* an ingot_packing */
  LOCAL_SCRATCH  /* `number` floats, aligned, that last to the end of the scope */
} LocalKind;

typedef enum { LOOP_SERIAL, LOOP_UNROLLED, LOOP_IN_FOURS, LOOP_TASKS } LoopMode;

typedef enum {
  STATEMENT_SCOPE,
  STATEMENT_IF,       /* values: the condition */
  STATEMENT_ELSE,     /* follows one of those */
  STATEMENT_LOOP,     /* values: the first index and the condition. `name` goes up by `number` */
  STATEMENT_LET,      /* values: those of the local */
  STATEMENT_SET,      /* values: a total and its new value */
  STATEMENT_STORE,    /* values: a load of the place, and what goes there */
  STATEMENT_DO,       /* values: a call */
  STATEMENT_PREFETCH, /* values: an address, and maybe how far from it; or a LOCAL_AHEAD, to move on by `number` bytes
                       */
  STATEMENT_TILE,     /* a register tile that starts at zero, is added to by its body, and ends up in `sums[][]` */
  STATEMENT_TERM      /* values: the tile's element of A for each row, then its vectors of B */
} StatementKind;

typedef struct Statement Statement;

struct Statement {
  StatementKind kind;
  const char *name;
  int64_t number;
  LoopMode mode;
  LocalKind local;
  Type type;
  ingot_storage storage;
  int rows, vectors; /* of a tile and its term, whose `type` says if it is of floats or of dot products */
  ExpressionList values;
  LIST(Statement *) body;
  Statement *parent;
};

/* A kernel's function. */
typedef struct {
  const Kernel *kernel;
  const char **operands; /* their names */
  Statement body;
  int64_t tasks;  /* that its LOOP_TASKS covers, from `begin` to `end`; or 0 */
  bool uses_pool; /* other than through those */
} Procedure;

/* schedule.c */

const Procedure *ingot_schedule_kernel(Context *context, const Architecture *architecture, const Kernel *kernel);

/* Equal for kernels whose procedures are sure to be. */
uint64_t ingot_kernel_hash(Context *context, const Kernel *kernel);

/* call.c */

typedef enum {
  CALL_FUNCTION,
  CALL_ASSIGNMENT, /* one element gets a constant, or another's value */
  CALL_CLEARING    /* one run of elements is set to zero, on one thread */
} CallForm;

CallForm ingot_call_form(const Architecture *architecture, const Kernel *kernel);

/* ir.c: these fold what is constant. */

const Expression *ingot_number(Context *context, int64_t number);
const Expression *ingot_name(Context *context, const char *name);
const Expression *ingot_expression(Context *context, Expression fields, int count, const Expression *const *inputs);

/* `sum + term * factor`, where NULL stands for 0; and `sum + number`. */
const Expression *ingot_plus(Context *context, const Expression *sum, const Expression *term, int64_t factor);
const Expression *ingot_shift(Context *context, const Expression *sum, int64_t number);
const Expression *ingot_divide(Context *context, ExpressionKind kind, const Expression *index, int64_t divisor);

static inline bool ingot_is_fixed(const Expression *index) {
  return index->kind == EXPRESSION_SUM && !index->count;
}

#define EXPRESSION_COUNT(...) COUNT_OF(((const Expression *[]){__VA_ARGS__}))
#define MAKE(context, fields, ...)                                                                                     \
  ingot_expression(context, fields, EXPRESSION_COUNT(__VA_ARGS__), (const Expression *[]){__VA_ARGS__})
#define PAIR(context, pair_kind, a, b) MAKE(context, ((Expression){.kind = (pair_kind)}), a, b)
#define CALL(context, function, ...)                                                                                   \
  MAKE(context, ((Expression){.kind = EXPRESSION_CALL, .name = (function)}), __VA_ARGS__)

bool ingot_uses_name(const Statement *statement, const char *name);

/* Drops the indices that nothing uses, and the scopes that keep no names apart. */
void ingot_tidy(Context *context, Statement *statement);

#endif

/* The primitives. Everything that a model computes is made of these. */
#ifndef INGOT_GRAPH_OPS_H
#define INGOT_GRAPH_OPS_H

typedef enum {
  /* Leaves. */
  OP_INPUT,    /* given by the caller of an entry point */
  OP_VARIABLE, /* a parameter or other state, as it was when the entry point was called. With `first`, unscaled */
  OP_CONSTANT, /* `number` in every element */
  OP_DATA,     /* constant elements at `data`, row-major, float or int32_t */
  OP_IOTA,     /* 0, 1, 2, ... along its one axis */

  /* Elementwise. All inputs have the result's shape. Integers wrap around. */
  OP_NEG,
  OP_ABS,
  OP_RELU, /* keeps a NaN */
  OP_FLOOR,
  OP_SQRT,
  OP_EXP,
  OP_EXPM1,
  OP_LOG,
  OP_LOG1P,
  OP_SIN,
  OP_COS,
  OP_TANH,
  OP_SIGMOID,
  OP_ERF,
  OP_ROUND_BF16, /* to the nearest 16-bit value, ties to even; the gradient is rounded too */
  OP_ROUND_F16,
  OP_TO_FLOAT, /* from int */
  OP_TO_INT,   /* from float, toward zero; a NaN or a value out of range gives INT32_MIN */
  OP_TO_INT8,  /* these three saturate an int, whose type is then that narrow one */
  OP_TO_UINT8,
  OP_TO_INT16,
  OP_UNIFORM, /* from int: its top 24 bits as a float in [0, 1) */
  OP_NOT,     /* of a bool, or of each bit of an int; so too and, or and xor */
  OP_ADD,
  OP_SUB,
  OP_MUL,
  OP_DIV,   /* on ints it rounds down, and dividing by zero gives 0 */
  OP_ATAN2, /* y, x: the angle of that point, from -pi to pi */
  OP_POW,
  OP_FMOD,    /* exact, with the sign of the dividend */
  OP_MAXIMUM, /* a NaN on either side wins */
  OP_MINIMUM,
  OP_HASH, /* of a key and a counter, both int: the source of all random numbers (see ingot_hash_bits) */
  OP_LESS,
  OP_LESS_EQUAL,
  OP_EQUAL,
  OP_AND,
  OP_OR,
  OP_XOR,
  OP_SHIFT_LEFT,  /* a count outside 0 to 31 shifts every bit out */
  OP_SHIFT_RIGHT, /* the same, bringing in copies of the sign */
  OP_MUL_FLOOR,   /* of ints: a * b / 2^31, rounded down. They must not both be INT32_MIN */
  OP_MUL_ROUND,   /* the same to the nearest, and a tie upwards */
  OP_QUANTIZE,    /* x, scale and a Rounding: the int nearest to the float x / scale, up to 2^22. A NaN gives 0 */
  OP_SELECT,      /* condition, value if true, value if false */

  /* Reductions over the axes in the mask `axes`, which stay in the result with extent 1. */
  OP_SUM,
  OP_MAX, /* a NaN wins. Ties share the gradient, or with `first` it goes to the first in row-major order */

  /* The sum of products of two floats, or of two narrow ints. `labels` names each input's axes: label i below the
   * result's rank is the result's axis i, and higher labels are summed over. A label is used at most once in an input;
   * a summed label is in both inputs and a kept one in at least one. */
  OP_CONTRACT,

  /* The indices that put `axis` in ascending order, or with a `step` of -1 in descending order: as many of the first as
   * the result has room for. A NaN is greater than any number, and equal elements keep their order. */
  OP_ARGSORT,

  /* Movement that strides can express. */
  OP_RESHAPE,
  OP_PERMUTE,   /* result axis i is input axis `order[i]` */
  OP_BROADCAST, /* same rank; only extents of 1 grow */
  OP_SLICE,     /* index i on `axis` reads `start + i * step`; a negative step flips */
  OP_WINDOW,    /* adds a last axis k; index i on `axis` reads `i * step + k * dilation` */

  /* Movement that writes. */
  OP_PAD,     /* index i on `axis` goes to `start + i * step`; all else is `number` */
  OP_CONCAT,  /* along `axis` */
  OP_FOLD,    /* the transpose of a window: drops the last axis k, adding (i, k) into `i * step + k * dilation` */
  OP_GATHER,  /* table, indices: the result has the indices' shape and reads the table at each index on `axis` */
  OP_SCATTER, /* table, indices, values: the table with each value added at its index on `axis`, or with
               * `replaces` put there */

  /* Made by a rewrite: a change of basis, by the TileBasis at `data`, of each tile that axes 1 and 2 of an image have.
   */
  OP_TO_PLANES,   /* [n, height, width, ...] to [planes, planes, n, rows of tiles, columns of tiles, ...] */
  OP_FROM_PLANES, /* its transpose, for tiles that do not overlap */

  /* Identities that mean something to a pass. */
  OP_ALIAS,   /* kept apart from equal nodes, so that it has a gradient of its own; dropped before any other pass */
  OP_DETACH,  /* no gradient flows through */
  OP_BARRIER, /* value, other: never merged with another node, and computed only once `other` has been */
  OP_CUSTOM,  /* value, then the tensors that the rule at `data` gives gradients to in its place */
  OP_CHECKED, /* an int that must lie in [0, `number`): if not, the entry point fails and updates nothing */
  OP_COPY,    /* made by lowering: the value, stored in a layout of its own */

  /* Scans. A node whose `loop` is set has one value for each step of that loop. */
  OP_ITEM,  /* the input's slice at the current step along its first axis */
  OP_CARRY, /* its input at the first step, then what the scan gave as its next value at the step before */
  OP_SCAN,  /* no value: ties the loop's n carries (the first n inputs) to their next values (the next n).
             * One more input is the number of steps to take */
  OP_STACK, /* scan, value: the value at every step, along a new first axis (by index, not by order of visit) */
  OP_FINAL, /* scan, value: the value at the step visited last */

  OP_COUNT
} Op;

typedef enum { KIND_LEAF, KIND_ELEMENTWISE, KIND_REDUCE, KIND_VIEW, KIND_IDENTITY, KIND_OTHER } OpKind;

/* Elements are float32, int32 or boolean. */
typedef enum { TYPE_FLOAT, TYPE_INT, TYPE_BOOL } Type;

enum { TAKES_FLOAT = 1 << TYPE_FLOAT, TAKES_INT = 1 << TYPE_INT, TAKES_BOOL = 1 << TYPE_BOOL, GIVES_SAME = -1 };

typedef struct {
  const char *name; /* the enumerator in lower case; elementwise ops have vector functions of this name */
  OpKind kind;
  int arity;      /* elementwise only */
  unsigned takes; /* the types of its inputs (a select's condition aside) */
  int gives;      /* a Type, or GIVES_SAME */
  int cost;       /* roughly, in vector instructions */
} OpInfo;

extern const OpInfo ingot_ops[OP_COUNT];

#endif

/* The tensor graph: immutable, hash-consed nodes, and the functions that make them.
 *
 * A builder checks its arguments and calls ingot_fail with the cause alone ("cannot broadcast [2, 3] with [4]"); the
 * caller adds the place. Axes count from 0 and are never negative here. A builder that has nothing to do, such as a
 * reshape to the same shape, returns its input. The graph's context owns everything. */
#ifndef INGOT_GRAPH_GRAPH_H
#define INGOT_GRAPH_GRAPH_H

#include "base/context.h"
#include "graph/ops.h"
#include "target/element.h"

enum {
  MAX_RANK = 14,  /* scripts see at most INGOT_TENSOR_MAX_RANK; windows, groups and scans need the rest */
  MAX_LABELS = 20 /* distinct axes in one contraction */
};

/* Of the variables in one region, and of the activations of one entry point. Sums of such sizes cannot overflow. */
#define MAX_REGION_BYTES (INT64_C(1) << 42)

/* Every extent is at least 1. */
typedef struct {
  int rank;
  int64_t extent[MAX_RANK];
} Shape;

/* Where in the script a node was made. */
typedef struct {
  const char *file; /* as errors show it: "mlp.lua" */
  int line;
  const char *path;  /* of the layer: "net.2", "loss", "optimizer" */
  const char *layer; /* its kind: "linear"; "" if there is none */
  bool gradient;     /* made by autodiff, for the node made there */
  bool is_custom;    /* and by a gradient rule in Lua, which may run a layer again */
} Origin;

/* A named group of variables, which generated code keeps in one struct: its index in the graph's list. Every graph has
 * these three. Any other belongs to a workspace and starts as all zeros, as a stream's state does. */
typedef int Region;
enum {
  REGION_PARAMS,    /* "params": parameters and buffers, which a weights file holds */
  REGION_TRAINER,   /* "optimizer": the optimizers' state, step count and seed, which a checkpoint adds */
  REGION_GRADIENTS, /* "gradients": their sums, for a step that is taken in parts */
  FIRST_WORKSPACE_REGION
};

typedef struct Node Node;

/* A named tensor that outlives a call. Its maker fills in the fields above `node`. */
typedef struct Variable {
  const char *name;
  LIST(const char *) aliases; /* the other names of a tied weight */
  Region region;
  bool parameter;              /* as opposed to a buffer or other state */
  bool metadata;               /* files keep it in their metadata, not among their tensors */
  ingot_storage storage;       /* a float variable may be held in 16 bits, and is then rounded when written */
  const struct Variable *like; /* a variable of the same shape whose layout this one should share, or NULL */
  struct Variable *scales;     /* of INGOT_I8 storage: a factor for each index along `scale_axis` */
  int scale_axis;
  bool is_scales;       /* a part of another variable, and in no table */
  const void *contents; /* NULL, or first elements from a file, row-major, which `init` leaves alone */
  bool optional;        /* a file may lack it, and then stands for `source` or else `contents` */
  bool optional_state;  /* the same for the variables that are like it, with zeros for `contents` */
  const char *source;   /* NULL, or the name of the variable that it was split from */
  Node *node;
  int id; /* its index in the graph's list */
} Variable;

typedef struct {
  int64_t length;
  bool reverse; /* visits the last index first */
  bool open;    /* its scan has not been made yet */
} Loop;

/* A square tile `x` has the planes `matrix * x * transpose(matrix)`. */
typedef struct {
  int planes, size;     /* the matrix's rows and columns; at most 6 */
  int step;             /* from one tile to the next */
  const double *matrix; /* row-major */
} TileBasis;

/* What an op needs beside its inputs; ops.h says who uses what. Unused fields are zero. */
typedef struct {
  int64_t start, step, dilation;
  double number;
  const void *data;      /* a Variable, constant elements, a GradientRule, an input's name or an alias's Node */
  ingot_storage storage; /* of an input or of constant elements */
  int axis;
  unsigned axes;
  int serial; /* keeps inputs, carries, aliases and barriers apart */
  bool first;
  bool replaces;
  int8_t order[MAX_RANK];
  int8_t labels[2][MAX_RANK];
} Attributes;

struct Node {
  int id; /* its index in the graph: larger than those of its inputs */
  Op op;
  Type type;
  ingot_storage
      storage;   /* narrow for ints that were declared or saturated so, and have since only been moved or picked */
  bool is_fixed; /* it comes from constants alone, by a few elementwise ops and views */
  Shape shape;
  int input_count;
  int depth; /* the operations in the longest chain that ends here */
  Node **inputs;
  Attributes attributes;
  const Loop *loop; /* the loop that it varies in, or NULL. An OP_SCAN's own loop is at `data` */
  const Origin *origin;
};

typedef LIST(Node *) NodeList;

typedef struct {
  Context *context;
  const Origin *origin; /* given to each new node; never NULL */
  NodeList nodes;
  LIST(Variable *) variables;
  NameList regions;
  Node **table; /* for hash-consing */
  size_t table_size;
  int serial;
  bool rewriting; /* a pass is at work, and may add nodes to loops that are closed */
} Graph;

/* Gives the gradients of `count` tensors from that of an OP_CUSTOM's result; NULL stands for none. It may use only
 * the nodes that it is handed, because inside a scan they are not the ones that the forward pass saw. */
typedef struct GradientRule {
  void (*apply)(const struct GradientRule *rule, Node *gradient, Node *result, Node *const *tensors, int count,
                Node **gradients);
} GradientRule;

Graph *ingot_graph_new(Context *context);

/* The region of this name, which is added if it is new. The name must last. */
Region ingot_region(Graph *graph, const char *name);

/* Holds the matrices, kernels and tables of the traces so far in a smaller type. Then no trace that trains may be
 * compiled, nor with INGOT_I8 one that initialises. */
void ingot_narrow_weights(Graph *graph, ingot_storage storage);

/* Shapes. */
int64_t ingot_shape_size(const Shape *shape);
bool ingot_shape_equal(const Shape *a, const Shape *b);
const char *ingot_shape_text(Context *context, const Shape *shape); /* "[100, 128]" */
const char *ingot_type_name(Type type);                             /* "float", "int" or "bool" */

/* Leaves. Each call of ingot_input and ingot_variable makes a new one. */
Node *ingot_input(Graph *graph, const char *name, Type type, Shape shape);
Variable *ingot_variable(Graph *graph, const char *name, Region region, Type type, Shape shape);
const Variable *ingot_find_variable(const Graph *graph, Region region, const char *name); /* NULL if there is none */
Node *ingot_constant(Graph *graph, Type type, Shape shape, double value);
Node *ingot_data(Graph *graph, Type type, Shape shape, const void *elements); /* copies them; not TYPE_BOOL */
Node *ingot_iota(Graph *graph, int64_t count);

/* The same in less than 32 bits. The elements are still floats or int32_t, which the storage must hold. */
Node *ingot_stored_input(Graph *graph, const char *name, Type type, ingot_storage storage, Shape shape);
Node *ingot_stored_data(Graph *graph, Type type, ingot_storage storage, Shape shape, const void *elements);

static inline ingot_storage ingot_full_storage(Type type) {
  return type == TYPE_FLOAT ? INGOT_F32 : INGOT_I32;
}

/* Elementwise ops. Shapes broadcast as in PyTorch; types must already agree. */
Node *ingot_unary(Graph *graph, Op op, Node *x);
Node *ingot_binary(Graph *graph, Op op, Node *a, Node *b);
Node *ingot_ternary(Graph *graph, Op op, Node *a, Node *b, Node *c);
Node *ingot_select(Graph *graph, Node *condition, Node *if_true, Node *if_false);
Node *ingot_cast(Graph *graph, Node *x, Type type);
Node *ingot_saturate(Graph *graph, Node *x, ingot_storage storage); /* ints, as that integer type */

/* Reductions of floats or ints, over a mask of axes that stay with extent 1. */
Node *ingot_reduce(Graph *graph, Op op, Node *x, unsigned axes);
Node *ingot_max_first(Graph *graph, Node *x, unsigned axes); /* the first of a tie takes the whole gradient */
Node *ingot_argmax(Graph *graph, Node *x, unsigned axes);    /* the first maximum, row-major among those axes */

/* The first `count` of the indices that sort floats or ints along an axis. */
Node *ingot_argsort(Graph *graph, Node *x, int axis, int64_t count, bool descending);

/* Einstein summation of two floats or narrow ints, with one letter for each axis: ("mk", "nk", "mn"). An extent of 1
 * broadcasts. */
Node *ingot_contract(Graph *graph, Node *a, const char *a_axes, Node *b, const char *b_axes, const char *result_axes);

/* Movement. */
Node *ingot_reshape(Graph *graph, Node *x, Shape shape);
Node *ingot_permute(Graph *graph, Node *x, const int *order, int count);
Node *ingot_broadcast(Graph *graph, Node *x, Shape shape); /* may add leading axes */
Node *ingot_slice(Graph *graph, Node *x, int axis, int64_t start, int64_t count, int64_t step);
Node *ingot_window(Graph *graph, Node *x, int axis, int64_t size, int64_t step, int64_t dilation);
Node *ingot_fold(Graph *graph, Node *x, int axis, int64_t extent, int64_t step, int64_t dilation);
Node *ingot_concat(Graph *graph, Node *const *pieces, int count, int axis);

/* Puts `value` before and after the elements along an axis, and `step - 1` times between them. A negative amount
 * crops. */
Node *ingot_pad(Graph *graph, Node *x, int axis, int64_t before, int64_t after, int64_t step, double value);

/* As torch.gather and torch.scatter_add, but off `axis` the indices' extents are the table's, or 1 to broadcast.
 * The indices are checked when the model runs. */
Node *ingot_gather(Graph *graph, Node *table, Node *indices, int axis);
Node *ingot_scatter(Graph *graph, Node *table, Node *indices, Node *values, int axis);

/* As torch.scatter: the last value for an index replaces the table's. */
Node *ingot_put(Graph *graph, Node *table, Node *indices, Node *values, int axis);

/* For each byte, the element of a vector of 256 that it counts to from the least of its type. */
Node *ingot_look_up(Graph *graph, Node *table, Node *bytes);

/* Identities. */
Node *ingot_detach(Graph *graph, Node *x);
Node *ingot_barrier(Graph *graph, Node *x, Node *after);
Node *ingot_custom(Graph *graph, Node *value, Node *const *tensors, int count, const GradientRule *rule);
Node *ingot_checked(Graph *graph, Node *indices, int64_t limit);

/* `x` with a gradient of its own. Aliases of one node are one only if they have the same `number`, unless that is 0.
 * `differentiated` is what `x` is a gradient of, or NULL. */
Node *ingot_alias(Graph *graph, Node *x, int number, const Node *differentiated);

/* Scans. Open a loop, take items and carries, compute from them, close it with ingot_scan, then take results out
 * with ingot_stack and ingot_final. Whatever uses no item or carry is computed once, outside. Loops do not nest, and
 * nothing more can be computed in one that is closed. */
Loop *ingot_loop(Graph *graph, int64_t length, bool reverse);
Node *ingot_item(Graph *graph, const Loop *loop, Node *sequence);
Node *ingot_carry(Graph *graph, const Loop *loop, Node *initial);
Node *ingot_scan(Graph *graph, Loop *loop, Node *const *carries, Node *const *next, int count);
Node *ingot_stack(Graph *graph, Node *scan, Node *value);
Node *ingot_final(Graph *graph, Node *scan, Node *value);

/* A forward scan that stops after `steps`, an int scalar from outside the loop that is clamped to between 1 and the
 * loop's length. It has no gradient, and what it computes is zeros in its stacks from there on. */
Node *ingot_limited_scan(Graph *graph, Loop *loop, Node *const *carries, Node *const *next, int count, Node *steps);

static inline bool ingot_is_limited(const Node *scan) {
  return scan->input_count % 2;
}

/* Sets `gradients[i]` to the gradient for `tensors[i]`, given that of `result` (NULL: all ones). It is NULL where the
 * result does not depend on the tensor. Gradients are ordinary nodes, and can be differentiated in turn. */
void ingot_gradients(Graph *graph, Node *result, Node *gradient, Node *const *tensors, int count, Node **gradients);

/* The same for each element of a row of `result`, by the same row of each tensor: [rows, elements, ...]. The first axis
 * of them all is the rows, and it fails if a row of `result` has a gradient in another row. */
void ingot_jacobians(Graph *graph, Node *result, Node *const *tensors, int count, Node **jacobians);

/* Whether `result` was computed from `x`, with or without a gradient. A gradient comes from what it differentiates. */
bool ingot_comes_from(Graph *graph, const Node *result, const Node *x);

/* Whether `x` may reach `result` through the items or the earlier steps of an open loop, where gradients stop. */
bool ingot_crosses_steps(Graph *graph, Node *result, const Node *x);

/* The nodes that `roots` depend on, roots included, in order of id. */
NodeList ingot_reachable(Graph *graph, Node *const *roots, int count);

static inline OpKind ingot_kind(const Node *node) {
  return ingot_ops[node->op].kind;
}

static inline bool ingot_is_saturation(Op op) {
  return op == OP_TO_INT8 || op == OP_TO_UINT8 || op == OP_TO_INT16;
}

static inline int64_t ingot_size(const Node *node) {
  return ingot_shape_size(&node->shape);
}

#endif

/* Lua's values as the arguments of the graph's builders. */
#ifndef INGOT_SCRIPT_ARGUMENTS_H
#define INGOT_SCRIPT_ARGUMENTS_H

#include "script/state.h"

enum { SCRIPT_NODE_LIMIT = 2000000 }; /* half of the graph's own, which leaves room for the rewrites */

/* The kinds of userdata. */
#define TENSOR "tensor"
#define LOOP "loop"
#define SCAN "scan"

typedef struct {
  Node *node;
  int64_t birth; /* how many tensors were made before it */
  bool used;     /* its elements have been asked for */
} Tensor;

/* A builder's arguments, each kind in order of appearance, and its result. */
typedef struct {
  Graph *graph;
  Node *tensors[3];
  NodeList lists[2];
  int64_t integers[4];
  const char *strings[3];
  int axis, order[MAX_RANK], order_count;
  unsigned axes;
  double number;
  bool flag;
  Op op;
  Type type;
  ingot_storage storage;
  int choice; /* a Rounding */
  Shape shape;
  const void *pointer; /* elements, or a GradientRule */
  Loop *loop;
  Node *scan, *result;
} Call;

/* Each letter of a signature is the kind of one argument. */
Call ingot_lua_read_call(lua_State *lua, const char *signature);

void ingot_lua_push_tensor(lua_State *lua, Node *node);

/* core.set_converter: keeps the function that makes a tensor of an argument that is not one. */
int ingot_lua_set_converter(lua_State *lua);

#endif

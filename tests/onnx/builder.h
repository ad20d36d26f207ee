/* Writes small ONNX files for tests. Lists of names, and shapes, are words: "x w b", "batch 3". `_` is an omitted
 * input. One model is built at a time. */
#ifndef INGOT_TESTS_ONNX_BUILDER_H
#define INGOT_TESTS_ONNX_BUILDER_H

#include "import/decode.h"

typedef Ingot__Onnx__NodeProto OnnxNode;
typedef Ingot__Onnx__AttributeProto OnnxAttribute;
typedef Ingot__Onnx__FunctionProto OnnxFunction;

void begin_model(int opset, const char *outputs);
void add_input(const char *name, int type, const char *shape);
OnnxTensor *add_initializer(const char *name, int type, const char *shape, const void *bytes, size_t size);
#define ADD_FLOATS(name, shape, ...)                                                                                   \
  add_initializer(name, ONNX_FLOAT, shape, (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}))
#define ADD_INTS(name, shape, ...)                                                                                     \
  add_initializer(name, ONNX_INT64, shape, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}))
void make_external(OnnxTensor *tensor, const char *location, const char *offset);

/* Turns the latest initializer into a Constant node, which must come before its readers. */
void make_constant(void);

/* What exporters leave in a file: their name, and PyTorch's "PARAMETER" or "BUFFER" on an initializer. */
void set_producer(const char *name);
void mark_role(const char *name, const char *role);

/* The newer exporter's list of a model's members and results, and the call, such as "mul", that a node came from. */
void set_signature(const char *lines);
void mark_call(OnnxNode *node, const char *name, const char *target, const char *arguments);

/* Adds to the function that is open, or else to the graph. An operator may have a domain: "local:Twice". */
OnnxNode *add_node(const char *type, const char *inputs, const char *outputs);
OnnxAttribute *set_int(OnnxNode *node, const char *name, int64_t value);
void set_list_of_one(OnnxNode *node, const char *name, int64_t value);
OnnxAttribute *set_float(OnnxNode *node, const char *name, float value);

/* A function of the domain "local", with the default of one attribute. */
void begin_function(const char *name, const char *inputs, const char *outputs, const char *attribute, float value);
void end_function(void);

/* Until it ends, nodes and initializers go into a graph that is an attribute of a node. Such graphs may nest. */
void begin_graph(OnnxNode *node, const char *attribute, const char *inputs, const char *outputs);
void end_graph(void);

/* Returns the size of the file. */
size_t save_model(const char *path);

#endif

/* ONNX files as protobuf-c's structs. The context owns every result, and a failure gives the cause alone. */
#ifndef INGOT_IMPORT_DECODE_H
#define INGOT_IMPORT_DECODE_H

#include "base/context.h"

#include <onnx.pb-c.h>

typedef Ingot__Onnx__ModelProto OnnxModel;
typedef Ingot__Onnx__TensorProto OnnxTensor;

/* TensorProto.DataType, as far as it can be read. */
enum {
  ONNX_FLOAT = 1,
  ONNX_UINT8,
  ONNX_INT8,
  ONNX_INT16 = 5,
  ONNX_INT32,
  ONNX_INT64,
  ONNX_BOOL = 9,
  ONNX_FLOAT16,
  ONNX_DOUBLE,
  ONNX_BFLOAT16 = 16
};

/* A tensor's elements, row-major and of its own type; a bool or a narrow int may take four bytes.
 * Those of float16 and bfloat16 have become floats. */
typedef struct {
  int type;
  int64_t count;
  size_t size; /* of one */
  const void *bytes;
  const char *file; /* the path of its external data, or NULL */
} OnnxElements;

/* Calls `read` with a model file's bytes, which last no longer. */
void ingot_read_model_file(Context *context, const char *path,
                           void (*read)(void *argument, const void *bytes, size_t size), void *argument);

/* Reads a file that holds one message. */
void *ingot_onnx_decode(Context *context, const char *path, const ProtobufCMessageDescriptor *descriptor);

/* Checks the elements against the tensor's shape. External ones must be in the folder of the model at `path`. */
OnnxElements ingot_onnx_elements(Context *context, const OnnxTensor *tensor, const char *path);

static inline bool ingot_onnx_is_real(int type) {
  return type == ONNX_FLOAT || type == ONNX_DOUBLE;
}

/* One element, of a real type and of any other. */
double ingot_onnx_real(const OnnxElements *elements, int64_t index);
int64_t ingot_onnx_integer(const OnnxElements *elements, int64_t index);

#endif

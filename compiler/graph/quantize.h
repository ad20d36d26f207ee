/* Quantized tensors: narrow ints `q` that stand for the floats `scale * (q - zero)`.
 *
 * A model says what it computes in floats, between ingot_dequantize and ingot_quantize. Where the scales and zero
 * points are constants, ingot_fold_integers then finds the integer arithmetic that gives the same. */
#ifndef INGOT_GRAPH_QUANTIZE_H
#define INGOT_GRAPH_QUANTIZE_H

#include "graph/known.h"
#include "graph/trace.h"

/* How floats are rounded to ints. Folded into integers, the first two both take a tie upwards. */
typedef enum {
  ROUND_EVEN, /* a tie goes to the even side, as in PyTorch and ONNX */
  ROUND_AWAY, /* or away from zero */
  ROUND_TWICE /* the same. But folded, a product is rounded before it is shifted and again after, as TFLite does */
} Rounding;

/* `scale` is floats and `zero` ints, and both broadcast. The result saturates, and a NaN gives `zero`. */
Node *ingot_quantize(Graph *graph, Node *x, Node *scale, Node *zero, ingot_storage storage, Rounding rounding);

/* Where a value does not saturate. Comparing it with the saturated one would not tell: folded into integers, that may
 * round a tie the other way. */
Node *ingot_fits(Graph *graph, Node *x, ingot_storage storage);

/* The gradient passes through both wherever the value did not saturate. If no op lies between them, it is exact. */
Node *ingot_dequantize(Graph *graph, Node *q, Node *scale, Node *zero);

/* Whether it is such a result, with the floats that were quantized as its second input. */
bool ingot_is_dequantization(const Node *node);

/* The OP_QUANTIZE below a result of ingot_quantize; NULL for any other node. */
const Node *ingot_quantization_of(const Node *q);

/* `x * multiplier + zero` in fixed point, with 31 bits of the multiplier. Where that is a half or more, `x` is shifted
 * left by this many bits first, which must not overflow. */
Node *ingot_rescale(Graph *graph, Context *scratch, Node *x, Known multiplier, Rounding rounding, int zero,
                    bool may_be_negative);
int ingot_rescale_headroom(double multiplier);

/* Replaces a trace's float arithmetic on quantized values. It is a part of the trace's meaning, which every engine
 * then computes exactly. */
void ingot_fold_integers(Graph *graph, Trace *trace);

#endif

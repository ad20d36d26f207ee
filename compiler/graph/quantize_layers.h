/* Quantizing a float model. A layer is a product of weights and of something that comes from the inputs. Both factors
 * are quantized and dequantized again, which ingot_fold_integers makes integer arithmetic if the weights are constants.
 * A mean that feeds a layer counts as one too, so that it can be a sum of bytes. */
#ifndef INGOT_GRAPH_QUANTIZE_LAYERS_H
#define INGOT_GRAPH_QUANTIZE_LAYERS_H

#include "graph/graph.h"

/* How a layer's input becomes int8. Its name is its path, with "#2" and so on after that of a layer's later products.
 */
typedef struct {
  const char *name;
  double scale;
  int zero_point;
} LayerScale;

typedef LIST(LayerScale) LayerScales;

/* The same results, with these layers quantized. If a layer's input comes from another quantized layer, all who
 * read it see it as that layer does, so that sums stay in integers. Otherwise they get it unrounded. */
NodeList ingot_quantize_layers(Graph *graph, NodeList results, LayerScales scales);

/* The elements of a probe: the range of a layer's input, an Obstacle, and the sums of the squares of its results and of
 * what quantizing it alone would change in them. */
typedef enum { PROBE_LEAST, PROBE_MOST, PROBE_OBSTACLE, PROBE_SIGNAL, PROBE_NOISE, PROBE_SIZE } ProbeElement;

typedef enum { OBSTACLE_NONE, OBSTACLE_SCAN, OBSTACLE_COMPUTED } Obstacle;

typedef struct {
  const char *name;
  Node *values;
} Probe;

typedef LIST(Probe) Probes;

/* One for each layer that has parameters. The last two elements are 0 unless it is among the scales. */
Probes ingot_probe_layers(Graph *graph, NodeList results, LayerScales scales);

/* The same for the range of any floats. */
Node *ingot_probe_range(Graph *graph, Node *x);

#endif

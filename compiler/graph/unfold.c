/* A fold adds overlapping windows into memory, which is slow. Two kinds need not: one whose windows do not overlap is
 * a reshape, and one of a contraction (a convolution's input gradient, or a transposed convolution) is a convolution
 * with the kernel flipped. */
#include "graph/node.h"
#include "graph/rewrite.h"

#include <string.h>

typedef struct {
  int axis, tap_axis; /* of the tensor being folded: the window's position, and the place within the window */
  int64_t extent, step, dilation;
} Fold;

static Node *pad_to(Graph *graph, Node *x, int axis, int64_t before, int64_t extent) {
  return ingot_pad(graph, x, axis, before, extent - before - x->shape.extent[axis], 1, 0);
}

static Node *merge_with_next(Graph *graph, Node *x, int axis) {
  Shape shape = ingot_shape_remove(x->shape, axis + 1);
  shape.extent[axis] *= x->shape.extent[axis + 1];
  return ingot_reshape(graph, x, shape);
}

static Node *without_overlap(Graph *graph, Node *x, Fold fold) {
  x = ingot_move_axis(graph, x, fold.tap_axis, fold.axis + 1);
  if (x->shape.extent[fold.axis + 1] == 1) {
    x = ingot_pad(graph, merge_with_next(graph, x, fold.axis), fold.axis, 0, 0, fold.step, 0);
  } else {
    x = ingot_pad(graph, x, fold.axis + 1, 0, 0, fold.dilation, 0);
    x = merge_with_next(graph, pad_to(graph, x, fold.axis + 1, 0, fold.step), fold.axis);
  }
  return pad_to(graph, x, fold.axis, 0, fold.extent);
}

static int position_of(const char *axes, char letter) {
  const char *place = strchr(axes, letter);
  return place ? (int)(place - axes) : -1;
}

static void insert_letter(char *axes, int position, char letter) {
  memmove(axes + position + 1, axes + position, strlen(axes + position) + 1);
  axes[position] = letter;
}

/* With a stride, output index `q * step + phase` meets only the taps `j * step + phase`. So the taps are split into
 * (j, phase), the phase becomes an axis of the result, and the rest is a convolution of stride 1. */
static Node *as_convolution(Graph *graph, const Node *contraction, Fold fold) {
  const char phase = 'P', position = (char)('a' + fold.axis), tap = (char)('a' + fold.tap_axis);
  Letters letters = ingot_letters(contraction);
  int side = strchr(letters.axes[0], position) ? 0 : 1;
  char *signal_axes = letters.axes[side], *kernel_axes = letters.axes[!side], *result_axes = letters.axes[2];
  Node *signal = contraction->inputs[side], *kernel = contraction->inputs[!side];
  int64_t extents[MAX_LABELS];
  if (strchr(kernel_axes, position) || strchr(signal_axes, tap) || signal->shape.rank == MAX_RANK ||
      kernel->shape.rank == MAX_RANK || ingot_label_extents(contraction, extents) == MAX_LABELS)
    return NULL;
  int signal_axis = position_of(signal_axes, position), kernel_axis = position_of(kernel_axes, tap);
  memmove(result_axes + fold.tap_axis, result_axes + fold.tap_axis + 1, strlen(result_axes + fold.tap_axis));
  int result_axis = position_of(result_axes, position);

  if (fold.step > 1) {
    kernel = ingot_pad(graph, kernel, kernel_axis, 0, 0, fold.dilation, 0);
    fold.dilation = 1;
    kernel = pad_to(graph, kernel, kernel_axis, 0, ingot_round_up(kernel->shape.extent[kernel_axis], fold.step));
    Shape shape = ingot_shape_insert(graph, kernel->shape, kernel_axis + 1, fold.step);
    shape.extent[kernel_axis] /= fold.step;
    kernel = ingot_reshape(graph, kernel, shape);
    insert_letter(kernel_axes, kernel_axis + 1, phase);
    insert_letter(result_axes, result_axis + 1, phase);
  }
  int64_t taps = kernel->shape.extent[kernel_axis], reach = (taps - 1) * fold.dilation;
  kernel = ingot_slice(graph, kernel, kernel_axis, taps - 1, taps, -1);
  signal = pad_to(graph, signal, signal_axis, reach, ingot_ceil_div(fold.extent, fold.step) + reach);
  signal = ingot_window(graph, signal, signal_axis, taps, 1, fold.dilation);
  insert_letter(signal_axes, signal->shape.rank - 1, tap);
  Node *result = ingot_contract(graph, signal, signal_axes, kernel, kernel_axes, result_axes);
  if (fold.step > 1) result = merge_with_next(graph, result, result_axis);
  return ingot_slice(graph, result, result_axis, 0, fold.extent, 1);
}

/* The axis of a reshape's input that is exactly this axis of its result, or -1. */
static int axis_before_reshape(const Node *reshape, int axis) {
  int64_t wanted = 1, outside = 1;
  for (int i = 0; i < axis; i++)
    wanted *= reshape->shape.extent[i];
  const Shape *from = &reshape->inputs[0]->shape;
  for (int i = 0; i < from->rank; outside *= from->extent[i++])
    if (outside == wanted && from->extent[i] == reshape->shape.extent[axis]) return i;
  return -1;
}

/* Looks for a contraction below the views that folding its other axes has left. NULL if there is none. */
static Node *fold_contraction(Graph *graph, const Node *x, Fold fold) {
  if (x->op == OP_CONTRACT) return as_convolution(graph, x, fold);
  Shape shape = x->shape;
  shape.extent[fold.axis] = fold.extent;
  shape = ingot_shape_remove(shape, fold.tap_axis);
  if (x->op == OP_SLICE && x->attributes.axis != fold.axis && x->attributes.axis != fold.tap_axis) {
    Node *folded = fold_contraction(graph, x->inputs[0], fold);
    int axis = x->attributes.axis - (x->attributes.axis > fold.tap_axis);
    return folded ? ingot_slice(graph, folded, axis, x->attributes.start, shape.extent[axis], x->attributes.step)
                  : NULL;
  }
  if (x->op == OP_PERMUTE && x->inputs[0]->op == OP_CONTRACT)
    return as_convolution(graph, ingot_permute_contraction(graph, x), fold);
  if (x->op != OP_RESHAPE) return NULL;
  fold.axis = axis_before_reshape(x, fold.axis);
  fold.tap_axis = axis_before_reshape(x, fold.tap_axis);
  if (fold.axis < 0 || fold.tap_axis <= fold.axis) return NULL;
  Node *folded = fold_contraction(graph, x->inputs[0], fold);
  return folded ? ingot_reshape(graph, folded, shape) : NULL;
}

Node *ingot_unfold(const Computation *computation, Node *node) {
  if (node->op != OP_FOLD) return node;
  Node *x = node->inputs[0];
  const Attributes *attributes = &node->attributes;
  Fold fold = {attributes->axis, node->shape.rank, node->shape.extent[attributes->axis], attributes->step,
               attributes->dilation};
  int64_t span = (x->shape.extent[fold.tap_axis] - 1) * fold.dilation + 1;
  if (x->shape.extent[fold.axis] == 1) fold.step = span;
  if (span <= fold.step) return without_overlap(computation->graph, x, fold);
  Node *convolution = fold_contraction(computation->graph, x, fold);
  return convolution ? convolution : node;
}

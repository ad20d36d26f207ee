/* Index arithmetic: how views fold into strides.
 *
 * A kernel's loops form a space, and each axis of each tensor that it touches has an index that is affine in them.
 * Every view but a reshape maps affine indices to affine indices. A reshape does so too once the loops that run
 * across its input's axes have been split in two. */
#ifndef INGOT_LOWER_INDEX_H
#define INGOT_LOWER_INDEX_H

#include "lower/value.h"

/* Axis 0 is always the step of the scan, of extent 1 outside any. */
typedef struct {
  int count;
  Axis axes[MAX_AXES];
  int parent[MAX_AXES];     /* the axis that this one is the outer part of, or -1 */
  int64_t factor[MAX_AXES]; /* the extent that the split left to the parent */
} Space;

typedef struct {
  int rank;
  int known; /* how many axes the space had when the index was last brought up to date */
  Affine axis[MAX_RANK];
} Index;

void ingot_start_space(Space *space, const Loop *loop);

/* The index of a new axis, or 0 with no axis if the extent is 1. False if the space is full. */
bool ingot_add_axis(Space *space, int64_t extent, AxisRole role, Affine *index);

/* Leaves `factor` to the axis and returns a new one for the rest, or -1. */
int ingot_split_axis(Space *space, int axis, int64_t factor);

/* Makes an axis for each of a shape's: serial for those in the mask, else parallel. */
void ingot_index_shape(Space *space, const Shape *shape, unsigned serial, Index *index);

/* Follows the splits made since the index was last used. */
void ingot_refresh_index(const Space *space, Index *index);

void ingot_copy_index(Index *to, const Index *from);
bool ingot_same_index(const Space *space, Index *a, Index *b);
void ingot_add_scaled(Affine *sum, const Affine *term, int64_t factor);

/* Turns an index of a view into that of its input. On failure it is still that of the view. */
bool ingot_through_view(Space *space, const Value *view, Index *index);

/* Turns an index of `shape` into one of the same elements as a single row-major axis. */
void ingot_flatten_index(const Space *space, const Shape *shape, Index *index);

/* The one axis that an index is equal to, or -1. */
int ingot_sole_axis(const Affine *index);

Access ingot_access_at(const Space *space, const Index *index, const Shape *shape, const Layout *layout);

#endif

/* Sorting, and choosing the first few in order, by a heap of indices that needs no memory but the result's. Include it
 * between ingot_vector.h and INGOT_VECTOR_END. Taking `count` of `length` elements costs at most length * log(count).
 */
#ifndef INGOT_SORT_H
#define INGOT_SORT_H

#include "ingot_vector.h"

typedef struct {
  ingot_any_i32 *heap; /* no index in it comes after its parent */
  ptrdiff_t heap_stride;
  const ingot_any_i32 *elements;
  ptrdiff_t stride;
  int floats;
  uint32_t reversal; /* all ones for descending order */
} ingot_sorter;

/* A number that orders the elements, and equal ones by their index, which is its low half. */
INGOT_INLINE uint64_t ingot_rank(const ingot_sorter *sorter, ptrdiff_t index) {
  uint32_t bits = (uint32_t)sorter->elements[index * sorter->stride];
  if (sorter->floats) { /* both zeros become 0, and every NaN the greatest int */
    uint32_t magnitude = bits & 0x7fffffff, sign = 0 - (bits >> 31);
    bits = magnitude > 0x7f800000 ? 0x7fffffff : (magnitude ^ sign) - sign;
  }
  return (uint64_t)(bits ^ 0x80000000 ^ sorter->reversal) << 32 | (uint32_t)index;
}

/* Fills the hole at `top` of a heap of `count` with an index. Most indices belong near the bottom, so the hole sinks
 * all the way, at one comparison a level, and then rises. */
INGOT_INLINE void ingot_settle(const ingot_sorter *sorter, ptrdiff_t top, ptrdiff_t count, ptrdiff_t index) {
  ingot_any_i32 *heap = sorter->heap;
  ptrdiff_t stride = sorter->heap_stride, hole = top;
  while (hole < count / 2) {
    ptrdiff_t child = 2 * hole + 1;
    if (child + 1 < count)
      child += ingot_rank(sorter, heap[child * stride]) < ingot_rank(sorter, heap[(child + 1) * stride]);
    heap[hole * stride] = heap[child * stride];
    hole = child;
  }
  uint64_t rank = ingot_rank(sorter, index);
  for (; hole > top && ingot_rank(sorter, heap[(hole - 1) / 2 * stride]) < rank; hole = (hole - 1) / 2)
    heap[hole * stride] = heap[(hole - 1) / 2 * stride];
  heap[hole * stride] = (int32_t)index;
}

INGOT_INLINE void ingot_heap_sort(const ingot_sorter *sorter, ptrdiff_t count, ptrdiff_t length) {
  ingot_any_i32 *heap = sorter->heap;
  for (ptrdiff_t index = count - 1; index >= 0; index--)
    ingot_settle(sorter, index, count, index);
  uint64_t last = ingot_rank(sorter, heap[0]);
  for (ptrdiff_t index = count; index < length; index++) {
    if (ingot_rank(sorter, index) > last) continue;
    ingot_settle(sorter, 0, count, index);
    last = ingot_rank(sorter, heap[0]);
  }
  for (ptrdiff_t end = count - 1; end > 0; end--) {
    int32_t displaced = heap[end * sorter->heap_stride];
    heap[end * sorter->heap_stride] = heap[0];
    ingot_settle(sorter, 0, end, displaced);
  }
}

/* Writes the first `count` of the indices that sort `length` floats. A NaN is greater than any number, and equal
 * elements keep their order. */
INGOT_OUTLINE void ingot_order(int32_t *indices, ptrdiff_t index_stride, ptrdiff_t count, const void *elements,
                               ptrdiff_t stride, ptrdiff_t length, int descending) {
  const ingot_sorter sorter = {
      indices, index_stride, (const int32_t *)elements, stride, 1, descending ? UINT32_MAX : 0};
  ingot_heap_sort(&sorter, count, length);
}

INGOT_OUTLINE void ingot_order_i32(int32_t *indices, ptrdiff_t index_stride, ptrdiff_t count, const void *elements,
                                   ptrdiff_t stride, ptrdiff_t length, int descending) {
  const ingot_sorter sorter = {
      indices, index_stride, (const int32_t *)elements, stride, 0, descending ? UINT32_MAX : 0};
  ingot_heap_sort(&sorter, count, length);
}

#endif

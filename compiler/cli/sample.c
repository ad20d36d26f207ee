/* Only as many tokens are put in order as top-k and top-p keep: they come off a heap, likeliest first. */
#include "cli/sample.h"

#include "data/dataset.h"

#include <math.h>

static int32_t find_likeliest(const float *logits, int32_t count) {
  int32_t best = 0;
  float most = logits[0];
  for (int32_t id = 0; id < count; id++) {
    if (logits[id] <= most) continue;
    if (isnan(logits[id])) return -1;
    most = logits[best = id];
  }
  return isfinite(most) ? best : -1;
}

static bool is_likelier(Choice a, Choice b) {
  return a.weight != b.weight ? a.weight > b.weight : a.id < b.id;
}

static void sift_down(Choice *heap, int64_t count, int64_t hole) {
  Choice moving = heap[hole];
  for (int64_t child = 2 * hole + 1; child < count; hole = child, child = 2 * hole + 1) {
    if (child + 1 < count && is_likelier(heap[child + 1], heap[child])) child++;
    if (!is_likelier(heap[child], moving)) break;
    heap[hole] = heap[child];
  }
  heap[hole] = moving;
}

/* Moves the likeliest choices to the end of the array, until there are `most` of them or they weigh `enough`. Returns
 * the index of the first, and their weight in `total`. */
static int64_t keep_likeliest(Choice *choices, int64_t count, int64_t most, double enough, double *total) {
  for (int64_t i = count / 2; i-- > 0;)
    sift_down(choices, count, i);
  int64_t left = count;
  for (*total = 0; left == count || (left > 0 && count - left < most && *total < enough);) {
    Choice first = choices[0];
    choices[0] = choices[--left];
    sift_down(choices, left, 0);
    choices[left] = first;
    *total += first.weight;
  }
  return left;
}

int32_t ingot_sample(Sampler *sampler, const float *logits) {
  int32_t likeliest = find_likeliest(logits, sampler->vocabulary);
  if (likeliest < 0 || sampler->temperature == 0) return likeliest;
  Choice *first = sampler->choices, *end = first + sampler->vocabulary;
  double total = 0;
  for (int32_t id = 0; id < sampler->vocabulary; id++) {
    first[id] = (Choice){exp(((double)logits[id] - logits[likeliest]) / sampler->temperature), id};
    total += first[id].weight;
  }
  if (sampler->top_k) first += keep_likeliest(first, end - first, sampler->top_k, INFINITY, &total);
  if (sampler->top_p < 1) first += keep_likeliest(first, end - first, INT64_MAX, sampler->top_p * total, &total);

  double point = total * 0x1p-53 * (double)(ingot_next_random(&sampler->random) >> 11);
  for (; first < end; first++) {
    point -= first->weight;
    if (point < 0) return first->id;
  }
  return likeliest;
}

/* Choosing the next token from a language model's logits. */
#ifndef INGOT_CLI_SAMPLE_H
#define INGOT_CLI_SAMPLE_H

#include "base/context.h"

typedef struct {
  double weight;
  int32_t id;
} Choice;

typedef struct {
  double temperature; /* 0: always the likeliest */
  int64_t top_k;      /* 0: no limit */
  double top_p;
  uint64_t random;
  int32_t vocabulary;
  Choice *choices; /* room for the whole vocabulary */
} Sampler;

/* Applies the temperature, then top-k, then top-p, as transformers does. Returns -1 if a logit is NaN or the largest is
 * infinite. */
int32_t ingot_sample(Sampler *sampler, const float *logits);

#endif

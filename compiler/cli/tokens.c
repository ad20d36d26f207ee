/* From a text to token ids, and from those to windows. */
#include "cli/tokens.h"

#include "cli/published.h"

#include <inttypes.h>

/* One id a row, of any integer type. */
static Array token_ids(Job *job, const Array *text) {
  if (!ingot_job_tokenizer(job) && job->description->has_config && job->options.weights)
    fprintf(stderr, "%s: warning: there is no tokenizer, so each byte is a token; see --tokenizer\n", text->name);
  if (!ingot_job_tokenizer(job)) return *text;
  const Tokens *tokens = ingot_job_tokenize(job, text->name, (Bytes){(const char *)text->bytes, (size_t)text->rows});
  return (Array){.name = text->name,
                 .element = ELEMENT_I32,
                 .rows = (int64_t)tokens->count,
                 .bytes = (const unsigned char *)tokens->ids};
}

void ingot_text_windows(Job *job, const Array *text, const Field *input, Array *inputs, Array *targets) {
  Array ids = token_ids(job, text);
  int64_t length = ingot_shape_size(&input->row), needed = length + (targets != NULL);
  if (ids.rows < needed)
    ingot_fail(job->context, "%s: it has %" PRId64 " tokens but one row of the model needs %" PRId64, text->name,
               ids.rows, needed);
  int64_t rows = (ids.rows - (targets != NULL)) / length;
  *inputs = ingot_array_windows(&ids, 0, rows, &input->row);
  if (targets) *targets = ingot_array_windows(&ids, 1, rows, &input->row);
}

/* From a text to token ids, and from those to windows. */
#include "cli/tokens.h"

#include <inttypes.h>

/* One id a row, of any integer type. */
static Array token_ids(Job *job, const Array *text) {
  (void)job;
  return *text;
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

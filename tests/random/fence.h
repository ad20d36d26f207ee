/* Memory that ends at a page which cannot be touched. The sanitizers do not see into compiled models or masked loads;
 * this does. */
#ifndef INGOT_TESTS_RANDOM_FENCE_H
#define INGOT_TESTS_RANDOM_FENCE_H

#include <stddef.h>

void *fenced_new(size_t bytes); /* zeroed */
void fenced_free(void *memory, size_t bytes);

#endif

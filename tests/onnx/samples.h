/* Models with inner graphs, functions and external data, which the tests run and the fuzzer starts from. Each is left
 * in the builder, to be added to and saved. */
#ifndef INGOT_TESTS_ONNX_SAMPLES_H
#define INGOT_TESTS_ONNX_SAMPLES_H

#include "onnx/builder.h"

/* y = table[at] + x if `at`, an int64 scalar, is below 2, and otherwise -x. x is [batch, 2]. */
void build_branch(void);

/* y = x, [1, 2], after each of `trips` steps has added the step's number to it; `steps` stacks each on the way. */
void build_counted_loop(int64_t trips);

/* y = x, [2], doubled until its largest element is 10 or more, in at most `trips` steps; `steps` stacks each. */
void build_stopping_loop(int64_t trips);

/* y = `trips` copies of x, [2], which a loop puts in a sequence. */
void build_sequence_loop(int64_t trips);

/* y = the running sums of the columns of x, [2, 3], from the last. */
void build_scan(void);

/* y = x * 3 + w, by a function that calls another, where w is the two floats at byte 4 of weights.bin. */
void build_function_with_external_data(void);

/* next = state + x, and y = 2 * next; x is [batch, 2] and state is [1, batch, 2]. */
void build_accumulator(void);

/* places = NonZero(x), and y = the elements there; x is [2, 3]. */
void build_picker(void);

#endif

/* Runs cases, and decides whether a result is the reference's as far as float32 can tell. */
#ifndef INGOT_TESTS_RANDOM_COMPARE_H
#define INGOT_TESTS_RANDOM_COMPARE_H

#include "case.h"
#include "engine/executable.h"
#include "graph/interpret.h"

/* A case's outputs and then its variables, after a call: each row-major, in its storage. */
typedef struct {
  int count;
  void **tensors;
} Results;

typedef enum { VERDICT_SAME, VERDICT_SKIPPED /* float32 overflows */, VERDICT_DIFFERENT } Verdict;

/* Both fail through the graph's context. The results must be freed. */
Results run_reference(const Case *test, Observer *observer);
Results run_executable(const Case *test, Executable *executable, ingot_pool *pool);
void results_free(Results results);

/* Prints the first element that differs, if one does. */
Verdict judge(const Case *test, Results results);
bool same_bits(const Case *test, Results a, Results b);

/* Prints the seed and the trace. */
void describe(const Case *test);

/* Runs tasks on the calling thread, in ragged ranges and in a scrambled order. */
ingot_pool *scrambling_pool(void);

#endif

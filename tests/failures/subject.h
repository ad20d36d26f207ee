/* The model that these tests put through trouble, and the means to see what a process holds. */
#ifndef INGOT_TESTS_FAILURES_SUBJECT_H
#define INGOT_TESTS_FAILURES_SUBJECT_H

#include "cli/harness.h"
#include "ingot.h"

/* A test in a folder of its own, which also holds its home, its cache, and its temporary folder $TMPDIR. All are under
 * /tmp, where an unprivileged user can reach them. */
#define PRIVATE_TEST(test) cmocka_unit_test_setup_teardown(test, enter_private_folder, leave_private_folder)
int enter_private_folder(void **state);
int leave_private_folder(void **state);

/* That folder has line.lua, which is y = scale * x + shift from a scale of 2 and a shift of 1, in batches of 2, times
 * the argument `gain`. x.npy and y.npy hold three rows. */
#define LINE_OUTPUT "3\n5\n7\n"
#define LINE_DATA " line.lua --input x.npy --target y.npy"

/* Whether three rows come out as they do before any training. */
bool predicts_the_line(ingot_model *model, float gain);

/* A start for a line of shell that runs without root's privileges. Lets that user into the test's folders. */
const char *unprivileged(void);

/* Skips the test unless it can have mounts of its own. */
void need_mounts(void);

typedef struct {
  long descriptors, threads, mappings;
  long mapped_bytes; /* outside the heap and the stack */
} Holdings;

Holdings holdings(void);

/* The number in an environment variable, for a longer run than CI's. */
long setting(const char *name, long usual);

/* Point `index` of `points` that are spread evenly over 1 to `total`, with both ends. */
long spread(long index, long points, long total);

#endif

/* Makes allocations and threads fail on request, and counts them. A program that knows nothing of this takes its plan
 * from FAIL="KIND FIRST COUNT", and at its exit writes to the file $FAIL_REPORT the calls of each kind and then the
 * blocks that it still held. */
#ifndef INGOT_TESTS_FAILURES_FAILING_H
#define INGOT_TESTS_FAILURES_FAILING_H

#include <limits.h>

/* Each is counted apart, because Lua's many calls of realloc would hide the rest. Contexts use calloc. */
typedef enum { CALL_MALLOC, CALL_CALLOC, CALL_REALLOC, CALL_MMAP, CALL_THREAD, CALL_KINDS } CallKind;

#define FOR_GOOD LONG_MAX

/* Restarts the counts. From the call of `kind` numbered `first`, from 1, `count` calls of any kind fail. */
void fail_calls(CallKind kind, long first, long count);
void fail_nothing(void);

long calls_made(CallKind kind);

/* Blocks allocated less blocks freed, in the whole process. */
long blocks_held(void);

#endif

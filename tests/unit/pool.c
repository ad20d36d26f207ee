/* The thread pool. */
#include "ingot_float_mode.h"
#include "ingot_runtime.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#include <cmocka.h>

enum { TASKS = 300 };

static void count_visits(const void *context, ptrdiff_t begin, ptrdiff_t end) {
  int *visits = (int *)context;
  for (ptrdiff_t i = begin; i < end; i++)
    visits[i]++;
}

static bool covers_every_count(ingot_pool *pool) {
  for (int count = 0; count < TASKS; count++) {
    int visits[TASKS] = {0};
    ingot_parallel(pool, count_visits, visits, count);
    for (int i = 0; i < TASKS; i++)
      if (visits[i] != (i < count)) return false;
  }
  return true;
}

static void every_task_runs_once_on_any_number_of_threads(void **state) {
  (void)state;
  const int threads[] = {0, 1, 2, 3, 5, 32};
  for (size_t i = 0; i < sizeof threads / sizeof *threads; i++) {
    ingot_pool *pool = ingot_pool_new(threads[i]);
    assert_non_null(pool);
    assert_true(covers_every_count(pool));
    ingot_pool_free(pool);
  }
}

typedef struct {
  atomic_int arrived;
  ingot_float_mode modes[3];
  pthread_t threads[3];
} Meeting;

/* No task ends until all three have begun, so each has a thread of its own. */
static void meet(const void *context, ptrdiff_t begin, ptrdiff_t end) {
  Meeting *meeting = (Meeting *)context;
  for (ptrdiff_t i = begin; i < end; i++) {
    meeting->modes[i] = ingot_get_float_mode();
    meeting->threads[i] = pthread_self();
    meeting->arrived++;
    while (meeting->arrived < 3)
      sched_yield();
  }
}

static void sleeping_workers_wake_and_keep_their_shares(void **state) {
  (void)state;
  ingot_pool *pool = ingot_pool_new(3);
  Meeting first = {0}, second = {0};
  ingot_parallel(pool, meet, &first, 3);
  nanosleep(&(struct timespec){0, 100000000}, NULL);
  ingot_parallel(pool, meet, &second, 3);
  for (int i = 0; i < 3; i++)
    assert_true(pthread_equal(first.threads[i], second.threads[i]));
  assert_false(pthread_equal(first.threads[1], first.threads[2]));
  ingot_pool_free(pool);
}

static void workers_take_on_the_callers_float_mode(void **state) {
  (void)state;
  const ingot_float_mode sticky_flags = 0x3F;
  ingot_pool *pool = ingot_pool_new(3);
  Meeting inside = {0}, outside = {0};
  ingot_float_mode own = ingot_enter();
  ingot_parallel(pool, meet, &inside, 3);
  ingot_leave(own);
  ingot_parallel(pool, meet, &outside, 3);
  for (int i = 0; i < 3; i++) {
    assert_int_equal(inside.modes[i] & ~sticky_flags, INGOT_MODEL_FLOAT_MODE);
    assert_int_equal(outside.modes[i] & ~sticky_flags, own & ~sticky_flags);
  }
  ingot_pool_free(pool);
}

static void *call_many_times(void *pool) {
  return covers_every_count(pool) ? pool : NULL;
}

static void several_callers_share_a_pool(void **state) {
  (void)state;
  ingot_pool *pool = ingot_pool_new(2);
  pthread_t callers[3];
  for (int i = 0; i < 3; i++)
    assert_int_equal(pthread_create(&callers[i], NULL, call_many_times, pool), 0);
  for (int i = 0; i < 3; i++) {
    void *result = NULL;
    pthread_join(callers[i], &result);
    assert_non_null(result);
  }
  ingot_pool_free(pool);
}

typedef struct {
  ingot_pool *pool;
  int visits[4][10];
} Nest;

static void call_again(const void *context, ptrdiff_t begin, ptrdiff_t end) {
  Nest *nest = (Nest *)context;
  for (ptrdiff_t i = begin; i < end; i++)
    ingot_parallel(nest->pool, count_visits, nest->visits[i], 10);
}

static void a_task_may_call_its_own_pool(void **state) {
  (void)state;
  Nest nest = {.pool = ingot_pool_new(2)};
  ingot_parallel(nest.pool, call_again, &nest, 4);
  for (int i = 0; i < 40; i++)
    assert_int_equal(nest.visits[i / 10][i % 10], 1);
  ingot_pool_free(nest.pool);
}

static void cores_follow_the_affinity(void **state) {
  (void)state;
  cpu_set_t allowed, one;
  assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  assert_in_range(ingot_cores(), 1, CPU_COUNT(&allowed));
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  assert_int_equal(ingot_cores(), 1);
  assert_int_equal(sched_setaffinity(0, sizeof allowed, &allowed), 0);
}

static void a_negative_thread_count_is_refused(void **state) {
  (void)state;
  assert_null(ingot_pool_new(-1));
  ingot_pool_free(NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_task_runs_once_on_any_number_of_threads),
      cmocka_unit_test(sleeping_workers_wake_and_keep_their_shares),
      cmocka_unit_test(workers_take_on_the_callers_float_mode),
      cmocka_unit_test(several_callers_share_a_pool),
      cmocka_unit_test(a_task_may_call_its_own_pool),
      cmocka_unit_test(cores_follow_the_affinity),
      cmocka_unit_test(a_negative_thread_count_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

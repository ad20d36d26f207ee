/* The thread pool.
 *
 * A call cuts its tasks into one share for each thread, and each share into a few pieces. A thread claims the pieces
 * of its own share first, which keeps its data in its cache from call to call, and then those of the others. The
 * caller waits for pieces, never for workers, so one that is asleep or has no core delays nothing. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "ingot_runtime.h"

#ifndef INGOT_NO_THREADS
#if defined(__STDC_NO_ATOMICS__) || !defined(__GNUC__) || defined(__TINYC__)

static void run_inline(ingot_pool *pool, ingot_tasks *tasks, const void *context, ptrdiff_t count) {
  (void)pool;
  tasks(context, 0, count);
}

ingot_pool *ingot_pool_new(int threads) {
  static const ingot_pool pool = {run_inline};
  return threads < 0 ? NULL : (ingot_pool *)&pool;
}

void ingot_pool_free(ingot_pool *pool) {
  (void)pool;
}

#else
#include "ingot_float_mode.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

enum {
  PIECES = 4,
  SPINS = 1024,       /* looks at a share between two offers of the core to other threads */
  CROWDED_SPINS = 16, /* the same, with more threads than cores */
  ROUNDS = 32,        /* such offers before a worker sleeps */
  LINE = 128          /* keeps shares in separate pairs of cache lines */
};

typedef struct Pool Pool;

/* The plain fields may be read only by a thread that holds an unfinished piece. */
typedef struct {
  __attribute__((aligned(LINE))) atomic_int unclaimed;
  atomic_int unfinished;
  ingot_tasks *tasks;
  const void *context;
  ptrdiff_t begin, count;
  int pieces;
  ingot_float_mode mode;
  Pool *pool;
  pthread_t thread;
} Share;

struct Pool {
  ingot_pool base;
  void *allocation;
  int threads, started, spins;
  atomic_bool stopping, has_sleepers;
  pthread_mutex_t mutex;
  pthread_cond_t wake;
  __attribute__((aligned(LINE))) atomic_bool busy;
  Share shares[];
};

static void relax(void) {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

/* Where part `index` starts when `count` things are cut evenly into `parts`. */
static ptrdiff_t cut(ptrdiff_t count, int parts, int index) {
  ptrdiff_t longer = count % parts;
  return count / parts * index + (index < longer ? index : longer);
}

/* Runs the pieces that are still unclaimed. `mode` is a worker's present floating-point mode; NULL for the caller. */
static void drain(Share *share, ingot_float_mode *mode) {
  int done = 0;
  int left = atomic_load_explicit(&share->unclaimed, memory_order_relaxed);
  while (left > 0) {
    if (!atomic_compare_exchange_weak(&share->unclaimed, &left, left - 1)) continue;
    if (mode && *mode != share->mode) ingot_set_float_mode(*mode = share->mode);
    int piece = share->pieces - left--;
    share->tasks(share->context, share->begin + cut(share->count, share->pieces, piece),
                 share->begin + cut(share->count, share->pieces, piece + 1));
    done++;
  }
  if (done) atomic_fetch_sub_explicit(&share->unfinished, done, memory_order_release);
}

/* A sleeper announces itself and then looks for work; a caller posts work and then looks for sleepers. */
static void sleep_until_called(Pool *pool, Share *own) {
  pthread_mutex_lock(&pool->mutex);
  atomic_store(&pool->has_sleepers, true);
  if (!atomic_load(&own->unclaimed) && !atomic_load(&pool->stopping)) pthread_cond_wait(&pool->wake, &pool->mutex);
  pthread_mutex_unlock(&pool->mutex);
}

static void wake_sleepers(Pool *pool) {
  pthread_mutex_lock(&pool->mutex);
  atomic_store(&pool->has_sleepers, false);
  pthread_mutex_unlock(&pool->mutex);
  pthread_cond_broadcast(&pool->wake);
}

static bool spin_for_work(const Pool *pool, Share *own) {
  for (int round = 0; round < ROUNDS; round++) {
    for (int spin = 0; spin < pool->spins; spin++) {
      if (atomic_load_explicit(&own->unclaimed, memory_order_relaxed)) return true;
      relax();
    }
    sched_yield();
  }
  return false;
}

static void *work(void *argument) {
  Share *own = argument;
  Pool *pool = own->pool;
  int self = (int)(own - pool->shares);
  ingot_float_mode mode = ingot_get_float_mode();
  while (!atomic_load_explicit(&pool->stopping, memory_order_relaxed)) {
    if (spin_for_work(pool, own))
      for (int i = 0; i < pool->threads; i++)
        drain(&pool->shares[(self + i) % pool->threads], &mode);
    else
      sleep_until_called(pool, own);
  }
  return NULL;
}

static void run(ingot_pool *base, ingot_tasks *tasks, const void *context, ptrdiff_t count) {
  Pool *pool = (Pool *)base;
  int used = count < pool->threads ? (int)count : pool->threads;
  if (used < 2 || atomic_exchange_explicit(&pool->busy, true, memory_order_acquire)) {
    if (count > 0) tasks(context, 0, count);
    return;
  }
  ingot_float_mode mode = ingot_get_float_mode();
  for (int i = 0; i < used; i++) {
    Share *share = &pool->shares[i];
    share->tasks = tasks;
    share->context = context;
    share->begin = cut(count, used, i);
    share->count = cut(count, used, i + 1) - share->begin;
    share->pieces = share->count < PIECES ? (int)share->count : PIECES;
    share->mode = mode;
    atomic_store_explicit(&share->unfinished, share->pieces, memory_order_relaxed);
    atomic_store_explicit(&share->unclaimed, share->pieces, memory_order_release);
  }
  atomic_exchange(&pool->busy, true); /* orders the posts before the look; a worker that is missed costs only time */
  if (atomic_load(&pool->has_sleepers)) wake_sleepers(pool);
  for (int i = 0; i < used; i++)
    drain(&pool->shares[i], NULL);
  for (int i = 0; i < used; i++)
    for (int spin = 1; atomic_load_explicit(&pool->shares[i].unfinished, memory_order_acquire); spin++) {
      relax();
      if (spin < pool->spins) continue;
      sched_yield();
      spin = 0;
    }
  atomic_store_explicit(&pool->busy, false, memory_order_release);
}

/* Workers start with signals blocked, so that the application's handlers run on its own threads. */
static bool start_workers(Pool *pool) {
#ifndef _WIN32
  sigset_t blocked, before;
  sigfillset(&blocked);
  const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF};
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
    sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
#endif
  for (pool->started = 1; pool->started < pool->threads; pool->started++) {
    Share *share = &pool->shares[pool->started];
    share->pool = pool;
    if (pthread_create(&share->thread, NULL, work, share)) break;
  }
#ifndef _WIN32
  pthread_sigmask(SIG_SETMASK, &before, NULL);
#endif
  return pool->started == pool->threads;
}

ingot_pool *ingot_pool_new(int threads) {
  if (threads < 0 || threads > 1 << 16) return NULL;
  int cores = ingot_cores();
  if (!threads) threads = cores;
  char *allocation = calloc(1, LINE + sizeof(Pool) + (size_t)threads * sizeof(Share));
  if (!allocation) return NULL;
  Pool *pool = (Pool *)(allocation + LINE - (uintptr_t)allocation % LINE);
  pool->base.run = run;
  pool->allocation = allocation;
  pool->threads = threads;
  pool->spins = threads > cores ? CROWDED_SPINS : SPINS;
  if (!pthread_mutex_init(&pool->mutex, NULL)) {
    if (!pthread_cond_init(&pool->wake, NULL)) {
      if (start_workers(pool)) return &pool->base;
      ingot_pool_free(&pool->base);
      return NULL;
    }
    pthread_mutex_destroy(&pool->mutex);
  }
  free(allocation);
  return NULL;
}

void ingot_pool_free(ingot_pool *base) {
  Pool *pool = (Pool *)base;
  if (!pool) return;
  atomic_store(&pool->stopping, true);
  wake_sleepers(pool);
  for (int i = 1; i < pool->started; i++)
    pthread_join(pool->shares[i].thread, NULL);
  pthread_cond_destroy(&pool->wake);
  pthread_mutex_destroy(&pool->mutex);
  free(pool->allocation);
}

#endif
#endif

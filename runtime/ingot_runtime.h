/* What generated models and their callers share: statuses, the thread pool and the description of stored tensors. */
#ifndef INGOT_RUNTIME_H
#define INGOT_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define INGOT_ALIGNED alignas(64)
extern "C" {
#elif defined(_MSC_VER)
#define INGOT_ALIGNED __declspec(align(64))
#else
#define INGOT_ALIGNED _Alignas(64)
#endif

#define INGOT_ALIGNMENT 64
#define INGOT_TENSOR_RANK 6

typedef enum {
  INGOT_OK = 0,
  INGOT_ERROR_INDEX = 1,    /* an index or label is out of range; nothing was updated */
  INGOT_ERROR_ARGUMENT = 2, /* the call itself is wrong, such as a row count that the model cannot take */
  INGOT_ERROR_FILE = 3,     /* a file cannot be opened or written; nothing was changed */
  INGOT_ERROR_FORMAT = 4,   /* a file is malformed or of a newer format; nothing was changed */
  INGOT_ERROR_MISMATCH = 5, /* a file's tensors are not the model's; nothing was changed */
  INGOT_ERROR_READ = 6      /* a read failed after the header was accepted; the tensors are partly overwritten */
} ingot_status;

const char *ingot_status_text(ingot_status status);

/* One line that names the place and the cause. Every function that takes one accepts NULL. */
typedef struct {
  char message[512];
} ingot_error;

/* Does tasks `begin` to `end - 1` of a kernel. */
typedef void ingot_tasks(const void *context, ptrdiff_t begin, ptrdiff_t end);

/* Anything that can run tasks in parallel. `run` covers 0 to `count - 1` exactly once, in any ranges and order and
 * in the calling thread's floating-point mode, and returns when all are done. */
typedef struct ingot_pool {
  void (*run)(struct ingot_pool *pool, ingot_tasks *tasks, const void *context, ptrdiff_t count);
} ingot_pool;

/* Runs tasks on the pool, or on the calling thread if the pool is NULL. */
static inline void ingot_parallel(ingot_pool *pool, ingot_tasks *tasks, const void *context, ptrdiff_t count) {
  if (pool)
    pool->run(pool, tasks, context, count);
  else
    tasks(context, 0, count);
}

/* How elements are held in memory. */
typedef enum { INGOT_F32, INGOT_I32, INGOT_BF16, INGOT_F16, INGOT_I8 } ingot_storage;

enum {
  INGOT_TENSOR_PARAMETER = 1, /* a parameter, frozen or not, rather than a buffer: part of the flat copy */
  INGOT_TENSOR_ALIAS = 2      /* a further name of a tied tensor, which is listed elsewhere at the same offset */
};

/* Where one named tensor lives inside a struct. Index `i` on an axis is `i * stride[axis]` elements away, except on
 * `panel_axis`, where it is `i / panel_width * panel_stride + i % panel_width * stride[axis]`. */
typedef struct {
  const char *name; /* the state_dict key */
  size_t offset;    /* in bytes */
  ingot_storage storage;
  unsigned flags;
  int rank;
  size_t shape[INGOT_TENSOR_RANK];
  size_t stride[INGOT_TENSOR_RANK];
  int panel_axis;
  size_t panel_width; /* 0: no axis is cut into panels */
  size_t panel_stride;
} ingot_tensor;

/* The tensors of one struct, sorted by name as strcmp does. */
typedef struct {
  const ingot_tensor *tensors;
  size_t count;
} ingot_table;

#ifdef __cplusplus
}
#endif
#endif

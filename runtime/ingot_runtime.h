/* What generated models and their callers share: statuses, the thread pool, stored tensors and their files.
 *
 * INGOT_NO_THREADS leaves out the built-in pool, and INGOT_NO_FILES all file access. With both the runtime needs only
 * memcpy and memset. They are implied for a freestanding compiler and for a target with no operating system, unless
 * INGOT_POSIX says that it has files and pthreads. Only the pool allocates.
 * Without threads a struct's `pool` is never read, unless INGOT_OWN_POOL says that the program brings one. */
#ifndef INGOT_RUNTIME_H
#define INGOT_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define INGOT_ALIGNED alignas(64)
extern "C" {
#elif defined(_MSC_VER)
#define INGOT_ALIGNED __declspec(align(64))
#elif defined(__GNUC__)
#define INGOT_ALIGNED __attribute__((aligned(64)))
#else
#define INGOT_ALIGNED _Alignas(64)
#endif

#if (defined(__STDC_HOSTED__) && !__STDC_HOSTED__) ||                                                                  \
    !(defined(INGOT_POSIX) || defined(__unix__) || defined(__unix) || defined(__APPLE__) || defined(_WIN32) ||         \
      defined(__HAIKU__))
#ifndef INGOT_NO_THREADS
#define INGOT_NO_THREADS
#endif
#ifndef INGOT_NO_FILES
#define INGOT_NO_FILES
#endif
#endif
#if defined(__wasm__) && !defined(__wasm_atomics__) && !defined(INGOT_NO_THREADS)
#define INGOT_NO_THREADS
#endif

/* The number is major * 10000 + minor * 100 + patch. */
#define INGOT_VERSION "1.1.0"
#define INGOT_VERSION_NUMBER 10100

/* Marks the weights that are built in. -DINGOT_WEIGHTS_SECTION='".qspi"' puts them in that section. */
#ifdef INGOT_WEIGHTS_SECTION
#define INGOT_WEIGHTS __attribute__((section(INGOT_WEIGHTS_SECTION)))
#else
#define INGOT_WEIGHTS
#endif

#define INGOT_ALIGNMENT 64
#define INGOT_TENSOR_MAX_RANK 6

/* A later release may add statuses: any but INGOT_OK is a failure. */
typedef enum {
  INGOT_OK = 0,
  INGOT_ERROR_INDEX = 1,     /* an index or label is out of range; nothing was updated */
  INGOT_ERROR_ARGUMENT = 2,  /* the call itself is wrong, such as a row count that the model cannot take */
  INGOT_ERROR_FILE = 3,      /* a file cannot be opened or written; nothing was changed */
  INGOT_ERROR_FORMAT = 4,    /* a file is malformed or of a newer format; nothing was changed */
  INGOT_ERROR_MISMATCH = 5,  /* a file's tensors are not the model's; nothing was changed */
  INGOT_ERROR_READ = 6,      /* a read failed after the header was accepted; the tensors are partly overwritten */
  INGOT_ERROR_MEMORY = 7,    /* the library ran out of memory; nothing was changed. Generated code never allocates */
  INGOT_ERROR_NOT_FINITE = 8 /* a loss is NaN or infinite; nothing was updated */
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

#if defined(INGOT_NO_THREADS) && !defined(INGOT_OWN_POOL)
#define INGOT_POOL(member) ((void)sizeof(member), (ingot_pool *)0)
#else
#define INGOT_POOL(member) (member)
#endif

/* Runs tasks on the pool, or on the calling thread if the pool is NULL. */
static inline void ingot_parallel(ingot_pool *pool, ingot_tasks *tasks, const void *context, ptrdiff_t count) {
  if (pool)
    pool->run(pool, tasks, context, count);
  else
    tasks(context, 0, count);
}

#ifndef INGOT_NO_THREADS
/* The cores that this process may use, by its affinity and its cgroup's quota. At least 1. */
int ingot_cores(void);

/* A pool of `threads` threads, the caller's among them; 0 stands for ingot_cores(). NULL on failure. It serves one
 * call at a time: a second caller runs its own tasks. So does every caller if the compiler lacks C11 atomics or
 * pthreads. */
ingot_pool *ingot_pool_new(int threads);

/* Takes NULL, or an idle pool from ingot_pool_new. */
void ingot_pool_free(ingot_pool *pool);
#endif

/* How elements are held in memory. A weight of INGOT_I8 is multiplied by a float for its index on the axis of outputs,
 * which the flags give. Those scales lie just before the tensor, in a whole number of INGOT_ALIGNMENT bytes. */
typedef enum {
  INGOT_F32 = 0,
  INGOT_I32 = 1,
  INGOT_BF16 = 2,
  INGOT_F16 = 3,
  INGOT_I8 = 4,
  INGOT_U8 = 5,
  INGOT_I16 = 6
} ingot_storage;

enum {
  INGOT_TENSOR_PARAMETER = 1, /* a parameter, frozen or not, rather than a buffer: part of the flat copy */
  INGOT_TENSOR_ALIAS = 2,     /* a further name of a tied tensor, which is listed elsewhere at the same offset */
  INGOT_TENSOR_METADATA = 4,  /* floats that a file keeps in its metadata, as a JSON list, and not among its tensors */
  INGOT_TENSOR_OPTIONAL = 8,  /* a file may lack it: it is then a copy of `source`, or else `initial`, or else zeros */
  INGOT_TENSOR_SCALE_AXIS = 256 /* times the axis along which an INGOT_I8 has its scales */
};

/* Where one named tensor lives inside a struct. Index `i` on an axis is `i * stride[axis]` elements away, except on
 * `panel_axis`, where it is `i / panel_width * panel_stride + i % panel_width * stride[axis]`. */
typedef struct {
  const char *name; /* the state_dict key */
  size_t offset;    /* in bytes */
  ingot_storage storage;
  unsigned flags;
  int rank;
  size_t shape[INGOT_TENSOR_MAX_RANK];
  size_t stride[INGOT_TENSOR_MAX_RANK];
  int panel_axis;
  size_t panel_width; /* 0: no axis is cut into panels */
  size_t panel_stride;
  const char *source;   /* NULL, or the name in this table of a tensor that it was split from */
  const float *initial; /* NULL, or row-major */
} ingot_tensor;

/* The tensors of one struct, sorted by name as strcmp does. */
typedef struct {
  const ingot_tensor *tensors;
  size_t count;
} ingot_table;

/* memset to zero and memcpy, for code that includes no header of the C library. */
void ingot_clear(void *memory, size_t bytes);
void ingot_copy(void *to, const void *from, size_t bytes);

/* NULL if there is none of that name. */
const ingot_tensor *ingot_find_tensor(ingot_table table, const char *name);

/* The number of elements. */
size_t ingot_tensor_size(const ingot_tensor *tensor);

/* Copy one tensor out of and into the struct at `memory`. `values` is row-major: int32_t for INGOT_I32, else float. */
void ingot_tensor_read(const ingot_tensor *tensor, const void *memory, void *values);
void ingot_tensor_write(const ingot_tensor *tensor, void *memory, const void *values);

/* The flat copy: every parameter once, sorted by name, each row-major as in a file. Buffers are not part of it. */
size_t ingot_flat_count(ingot_table table);
void ingot_flat_read(ingot_table table, const void *memory, float *flat);
void ingot_flat_write(ingot_table table, void *memory, const float *flat);

/* The gradients in that order, from a table of sums. They are divided by `denominator`, unless that is 0. */
void ingot_flat_read_gradients(ingot_table parameters, ingot_table sums, const void *memory, float denominator,
                               float *flat);

/* The rows of one standardised input or target. */
typedef struct {
  const char *name; /* of its statistics, without ".mean" and ".std" */
  const float *values;
  size_t row_size;
  size_t run; /* the elements of one feature that lie together */
} ingot_field_rows;

/* Sets each field's means and deviations. A value that is not finite is INGOT_ERROR_NOT_FINITE, and no rows are
 * INGOT_ERROR_ARGUMENT; then nothing changes. */
ingot_status ingot_fit_statistics(ingot_table table, void *memory, const ingot_field_rows *fields, int count,
                                  size_t rows);

/* The newest "ingot_format" that this runtime reads. A file is saved in the oldest that can say what it means. */
#define INGOT_FORMAT_VERSION 2

/* Metadata that format 2 adds: the JSON for nn.config, and under this prefix the value of one of nn.args. */
#define INGOT_CONFIG_KEY "config"
#define INGOT_QUANTIZATION_KEY "int8_scales"
#define INGOT_SETTING_PREFIX "setting."

/* A checkpoint is a weights file plus the trainer's tensors under this prefix. */
#define INGOT_TRAINER_PREFIX "trainer."

/* Under this one `ingot train` adds the best weights so far, which loading skips unless a section asks for them. */
#define INGOT_BEST_PREFIX INGOT_TRAINER_PREFIX "early_stopping."

/* The names of fitted means and deviations start with this: "standardize.input.mean", "standardize.target.std". */
#define INGOT_STATISTICS_PREFIX "standardize."

/* One struct's part of a safetensors file, where its tensors' names follow `prefix` (NULL is as ""). */
typedef struct {
  ingot_table table;
  void *memory;
  const char *prefix;
} ingot_section;

typedef struct {
  const char *key, *value; /* UTF-8 */
} ingot_metadata;

/* A low-rank adapter, as the names of three tensors of the first section. The model behaves as if the weight, which is
 * [rows, ...], were `weight + scale * up * down`. */
typedef struct {
  const char *weight, *down, *up; /* `down` is [rank, columns] and `up` is [rows, rank] */
  float scale;
} ingot_adapter;

/* All zeros, like a NULL pointer to it, is strict: the file has the sections' tensors and no others, except that one
 * name of a tied tensor is enough and that the weights may be taken alone from a checkpoint. */
typedef struct {
  int partial;               /* nonzero: tensors may be missing or extra, though not misshapen */
  const char *const *ignore; /* names that are neither needed nor loaded; `*` stands for any text */
  int ignore_count;
  const char *const *optional; /* such names of tensors that are loaded only if the file has them in their shape */
  int optional_count;
  const ingot_metadata *metadata; /* what a file that has one of these keys must have for it */
  int metadata_count;
  const char *optional_prefix;   /* NULL, or a start of the model's names that the file may leave out */
  const ingot_adapter *adapters; /* one that the file lacks starts afresh: `down` at random and `up` at zero */
  int adapter_count;
  uint32_t seed; /* for that */
} ingot_load_options;

/* Loads a safetensors file from memory, at any alignment. F64, F32, F16 and BF16 are converted to any float storage,
 * I64 and I32 to INGOT_I32. Nothing is written until the whole header has been accepted. */
ingot_status ingot_load_memory(const void *bytes, size_t size, const ingot_section *sections, int count,
                               const ingot_load_options *options, ingot_error *error);

/* Copies one string of a file's metadata, with its zero byte, into `value`. An absent key is INGOT_ERROR_MISMATCH,
 * and too small a `capacity` INGOT_ERROR_ARGUMENT. */
ingot_status ingot_read_metadata_memory(const void *bytes, size_t size, const char *key, char *value, size_t capacity,
                                        ingot_error *error);

/* All zeros, like a NULL pointer to it, saves the sections as they are. */
typedef struct {
  const ingot_metadata *metadata;
  int metadata_count;
  const ingot_adapter *adapters; /* each is added to its weight, and left out */
  int adapter_count;
} ingot_save_options;

/* Writes what ingot_save_file would, and sets `*size` to its length. Too small a `capacity` is INGOT_ERROR_ARGUMENT:
 * then `*size` is what is needed, and nothing is written. */
ingot_status ingot_save_memory(void *bytes, size_t capacity, size_t *size, const ingot_section *sections, int count,
                               const ingot_save_options *options, ingot_error *error);

/* A capacity that is enough whatever the tensors hold. It does not read the sections' memory. */
size_t ingot_save_bytes(const ingot_section *sections, int count, const ingot_save_options *options);

#ifndef INGOT_NO_FILES
/* Loading and reading metadata, for a file on disk, which is read a few kilobytes at a time. Weights may also be named
 * by the NAME.index.json of their shards, or by a folder that holds model.safetensors or model.safetensors.index.json.
 */
ingot_status ingot_load_file(const char *path, const ingot_section *sections, int count,
                             const ingot_load_options *options, ingot_error *error);
ingot_status ingot_read_metadata_file(const char *path, const char *key, char *value, size_t capacity,
                                      ingot_error *error);

/* Writes floats as F32 and integers as I64, under every name, to a temporary file that is synced and then renamed.
 * The keys "format" and "ingot_format" are added to the metadata. */
ingot_status ingot_save_file(const char *path, const ingot_section *sections, int count, const ingot_metadata *metadata,
                             int metadata_count, ingot_error *error);

/* The same for weights alone, with each adapter added to its weight and left out of the file. */
ingot_status ingot_save_merged_file(const char *path, const ingot_section *weights, const ingot_adapter *adapters,
                                    int adapter_count, const ingot_metadata *metadata, int metadata_count,
                                    ingot_error *error);
#endif

#ifdef __cplusplus
}
#endif
#endif

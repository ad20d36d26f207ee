/* The compiler as a library: loads a Lua model into the running program, and loads it again after an edit.
 *
 * One thread at a time may use a model. Different models are independent: threads may open, use and close them at
 * once. Every `error` may be NULL, and is written only on failure. No function keeps a pointer that it is given, but
 * for a pool.
 *
 * A later release may add functions, enumerators, options, and members at the end of ingot_field. */
#ifndef INGOT_H
#define INGOT_H

#include "ingot_runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The release of the library that is linked, as INGOT_VERSION is of this header. */
const char *ingot_version(void);

typedef struct ingot_model ingot_model;

typedef enum {
  INGOT_ENGINE_AUTO = 0,     /* the JIT if the library has it, else the native engine */
  INGOT_ENGINE_JIT = 1,      /* libtcc, in memory: opens quickly, and needs no C compiler */
  INGOT_ENGINE_NATIVE = 2,   /* $CC and dlopen, cached by content: runs fastest */
  INGOT_ENGINE_REFERENCE = 3 /* the slow, plain interpreter */
} ingot_engine;

/* All zeros, like a NULL pointer to it, gives the defaults. Start from zeros, and set members by name. */
typedef struct {
  const char *const *defines; /* "NAME=VALUE", for the script's nn.args */
  int define_count;
  size_t batch;  /* 0: the script's own */
  uint32_t seed; /* of the first weights, of dropout and of the script's math.random */
  ingot_engine engine;
  int inference;         /* nonzero: compile no train step */
  double script_timeout; /* the processor seconds that the script's Lua may take at a time; 0: 20 */
} ingot_model_options;

/* Runs the script, compiles it and draws fresh weights. NULL on error. */
ingot_model *ingot_model_open(const char *path, const ingot_model_options *options, ingot_error *error);

/* Takes NULL too. */
void ingot_model_close(ingot_model *model);

typedef enum { INGOT_INPUT = 0, INGOT_TARGET = 1, INGOT_OUTPUT = 2 } ingot_role;

/* One array that the caller passes: row-major, one row after another. */
typedef struct {
  const char *key;    /* NULL unless the script has a keyed table of them */
  ingot_storage type; /* INGOT_F32 for float, INGOT_I32 for int32_t */
  int rank;
  const size_t *shape; /* the `rank` extents of one row */
  size_t size;         /* the elements in one row */
} ingot_field;

/* The fields of a role, sorted by key: the order in which calls take their arrays. They last until the model is
 * closed. A role that is not known has none, and an index out of range gives NULL. */
int ingot_model_field_count(const ingot_model *model, ingot_role role);
const ingot_field *ingot_model_field(const ingot_model *model, ingot_role role, int index);

/* The rows of a train step. */
size_t ingot_model_batch(const ingot_model *model);

/* The pool stays the caller's, and must last until the model's last call with it. NULL, as at first, runs on the
 * calling thread. */
void ingot_model_set_pool(ingot_model *model, ingot_pool *pool);

/* Draws fresh weights, and starts the optimizer afresh at the script's learning rate. */
ingot_status ingot_model_init(ingot_model *model, uint32_t seed, ingot_error *error);

/* Weights as safetensors, under PyTorch's names. A file that is malformed or does not fit changes nothing. */
ingot_status ingot_model_load(ingot_model *model, const char *path, ingot_error *error);
ingot_status ingot_model_save(const ingot_model *model, const char *path, ingot_error *error);

/* The weights, for the functions of ingot_runtime.h: one tensor, the flat copy, loading from memory. Valid until the
 * next reload. */
ingot_section ingot_model_weights(ingot_model *model);

/* Predicts any number of rows, or whole batches if the model's rows depend on each other. Takes an array for each
 * input and each output; outputs must not overlap inputs. */
ingot_status ingot_model_predict(ingot_model *model, const void *const *inputs, void *const *outputs, size_t rows,
                                 ingot_error *error);

/* One step on a whole batch. `loss`, which may be NULL, gets the loss before the update. An index or label out of range
 * is INGOT_ERROR_INDEX, and nothing is updated. */
ingot_status ingot_model_train_step(ingot_model *model, const void *const *inputs, const void *const *targets,
                                    float *loss, ingot_error *error);

/* One of the metrics that the script's loss returns, as of the last train step. NaN if there is none. */
float ingot_model_metric(const ingot_model *model, const char *key);

/* Sets the base rate, to which any schedule applies. It must be finite and not negative. */
ingot_status ingot_model_set_learning_rate(ingot_model *model, float rate, ingot_error *error);

/* Nonzero if the script, or a file that it read, has changed since the last attempt to open or reload it. */
int ingot_model_changed(const ingot_model *model);

/* Opens the script again, with the same options. Tensors whose name and shape are unchanged keep their values, others
 * start fresh, and so does the optimizer, at the script's learning rate. The fields and the batch must stay as they
 * are, since the caller's arrays depend on them (else INGOT_ERROR_MISMATCH); a script that cannot be compiled is
 * INGOT_ERROR_FORMAT. On any error the model goes on as it was. */
ingot_status ingot_model_reload(ingot_model *model, ingot_error *error);

#ifdef __cplusplus
}
#endif
#endif

/* The compiler as a library: loads a Lua model into the running program, and loads it again after an edit.
 *
 * One thread at a time may use a model; different models are independent. Every `error` may be NULL. */
#ifndef INGOT_H
#define INGOT_H

#include "ingot_runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ingot_model ingot_model;

typedef enum {
  INGOT_ENGINE_AUTO,     /* the JIT if the library has it, else the native engine */
  INGOT_ENGINE_JIT,      /* libtcc, in memory: opens quickly, and needs no C compiler */
  INGOT_ENGINE_NATIVE,   /* $CC and dlopen, cached by content: runs fastest */
  INGOT_ENGINE_REFERENCE /* the slow, plain interpreter */
} ingot_engine;

/* All zeros, like a NULL pointer to it, gives the defaults. */
typedef struct {
  const char *const *defines; /* "NAME=VALUE", for the script's nn.args */
  int define_count;
  size_t batch;  /* 0: the script's own */
  uint32_t seed; /* of the first weights, of dropout and of the script's math.random */
  ingot_engine engine;
  int inference; /* nonzero: compile no train step */
} ingot_model_options;

/* Runs the script, compiles it and draws fresh weights. Keeps no pointer to its arguments. NULL on error. */
ingot_model *ingot_model_open(const char *path, const ingot_model_options *options, ingot_error *error);

/* Takes NULL too. */
void ingot_model_close(ingot_model *model);

typedef enum { INGOT_INPUT, INGOT_TARGET, INGOT_OUTPUT } ingot_role;

/* One array that the caller passes: row-major, one row after another. */
typedef struct {
  const char *key;    /* NULL unless the script has a keyed table of them */
  ingot_storage type; /* INGOT_F32 for float, INGOT_I32 for int32_t */
  int rank;
  size_t shape[INGOT_TENSOR_MAX_RANK]; /* of one row */
  size_t size;                         /* the elements in one row */
} ingot_field;

/* The fields of a role, sorted by key: the order in which calls take their arrays. They last until the model is
 * closed. An index out of range gives NULL. */
int ingot_model_field_count(const ingot_model *model, ingot_role role);
const ingot_field *ingot_model_field(const ingot_model *model, ingot_role role, int index);

/* The rows of a train step. */
size_t ingot_model_batch(const ingot_model *model);

/* The pool stays the caller's. NULL, as at first, runs on the calling thread. */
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

/* Sets the base rate, to which any schedule applies. */
ingot_status ingot_model_set_learning_rate(ingot_model *model, float rate, ingot_error *error);

/* Nonzero if the script, or a file that it read, has changed since the last attempt to open or reload it. */
int ingot_model_changed(const ingot_model *model);

/* Opens the script again, with the same options. Tensors whose name and shape are unchanged keep their values, others
 * start fresh, and so does the optimizer, at the script's learning rate. The fields and the batch must stay as they
 * are, since the caller's arrays depend on them (else INGOT_ERROR_MISMATCH); a script that does not compile is
 * INGOT_ERROR_FORMAT. On any error the model goes on as it was. */
ingot_status ingot_model_reload(ingot_model *model, ingot_error *error);

#ifdef __cplusplus
}
#endif
#endif

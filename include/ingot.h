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
  uint32_t seed; /* of the first weights, of all other random numbers and of the script's math.random */
  ingot_engine engine;
  int inference;              /* nonzero: compile nothing that trains */
  double script_timeout;      /* the processor seconds that the script's Lua may take at a time; 0: 20 */
  const char *weights;        /* NULL, or a file or a published model's folder to load, as --weights takes it */
  const char *config;         /* NULL, or the JSON file for nn.config, or its folder */
  ingot_storage weight_type;  /* INGOT_BF16, INGOT_F16 or INGOT_I8 holds the weights in fewer bits, for inference */
  const char *const *entries; /* those to compile, as --entries takes them. None: all but accumulate and backward */
  int entry_count;
} ingot_model_options;

/* Runs the script, compiles it, and loads the weights or draws fresh ones. NULL on error. */
ingot_model *ingot_model_open(const char *path, const ingot_model_options *options, ingot_error *error);

/* Takes NULL too. */
void ingot_model_close(ingot_model *model);

typedef enum { INGOT_INPUT = 0, INGOT_TARGET = 1, INGOT_OUTPUT = 2 } ingot_role;

/* One array that the caller passes: row-major, one row after another. */
typedef struct {
  const char *key;    /* NULL unless the script has a keyed table of them */
  ingot_storage type; /* INGOT_F32 for float, INGOT_I32 for int32_t, or INGOT_I8, INGOT_U8 or INGOT_I16 */
  int rank;
  const size_t *shape; /* the `rank` extents of one row */
  size_t size;         /* the elements in one row */
  float scale;         /* above 0 if it is quantized: an element stands for scale * (element - zero_point) */
  int zero_point;
} ingot_field;

/* The name of each entry that can be called, then NULL. They are the names of generated code, without the model's. */
const char *ingot_model_entry(const ingot_model *model, int index);

/* The fields of a role, sorted by key: the order in which calls take their arrays. They last until the model is
 * closed. A role that is not known has none, and an index out of range gives NULL. */
int ingot_model_entry_field_count(const ingot_model *model, const char *entry, ingot_role role);
const ingot_field *ingot_model_entry_field(const ingot_model *model, const char *entry, ingot_role role, int index);

/* The same for "predict". */
int ingot_model_field_count(const ingot_model *model, ingot_role role);
const ingot_field *ingot_model_field(const ingot_model *model, ingot_role role, int index);

/* The rows of a train step. */
size_t ingot_model_batch(const ingot_model *model);

/* The pool stays the caller's, and must last until the model's last call with it. NULL, as at first, runs on the
 * calling thread. */
void ingot_model_set_pool(ingot_model *model, ingot_pool *pool);

/* Draws fresh weights, and starts the optimizers afresh at the script's learning rates. */
ingot_status ingot_model_init(ingot_model *model, uint32_t seed, ingot_error *error);

/* Starts the random numbers that are drawn outside training. They go on from row to row and from call to call. */
ingot_status ingot_model_seed(ingot_model *model, uint32_t seed, ingot_error *error);

/* Weights as safetensors, under PyTorch's names. A file that is malformed or does not fit changes nothing. */
ingot_status ingot_model_load(ingot_model *model, const char *path, ingot_error *error);
ingot_status ingot_model_save(const ingot_model *model, const char *path, ingot_error *error);

/* The same with the optimizers' state, from which training goes on with the same bits. */
ingot_status ingot_model_load_checkpoint(ingot_model *model, const char *path, ingot_error *error);
ingot_status ingot_model_save_checkpoint(const ingot_model *model, const char *path, ingot_error *error);

/* The weights, for the functions of ingot_runtime.h: one tensor, the flat copy, loading from memory. Valid until the
 * next reload. */
ingot_section ingot_model_weights(ingot_model *model);

/* Calls an entry with an array for each of its fields; a list that it does not take may be NULL. Outputs must not
 * overlap inputs. `rows` is any number for a function, the time steps for a stream, the batch for a training step, and
 * is not read by an entry that takes no arrays. */
ingot_status ingot_model_call(ingot_model *model, const char *entry, const void *const *inputs,
                              const void *const *targets, void *const *outputs, size_t rows, ingot_error *error);

/* The steps that a stream, such as "stream", has taken since its reset. */
size_t ingot_model_position(const ingot_model *model, const char *stream);

typedef struct {
  size_t latency;    /* the input steps by which the output trails */
  size_t hop;        /* a call takes a multiple of this many steps */
  size_t output_hop; /* and gives this many for each hop */
} ingot_pace;

/* Of a stream and one of its outputs. All zeros if there is no such stream or output. */
ingot_pace ingot_model_pace(const ingot_model *model, const char *stream, int output);

/* Predicts any number of rows, or whole batches if the model's rows depend on each other. Takes an array for each
 * input and each output; outputs must not overlap inputs. */
ingot_status ingot_model_predict(ingot_model *model, const void *const *inputs, void *const *outputs, size_t rows,
                                 ingot_error *error);

/* One step on a whole batch. `loss`, which may be NULL, gets the loss before the update. An index or label out of range
 * is INGOT_ERROR_INDEX, a loss that is NaN or infinite INGOT_ERROR_NOT_FINITE, and then nothing is updated. */
ingot_status ingot_model_train_step(ingot_model *model, const void *const *inputs, const void *const *targets,
                                    float *loss, ingot_error *error);

/* A metric of the last call that trained, or its "loss". NaN if there is none. */
float ingot_model_metric(const ingot_model *model, const char *key);

/* Sets the base rate, to which any schedule applies. It must be finite and not negative. The second is for one of
 * the script's `optimizers`. */
ingot_status ingot_model_set_learning_rate(ingot_model *model, float rate, ingot_error *error);
ingot_status ingot_model_set_optimizer_rate(ingot_model *model, const char *optimizer, float rate, ingot_error *error);

/* After "accumulate" or "backward": the gradients as PyTorch's .grad has them, in the order of ingot_flat_read. */
ingot_status ingot_model_get_gradients(const ingot_model *model, float *flat, ingot_error *error);

/* Fits the standardisation to any number of rows of a training step's fields. */
ingot_status ingot_model_fit_statistics(ingot_model *model, const char *entry, const void *const *inputs,
                                        const void *const *targets, size_t rows, ingot_error *error);

/* Nonzero if the script, or a file that it read, has changed since the last attempt to open or reload it. */
int ingot_model_changed(const ingot_model *model);

/* Opens the script again, with the same options. Tensors whose name and shape are unchanged keep their values, and the
 * random numbers go on. Others start fresh, as do streams and optimizers, at the script's learning rates. The fields
 * and the batch must stay as they are, since the caller's arrays depend on them (else INGOT_ERROR_MISMATCH); a script
 * that cannot be compiled is INGOT_ERROR_FORMAT. On any error the model goes on as it was. */
ingot_status ingot_model_reload(ingot_model *model, ingot_error *error);

#ifdef __cplusplus
}
#endif
#endif

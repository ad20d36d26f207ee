/* The model spiral, for avx2. Ingot 1.1.0 wrote this from spiral.lua: change that, not this. */
#ifndef SPIRAL_MODEL_H
#define SPIRAL_MODEL_H

#include "ingot_runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Arrays are row-major, one row after another. The sizes are the elements in one row, or in one time step of a
 * stream. */
#define SPIRAL_BATCH 50
#define SPIRAL_INPUT_SIZE 2 /* float [2] */
#define SPIRAL_OUTPUT_SIZE 3 /* float [3] */
#define SPIRAL_TARGET_SIZE 1 /* int32_t [] */
#define SPIRAL_PARAM_COUNT 1251

/* The weights. Inference only reads them, so threads can share one set. Packed members are not row-major: use the
 * functions below to get at them. */
typedef struct {
  INGOT_ALIGNED float layer0_weight[64]; /* [32, 2] packed */
  float layer0_bias[32]; /* [32] */
  float layer2_weight[1024]; /* [32, 32] packed */
  float layer2_bias[32]; /* [32] */
  float layer4_weight[96]; /* [3, 32] packed */
  float layer4_bias[16]; /* [3] */
} spiral_params;

/* The activations of inference: one for each thread that runs it, and for each sequence that is streamed. It starts
 * as all zeros, as a static one does. */
typedef struct {
  ingot_pool *pool; /* yours to set; NULL runs on the calling thread */
  INGOT_ALIGNED float arena[3200];
} spiral_workspace;

/* What a checkpoint holds beside the weights. */
typedef struct {
  INGOT_ALIGNED float exp_avg_0_bias[32]; /* [32] */
  float exp_avg_sq_0_bias[32]; /* [32] */
  float exp_avg_0_weight[64]; /* [32, 2] packed */
  float exp_avg_sq_0_weight[64]; /* [32, 2] packed */
  float exp_avg_2_bias[32]; /* [32] */
  float exp_avg_sq_2_bias[32]; /* [32] */
  float exp_avg_2_weight[1024]; /* [32, 32] packed */
  float exp_avg_sq_2_weight[1024]; /* [32, 32] packed */
  float exp_avg_4_bias[16]; /* [3] */
  float exp_avg_sq_4_bias[16]; /* [3] */
  float exp_avg_4_weight[96]; /* [3, 32] packed */
  float exp_avg_sq_4_weight[96]; /* [3, 32] packed */
  int32_t seed;
  int32_t step;
  int32_t forward_calls;
  float learning_rate;
  char unused[48];
} spiral_optimizer;

/* All else that training needs. spiral_trainer_init sets it up. */
typedef struct {
  ingot_pool *pool; /* yours to set, after spiral_trainer_init; NULL runs on the calling thread */
  int next_phase;   /* not 0 while the arena holds a forward pass */
  INGOT_ALIGNED struct {
    float loss;   /* of the last batch, before its update */
    float weight; /* what that loss is a mean over: rows, elements or class weights */
  } last;
  spiral_optimizer optimizer;
  INGOT_ALIGNED float arena[5936];
} spiral_trainer;

/* Gradients, for a step that is taken in parts. It starts as all zeros. */
typedef struct {
  INGOT_ALIGNED float gradient_0_bias[32]; /* [32] */
  float gradient_0_weight[64]; /* [32, 2] packed */
  float gradient_2_bias[32]; /* [32] */
  float gradient_2_weight[1024]; /* [32, 32] packed */
  float gradient_4_bias[16]; /* [3] */
  float gradient_4_weight[96]; /* [3, 32] packed */
  float denominator;
  float passes;
  float share;
  char unused[52];
} spiral_gradients;

/* Nothing here allocates. Make the structs static, or allocate them yourself with this alignment and these sizes. */
#define SPIRAL_ALIGNMENT 64
#define SPIRAL_PARAMS_BYTES 5056
#define SPIRAL_WORKSPACE_BYTES 12864
#define SPIRAL_TRAINER_BYTES 34048
#define SPIRAL_GRADIENTS_BYTES 5120

/* Where each tensor is, for the functions of ingot_runtime.h: to reach one by name, or to load with options. */
ingot_table spiral_params_table(void);

/* Weights as safetensors, under PyTorch's names. A file that is malformed or does not fit changes nothing, and
 * saving replaces a file only once the new one is whole. `error` may be NULL. */
#define SPIRAL_SAVE_BYTES 5460 /* room enough to save to memory */
ingot_status spiral_load_memory(spiral_params *params, const void *bytes, size_t size, ingot_error *error);
ingot_status spiral_save_memory(const spiral_params *params, void *bytes, size_t capacity, size_t *size,
    ingot_error *error);

#ifndef INGOT_NO_FILES
ingot_status spiral_load(spiral_params *params, const char *path, ingot_error *error);
ingot_status spiral_save(const spiral_params *params, const char *path, ingot_error *error);
#endif

/* Copy all SPIRAL_PARAM_COUNT parameters out and in: sorted by name, each row-major as in a file. */
void spiral_get_params(const spiral_params *params, float *flat);
void spiral_set_params(spiral_params *params, const float *flat);

/* Draws fresh weights, from the distributions that PyTorch uses. */
void spiral_init(spiral_params *params, uint32_t seed);

/* Predicts, with no dropout and with running statistics. It takes any number of rows. The output must not overlap
 * the input. An index out of range is INGOT_ERROR_INDEX. */
ingot_status spiral_predict(const spiral_params *params, spiral_workspace *work, const float *input, float *output,
    size_t rows);

/* Starts training afresh: no steps taken, the script's learning rates and no pool. The seed decides the random
 * numbers of training, such as dropout's. */
void spiral_trainer_init(spiral_trainer *trainer, uint32_t seed);

/* One whole step on exactly SPIRAL_BATCH rows. `loss`, which may be NULL, gets the loss before the update. After
 * INGOT_ERROR_INDEX, for an index or label out of range, or INGOT_ERROR_NOT_FINITE, nothing is updated. */
ingot_status spiral_train_step(spiral_params *params, spiral_trainer *trainer, const float *input,
    const int32_t *target, float *loss);

/* The step in parts: zero the gradients, add to them once or more, then step. */
void spiral_zero_grad(spiral_gradients *gradients);

/* Adds the gradient of the script's loss on SPIRAL_BATCH rows. A mean keeps its numerator and denominator apart, so
 * several batches give the gradient of one large batch. It fails as a whole step does, and is INGOT_ERROR_ARGUMENT
 * if `gradients` holds those of a loss of your own. */
ingot_status spiral_accumulate(spiral_params *params, spiral_trainer *trainer, spiral_gradients *gradients,
    const float *input, const int32_t *target, float *loss);

/* For a loss of your own: the forward pass on SPIRAL_BATCH rows, as in training. It saves what spiral_backward needs
 * in the trainer, so call that next, once, with no change of the weights between. */
ingot_status spiral_forward(spiral_params *params, spiral_trainer *trainer, const float *input, float *output);

/* Takes your loss's gradient for the output, and adds its gradient for each parameter to `gradients`. A gradient for
 * the input is skipped where its pointer is NULL. It is INGOT_ERROR_ARGUMENT, and changes nothing, unless the
 * trainer's last call was spiral_forward, or if `gradients` holds those of the script's loss. */
ingot_status spiral_backward(const spiral_params *params, spiral_trainer *trainer, spiral_gradients *gradients,
    const float *output_gradient, float *input_gradient);

/* Updates the weights from the gradients, which it leaves as they are. */
void spiral_step(spiral_params *params, spiral_trainer *trainer, const spiral_gradients *gradients);

/* Sets an optimizer's base rate, to which any schedule applies. */
void spiral_set_learning_rate(spiral_trainer *trainer, float rate);

/* Where each sum is, under the name "gradient." and then its parameter's. */
ingot_table spiral_gradients_table(void);

/* Copies out the gradients as PyTorch's .grad has them, in the order of spiral_get_params. A parameter that is not
 * trained gets zeros. */
void spiral_get_gradients(const spiral_gradients *gradients, float *flat);

/* The sums in place, as one array of SPIRAL_GRADIENT_COUNT floats that includes the denominator of a mean. For data
 * parallelism, add it up over the processes before spiral_step, as MPI_Allreduce with MPI_SUM does. All must start
 * from the same weights and run this same generated code, which decides the array's order. Give each its own seed in
 * spiral_trainer_init, so that their dropout masks differ. */
#define SPIRAL_GRADIENT_COUNT 1280
float *spiral_flat_gradients(spiral_gradients *gradients);

/* Checkpoints: the weights and the optimizers, from which training goes on with the same bits. Call
 * spiral_trainer_init before loading one. */
ingot_table spiral_optimizer_table(void);
#define SPIRAL_CHECKPOINT_BYTES 16808 /* room enough to save to memory */
ingot_status spiral_load_checkpoint_memory(spiral_params *params, spiral_trainer *trainer, const void *bytes,
    size_t size, ingot_error *error);
ingot_status spiral_save_checkpoint_memory(const spiral_params *params, const spiral_trainer *trainer, void *bytes,
    size_t capacity, size_t *size, ingot_error *error);

#ifndef INGOT_NO_FILES
ingot_status spiral_load_checkpoint(spiral_params *params, spiral_trainer *trainer, const char *path,
    ingot_error *error);
ingot_status spiral_save_checkpoint(const spiral_params *params, const spiral_trainer *trainer, const char *path,
    ingot_error *error);
#endif

#ifdef __cplusplus
}
#endif
#endif

/* Data parallelism. Every rank holds the same weights and optimizer, and updates them from the same summed gradient. */
#include "train/shares.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

enum { SUM_LOSS, SUM_WEIGHT, SUM_STOPS, SUM_METRICS };

/* This rank's part of a batch. One that has none still takes the step, on the first rows, but adds nothing. */
typedef struct {
  int64_t first, rows;
  bool is_idle;
} Share;

struct Shares {
  Training *training;
  Share full, last;
  const Share *current;
  double *sums;
  LIST(const ingot_tensor *) buffers; /* those that a forward pass writes */
  float *buffer_values;
  size_t buffer_size;
};

static void prepare_share(Training *training, int64_t rows) {
  training->call = ingot_try_prepare(training->model, training->entry->shared, rows);
  if (!training->call)
    ingot_fail(training->context, "%s (on one rank's share of a batch, %" PRId64 " rows)",
               training->context->error.message, rows);
}

/* The earliest ranks get a row more. Some get none, rather than a single one that the model cannot take, as a batch
 * norm cannot. */
static Share divide(Training *training, int64_t rows) {
  int64_t rank = training->ranks->rank, takers = ingot_min(training->ranks->count, rows);
  if (rows < 2 * takers && !ingot_try_prepare(training->model, training->entry->shared, 1))
    takers = ingot_max(1, rows / 2);
  int64_t least = rows / takers, rest = rows % takers;
  if (rest) prepare_share(training, least + 1);
  prepare_share(training, least);
  return rank < takers ? (Share){rank * least + ingot_min(rank, rest), least + (rank < rest), false}
                       : (Share){0, least, true};
}

static void sum_over_ranks(void *argument, float *values, size_t count) {
  const Shares *shares = argument;
  if (shares->current->is_idle) memset(values, 0, count * sizeof *values);
  ingot_ranks_sum_floats(shares->training->ranks, values, count);
}

Shares *ingot_shares_new(Training *training, int64_t last_rows) {
  if (training->entry->reset)
    ingot_fail(training->context, "%s: a model that carries state between steps cannot be trained under mpirun",
               training->model->description->file);
  Shares *shares = NEW(training->context, Shares, 1);
  shares->training = training;
  shares->full = divide(training, training->data.batch_rows);
  if (last_rows) shares->last = divide(training, last_rows);
  shares->sums = NEW(training->context, double, SUM_METRICS + training->entry->metrics.count);
  training->call->seed = (uint32_t)training->ranks->rank; /* so that its random numbers are its own */
  training->call->sum_shares = sum_over_ranks;
  training->call->argument = shares;
  return shares;
}

static int64_t hash_layouts(const Executable *executable) {
  uint64_t hash = 0;
  for (Region region = 0; region < FIRST_WORKSPACE_REGION; region++) {
    ingot_table table = ingot_executable_table(executable, region);
    for (size_t i = 0; i < table.count; i++) {
      const ingot_tensor *tensor = &table.tensors[i];
      const size_t place[] = {tensor->offset, tensor->panel_width, tensor->panel_stride};
      hash = XXH64(place, sizeof place, hash);
      hash = XXH64(tensor->shape, (size_t)tensor->rank * sizeof *tensor->shape, hash);
      hash = XXH64(tensor->stride, (size_t)tensor->rank * sizeof *tensor->stride, hash);
    }
  }
  return (int64_t)(hash >> 1);
}

static void require_agreement(const Training *training) {
  const TrainOptions *options = &training->options;
  const struct {
    const char *name;
    int64_t value;
  } facts[] = {
      {"--entry", (int64_t)(XXH64(training->entry->name, strlen(training->entry->name), 0) >> 1)},
      {"number of rows", training->data.rows},
      {"number of validation rows", training->validation.rows},
      {"content of the rows", training->rows_hash},
      {"content of the validation rows", training->validation_hash},
      {"batch", training->model->description->batch},
      {"--seed", ingot_seed_of(training)},
      {"--no-shuffle", options->no_shuffle},
      {"number of steps", training->steps},
      {"--validate-every", options->validate_every},
      {"--patience", options->patience},
      {"engine (set --engine)", training->model->engine},
      {"layout of the weights (use one script, and on unlike CPUs set INGOT_ARCH)",
       hash_layouts(training->model->executable)},
  };
  for (int i = 0; i < COUNT_OF(facts); i++) {
    int64_t leaders = facts[i].value;
    ingot_ranks_broadcast(training->ranks, &leaders, sizeof leaders);
    if (leaders != facts[i].value)
      ingot_fail(training->context, "%s: the %s differs from rank 0's", training->model->description->file,
                 facts[i].name);
  }
}

static void find_buffers(Shares *shares) {
  const Training *training = shares->training;
  const Trace *trace = ingot_call_trace(training->call);
  for (int i = 0; i < trace->updates.count; i++) {
    const Variable *variable = trace->updates.items[i].variable;
    if (variable->region != REGION_PARAMS || variable->parameter) continue;
    const ingot_tensor *tensor =
        ingot_find_tensor(ingot_executable_table(training->model->executable, REGION_PARAMS), variable->name);
    PUSH(training->context, shares->buffers, tensor);
    shares->buffer_size += ingot_tensor_size(tensor);
  }
  shares->buffer_values = NEW(training->context, float, shares->buffer_size);
}

void ingot_shares_start(Shares *shares) {
  const Training *training = shares->training;
  const Ranks *ranks = shares->training->ranks;
  require_agreement(shares->training);
  const Region regions[] = {REGION_PARAMS, REGION_TRAINER};
  for (int i = 0; i < COUNT_OF(regions); i++)
    ingot_ranks_broadcast(ranks, ingot_executable_memory(training->model->executable, regions[i]),
                          ingot_executable_bytes(training->model->executable, regions[i]));
  find_buffers(shares);
}

static void combine_results(Shares *shares, int64_t rows, bool *stops) {
  Call *call = shares->training->call;
  const Share *share = shares->current;
  int metrics = call->entry->metrics.count;
  double *sums = shares->sums, weight = share->is_idle ? 0 : call->weight;
  sums[SUM_LOSS] = weight == 0 ? 0 : call->loss * (call->entry->sums_loss ? 1 : weight);
  sums[SUM_WEIGHT] = weight;
  sums[SUM_STOPS] = *stops;
  for (int i = 0; i < metrics; i++)
    sums[SUM_METRICS + i] = share->is_idle ? 0 : call->metrics[i] * (double)share->rows / (double)rows;
  ingot_ranks_sum_doubles(shares->training->ranks, sums, SUM_METRICS + (size_t)metrics);
  call->loss = (float)(call->entry->sums_loss ? sums[SUM_LOSS] : sums[SUM_LOSS] / sums[SUM_WEIGHT]);
  call->weight = (float)sums[SUM_WEIGHT];
  *stops = sums[SUM_STOPS] > 0;
  for (int i = 0; i < metrics; i++)
    call->metrics[i] = (float)sums[SUM_METRICS + i];
}

/* As in PyTorch's DistributedDataParallel, all go on with the leader's running statistics. */
static void share_buffers(Shares *shares) {
  const Ranks *ranks = shares->training->ranks;
  void *weights = ingot_executable_memory(shares->training->model->executable, REGION_PARAMS);
  float *values = shares->buffer_values;
  for (int i = 0; ranks->leads && i < shares->buffers.count; values += ingot_tensor_size(shares->buffers.items[i++]))
    ingot_tensor_read(shares->buffers.items[i], weights, values);
  ingot_ranks_broadcast(ranks, shares->buffer_values, shares->buffer_size * sizeof(float));
  for (int i = 0; !ranks->leads && i < shares->buffers.count; values += ingot_tensor_size(shares->buffers.items[i++]))
    ingot_tensor_write(shares->buffers.items[i], weights, values);
}

bool ingot_shares_step(Shares *shares, int64_t batch, bool *stops) {
  Training *training = shares->training;
  int64_t rows = ingot_rows_of_batch(&training->data, batch);
  const Share *share = shares->current = rows == training->data.batch_rows ? &shares->full : &shares->last;
  bool is_finite =
      ingot_feed(training->call, &training->data, batch * training->data.batch_rows + share->first, share->rows, NULL);
  share_buffers(shares);
  combine_results(shares, rows, stops);
  return is_finite;
}

/* Data parallelism. Every rank holds the same weights and optimizer, and updates them from the same summed gradient. */
#include "cli/shares.h"

#include "cli/pending.h"
#include "cli/subset.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

/* This rank's part of a batch. */
typedef struct {
  int64_t first;
  const Trace *trace; /* NULL if it is empty */
} Share;

struct Shares {
  Training *training;
  TraceList gradients; /* one for each size of share */
  const Trace *update;
  Share full, last;
  double *sums;                       /* one for each scalar port, then the ranks that want to stop */
  LIST(const ingot_tensor *) buffers; /* those that a forward pass writes */
  float *buffer_values;
  size_t buffer_size;
};

static const Trace *gradient_trace(Shares *shares, int64_t rows) {
  Job *job = shares->training->job;
  for (int i = 0; i < shares->gradients.count; i++)
    if (shares->gradients.items[i]->rows == rows) return shares->gradients.items[i];
  const Trace *trace = ingot_script_trace(job->script, ENTRY_GRADIENT, rows, &job->error);
  if (!trace)
    ingot_fail(job->context, "%s (on one rank's share of a batch, %" PRId64 " rows)", job->error.message, rows);
  PUSH(job->context, shares->gradients, trace);
  return trace;
}

/* The earliest ranks get a row more. Some get none, rather than a single one that the model cannot take, as a batch
 * norm cannot. */
static Share divide(Shares *shares, int64_t rows) {
  Job *job = shares->training->job;
  int64_t rank = shares->training->ranks->rank, takers = ingot_min(shares->training->ranks->count, rows);
  if (rows < 2 * takers && !ingot_script_trace(job->script, ENTRY_GRADIENT, 1, &job->error))
    takers = ingot_max(1, rows / 2);
  int64_t least = rows / takers, rest = rows % takers;
  const Trace *larger = rest ? gradient_trace(shares, least + 1) : NULL, *smaller = gradient_trace(shares, least);
  return (Share){rank * least + ingot_min(rank, rest), rank < rest ? larger : rank < takers ? smaller : NULL};
}

Shares *ingot_shares_new(Training *training, int64_t last_rows, TraceList *traces) {
  Job *job = training->job;
  if (job->description->stream.carry)
    ingot_fail(job->context, "%s: a model that carries state between steps cannot be trained under mpirun",
               job->description->file);
  Shares *shares = NEW(job->context, Shares, 1);
  shares->training = training;
  shares->full = divide(shares, training->data.dataset.batch_rows);
  if (last_rows) shares->last = divide(shares, last_rows);
  shares->update = ingot_job_trace(job, ENTRY_STEP, 0);
  for (int i = 0; i < shares->gradients.count; i++)
    PUSH(job->context, *traces, shares->gradients.items[i]);
  PUSH(job->context, *traces, shares->update);
  shares->sums = NEW(job->context, double, PORT_METRICS + job->description->metrics.count + 1);
  return shares;
}

static int64_t hash_layouts(const Executable *executable) {
  uint64_t hash = 0;
  for (Region region = 0; region < REGION_COUNT; region++) {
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
  Job *job = training->job;
  const Options *options = &job->options;
  const struct {
    const char *name;
    int64_t value;
  } facts[] = {
      {"number of rows", training->data.dataset.rows},
      {"number of validation rows", training->validation.dataset.rows},
      {"content of the rows", training->rows_hash},
      {"content of the validation rows", training->validation_hash},
      {"batch", job->description->batch},
      {"--seed", options->seed},
      {"--no-shuffle", options->no_shuffle},
      {"number of steps", training->steps},
      {"--validate-every", options->validate_every},
      {"--patience", options->patience},
      {"engine (set --engine)", job->engine},
      {"layout of the weights (use one script, and on unlike CPUs set INGOT_ARCH)", hash_layouts(job->executable)},
  };
  for (int i = 0; i < COUNT_OF(facts); i++) {
    int64_t leaders = facts[i].value;
    ingot_ranks_broadcast(training->ranks, &leaders, sizeof leaders);
    if (leaders != facts[i].value)
      ingot_fail(job->context, "%s: the %s differs from rank 0's", job->description->file, facts[i].name);
  }
}

static void find_buffers(Shares *shares) {
  Job *job = shares->training->job;
  const Trace *trace = shares->gradients.items[0];
  for (int i = 0; i < trace->updates.count; i++) {
    const Variable *variable = trace->updates.items[i].variable;
    if (variable->region != REGION_PARAMS) continue;
    const ingot_tensor *tensor =
        ingot_find_tensor(ingot_executable_table(job->executable, REGION_PARAMS), variable->name);
    PUSH(job->context, shares->buffers, tensor);
    shares->buffer_size += ingot_tensor_size(tensor);
  }
  shares->buffer_values = NEW(job->context, float, shares->buffer_size);
}

void ingot_shares_start(Shares *shares) {
  Job *job = shares->training->job;
  const Ranks *ranks = shares->training->ranks;
  require_agreement(shares->training);
  const Region regions[] = {REGION_PARAMS, REGION_TRAINER};
  for (int i = 0; i < COUNT_OF(regions); i++)
    ingot_ranks_broadcast(ranks, ingot_executable_memory(job->executable, regions[i]),
                          ingot_executable_bytes(job->executable, regions[i]));
  find_buffers(shares);
  if (ranks->leads) ingot_copy_pending(job, REGION_TRAINER, REGION_GRADIENTS);
}

void ingot_shares_prepare_checkpoint(Shares *shares) {
  ingot_copy_pending(shares->training->job, REGION_GRADIENTS, REGION_TRAINER);
}

/* Each rank has a seed of its own for this call, so that its dropout masks are its own. */
static void add_gradient(Shares *shares, const Share *share, int64_t batch) {
  Training *training = shares->training;
  uint32_t *seed = ingot_trainer_scalar(training->job, "seed"), common = *seed;
  *seed += 0x9E3779B9U * (uint32_t)training->ranks->rank;
  ingot_subset_call(training->job, &training->data, share->trace,
                    batch * training->data.dataset.batch_rows + share->first, training->outputs);
  *seed = common;
}

static bool combine_results(Shares *shares, const Share *share, int64_t rows, bool wants_to_stop) {
  const Description *description = shares->training->job->description;
  void *const *outputs = shares->training->outputs;
  int ports = PORT_METRICS + description->metrics.count;
  double *sums = shares->sums, weight = share->trace ? *ingot_scalar(outputs, PORT_WEIGHT) : 0;
  sums[PORT_LOSS] = weight == 0 ? 0 : *ingot_scalar(outputs, PORT_LOSS) * (description->sums_loss ? 1 : weight);
  sums[PORT_WEIGHT] = weight;
  for (int port = PORT_METRICS; port < ports; port++)
    sums[port] = share->trace ? *ingot_scalar(outputs, port) * (double)share->trace->rows / (double)rows : 0;
  sums[ports] = wants_to_stop;
  ingot_ranks_sum_doubles(shares->training->ranks, sums, (size_t)ports + 1);
  if (!description->sums_loss) sums[PORT_LOSS] /= sums[PORT_WEIGHT];
  for (int port = 0; port < ports; port++)
    *ingot_scalar(outputs, port) = (float)sums[port];
  return sums[ports] > 0;
}

/* As in PyTorch's DistributedDataParallel, all go on with the leader's running statistics. */
static void share_buffers(Shares *shares) {
  const Ranks *ranks = shares->training->ranks;
  void *weights = ingot_executable_memory(shares->training->job->executable, REGION_PARAMS);
  float *values = shares->buffer_values;
  for (int i = 0; ranks->leads && i < shares->buffers.count; values += ingot_tensor_size(shares->buffers.items[i++]))
    ingot_tensor_read(shares->buffers.items[i], weights, values);
  ingot_ranks_broadcast(ranks, shares->buffer_values, shares->buffer_size * sizeof(float));
  for (int i = 0; !ranks->leads && i < shares->buffers.count; values += ingot_tensor_size(shares->buffers.items[i++]))
    ingot_tensor_write(shares->buffers.items[i], weights, values);
}

/* Between updates the leader alone keeps the sum so far, so that it is counted once. */
bool ingot_shares_step(Shares *shares, int64_t batch, bool wants_to_stop) {
  Training *training = shares->training;
  Job *job = training->job;
  int64_t rows = ingot_subset_batch_rows(&training->data, batch);
  const Share *share = rows == training->data.dataset.batch_rows ? &shares->full : &shares->last;
  if (share->trace) add_gradient(shares, share, batch);
  float *gradients = ingot_executable_memory(job->executable, REGION_GRADIENTS);
  size_t bytes = ingot_executable_bytes(job->executable, REGION_GRADIENTS);
  ingot_ranks_sum_floats(training->ranks, gradients, bytes / sizeof(float));
  share_buffers(shares);
  bool stops = combine_results(shares, share, rows, wants_to_stop);

  int32_t *step = ingot_trainer_scalar(job, "step");
  bool updates = (*step + 1) % job->description->accumulate == 0;
  if (updates)
    ingot_job_call(job, shares->update, NULL, NULL);
  else
    ++*step;
  if (updates || !training->ranks->leads) memset(gradients, 0, bytes);
  return stops;
}

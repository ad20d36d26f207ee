/* Moves and applies gradients that are still accumulating. */
#include "cli/pending.h"

#include "ingot_internal.h"

/* With `accumulate`, REGION_TRAINER has a tensor of the same name for each of REGION_GRADIENTS. */
void ingot_copy_pending(Job *job, Region from, Region to) {
  ingot_table gradients = ingot_executable_table(job->executable, REGION_GRADIENTS);
  for (size_t i = 0; i < gradients.count && job->description->accumulate > 1; i++) {
    const ingot_tensor *source =
                           ingot_find_tensor(ingot_executable_table(job->executable, from), gradients.tensors[i].name),
                       *destination =
                           ingot_find_tensor(ingot_executable_table(job->executable, to), gradients.tensors[i].name);
    float values[INGOT_CHUNK];
    for (size_t first = 0, total = ingot_tensor_size(source); first < total; first += INGOT_CHUNK) {
      size_t count = total - first < INGOT_CHUNK ? total - first : INGOT_CHUNK;
      ingot_tensor_read_part(source, ingot_executable_memory(job->executable, from), first, count, values);
      ingot_tensor_write_part(destination, ingot_executable_memory(job->executable, to), first, count, values);
    }
  }
}

/* Among several ranks they are in the leader's REGION_GRADIENTS, and the others' is zero. */
void ingot_apply_pending(Training *training, const Trace *update) {
  Job *job = training->job;
  if (training->history.step % job->description->accumulate == 0) return;
  if (training->ranks->count == 1) ingot_copy_pending(job, REGION_TRAINER, REGION_GRADIENTS);
  ingot_ranks_broadcast(training->ranks, ingot_executable_memory(job->executable, REGION_GRADIENTS),
                        ingot_executable_bytes(job->executable, REGION_GRADIENTS));
  ingot_job_call(job, update, NULL, NULL);
  training->updates++;
}

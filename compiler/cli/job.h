/* One run of a command. The job owns all that the command opens, so that any failure may unwind to main. */
#ifndef INGOT_CLI_JOB_H
#define INGOT_CLI_JOB_H

#include "cli/options.h"
#include "engine/executable.h"
#include "script/script.h"

enum { EXIT_USAGE = 2 };

/* The first output ports of a trace that has a loss. */
enum { PORT_LOSS, PORT_WEIGHT, PORT_METRICS };

/* Something to release when the job ends. */
typedef struct {
  void (*release)(void *resource);
  void *resource;
} Cleanup;

typedef struct {
  Context *context;
  Options options;
  int failure_status; /* what the command exits with if it fails now */
  Script *script;
  const Description *description;
  Engine engine;
  Executable *executable;
  ingot_pool *pool;
  int threads;
  struct Tokenizer *tokenizer;      /* once ingot_job_tokenizer has opened one */
  struct Inheritance *inheritances; /* one for each input and target */
  bool takes_folder;                /* --weights names one, whose configuration nothing else replaces */
  bool reads_validation; /* the options' inputs and targets are for now those of --validation-input and its like */
  ingot_error error;     /* room for a library call's error, on its way to ingot_job_require */
  LIST(Cleanup) cleanups;
} Job;

/* The commands. */
void ingot_command_check(Job *job);
void ingot_command_build(Job *job);
void ingot_command_run(Job *job);
void ingot_command_train(Job *job);
void ingot_command_eval(Job *job);
void ingot_command_bench(Job *job);
void ingot_command_generate(Job *job);

/* Fails as a bad command line. */
_Noreturn void ingot_job_misuse(Job *job, const char *format, ...) INGOT_PRINTF(2, 3);

/* Fails with `job->error` unless the call that filled it in succeeded. */
void ingot_job_require(Job *job, bool succeeded);

/* Call this before acquiring the resource: `release` must accept it as it is then. */
void ingot_job_defer(Job *job, void (*release)(void *resource), void *resource);

void ingot_job_open_script(Job *job);

/* Fails if the model is trained on sound of another rate. A rate of 0 stands for other data. */
void ingot_job_take_sound(Job *job, const char *path, int rate);

void ingot_job_require_training(Job *job);
const char *ingot_job_loss_example(const Job *job); /* for an error about a model that has none */
const Trace *ingot_job_trace(Job *job, EntryKind kind, int64_t rows);
double ingot_job_flops(Job *job, const Trace *trace);

/* Compiles the traces that are not NULL, the main one first, for about `calls` calls of that one. Then loads --weights
 * or initialises from --seed, and starts the trainer if the main trace trains. */
void ingot_job_start(Job *job, const Trace *const *traces, int count, double calls);

/* Aligned memory for this many floats or ints, and for each of a trace's output ports. */
void *ingot_job_values(Job *job, int64_t count);
void **ingot_job_outputs(Job *job, const Trace *trace);

void ingot_job_call(Job *job, const Trace *trace, const void *const *inputs, void *const *outputs);

void ingot_job_close(Job *job);

#endif

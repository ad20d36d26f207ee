/* The `ingot` command: finds the subcommand, runs it, and turns its failure into one line and an exit status. */
#include "cli/files.h"

#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

typedef struct {
  const char *name;
  CommandBit bit;
  void (*run)(Job *job);
  const char *summary, *required, *example;
} Command;

static const Command commands[] = {
    {"check", COMMAND_CHECK, ingot_command_check, "Show a model's layers, shapes, parameters, FLOPs and memory", "",
     "mlp.lua -D hidden=256"},
    {"build", COMMAND_BUILD, ingot_command_build, "Generate a model's C source", "", "mlp.lua -o src/mlp --arch avx2"},
    {"run", COMMAND_RUN, ingot_command_run, "Predict from rows of input", " --input FILE",
     "mlp.lua --weights mlp.safetensors --input x.npy --output y.npy"},
    {"train", COMMAND_TRAIN, ingot_command_train, "Train a model", "",
     "mlp.lua --input x.npy --target labels.npy --epochs 5 --save mlp.safetensors"},
    {"eval", COMMAND_EVAL, ingot_command_eval, "Measure a model's loss and accuracy", " --input FILE --weights FILE",
     "mlp.lua --weights mlp.safetensors --input x.npy --target labels.npy"},
    {"quantize", COMMAND_QUANTIZE, ingot_command_quantize, "Calibrate a model for 8-bit integer arithmetic",
     " --input FILE --save FILE", "cnn.lua --weights cnn.safetensors --input rows.npy --save cnn.int8.safetensors"},
    {"bench", COMMAND_BENCH, ingot_command_bench, "Time a train step, a prediction or a call of a stream",
     " --mode train|predict|stream", "mlp.lua --mode train --threads 1"},
    {"generate", COMMAND_GENERATE, ingot_command_generate, "Continue a text with a language model",
     " --weights FILE --prompt TEXT", "llama.lua --weights SmolLM2-135M-Instruct --prompt 'Gravity is' --tokens 50"},
};

typedef struct {
  Job job;
  const Command *command;
  char *const *arguments;
  int count;
} Invocation;

static void print_overview(FILE *stream) {
  fputs("Usage: ingot COMMAND SCRIPT [OPTION]...\n\nIngot compiles a neural network, written in Lua, to C.\n\n",
        stream);
  for (const Command *command = commands; command < commands + COUNT_OF(commands); command++)
    fprintf(stream, "  %-10s%s\n", command->name, command->summary);
  fputs("\n'ingot COMMAND --help' lists a command's options, and 'ingot --version' gives the version.\n"
        "\nExample:\n  ingot train models/spiral.lua\n",
        stream);
}

static void print_help(const Command *command) {
  printf("Usage: ingot %s SCRIPT%s [OPTION]...\n\n%s.\n\n", command->name, command->required, command->summary);
  ingot_print_options(command->bit);
  printf("\nExample:\n  ingot %s %s\n", command->name, command->example);
}

static void run_command(Invocation *invocation) {
  Job *job = &invocation->job;
  for (const Command *command = commands; command < commands + COUNT_OF(commands); command++)
    if (!strcmp(invocation->arguments[0], command->name)) invocation->command = command;
  if (!strcmp(invocation->arguments[0], "predict"))
    ingot_misuse(job->context, "unknown command 'predict' (did you mean run?)");
  if (!invocation->command) ingot_misuse(job->context, "unknown command '%s'", invocation->arguments[0]);
  job->options =
      ingot_parse_options(job->context, invocation->command->bit, invocation->arguments + 1, invocation->count - 1);
  if (job->options.help)
    print_help(invocation->command);
  else
    invocation->command->run(job);
}

static void dispatch(void *argument) {
  Invocation *invocation = argument;
  const char *word = invocation->arguments[0];
  if (!strcmp(word, "--version"))
    puts("ingot " INGOT_VERSION);
  else if (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help"))
    print_overview(stdout);
  else
    run_command(invocation);
  ingot_flush_printed(invocation->job.context);
}

static void print_failure(const Invocation *invocation, char *message) {
  for (char *character = message; *character; character++)
    if ((unsigned char)*character < ' ') *character = ' ';
  const Command *command = invocation->command;
  if (!invocation->job.context->is_misuse)
    fprintf(stderr, "%s\n", message);
  else if (command)
    fprintf(stderr, "ingot %s: %s; see 'ingot %s --help'\n", command->name, message, command->name);
  else
    fprintf(stderr, "ingot: %s; see 'ingot --help'\n", message);
}

int main(int count, char **arguments) {
  if (count < 2) {
    print_overview(stderr);
    return EXIT_USAGE;
  }
  ingot_prepare_outputs();
  Context context = {0};
  Invocation invocation = {.job = {.context = &context}, .arguments = arguments + 1, .count = count - 1};
  bool succeeded = ingot_try(&context, dispatch, &invocation);
  ingot_context_free(&context);
  if (!succeeded) print_failure(&invocation, context.error.message);
  return succeeded ? EXIT_SUCCESS : context.is_misuse ? EXIT_USAGE : EXIT_FAILURE;
}

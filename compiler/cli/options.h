/* The command line. */
#ifndef INGOT_CLI_OPTIONS_H
#define INGOT_CLI_OPTIONS_H

#include "base/context.h"

#include <stdio.h>

/* A bit each, so that an option can list the commands that take it. */
typedef enum {
  COMMAND_CHECK = 1,
  COMMAND_BUILD = 2,
  COMMAND_RUN = 4,
  COMMAND_TRAIN = 8,
  COMMAND_EVAL = 16,
  COMMAND_BENCH = 32,
  COMMAND_GENERATE = 64
} CommandBit;

typedef LIST(const char *) TextList;

enum { NOT_GIVEN = -1 };

/* A text that was not given is NULL; a number is NOT_GIVEN, or its default where it has a fixed one. */
typedef struct {
  CommandBit command;
  const char *script;
  TextList defines, inputs, targets, outputs, columns;
  const char *encoding, *delimiter, *decimal; /* of tables */
  int64_t header, top;
  const char *folder, *name, *depfile, *architecture, *weight_type, *engine, *mode, *weights, *save, *log;
  int64_t batch, threads, seed, epochs, steps;
  double learning_rate, seconds, script_timeout;
  TextList validation_inputs, validation_targets;
  const char *checkpoint, *plot;
  int64_t checkpoint_every, validate_every, patience;
  double validation_split;
  const char *config, *tokenizer, *prompt;
  int64_t tokens, top_k;
  double temperature, top_p;
  bool has_seed, overwrite, resume, ignore_eos, drop_missing;
  bool embed, profile, inference, no_shuffle, silence, json, help;
} Options;

/* Parses what follows the command's name, and fails on anything that the command does not take. */
Options ingot_parse_options(Context *context, CommandBit command, char *const *arguments, int count);

/* A line for each option of the command. */
void ingot_print_options(CommandBit command);

#endif

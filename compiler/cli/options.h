/* The command line. */
#ifndef INGOT_CLI_OPTIONS_H
#define INGOT_CLI_OPTIONS_H

#include "train/training.h"

#include <stdio.h>

/* A bit each, so that an option can list the commands that take it. */
typedef enum {
  COMMAND_CHECK = 1,
  COMMAND_BUILD = 2,
  COMMAND_RUN = 4,
  COMMAND_TRAIN = 8,
  COMMAND_EVAL = 16,
  COMMAND_BENCH = 32,
  COMMAND_GENERATE = 64,
  COMMAND_QUANTIZE = 128
} CommandBit;

/* A text that was not given is NULL; a number is NOT_GIVEN, or its default where it has a fixed one. */
typedef struct {
  CommandBit command;
  const char *script;
  NameList defines, entries, outputs, rates, shapes, states;
  const char *entry, *engine, *weights, *weight_type, *config;
  int64_t batch, threads, seed;
  double script_timeout;
  DataOptions data;
  TrainOptions training;
  const char *folder, *name, *depfile, *architecture, *save; /* of `build` */
  const char *mode, *prompt;
  int64_t top, steps, tokens, top_k;
  double seconds, temperature, top_p;
  bool has_seed, overwrite, ignore_eos, embed, embed_frozen, holds_inputs, is_single_file, profile, inference, silence,
      json, help;
} Options;

/* Parses what follows the command's name, and fails on anything that the command does not take. */
Options ingot_parse_options(Context *context, CommandBit command, char *const *arguments, int count);

double ingot_parse_real(Context *context, const char *option, const char *text);

/* A line for each option of the command. */
void ingot_print_options(CommandBit command);

#endif

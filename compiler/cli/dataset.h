/* The rows that a command works on, from files or from the script, and the batches that are made of them. */
#ifndef INGOT_CLI_DATASET_H
#define INGOT_CLI_DATASET_H

#include "cli/job.h"
#include "data/sound.h"

typedef struct {
  int64_t rows;
  int count;                       /* of ports: the inputs, then the targets if they were asked for */
  Array *arrays;                   /* one for each port */
  void **batch;                    /* and the rows of it that were gathered last */
  int64_t *order;                  /* the row at each position: file order until it is shuffled */
  int64_t batch_rows, batch_count; /* every batch has `batch_rows` rows, but for a short last one */
  const Trace *traces[2];          /* for those, and for the short one or NULL */
  bool trains;                     /* so a model with no names for its classes may take them from the files */
  const char *const *row_names;    /* the file of each row, where the input is a folder; else NULL */
  bool *is_text;                   /* by port: an input that holds the tokens of a text */
  bool is_one_image;
  bool is_sequence;      /* the rows are consecutive windows of a sound or a text */
  Sound sound;           /* of the first WAV file; its rate is 0 if there is none */
  int64_t window_frames; /* the longest of the fields' windows */
  int64_t hop_frames;    /* how much later each row is than the one before */
} Dataset;

/* Gives each field the FILE of its [KEY=]FILE among `values`, or NULL. */
const char **ingot_match_files(Job *job, const char *option, const TextList *values, const FieldList *fields);

/* Opens and checks the rows for an entry point of this kind, and traces it for the first `batch_limit` batches. */
Dataset ingot_dataset_open(Job *job, EntryKind kind, int64_t batch_limit);

/* Sets an order that depends on the seed and the epoch alone. */
void ingot_dataset_shuffle(Dataset *dataset, uint32_t seed, int64_t epoch);

/* Gathers one batch and calls the model on it. Returns its number of rows. */
int64_t ingot_dataset_call(Job *job, Dataset *dataset, int64_t batch, void *const *outputs);

/* The next number of a seeded sequence (SplitMix64). */
uint64_t ingot_next_random(uint64_t *state);

#endif

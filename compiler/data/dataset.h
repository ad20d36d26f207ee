/* The rows that an entry is run on, and the files and options that they are read by. */
#ifndef INGOT_DATA_DATASET_H
#define INGOT_DATA_DATASET_H

#include "data/sound.h"
#include "model/description.h"

/* A text that was not given is NULL. The errors name the command's options. */
typedef struct {
  NameList inputs, targets, columns;          /* each [KEY=]VALUE */
  const char *encoding, *delimiter, *decimal; /* of tables */
  int64_t header;                             /* or NOT_GIVEN */
  bool drop_missing;
  int64_t hop, offset; /* in samples, or 0: between windows of sound, and by which the targets are late */
  bool random_windows;
  const char *tokenizer;
  const char *companion;    /* a file in the folder of a published model */
  const char *outdated;     /* the weights whose names training on other columns may replace */
  const char **sound_paths; /* NULL, or by output: the WAV file that it goes to */
  bool has_vocabulary;      /* the weights stand for tokens already */
  bool is_validation;
} DataOptions;

/* What reads files for an entry. Errors go through its context, which owns all that is read. */
typedef struct {
  Context *context;
  const Description *description;
  const Entry *entry;
  DataOptions options;
  struct Tokenizer **tokenizer; /* where it is kept, once it has been opened */
} Reader;

/* Where the windows of sound may lie. */
typedef struct {
  int64_t *room, *taken; /* by row: how many samples later than at first it may start, and does */
  int *channels;         /* by port: 0 if it is no sound */
} Slides;

/* A port is one of the arrays that the entry takes: its inputs, then its targets. */
typedef struct {
  int64_t rows;
  int count;                       /* of ports */
  Array *arrays;                   /* one for each port */
  void **batch;                    /* and the rows of it that were gathered last */
  const int64_t *members;          /* the row of the arrays that each of its rows is; NULL if it has them all */
  int64_t *order;                  /* the row of the arrays at each position: file order until it is shuffled */
  int64_t batch_rows, batch_count; /* every batch has `batch_rows` rows, but for a short last one */
  bool trains;                     /* so a model with no names for its classes may take them from the files */
  bool is_padded;                  /* a sound gets silence at its ends, so that every sample has an output */
  const char *const *row_names;    /* the file of each row, where the input is a folder; else NULL */
  bool *is_text;                   /* by port: an input that holds the tokens of a text */
  bool *is_renamed;                /* by port: it is read from other columns than the weights were trained on */
  bool is_one_image;
  bool is_stacked;       /* the arrays have one axis more than the ports of a model file that is taken whole */
  bool is_sequence;      /* the rows are consecutive windows of a sound or a text */
  Sound sound;           /* of the first WAV file; its rate is 0 if there is none */
  int64_t window_frames; /* the longest of the fields' windows */
  int64_t hop_frames;    /* how much later each row is than the one before */
  int64_t overlap_rows;  /* how many rows before or after it may have some of a row's samples as their targets */
  Slides *slides;        /* NULL unless shuffling moves the windows too */
} Dataset;

/* What follows "KEY=" at the start of a value, or NULL. */
const char *ingot_after_key(const char *value, const char *key);

/* Gives each field the FILE of its [KEY=]FILE among `values`, or NULL. */
const char **ingot_match_files(Context *context, const char *option, const NameList *values, const FieldList *fields);

/* A dataset whose arrays have yet to be filled in. The second call then checks them, and sets the rows. */
Dataset ingot_dataset_new(const Reader *reader);
void ingot_dataset_settle(const Reader *reader, Dataset *dataset);

/* Some of its rows, on the same arrays. */
Dataset ingot_dataset_subset(const Reader *reader, const Dataset *whole, const int64_t *members, int64_t rows);

/* Sets an order, and moves any windows that slide, in a way that depends on the seed and the epoch alone. */
void ingot_dataset_shuffle(Dataset *dataset, uint32_t seed, int64_t epoch);

static inline int64_t ingot_rows_of_batch(const Dataset *dataset, int64_t batch) {
  return ingot_min(dataset->batch_rows, dataset->rows - batch * dataset->batch_rows);
}

/* Those of a short last batch, or 0. */
static inline int64_t ingot_last_rows(const Dataset *dataset) {
  return dataset->rows % dataset->batch_rows;
}

/* The next number of a seeded sequence (SplitMix64). */
uint64_t ingot_next_random(uint64_t *state);

#endif

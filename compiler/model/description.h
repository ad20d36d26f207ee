/* What a model declares, as plain data. */
#ifndef INGOT_MODEL_DESCRIPTION_H
#define INGOT_MODEL_DESCRIPTION_H

#include "model/entry.h"

/* What a weights file says of the meaning of its numbers, beside the names of columns and classes. */
typedef struct {
  const char *config;       /* the JSON that nn.config gave, or NULL */
  const char *quantization; /* JSON, as ingot/quantization.lua reads it, or NULL */
  NameList defines;         /* "NAME=VALUE", for the settings that change the predictions and no shape */
  int sample_rate;          /* of the sound that it was trained on, or 0 */
  bool is_fitted;           /* means of 0 and deviations of 1 come from data, and are no placeholders */
  bool had_fallback;        /* it took steps under the fallback of nn.config */
} Provenance;

/* One of nn.args. */
typedef struct {
  const char *name, *text;
  bool is_given; /* it is not the script's default */
} Argument;

/* One call of a layer, for `ingot check`. */
typedef struct {
  const char *path, *layer; /* as in Origin */
  int depth;                /* of nesting: `net` is at 0 */
  Shape output;             /* of its first result, at the full batch */
  int64_t parameters;       /* its own, not its children's; a tied one counts once */
} LayerSummary;

typedef struct {
  const char *name; /* NULL for the single `optimizer` */
  const char *rate; /* the trainer's variable that holds its base learning rate */
} Optimizer;

typedef struct {
  const char *name; /* a C identifier */
  const char *file; /* as errors show it */
  int64_t batch;
  EntryList entries;
  LIST(Optimizer) optimizers;
  NamedLists lists; /* the header is last */
  NameList *header; /* of the table that the model was trained on */
  bool has_data;
  bool has_config; /* the script calls nn.config */
  LIST(Argument) arguments;
  NameList constant_inputs; /* the names and keys of a model file's inputs that were compiled in */
  Provenance *provenance;   /* of the weights that it has now; see provenance.h */
  ingot_load_options load;  /* what the script says of weights files, and its adapters */
  LIST(LayerSummary) layers;
  NameList warnings;     /* whole lines, each with its place */
  NameList dependencies; /* every file read, the script first */
} Description;

/* NULL if there is none of that name. */
const Entry *ingot_find_entry(const Description *description, const char *name);

/* The same. With no name it is the single `optimizer`, or else the only one. */
const Optimizer *ingot_find_optimizer(const Description *description, const char *name);

/* The names of the entries that pass a test, with commas between them. */
const char *ingot_entry_names(Context *context, const Description *description, bool (*passes)(const Entry *entry));

/* The offered entry of that name. Any other name is a misuse, whose message lists them. */
const Entry *ingot_offered_entry(Context *context, const Description *description, const char *name);

/* The entries of these names, with what they need and `init`, in the model's order. With no names, all that users call.
 */
EntryList ingot_choose_entries(Context *context, const Description *description, NameList names, bool inference);

#endif

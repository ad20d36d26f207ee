/* A loaded model script: what it declares, and traces of its entry points. */
#ifndef INGOT_SCRIPT_SCRIPT_H
#define INGOT_SCRIPT_SCRIPT_H

#include "graph/trace.h"

typedef struct Script Script;

enum { DEFAULT_SCRIPT_TIMEOUT = 20 }; /* seconds */

/* A program's own clock and timer, which can stop a script where Lua's hook cannot: inside a long call into C. */
typedef struct {
  double (*seconds)(void);      /* need only advance while it is armed */
  void (*arm)(double deadline); /* may be called again to move the deadline, even to infinity */
  void (*disarm)(void);
} Watchdog;

typedef LIST(const char *) NameList;

/* What a weights file says of the meaning of its numbers, beside the names of columns and classes. */
typedef struct {
  const char *config; /* the JSON that nn.config gave, or NULL */
  NameList defines;   /* "NAME=VALUE", for the settings that change the predictions and no shape */
  int sample_rate;    /* of the sound that it was trained on, or 0 */
  bool is_fitted;     /* means of 0 and deviations of 1 come from data, and are no placeholders */
  bool had_fallback;  /* it took steps under the fallback of nn.config */
} Provenance;

typedef struct {
  const char *const *defines; /* "NAME=VALUE", for nn.args */
  int define_count;
  const char *name;          /* NULL: the script's own */
  int64_t batch;             /* 0: the script's own */
  uint32_t seed;             /* for math.random */
  double timeout;            /* seconds for the script, for each trace and for its data; 0: the default */
  int64_t instruction_limit; /* for the same, where the verdict must not depend on the machine; 0: none */
  const Watchdog *watchdog;  /* NULL: the time is this thread's processor time, and only the hook checks it */
  const char *config;        /* NULL, or the absolute path of the JSON file for nn.config */
  bool inference;            /* the model will not be trained, so load.optional leaves nothing out */
  Provenance carried;        /* from the weights; `defines` and `config` go before it */
  bool quiet;                /* `print` does nothing */
} ScriptOptions;

/* One of nn.args. */
typedef struct {
  const char *name, *text;
  bool is_given; /* it is not the script's default */
} Argument;

/* One input, target or output. */
typedef struct {
  const char *key; /* NULL unless the script has a keyed table of them */
  Type type;
  Shape row;       /* without the batch axis */
  int64_t classes; /* for a target of class labels, how many there are; else 0 */
  /* Each is empty until the script, a weights file or a data file gives the names; see names.h. */
  NameList *columns, *class_names;
  bool standardize;
  const char *output_key; /* of the output that estimates a target, if the script names one */
  int feature_axis;       /* of the row: each index on it has a mean and a deviation of its own */
  int time_axis;          /* for one step of a stream: the axis of the whole row that it lacks */
  int64_t resize;         /* what the shorter side of an image is scaled to before it is cropped; 0: images must fit */
} Field;

typedef LIST(Field) FieldList;

/* One call of a layer, for `ingot check`. */
typedef struct {
  const char *path, *layer; /* as in Origin */
  int depth;                /* of nesting: `net` is at 0 */
  Shape output;             /* of its first result, at the full batch */
  int64_t parameters;       /* its own, not its children's; a tied one counts once */
} LayerSummary;

/* What `stream = { ... }` declares. */
typedef struct {
  int axis;                  /* of time in the inputs, where the batch is axis 0; 0 if the model does not stream */
  int64_t capacity;          /* the most steps between resets, and so in one trace; 0 if there is no limit */
  bool carry;                /* training carries state from one step to the next */
  FieldList inputs, outputs; /* the `row` of each is one time step */
} StreamDescription;

typedef struct {
  const char *name; /* a C identifier */
  const char *file; /* as errors show it */
  int64_t batch;
  FieldList inputs, targets, outputs; /* in the order of the traces' ports */
  LIST(const char *) metrics;
  bool has_loss, has_optimizer, has_data, has_jacobian;
  bool sums_loss;       /* the loss of a batch is the sum of its parts' losses, not their weighted mean */
  int64_t accumulate;   /* train steps to an update */
  NameList *header;     /* of the table that the model was trained on */
  bool compares_values; /* the loss takes outputs as estimates of the targets, not as scores or probabilities */
  bool mixes_rows;      /* a row's output depends on other rows, or the script takes no other row count */
  StreamDescription stream;
  bool has_config; /* the script calls nn.config */
  LIST(Argument) arguments;
  Provenance *provenance;  /* of the weights that it has now; see provenance.h */
  ingot_load_options load; /* what the script says of weights files, and its adapters */
  LIST(LayerSummary) layers;
  LIST(const char *) warnings;     /* whole lines, each with its place */
  LIST(const char *) dependencies; /* every file read, the script first */
} Description;

/* The rows that a script's `data` function gave: a row-major array for each input, then for each target. */
typedef struct {
  int64_t rows;
  void **arrays; /* the script owns them */
} ScriptData;

/* Whether a path names an ONNX file, which can be opened in place of a script. */
bool ingot_is_onnx(const char *path);

/* The cause that is given when a script runs out of time. */
const char *ingot_script_timeout_text(Context *context, double seconds, bool is_command);

/* Runs the script and traces it once, so that every variable of REGION_PARAMS exists. NULL on error. */
Script *ingot_script_open(const char *path, const ScriptOptions *options, ingot_error *error);
void ingot_script_close(Script *script);

/* The script owns what these return. All of its traces share one graph. Tracing may add variables to the other
 * regions: all of a region's at once. */
const Description *ingot_script_description(const Script *script);
Graph *ingot_script_graph(Script *script);
const Trace *ingot_script_trace(Script *script, EntryKind kind, int64_t rows, ingot_error *error);
bool ingot_script_data(Script *script, ScriptData *data, ingot_error *error);

#endif

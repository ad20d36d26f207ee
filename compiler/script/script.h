/* A loaded model script: what it declares, and traces of its entries. */
#ifndef INGOT_SCRIPT_SCRIPT_H
#define INGOT_SCRIPT_SCRIPT_H

#include "model/provenance.h"

typedef struct Script Script;

enum { DEFAULT_SCRIPT_TIMEOUT = 20 }; /* seconds */

/* A program's own clock and timer, which can stop a script where Lua's hook cannot: inside a long call into C. */
typedef struct {
  double (*seconds)(void);      /* need only advance while it is armed */
  void (*arm)(double deadline); /* may be called again to move the deadline, even to infinity */
  void (*disarm)(void);
} Watchdog;

/* A question about the array that an input of a model file is to be given, and the answer. */
typedef struct {
  const char *name, *key; /* of the input: in the file, and as an identifier */
  bool is_only;           /* so that an array of any name is its own */
  int64_t most_values;
  Shape shape;
  const double *values; /* NULL if there are more than were asked for */
} ArrayQuery;

typedef struct {
  bool (*find)(void *argument, Context *context, ArrayQuery *query); /* NULL if there are no arrays */
  void *argument;                                                    /* it must outlive the script */
} ArrayFinder;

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
  ArrayFinder arrays;        /* from which a model file takes its open sizes */
  bool quiet;                /* `print` does nothing */
  bool prints;               /* F.print gives ports of ROLE_PRINT */
  bool calibrates;           /* instead, the quantized function gives probes there, and computes in floats */
  const ingot_section
      *frozen;      /* NULL, or the values that its parameters have as constants: those that the script freezes */
  bool freezes_all; /* or all, so that nothing trains */
} ScriptOptions;

/* The rows that a script's `data` function gave: a row-major array for each input, then for each target. */
typedef struct {
  int64_t rows;
  void **arrays; /* the script owns them */
} ScriptData;

/* Whether a path names an ONNX or TFLite file, which can be opened in place of a script. */
bool ingot_is_model_file(const char *path);

/* The cause that is given when a script runs out of time. */
const char *ingot_script_timeout_text(Context *context, double seconds, bool is_command);

/* Runs the script and traces it once, so that every variable of REGION_PARAMS exists. NULL on error. */
Script *ingot_script_open(const char *path, const ScriptOptions *options, ingot_error *error);
void ingot_script_close(Script *script);

/* The script owns what these return. All of its traces share one graph. Tracing may add variables to the other
 * regions: all of a region's at once. */
const Description *ingot_script_description(const Script *script);
Graph *ingot_script_graph(Script *script);
const Trace *ingot_script_trace(Script *script, const Entry *entry, int64_t rows, ingot_error *error);
bool ingot_script_data(Script *script, const Entry *entry, ScriptData *data, ingot_error *error);

/* How many numbers each of the description's optimizers trains. NULL on error. */
const int64_t *ingot_script_trained(Script *script, ingot_error *error);

/* As ingot_list_facts. The first call runs the script again for each -D, to find those that change what it predicts. */
Facts ingot_script_facts(Context *context, Script *script);

#endif

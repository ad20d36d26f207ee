/* The table of options, from which both the parser and the help are made. */
#include "cli/options.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum { VALUE_NONE, VALUE_TEXT, VALUE_CHOICE, VALUE_LIST, VALUE_INTEGER, VALUE_REAL } ValueKind;

typedef struct {
  const char *name;
  const char *value; /* as the help shows it; for a choice, the words that are allowed */
  ValueKind kind;
  size_t offset;
  unsigned commands;
  const char *help;
  int64_t least, most; /* of an integer */
} Option;

#define AT(field) offsetof(Options, field)
#define READS_DATA (COMMAND_RUN | COMMAND_TRAIN | COMMAND_EVAL | COMMAND_QUANTIZE)
#define EVERYWHERE (~0u)

static const Option table[] = {
    {"-o", "DIR", VALUE_TEXT, AT(folder), COMMAND_BUILD, "the folder to write into (default: generated/NAME)", 0, 0},
    {"--name", "NAME", VALUE_TEXT, AT(name), COMMAND_BUILD | COMMAND_CHECK,
     "the prefix of files and symbols (default: the script's)", 0, 0},
    {"--depfile", "FILE", VALUE_TEXT, AT(depfile), COMMAND_BUILD, "list the files that were read, as a rule for Make",
     0, 0},
    {"--arch", "auto|native|sse2|avx2|avx512|avx512-vnni|neon|wasm|cortex-m4|cortex-m55|portable", VALUE_CHOICE,
     AT(architecture), COMMAND_BUILD | COMMAND_CHECK, "the instructions to use (default: auto, for any CPU)", 0, 0},
    {"--single-file", "", VALUE_NONE, AT(is_single_file), COMMAND_BUILD,
     "write only NAME.h and NAME.c, with the runtime in them", 0, 0},
    {"--entries", "A,B,...", VALUE_LIST, AT(entries), COMMAND_BUILD | COMMAND_CHECK,
     "leave out all but these entries, and what they need", 0, 0},
    {"--entry", "NAME", VALUE_TEXT, AT(entry), READS_DATA | COMMAND_BENCH | COMMAND_GENERATE,
     "the function or step to use, if there is a choice", 0, 0},
    {"--inference", "", VALUE_NONE, AT(inference), COMMAND_BUILD | COMMAND_CHECK, "leave out all training code", 0, 0},
    {"--embed", "", VALUE_NONE, AT(embed), COMMAND_BUILD, "build the --weights in, as read-only data", 0, 0},
    {"--embed-frozen", "", VALUE_NONE, AT(embed_frozen), COMMAND_BUILD | COMMAND_CHECK,
     "make frozen parameters constants, so that only the others take RAM", 0, 0},
    {"--input-in-workspace", "", VALUE_NONE, AT(holds_inputs), COMMAND_BUILD | COMMAND_CHECK,
     "give the input a place in the workspace, which the call reuses", 0, 0},
    {"--weight-type", "bf16|f16|int8", VALUE_CHOICE, AT(weight_type),
     EVERYWHERE & ~(unsigned)(COMMAND_TRAIN | COMMAND_QUANTIZE), "hold the weights in fewer bits; for inference only",
     0, 0},
    {"--input", "[KEY=]FILE", VALUE_LIST, AT(data.inputs), READS_DATA,
     "a table, array, image, WAV, text, or folder of images or WAVs (default: the script's data)", 0, 0},
    {"--target", "[KEY=]FILE|COLUMN", VALUE_LIST, AT(data.targets), COMMAND_TRAIN | COMMAND_EVAL,
     "a target for each row: a file, or columns or an array of the input", 0, 0},
    {"--columns", "[KEY=]A,B,...", VALUE_LIST, AT(data.columns), READS_DATA,
     "a table's input columns, by name or from 1 (default: the model's, else the rest)", 0, 0},
    {"--header", "LINE", VALUE_INTEGER, AT(data.header), READS_DATA,
     "the line of a table's header, or 0 for none (default: found)", 0, INT32_MAX},
    {"--delimiter", "CHAR", VALUE_TEXT, AT(data.delimiter), READS_DATA,
     "what separates a table's cells: a character, tab or space (default: found)", 0, 0},
    {"--decimal", "point|comma", VALUE_CHOICE, AT(data.decimal), READS_DATA, "a table's decimal mark (default: found)",
     0, 0},
    {"--encoding", "NAME", VALUE_TEXT, AT(data.encoding), READS_DATA,
     "a table's encoding (default: UTF-8, UTF-16 or Windows-1252)", 0, 0},
    {"--drop-missing", "", VALUE_NONE, AT(data.drop_missing), COMMAND_TRAIN | COMMAND_EVAL | COMMAND_QUANTIZE,
     "leave out a table's rows that lack a value", 0, 0},
    {"--hop", "N", VALUE_INTEGER, AT(data.hop), COMMAND_TRAIN,
     "samples from one window of a sound to the next (default: the shortest window)", 1, INT32_MAX},
    {"--random-windows", "", VALUE_NONE, AT(data.random_windows), COMMAND_TRAIN,
     "move each window of a sound at random in every epoch", 0, 0},
    {"--offset", "N", VALUE_INTEGER, AT(data.offset), COMMAND_TRAIN | COMMAND_EVAL,
     "samples by which a target's sound is later than the input's", -INT32_MAX, INT32_MAX},
    {"--weights", "FILE", VALUE_TEXT, AT(weights), EVERYWHERE,
     "the safetensors file to load, or a published model's folder", 0, 0},
    {"--config", "FILE", VALUE_TEXT, AT(config), EVERYWHERE,
     "the JSON for nn.config (default: config.json beside the weights)", 0, 0},
    {"--tokenizer", "FILE", VALUE_TEXT, AT(data.tokenizer), READS_DATA | COMMAND_GENERATE,
     "a tokenizer.json for text, or 'bytes' (default: the published model's, else bytes)", 0, 0},
    {"--prompt", "TEXT", VALUE_TEXT, AT(prompt), COMMAND_GENERATE, "the text to continue", 0, 0},
    {"--tokens", "N", VALUE_INTEGER, AT(tokens), COMMAND_GENERATE,
     "the most tokens to generate (default: 256, or what fits)", 0, INT32_MAX},
    {"--temperature", "X", VALUE_REAL, AT(temperature), COMMAND_GENERATE,
     "0 takes the likeliest token (default: 0; with --top-k or --top-p, 1)", 0, 0},
    {"--top-k", "N", VALUE_INTEGER, AT(top_k), COMMAND_GENERATE, "draw from the N likeliest tokens", 0, INT32_MAX},
    {"--top-p", "X", VALUE_REAL, AT(top_p), COMMAND_GENERATE,
     "draw from the fewest tokens whose probabilities add up to X", 0, 0},
    {"--ignore-eos", "", VALUE_NONE, AT(ignore_eos), COMMAND_GENERATE, "go on past the token that ends a text", 0, 0},
    {"--output", "[KEY=]FILE", VALUE_LIST, AT(outputs), COMMAND_RUN,
     "the .npy, .npz, .csv, .tsv or .wav file to write (default: print the rows)", 0, 0},
    {"-o", "[KEY=]FILE", VALUE_LIST, AT(outputs), COMMAND_RUN, "the same", 0, 0},
    {"--top", "N", VALUE_INTEGER, AT(top), COMMAND_RUN, "print the N likeliest classes; 0 prints the scores", 0,
     INT32_MAX},
    {"--save", "FILE", VALUE_TEXT, AT(save), COMMAND_BUILD | COMMAND_QUANTIZE,
     "the safetensors file to write the weights to", 0, 0},
    {"--save", "FILE", VALUE_TEXT, AT(training.save), COMMAND_TRAIN, "the safetensors file to write the weights to", 0,
     0},
    {"--epochs", "N", VALUE_INTEGER, AT(training.epochs), COMMAND_TRAIN, "passes over the data (default: 1)", 0,
     INT32_MAX},
    {"--steps", "N", VALUE_INTEGER, AT(training.steps), COMMAND_TRAIN, "batches to train on, instead of --epochs", 0,
     INT32_MAX},
    {"--steps", "N", VALUE_INTEGER, AT(steps), COMMAND_BENCH, "time steps in a call of a stream (default: 64)", 0,
     INT32_MAX},
    {"--lr", "[NAME=]X", VALUE_LIST, AT(rates), COMMAND_TRAIN,
     "an optimizer's base learning rate (default: the script's)", 0, 0},
    {"--no-shuffle", "", VALUE_NONE, AT(training.no_shuffle), COMMAND_TRAIN, "take the rows in file order", 0, 0},
    {"--log", "FILE", VALUE_TEXT, AT(training.log), COMMAND_TRAIN, "write a line of JSON for each step", 0, 0},
    {"--plot", "FILE", VALUE_TEXT, AT(training.plot), COMMAND_TRAIN, "draw the loss curves as SVG", 0, 0},
    {"--validation-split", "X", VALUE_REAL, AT(training.validation_split), COMMAND_TRAIN,
     "hold out this fraction of the rows to validate on", 0, 0},
    {"--validation-input", "[KEY=]FILE", VALUE_LIST, AT(training.validation_inputs), COMMAND_TRAIN,
     "rows to validate on", 0, 0},
    {"--validation-target", "[KEY=]FILE", VALUE_LIST, AT(training.validation_targets), COMMAND_TRAIN, "their targets",
     0, 0},
    {"--validate-every", "N", VALUE_INTEGER, AT(training.validate_every), COMMAND_TRAIN,
     "steps between validations (default: an epoch)", 1, INT32_MAX},
    {"--patience", "N", VALUE_INTEGER, AT(training.patience), COMMAND_TRAIN,
     "stop after N validations with no gain; save the best", 1, INT32_MAX},
    {"--checkpoint", "FILE", VALUE_TEXT, AT(training.checkpoint), COMMAND_TRAIN,
     "keep all that --resume needs in this file", 0, 0},
    {"--checkpoint-every", "N", VALUE_INTEGER, AT(training.checkpoint_every), COMMAND_TRAIN,
     "steps between checkpoints (default: by the clock)", 1, INT32_MAX},
    {"--resume", "", VALUE_NONE, AT(training.resume), COMMAND_TRAIN,
     "go on from --checkpoint, to --steps or --epochs in all", 0, 0},
    {"--overwrite", "", VALUE_NONE, AT(overwrite), COMMAND_TRAIN | COMMAND_BUILD | COMMAND_QUANTIZE,
     "let an output replace a checkpoint, a file of another kind, or (if untrained) trained weights", 0, 0},
    {"--mode", "train|predict|stream", VALUE_CHOICE, AT(mode), COMMAND_BENCH,
     "the kind of call to time (default: that of --entry)", 0, 0},
    {"--silence", "", VALUE_NONE, AT(silence), COMMAND_BENCH, "stream zeros, after a burst of noise", 0, 0},
    {"--seconds", "X", VALUE_REAL, AT(seconds), COMMAND_BENCH, "how long to measure for (default: 1)", 0, 0},
    {"--profile", "", VALUE_NONE, AT(profile), COMMAND_BENCH, "show the time that each layer takes", 0, 0},
    {"--json", "", VALUE_NONE, AT(json), COMMAND_GENERATE | COMMAND_EVAL | COMMAND_BENCH, "print one JSON object", 0,
     0},
    {"-D", "NAME=VALUE", VALUE_LIST, AT(defines), EVERYWHERE, "set one of the script's nn.args", 0, 0},
    {"--shape", "[INPUT=]A,B,...", VALUE_LIST, AT(shapes), EVERYWHERE,
     "fix the shape of a model file's input (default: that of its array)", 0, 0},
    {"--state", "INPUT=OUTPUT", VALUE_LIST, AT(states), EVERYWHERE,
     "give an output of a model file to an input in the next call", 0, 0},
    {"--batch", "N", VALUE_INTEGER, AT(batch), EVERYWHERE, "rows in a batch (default: the script's)", 1, INT32_MAX},
    {"--threads", "N", VALUE_INTEGER, AT(threads), EVERYWHERE, "threads (default: the cores allowed)", 1, 4096},
    {"--seed", "N", VALUE_INTEGER, AT(seed), EVERYWHERE, "the seed of all that is random (default: 0)", 0, UINT32_MAX},
    {"--engine", "auto|jit|native|reference", VALUE_CHOICE, AT(engine), EVERYWHERE,
     "what runs the model (default: auto)", 0, 0},
    {"--script-timeout", "SECONDS", VALUE_REAL, AT(script_timeout), EVERYWHERE,
     "how long the script's Lua may run at a time (default: 20)", 0, 0},
    {"--help", "", VALUE_NONE, AT(help), EVERYWHERE, "show this text", 0, 0},
};

void ingot_print_options(CommandBit command) {
  enum { COLUMN = 24 };
  for (const Option *option = table; option < table + COUNT_OF(table); option++) {
    if (!(option->commands & command)) continue;
    int width = printf("  %s %s", option->name, option->value);
    if (width >= COLUMN) putchar('\n');
    printf("%*s%s\n", width >= COLUMN ? COLUMN : COLUMN - width, "", option->help);
  }
}

/* How many characters two names share at their start and at their end, dashes at the start aside. */
static size_t likeness(const char *a, const char *b) {
  a += strspn(a, "-");
  b += strspn(b, "-");
  size_t a_length = strlen(a), b_length = strlen(b), most = a_length < b_length ? a_length : b_length;
  size_t start = 0, end = 0;
  while (start < most && a[start] == b[start])
    start++;
  while (start + end < most && a[a_length - 1 - end] == b[b_length - 1 - end])
    end++;
  return start + end;
}

/* Names the option that is spelled most alike, or else the first whose help has the words, as --lr's has those of
 * --learning-rate. */
static const char *suggestion(Context *context, CommandBit command, const char *name) {
  enum { FEWEST_CHARACTERS = 4 };
  char *words = ingot_format(context, " %s", name + strspn(name, "-"));
  for (char *dash = words; (dash = strchr(dash, '-'));)
    *dash = ' ';
  const char *best = NULL;
  size_t most = FEWEST_CHARACTERS - 1;
  for (const Option *option = table; option < table + COUNT_OF(table); option++) {
    if (!(option->commands & command)) continue;
    size_t shared = likeness(name, option->name);
    if (shared > most || (!best && strlen(words) > FEWEST_CHARACTERS && strstr(option->help, words)))
      best = option->name;
    if (shared > most) most = shared;
  }
  return best ? ingot_format(context, " (did you mean %s?)", best) : "";
}

/* Sets `value` where the word holds it too, as in --batch=8 and -Dhidden=8. */
static const Option *find_option(Context *context, CommandBit command, const char *word, const char **value) {
  bool is_long = word[1] == '-', is_known = false;
  size_t length = is_long ? strcspn(word, "=") : 2;
  const char *name = ingot_format(context, "%.*s", (int)length, word);
  *value = word[length] ? word + length + is_long : NULL;
  for (const Option *option = table; option < table + COUNT_OF(table); option++) {
    if (strcmp(name, option->name) != 0) continue;
    if (option->commands & command) return option;
    is_known = true;
  }
  if (is_known) ingot_misuse(context, "this command does not take %s", name);
  ingot_misuse(context, "unknown option '%s'%s", word, suggestion(context, command, name));
}

static bool is_choice(const char *choices, const char *word) {
  for (;; choices++) {
    size_t length = strcspn(choices, "|");
    if (strlen(word) == length && !strncmp(choices, word, length)) return true;
    choices += length;
    if (!*choices) return false;
  }
}

static int64_t parse_integer(Context *context, const Option *option, const char *text) {
  char *end = NULL;
  errno = 0;
  int64_t number = strtoll(text, &end, 10);
  if (*end || errno || number < option->least || number > option->most)
    ingot_misuse(context, "%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", option->name,
                 option->least, option->most, text);
  return number;
}

double ingot_parse_real(Context *context, const char *option, const char *text) {
  char *end = NULL;
  double number = strtod(text, &end);
  if (*end || !*text || !(number >= 0 && number <= FLT_MAX))
    ingot_misuse(context, "%s takes a number that is 0 or more, not '%s'", option, text);
  return number;
}

static void store(Context *context, const Option *option, const char *text, void *field) {
  if (option->kind == VALUE_CHOICE && !is_choice(option->value, text))
    ingot_misuse(context, "%s takes %s, not '%s'", option->name, option->value, text);
  if (option->kind == VALUE_LIST)
    PUSH(context, *(NameList *)field, text);
  else if (option->kind == VALUE_INTEGER)
    *(int64_t *)field = parse_integer(context, option, text);
  else if (option->kind == VALUE_REAL)
    *(double *)field = ingot_parse_real(context, option->name, text);
  else
    *(const char **)field = text;
}

static void check_training(Context *context, const TrainOptions *options) {
  if (options->epochs != NOT_GIVEN && options->steps != NOT_GIVEN)
    ingot_misuse(context, "give --epochs or --steps, not both");
  bool splits = options->validation_split > 0, has_file = options->validation_inputs.count > 0;
  if (options->validation_split >= 1) ingot_misuse(context, "--validation-split takes a fraction below 1, such as 0.1");
  if (splits && has_file) ingot_misuse(context, "give --validation-split or --validation-input, not both");
  if (options->validation_targets.count && !has_file)
    ingot_misuse(context, "--validation-target needs --validation-input");
  if (!splits && !has_file && (options->patience != NOT_GIVEN || options->validate_every != NOT_GIVEN))
    ingot_misuse(context, "%s needs --validation-split or --validation-input",
                 options->patience != NOT_GIVEN ? "--patience" : "--validate-every");
  if (!options->checkpoint && (options->resume || options->checkpoint_every != NOT_GIVEN))
    ingot_misuse(context, "%s needs --checkpoint FILE", options->resume ? "--resume" : "--checkpoint-every");
}

static void check_together(Context *context, const Options *options) {
  if (!options->script) ingot_misuse(context, "the model's script is missing");
  const TrainOptions *training = &options->training;
  if (options->overwrite && !options->save && !options->depfile && !training->save && !training->checkpoint &&
      !training->log && !training->plot)
    ingot_misuse(context, "--overwrite is for the files of --save, --checkpoint, --log, --plot and --depfile");
  if (options->script_timeout == 0) ingot_misuse(context, "--script-timeout takes a number above 0");
  check_training(context, training);
  if (options->data.random_windows && training->no_shuffle)
    ingot_misuse(context, "give --random-windows or --no-shuffle, not both");
  for (int i = 0; i < options->rates.count; i++) {
    const char *equals = strchr(options->rates.items[i], '=');
    ingot_parse_real(context, "--lr", equals ? equals + 1 : options->rates.items[i]);
  }
  for (int i = 0; i < options->defines.count; i++) {
    const char *define = options->defines.items[i];
    if (!strchr(define, '=') || *define == '=') ingot_misuse(context, "-D takes NAME=VALUE, not '%s'", define);
  }
}

/* A model file takes these as settings, so that the library has them too. */
static void define_ports(Context *context, Options *options) {
  if (options->shapes.count + options->states.count && !ingot_is_model_file(options->script))
    ingot_misuse(context, "--shape and --state are for model files; a script declares its own inputs");
  for (int i = 0; i < options->shapes.count; i++) {
    const char *shape = options->shapes.items[i];
    PUSH(context, options->defines, ingot_format(context, "shape.%s%s", strchr(shape, '=') ? "" : "=", shape));
  }
  for (int i = 0; i < options->states.count; i++) {
    const char *state = options->states.items[i];
    if (!strchr(state, '=')) ingot_misuse(context, "--state takes INPUT=OUTPUT, not '%s'", state);
    PUSH(context, options->defines, ingot_format(context, "state.%s", state));
  }
}

Options ingot_parse_options(Context *context, CommandBit command, char *const *arguments, int count) {
  Options options = {.command = command, .architecture = "auto", .engine = "auto", .seconds = 1};
  options.training = (TrainOptions){.epochs = NOT_GIVEN,
                                    .steps = NOT_GIVEN,
                                    .validate_every = NOT_GIVEN,
                                    .patience = NOT_GIVEN,
                                    .checkpoint_every = NOT_GIVEN};
  options.batch = options.threads = options.steps = options.data.header = options.top = NOT_GIVEN;
  options.tokens = options.top_k = NOT_GIVEN;
  options.temperature = options.top_p = NOT_GIVEN;
  options.script_timeout = DEFAULT_SCRIPT_TIMEOUT;
  bool ended = false;
  for (int i = 0; i < count && !options.help; i++) {
    const char *word = arguments[i], *value = NULL;
    if (ended || word[0] != '-' || !word[1]) {
      if (options.script) ingot_misuse(context, "unexpected '%s' after the script '%s'", word, options.script);
      options.script = word;
      continue;
    }
    ended = !strcmp(word, "--");
    if (ended) continue;
    const Option *option = find_option(context, command, strcmp(word, "-h") ? word : "--help", &value);
    void *field = (char *)&options + option->offset;
    if (option->kind == VALUE_NONE) {
      if (value) ingot_misuse(context, "%s takes no value", option->name);
      *(bool *)field = true;
      continue;
    }
    if (!value && i + 1 < count && strncmp(arguments[i + 1], "--", 2) != 0) value = arguments[++i];
    if (!value || !*value) ingot_misuse(context, "%s needs a value: %s", option->name, option->value);
    store(context, option, value, field);
    options.has_seed |= field == &options.seed;
  }
  if (options.help) return options;
  check_together(context, &options);
  define_ports(context, &options);
  return options;
}

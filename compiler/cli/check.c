/* `ingot check`: what a model is made of and what it costs. */
#include "cli/output.h"
#include "cli/weights.h"
#include "engine/generate.h"

#include <inttypes.h>
#include <string.h>

static const char *with_commas(Context *context, double number) {
  const char *digits = ingot_format(context, "%.0f", number);
  size_t count = strlen(digits);
  char *text = NEW(context, char, 2 * count), *end = text;
  for (size_t i = 0; i < count; i++) {
    if (i && (count - i) % 3 == 0) *end++ = ',';
    *end++ = digits[i];
  }
  return text;
}

static void print_fields(Job *job, const char *role, const FieldList *fields) {
  for (int i = 0; i < fields->count; i++) {
    const Field *field = &fields->items[i];
    printf("  %s%s%s: %s %s", role, field->key ? "." : "", field->key ? field->key : "", ingot_type_name(field->type),
           ingot_shape_text(job->context, &field->row));
    if (field->classes) printf(", %" PRId64 " classes", field->classes);
    putchar('\n');
  }
}

enum { COLUMNS = 4 };

typedef struct {
  const char *cells[COLUMNS];
} Row;

static void print_layers(Job *job) {
  Context *context = job->context;
  int count = job->description->layers.count + 1, widths[COLUMNS] = {0};
  Row *rows = NEW(context, Row, count);
  rows[0] = (Row){{"layer", "kind", "output", "parameters"}};
  for (int i = 1; i < count; i++) {
    const LayerSummary *layer = &job->description->layers.items[i - 1];
    rows[i] = (Row){{ingot_format(context, "%*s%s", 2 * layer->depth, "", layer->path), layer->layer,
                     ingot_shape_text(context, &layer->output),
                     layer->parameters ? with_commas(context, (double)layer->parameters) : "-"}};
  }
  for (int i = 0; i < count; i++)
    for (int column = 0; column < COLUMNS; column++)
      widths[column] = (int)ingot_max(widths[column], (int64_t)strlen(rows[i].cells[column]));
  for (const Row *row = rows; row < rows + count; row++)
    printf("%-*s  %-*s  %-*s  %*s\n", widths[0], row->cells[0], widths[1], row->cells[1], widths[2], row->cells[2],
           widths[3], row->cells[3]);
}

static double count_parameters(const Graph *graph) {
  double count = 0;
  for (int i = 0; i < graph->variables.count; i++) {
    const Variable *variable = graph->variables.items[i];
    if (variable->region == REGION_PARAMS && variable->parameter) count += (double)ingot_size(variable->node);
  }
  return count;
}

static void print_figure(Job *job, const char *label, double number, const char *unit) {
  printf("%-28s %15s%s\n", label, with_commas(job->context, number), unit);
}

static void print_struct(Job *job, const char *suffix, size_t bytes) {
  if (bytes)
    print_figure(job, ingot_format(job->context, "%s_%s", job->description->name, suffix), (double)bytes, " bytes");
}

void ingot_command_check(Job *job) {
  ingot_job_open_script(job);
  const Description *description = job->description;
  Generated generated = {0};
  GenerateOptions options = {.architecture = job->options.architecture,
                             .inference = job->options.inference,
                             .weight_type = ingot_job_weight_type(job)};
  ingot_job_require(job, ingot_generate(job->script, &options, &generated, &job->error));
  bool trains =
      description->has_loss && description->has_optimizer && !options.inference && options.weight_type == INGOT_F32;
  const Trace *predict = ingot_job_trace(job, ENTRY_PREDICT, description->batch);
  const Trace *train = trains ? ingot_job_trace(job, ENTRY_TRAIN, description->batch) : NULL;

  printf("%s: batch %" PRId64 ", %s, %d kernels\n", description->name, description->batch, generated.architecture,
         generated.kernels);
  print_fields(job, "input", &description->inputs);
  print_fields(job, "output", &description->outputs);
  print_fields(job, "target", &description->targets);
  putchar('\n');
  print_layers(job);
  putchar('\n');
  print_figure(job, "parameters", count_parameters(ingot_script_graph(job->script)), "");
  print_figure(job, "predict", ingot_job_flops(job, predict), " FLOPs a batch");
  if (train) print_figure(job, "train step", ingot_job_flops(job, train), " FLOPs a batch");
  print_struct(job, "params", generated.params_bytes);
  print_struct(job, "workspace", generated.workspace_bytes);
  print_struct(job, "trainer", generated.trainer_bytes);
  print_struct(job, "gradients", generated.gradients_bytes);
  ingot_flush_printed(job);
  for (int i = 0; i < description->warnings.count; i++)
    fprintf(stderr, "%s\n", description->warnings.items[i]);
}

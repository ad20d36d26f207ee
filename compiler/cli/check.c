/* `ingot check`: what a model is made of and what it costs. */
#include "cli/files.h"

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

static void print_fields(Job *job, const FieldList *fields) {
  for (int i = 0; i < fields->count; i++) {
    const Field *field = &fields->items[i];
    printf("  %s: %s %s", field->name, ingot_element_types[field->storage].name,
           ingot_shape_text(job->context, &field->row));
    if (field->scale > 0) printf(", scale %.9g, zero point %d", field->scale, field->zero_point);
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

static void print_cost(Job *job, const Entry *entry) {
  int64_t rows = entry->drive == DRIVE_STEPS ? entry->pace.hop : entry->rows;
  const Trace *trace = ingot_script_trace(job->model->script, entry, rows, &job->context->error);
  ingot_require(job->context, trace);
  const char *unit = entry->drive == DRIVE_STEPS       ? " FLOPs a step"
                     : rows == job->description->batch ? " FLOPs a batch"
                                                       : " FLOPs a row";
  double flops = ingot_trace_flops(job->model->graph, trace);
  print_figure(job, entry->name, entry->drive == DRIVE_STEPS ? flops / (double)rows : flops, unit);
}

static void print_memory(Job *job, MemoryUse layers) {
  int width = (int)strlen("layer");
  int64_t peak = 0;
  for (int i = 0; i < layers.count; i++) {
    width = (int)ingot_max(width, (int64_t)strlen(layers.items[i]->path));
    peak = ingot_max(peak, layers.items[i]->ram);
  }
  printf("%-*s  %13s  %13s\n", width, "layer", "weight bytes", "RAM bytes");
  for (int i = 0; i < layers.count; i++)
    printf("%-*s  %13s  %13s%s\n", width, layers.items[i]->path,
           with_commas(job->context, (double)layers.items[i]->weights),
           with_commas(job->context, (double)layers.items[i]->ram),
           peak && layers.items[i]->ram == peak ? "  peak" : "");
  putchar('\n');
}

static void print_optimizers(Job *job) {
  const int64_t *counts = ingot_script_trained(job->model->script, &job->context->error);
  ingot_require(job->context, counts);
  for (int i = 0; i < job->description->optimizers.count; i++) {
    const char *name = job->description->optimizers.items[i].name;
    print_figure(job, name ? ingot_format(job->context, "  trained by %s", name) : "  trained", (double)counts[i], "");
  }
}

void ingot_command_check(Job *job) {
  static const char *const structs[STRUCT_COUNT] = {"params", "workspace", "trainer", "gradients"};
  ingot_job_open(job);
  const Description *description = job->description;
  Generated generated = ingot_job_generate(job, NULL);
  printf("%s: batch %" PRId64 ", %s, %d kernels\n", description->name, description->batch, generated.architecture,
         generated.kernels);
  for (int i = 0; i < description->entries.count; i++) {
    const Entry *entry = description->entries.items[i];
    if (!ingot_is_function(entry) && !(ingot_is_step(entry) && !entry->base)) continue;
    print_fields(job, &entry->inputs);
    print_fields(job, &entry->outputs);
    print_fields(job, &entry->targets);
  }
  putchar('\n');
  print_layers(job);
  putchar('\n');
  if (generated.layers.count) print_memory(job, generated.layers);
  print_figure(job, "parameters", count_parameters(job->model->graph), "");
  if (generated.bytes[STRUCT_TRAINER]) print_optimizers(job);
  for (int i = 0; i < generated.entries.count; i++)
    if (generated.entries.items[i]->is_offered) print_cost(job, generated.entries.items[i]);
  for (StructKind kind = 0; kind < STRUCT_COUNT; kind++)
    if (generated.bytes[kind])
      print_figure(job, ingot_format(job->context, "%s_%s", description->name, structs[kind]),
                   (double)generated.bytes[kind], " bytes");
  if (generated.constant_bytes) print_figure(job, "constants", (double)generated.constant_bytes, " bytes");
  if (generated.layers.count)
    print_figure(job, "flash for built-in weights",
                 (double)generated.constant_bytes + (double)generated.bytes[STRUCT_PARAMS], " bytes");
  ingot_flush_printed(job->context);
  ingot_job_warn(job);
}

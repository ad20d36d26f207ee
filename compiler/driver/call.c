/* Prepares an entry's traces, and runs them on the caller's arrays. */
#include "driver/piece.h"

#include <inttypes.h>
#include <string.h>

/* Room for elements of any type. */
static void *new_values(Context *context, int64_t count) {
  char *bytes = NEW(context, char, (size_t)count * sizeof(float) + INGOT_ALIGNMENT);
  return bytes + INGOT_ALIGNMENT - (uintptr_t)bytes % INGOT_ALIGNMENT;
}

void **ingot_new_arrays(Context *context, const FieldList *fields, int64_t rows) {
  void **arrays = NEW(context, void *, fields->count);
  for (int i = 0; i < fields->count; i++)
    arrays[i] = new_values(context, rows * ingot_shape_size(&fields->items[i].row));
  return arrays;
}

/* The shares lie one after another, and each comes back as an input where it went out. */
static void make_shares(Call *call, const Trace *trace) {
  int64_t count = 0;
  for (int i = 0; i < trace->outputs.count; i++)
    if (trace->outputs.items[i].role == ROLE_SHARE) count += ingot_size(trace->outputs.items[i].node);
  if (count > call->share_count) call->shares = new_values(call->model->context, call->share_count = count);
}

static void make_metrics(Call *call, const Trace *trace) {
  int count = 0;
  for (int i = 0; i < trace->outputs.count; i++)
    count += trace->outputs.items[i].role == ROLE_METRIC;
  if (count > call->metric_count) call->metrics = NEW(call->model->context, float, call->metric_count = count);
}

static void bind_ports(Call *call, Piece *piece, bool are_outputs) {
  const Trace *trace = piece->trace;
  const Entry *entry = call->entry;
  int counts[FROM_OUTPUTS + 1] = {0}, metrics = 0;
  float *share = call->shares;
  for (int i = are_outputs ? trace->inputs.count : 0; i < (are_outputs ? ingot_port_count(trace) : trace->inputs.count);
       i++) {
    const Port *port = ingot_port_at(trace, i);
    Binding *binding = &piece->bindings[i];
    if (port->phase < entry->first_phase || port->phase > entry->last_phase) continue;
    if (port->role == ROLE_PRINT || port->role == ROLE_INPUT_GRADIENT)
      binding->own = new_values(call->model->context, ingot_size(port->node));
    switch (port->role) {
    case ROLE_SEED: binding->own = &call->seed; break;
    case ROLE_CLOCK: binding->own = call->stream->cutter.clock; break;
    case ROLE_LOSS: binding->own = &call->loss; break;
    case ROLE_WEIGHT: binding->own = &call->weight; break;
    case ROLE_METRIC: binding->own = &call->metrics[metrics++]; break;
    case ROLE_PRINT: piece->prints = true; break;
    case ROLE_SHARE:
      binding->own = share;
      share += ingot_size(port->node);
      break;
    default:
      binding->source = are_outputs ? FROM_OUTPUTS : port->role == ROLE_TARGET ? FROM_TARGETS : FROM_INPUTS;
      binding->index = counts[binding->source]++;
      binding->row_bytes = ingot_size(port->node) / trace->rows * ingot_storage_bytes(port->node->storage);
    }
  }
}

static Call *call_of(Model *model, const Entry *entry) {
  for (int i = 0; i < model->calls.count; i++)
    if (model->calls.items[i]->entry == entry) return model->calls.items[i];
  Call *call = NEW(model->context, Call, 1);
  *call = (Call){.model = model,
                 .entry = entry,
                 .metrics = NEW(model->context, float, entry->metrics.count),
                 .metric_count = entry->metrics.count};
  PUSH(model->context, model->calls, call);
  if (entry->drive == DRIVE_STEPS) ingot_prepare_stream(call);
  return call;
}

Call *ingot_try_prepare(Model *model, const Entry *entry, int64_t rows) {
  Context *context = model->context;
  const Trace *trace = entry->traced ? ingot_script_trace(model->script, entry, rows, &context->error) : NULL;
  if (entry->traced && !trace) return NULL;
  if (entry->silence) ingot_prepare_any(model, entry->stream, entry->silence);
  Call *call = call_of(model, entry);
  for (int i = 0; i < call->pieces.count; i++)
    if (call->pieces.items[i]->trace == trace) return call;
  if (!trace) return call;
  Piece *piece = NEW(context, Piece, 1);
  *piece = (Piece){trace, NEW(context, Binding, ingot_port_count(trace)), NEW(context, void *, ingot_port_count(trace)),
                   false, entry->counter && !ingot_trace_writes(trace, REGION_PARAMS)};
  make_shares(call, trace);
  make_metrics(call, trace);
  bind_ports(call, piece, false);
  bind_ports(call, piece, true);
  PUSH(context, call->pieces, piece);
  for (int i = call->pieces.count - 1; i > 0 && call->pieces.items[i - 1]->trace->rows < rows; i--) {
    call->pieces.items[i] = call->pieces.items[i - 1];
    call->pieces.items[i - 1] = piece;
  }
  return call;
}

Call *ingot_prepare(Model *model, const Entry *entry, int64_t rows) {
  Call *call = ingot_try_prepare(model, entry, rows);
  ingot_require(model->context, call);
  return call;
}

Call *ingot_prepare_any(Model *model, const Entry *entry, int64_t most_rows) {
  int64_t rows[MOST_PIECES];
  for (int i = 0, count = ingot_entry_pieces(entry, most_rows, rows); i < count; i++)
    ingot_prepare(model, entry, rows[i]);
  return call_of(model, entry);
}

const Trace *ingot_call_trace(const Call *call) {
  return call->pieces.items[0]->trace;
}

double ingot_call_flops(const Call *call, int64_t rows) {
  double total = 0;
  for (int i = 0; i < call->pieces.count && rows; i++) {
    const Trace *trace = call->pieces.items[i]->trace;
    int64_t runs = rows / trace->rows;
    total += (double)runs * ingot_trace_flops(call->model->graph, trace);
    rows %= trace->rows;
  }
  return total;
}

Region ingot_random_region(const Model *model) {
  Region region = 0;
  while (region < model->graph->regions.count && strcmp(model->graph->regions.items[region], "randomness") != 0)
    region++;
  return region;
}

void ingot_seek_row(Model *model, int64_t row) {
  uint32_t *rows = ingot_scalar(model, ingot_random_region(model), "rows");
  if (rows) *rows = (uint32_t)row;
}

static void sum_shares(const Call *call, const Piece *piece, int phase) {
  float *first = NULL;
  size_t count = 0;
  for (int i = piece->trace->inputs.count; i < ingot_port_count(piece->trace); i++) {
    const Port *port = ingot_port_at(piece->trace, i);
    if (port->role != ROLE_SHARE || port->phase != phase) continue;
    if (!first) first = piece->arrays[i];
    count += (size_t)ingot_size(port->node);
  }
  if (count) call->sum_shares(call->argument, first, count);
}

static void show_prints(const Model *model, const Piece *piece, int phase) {
  for (int i = piece->trace->inputs.count; i < ingot_port_count(piece->trace); i++) {
    const Port *port = ingot_port_at(piece->trace, i);
    if (port->role == ROLE_PRINT && port->phase == phase) model->print(model->print_argument, port, piece->arrays[i]);
  }
}

ingot_status ingot_run_piece(Call *call, const Piece *piece, const void *const *const *lists, int64_t row,
                             ingot_error *error) {
  Model *model = call->model;
  const Trace *trace = piece->trace;
  for (int i = 0; i < ingot_port_count(trace); i++) {
    const Binding *binding = &piece->bindings[i];
    const char *array = lists[binding->source] ? lists[binding->source][binding->index] : NULL;
    piece->arrays[i] = array ? (char *)array + row * binding->row_bytes : binding->own;
  }
  call->last = piece;
  int last = (int)ingot_min(call->entry->last_phase, trace->last_phase);
  ingot_status status = INGOT_OK;
  for (int phase = call->entry->first_phase; phase <= last && !status; phase++) {
    status = ingot_executable_call(model->executable, trace, phase, (const void *const *)piece->arrays,
                                   piece->arrays + trace->inputs.count, model->pool, error);
    if (!status && call->sum_shares) sum_shares(call, piece, phase);
    if (piece->prints && model->print && (!status || status == INGOT_ERROR_NOT_FINITE))
      show_prints(model, piece, phase);
  }
  model->next_phase = !status && last < trace->last_phase ? last + 1 : 0;
  return status;
}

static bool takes_rows(const Call *call, int64_t rows) {
  for (int i = 0; i < call->pieces.count; i++) {
    int64_t length = call->pieces.items[i]->trace->rows;
    if (call->entry->drive == DRIVE_ONCE && rows == length) return true;
    if (call->entry->drive != DRIVE_ONCE && !(rows %= length)) return true;
  }
  return !call->entry->rows;
}

static ingot_status check_call(const Call *call, int64_t rows, ingot_error *error) {
  const Entry *entry = call->entry;
  if (!takes_rows(call, rows))
    ingot_report(error, "%s %s %" PRId64 ", not %" PRId64 " rows",
                 entry->drive ? "the model's rows depend on each other," : entry->name,
                 entry->drive ? "so it takes whole batches of" : "takes exactly", entry->rows, rows);
  else if (entry->first_phase && entry->first_phase != call->model->next_phase)
    ingot_report(error, "%s must come straight after its forward pass", entry->name);
  else if (call->pieces.count && call->pieces.items[0]->trains_nothing)
    ingot_report(error, NOTHING_TO_TRAIN);
  else
    return INGOT_OK;
  return INGOT_ERROR_ARGUMENT;
}

static ingot_status call_rows(Call *call, const void *const *const *lists, int64_t rows, ingot_error *error) {
  ingot_status status = check_call(call, rows, error);
  if (!status && !call->entry->rows) return ingot_run_piece(call, call->pieces.items[0], lists, 0, error);
  for (int64_t row = 0, i = 0; !status && row < rows; row += call->pieces.items[i]->trace->rows) {
    while (call->pieces.items[i]->trace->rows > rows - row)
      i++;
    status = ingot_run_piece(call, call->pieces.items[i], lists, row, error);
  }
  return status;
}

/* An entry that has no trace clears some state, and may then warm its stream up. */
static ingot_status start_afresh(const Call *call, ingot_error *error) {
  const Entry *entry = call->entry;
  Executable *executable = call->model->executable;
  Region state = entry->silence ? entry->stream->state : entry->state;
  memset(ingot_executable_memory(executable, state), 0, ingot_executable_bytes(executable, state));
  if (!entry->silence) return INGOT_OK;
  return ingot_call_stream(call_of(call->model, entry->stream), NULL, NULL, entry->silence, error);
}

ingot_status ingot_call(Call *call, const void *const *inputs, const void *const *targets, void *const *outputs,
                        int64_t rows, ingot_error *error) {
  const void *const *const lists[] = {NULL, inputs, targets, (const void *const *)outputs};
  ingot_error cause;
  ingot_status status = call->stream          ? ingot_call_stream(call, inputs, outputs, rows, &cause)
                        : call->entry->traced ? call_rows(call, lists, rows, &cause)
                                              : start_afresh(call, &cause);
  if (status) ingot_report(error, "%s: %s", call->model->description->file, cause.message);
  return status;
}

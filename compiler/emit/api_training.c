/* The functions that go with training and are no entries: rates, statistics and access to gradients. */
#include "emit/api_writer.h"

#include <string.h>

static void define_rate(Api *api, const Optimizer *optimizer) {
  const Program *program = api->unit->program;
  for (int id = 0; id < program->slot_count; id++) {
    const Variable *variable = program->graph->variables.items[id];
    if (variable->region != REGION_TRAINER || strcmp(variable->name, optimizer->rate) != 0) continue;
    ingot_api_begin(api, "void $_set_%s%slearning_rate($_trainer *trainer, float rate)",
                    optimizer->name ? optimizer->name : "", optimizer->name ? "_" : "");
    ingot_api_code(api, "trainer->optimizer.%s = rate;", api->unit->members[id]);
    ingot_api_end(api);
  }
}

static void define_fit(Api *api, const Entry *entry) {
  FieldList fields = {0};
  for (int i = 0; i < ingot_array_count(entry); i++)
    if (ingot_needs_fit(entry, i)) PUSH(api->context, fields, *ingot_field_at(entry, i));
  const char *name = ingot_format(api->context, "$_%sfit_statistics", entry->stem);
  if (!fields.count || !ingot_api_is_new(api, ingot_format(api->context, "%s()", name), "")) return;
  ingot_api_comment(api,
                    "Fits the standardisation to your rows: call it before training. A value that is not finite is "
                    "INGOT_ERROR_NOT_FINITE, and changes nothing.");
  ingot_api_begin(api, "ingot_status %s($_params *params%s, size_t rows)", name, ingot_api_inputs(api, entry));
  ingot_api_code(api, "const ingot_field_rows fields[] = {");
  for (const Field *field = fields.items; field < fields.items + fields.count; field++)
    ingot_api_code(api, "{\"%s\", %s, %lld, %lld},", field->statistics, ingot_api_array(api, field->role, field->key),
                   (long long)ingot_shape_size(&field->row), (long long)ingot_feature_run(field));
  ingot_api_code(api, "};");
  if (fields.items[0].role != ROLE_INPUT) ingot_api_code(api, "(void)input;");
  if (entry->has_loss && entry->targets.count && fields.items[fields.count - 1].role != ROLE_TARGET)
    ingot_api_code(api, "(void)target;");
  ingot_api_code(api, "return ingot_fit_statistics($_params_table(), params, fields, %d, rows);", fields.count);
  ingot_api_end(api);
}

static void define_gradients(Api *api, const Entry *user) {
  ingot_api_comment(api, "Where each sum is, under the name \"gradient.\" and then its parameter's.");
  ingot_api_table(api, REGION_GRADIENTS);
  ingot_api_comment(api, "Copies out the gradients as PyTorch's .grad has them, in the order of $_get_params. A "
                         "parameter that is not trained gets zeros.");
  ingot_api_begin(api, "void $_get_gradients(const $_gradients *gradients, float *flat)");
  ingot_api_code(api, "ingot_flat_read_gradients($_params_table(), $_gradients_table(), gradients, %s, flat);",
                 user->sums_loss ? "0" : "gradients->denominator");
  ingot_api_end(api);
  ingot_api_comment(
      api, "The sums in place, as one array of #_GRADIENT_COUNT floats that includes the denominator of a mean. For "
           "data parallelism, add it up over the processes before $_step, as MPI_Allreduce with MPI_SUM does. All must "
           "start from the same weights and run this same generated code, which decides the array's order. Give each "
           "its own seed in $_trainer_init, so that their dropout masks differ.");
  ingot_api_header(api, "#define #_GRADIENT_COUNT %zu", api->files.bytes[STRUCT_GRADIENTS] / sizeof(float));
  ingot_api_begin(api, "float *$_flat_gradients($_gradients *gradients)");
  ingot_api_code(api, "return (float *)(void *)gradients;");
  ingot_api_end(api);
}

void ingot_api_training(Api *api) {
  if (!ingot_api_user(api, STRUCT_TRAINER)) return;
  ingot_api_comment(api, "Sets an optimizer's base rate, to which any schedule applies.");
  for (int i = 0; i < api->description->optimizers.count; i++)
    define_rate(api, &api->description->optimizers.items[i]);
  for (int i = 0; i < api->entries->count; i++)
    if (api->entries->items[i]->structs[STRUCT_TRAINER]) define_fit(api, api->entries->items[i]);
  if (ingot_api_user(api, STRUCT_GRADIENTS)) define_gradients(api, ingot_api_user(api, STRUCT_GRADIENTS));
  ingot_api_comment(api, "Checkpoints: the weights and the optimizers, from which training goes on with the same bits. "
                         "Call $_trainer_init before loading one.");
  ingot_api_table(api, REGION_TRAINER);
  ingot_api_files(api, true);
}

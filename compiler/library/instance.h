/* One version of a script, compiled and ready to call. A public model holds one, and a reload swaps it for another. */
#ifndef INGOT_LIBRARY_INSTANCE_H
#define INGOT_LIBRARY_INSTANCE_H

#include "engine/executable.h"
#include "ingot.h"
#include "script/script.h"

typedef struct {
  Context *context; /* the script's */
  Context names;    /* holds the names of columns and classes, once a file has been loaded */
  Script *script;
  const Description *description;
  Executable *executable;
  const Trace *init, *predict_batch;
  const Trace *predict_row;          /* NULL if the model takes only whole batches */
  const Trace *train, *trainer_init; /* NULL if it does not train */
  const void **inputs;               /* room for the ports of any call */
  void **outputs;
  float *results; /* of the last train step: its output ports */
} Instance;

/* Gives a model with fresh weights, or false and nothing to close. */
bool ingot_instance_open(Instance *instance, const char *path, const ingot_model_options *options, ingot_error *error);
void ingot_instance_close(Instance *instance);

ingot_status ingot_instance_init(Instance *instance, uint32_t seed, ingot_error *error);
ingot_section ingot_instance_weights(const Instance *instance);
const FieldList *ingot_instance_fields(const Instance *instance, ingot_role role);

/* Whether arrays that suit `before` suit `after` too. */
bool ingot_instance_fits(const Instance *after, const Instance *before, ingot_error *error);

/* Copies the tensors that have the same name, shape and kind of element in both. */
void ingot_instance_inherit(Instance *after, const Instance *before);

#endif

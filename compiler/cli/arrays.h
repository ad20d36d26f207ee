/* Outputs as arrays: in the shapes and the types that a model file declares, where there is one. */
#ifndef INGOT_CLI_ARRAYS_H
#define INGOT_CLI_ARRAYS_H

#include "data/dataset.h"
#include "data/output.h"

/* Of all the rows of an output. */
Shape ingot_output_shape(const Dataset *dataset, const Field *output);

/* Writes a .npz file. `values` has all the rows of each output, or NULL for one that is left out. */
void ingot_write_outputs(Context *context, Output *file, const Dataset *dataset, const FieldList *outputs,
                         void *const *values);

#endif

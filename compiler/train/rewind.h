/* Finds the step that first made a weight NaN. That is often one whose loss was still finite, as with the gradient of a
 * square root at 0, so copies of the state are kept to take the last steps again. */
#ifndef INGOT_TRAIN_REWIND_H
#define INGOT_TRAIN_REWIND_H

#include "train/training.h"

typedef struct Rewind Rewind;

/* NULL for a model that is too large to copy, and among several ranks. The other functions accept that. */
Rewind *ingot_rewind_new(Training *training);

/* Call it before each step. */
void ingot_rewind_note(Rewind *rewind);

/* Says where the NaN or infinity in the last step's loss comes from, or gives "". `take_step` takes the step that has
 * this many before it. The model is of no use afterwards. */
const char *ingot_explain_divergence(Training *training, Rewind *rewind,
                                     void (*take_step)(void *argument, int64_t step), void *argument);

#endif

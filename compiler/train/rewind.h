/* Finds the step that first made a weight NaN. That is often one whose loss was still finite, as with the gradient of a
 * square root at 0, so copies of the state are kept to take the last steps again. */
#ifndef INGOT_TRAIN_REWIND_H
#define INGOT_TRAIN_REWIND_H

#include "train/training.h"

typedef struct Rewind Rewind;

/* `take_step` takes the step that has this many before it. NULL for a model that is too large to copy, and among
 * several ranks; the other functions accept that. */
Rewind *ingot_rewind_new(Training *training, void (*take_step)(void *argument, int64_t step), void *argument);

/* Call it before each step. */
void ingot_rewind_note(Rewind *rewind);

/* These give a clause of a message with its "; ", or else "". The model is of no use afterwards. The first says which
 * step and operation put a NaN or an infinity into the weights or the optimizers' state, and the second where one in a
 * loss comes from. */
const char *ingot_explain_weights(Training *training);
const char *ingot_explain_loss(Training *training, const Diagnosis *diagnosis);

#endif

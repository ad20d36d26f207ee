/* Divides the data into the rows to train on and the rows to validate on. */
#ifndef INGOT_TRAIN_SPLIT_H
#define INGOT_TRAIN_SPLIT_H

#include "train/training.h"

/* Opens `training->data` and `training->validation`. They are in file order, except that the windows of a sequence are
 * dealt out for a model that carries state. */
void ingot_open_training_rows(Training *training, Reader *reader);

#endif

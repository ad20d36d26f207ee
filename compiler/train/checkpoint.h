/* The files of weights that training writes, and resuming from one. Only the leader touches them. */
#ifndef INGOT_TRAIN_CHECKPOINT_H
#define INGOT_TRAIN_CHECKPOINT_H

#include "train/training.h"

/* With --resume, the first comes before the model is compiled and the second after. All ranks call both. */
void ingot_resume_history(Training *training);
void ingot_resume_model(Training *training);

int64_t ingot_count_not_finite(const ingot_section *section);

typedef struct Saver Saver;

/* Call it when the model is ready for the first step. */
Saver *ingot_saver_new(Training *training);

bool ingot_checkpoint_is_due(const Saver *saver, double now);

/* Both fail, and leave the file as it was, if training has made a value NaN or infinite. */
void ingot_save_checkpoint(Saver *saver);
void ingot_save_weights(Saver *saver);

#endif

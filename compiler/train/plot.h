/* The loss curves of a run, as SVG. */
#ifndef INGOT_TRAIN_PLOT_H
#define INGOT_TRAIN_PLOT_H

#include "train/training.h"

void ingot_write_plot(const Training *training);

#endif

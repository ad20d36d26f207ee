/* The loss curves of a run, as SVG. */
#ifndef INGOT_CLI_PLOT_H
#define INGOT_CLI_PLOT_H

#include "cli/training.h"

void ingot_write_plot(Job *job, const char *path, const History *history);

#endif

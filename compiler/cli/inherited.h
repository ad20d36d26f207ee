/* What a model takes over from --weights about its fields: the names of columns and classes, and the statistics. */
#ifndef INGOT_CLI_INHERITED_H
#define INGOT_CLI_INHERITED_H

#include "cli/job.h"

/* Takes the names that the script lacks from the checkpoint that is resumed, or else from --weights. */
void ingot_inherit_names(Job *job);

/* Training reads a field from other columns than the model names: forgets what the weights say of that field. */
void ingot_disinherit(Job *job, int port, NameList columns);

/* Whether training keeps the statistics that --weights has for a standardised field, rather than fit them. */
bool ingot_inherits_statistics(Job *job, int port);

#endif

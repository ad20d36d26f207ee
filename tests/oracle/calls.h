/* Cases that call entries by name. Call N has the tensors N/input.KEY, and N/metric.KEY or N/outputI.KEY, where I is
 * the output's position. A lone input has the key x, and a lone output none. */
#ifndef INGOT_ORACLE_CALLS_H
#define INGOT_ORACLE_CALLS_H

#include "fixture.h"

int call_count(const Case *test);
const char *call_entry(const Case *test, int call);
int64_t call_rows(const Case *test, int call);

/* What follows `prefix` in the name of one of this call's tensors. NULL for any other. */
const char *call_key(const Case *test, const Fixture *fixture, int call, const char *prefix);

/* Opens the script with ingot.h on the case's engine, and gives it the weights that PyTorch started from. */
void open_model(Case *test);

/* Makes all the calls through ingot.h, and compares their results and the final weights. */
void run_calls(Case *test);

#endif

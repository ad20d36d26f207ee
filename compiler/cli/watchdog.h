/* The hard limit on a script's time. */
#ifndef INGOT_CLI_WATCHDOG_H
#define INGOT_CLI_WATCHDOG_H

#include "driver/model.h"

/* A watchdog that ends the process, with a line that names the script, soon after a deadline that the script's own
 * checks have missed. There is one to a process; it uses SIGALRM, and only while Lua runs. */
const Watchdog *ingot_watchdog(Context *context, const char *path, double timeout);

#endif

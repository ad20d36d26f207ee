/* Builds the project in consumer/ as a user would, outside the checkout. */
#ifndef INGOT_TESTS_PACKAGE_PROJECT_H
#define INGOT_TESTS_PACKAGE_PROJECT_H

#include "cli/harness.h"

/* As enter_folder and leave_folder, but under the system's temporary folder, which $HERE names. It holds a copy of
 * the project in "my project". */
int enter_outside(void **state);
int leave_outside(void **state);

/* Configures the project into `folder` with these options, builds it, and runs its programs. The same for AArch64. */
void build_and_run(const char *folder, const char *options);
void cross_build_and_run(const char *folder, const char *options);

/* One build must follow an edit of a file that the script requires, and the next must do nothing. */
void assert_regenerates(const char *folder);

#endif

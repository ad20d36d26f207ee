/* Opening a model file under the fuzzer. */
#ifndef INGOT_TESTS_FUZZ_IMPORTER_H
#define INGOT_TESTS_FUZZ_IMPORTER_H

#include <stddef.h>

/* Opens a script or a model file, and takes what is accepted through the passes that `choice` picks. */
void check_script(const char *path, size_t choice);

#endif

/* libtcc, jansson's parser and Oniguruma's compiler do not survive a failed allocation, so they are called only when
 * there is ample room. */
#ifndef INGOT_BASE_HEADROOM_H
#define INGOT_BASE_HEADROOM_H

#include <stdbool.h>
#include <stddef.h>

/* Whether the process could take this many more bytes now. Asking touches no memory. */
bool ingot_has_headroom(size_t bytes);

/* The same, for parsing a JSON text of this size. */
bool ingot_has_headroom_for_json(size_t text_bytes);

#endif

/* Files compiled into the binary, so that it needs nothing from the checkout. */
#ifndef INGOT_BASE_EMBEDDED_H
#define INGOT_BASE_EMBEDDED_H

#include <stddef.h>

typedef struct {
  const char *name; /* NULL ends a list */
  const char *text; /* followed by a zero byte */
  size_t size;
} EmbeddedFile;

extern const EmbeddedFile ingot_lua_files[];     /* "ingot/nn.lua", ..., as bytecode */
extern const EmbeddedFile ingot_runtime_files[]; /* "ingot_runtime.h", ... */

#endif

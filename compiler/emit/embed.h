/* NAME_weights.c: a model's parameters, ready to use, in read-only memory. */
#ifndef INGOT_EMIT_EMBED_H
#define INGOT_EMIT_EMBED_H

#include "base/context.h"

/* `bytes` is an image of the model's params struct. */
const char *ingot_emit_weights(Context *context, const char *name, const unsigned char *bytes, size_t size);

#endif

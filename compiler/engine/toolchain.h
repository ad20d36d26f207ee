/* The user's C compiler: finding it, telling it from any other, and running it. No shell is involved. */
#ifndef INGOT_ENGINE_TOOLCHAIN_H
#define INGOT_ENGINE_TOOLCHAIN_H

#include "base/context.h"

typedef struct {
  Context *context;
  const char *name;           /* $CC, for messages */
  LIST(const char *) command; /* the program's path, then its flags */
} Toolchain;

bool ingot_has_c_compiler(void);

/* The rest fail through the context. */
Toolchain ingot_toolchain_find(Context *context);

/* Text that differs whenever the same source might give other machine code. */
const char *ingot_toolchain_identity(const Toolchain *toolchain);

/* Compiles a file into a shared library. `log` is an empty file, for the compiler's messages. */
void ingot_toolchain_compile(const Toolchain *toolchain, const char *source, const char *library, const char *log);

#endif

/* Writes the script m.lua around a few words of Lua, which land on line 2. `nn` and `F` are at hand. */
#ifndef INGOT_TESTS_GUARDS_MODEL_H
#define INGOT_TESTS_GUARDS_MODEL_H

#include "cli/harness.h"

/* The whole script. */
void write_script(const char *lua);

/* Statements that run before a sound model is returned. */
void write_statements(const char *lua);

/* The body of `forward(self, x)`, where x is [2, 4] and the module has the layer `fc` and the parameter `scale`. */
void write_forward(const char *lua);

#endif

/* What must hold after each pass of lowering. With INGOT_VERIFY set, as in the tests, a breach fails the compilation.
 * These work from first principles and not from the passes' own notes, and may be slow. */
#ifndef INGOT_LOWER_VERIFY_H
#define INGOT_LOWER_VERIFY_H

#include "lower/value.h"

/* verify_values.c */
void ingot_verify_layouts(Lowering *lowering);
void ingot_verify_homes(Lowering *lowering);
void ingot_verify_phases(Lowering *lowering);
void ingot_verify_stored(Lowering *lowering);
void ingot_verify_groups(Lowering *lowering);

/* verify_steps.c */
void ingot_verify_order(Lowering *lowering);
void ingot_verify_blocks(Lowering *lowering);
void ingot_verify_memory(Lowering *lowering);

#endif

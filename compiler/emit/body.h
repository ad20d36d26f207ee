/* A kernel's instructions as statements on vectors. */
#ifndef INGOT_EMIT_BODY_H
#define INGOT_EMIT_BODY_H

#include "emit/printer.h"

/* Computes what is the same in every iteration. */
void ingot_print_invariants(Printer *printer);

/* Prints the inner or the outer instructions for a vector of which `lanes` count. The values of the reductions must be
 * in `printer->values`: the inner instructions add to them, and the outer ones read them. */
void ingot_print_body(Printer *printer, bool inner, int lanes);

/* Whether the inner or the outer instructions use an axis's index. */
bool ingot_body_uses(const Printer *printer, bool inner, int axis);

/* The cost of the inner or the outer instructions, as in OpInfo. */
int ingot_body_cost(const Printer *printer, bool inner);

/* Expressions for a vector: of one element in every lane, of consecutive elements, and of what a reduction starts at.
 */
const char *ingot_splat_element(Context *context, ingot_storage storage, const char *base, const char *offset);
const char *ingot_load_vector(const Printer *printer, const Access *access, const char *pointer, int lanes);
const char *ingot_reduction_start(const Instruction *reduction);

static inline const char *ingot_vector_type(Type type) {
  return type == TYPE_FLOAT ? "ingot_vec" : "ingot_ivec";
}

#endif

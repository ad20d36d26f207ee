/* One translation unit: the structs of a program's regions, its kernels, and a function for each routine. */
#ifndef INGOT_EMIT_UNIT_H
#define INGOT_EMIT_UNIT_H

#include "emit/spell.h"
#include "lower/program.h"

/* A kernel's function, which all kernels with the same code share. */
typedef struct {
  const char *name;
  const char *code; /* without the name */
  bool takes_pool;
} Function;

typedef struct {
  const char *name;
  bool takes_region[REGION_COUNT];
  bool takes_arena, takes_pool, takes_phases;
} Entry;

typedef struct {
  Context *context;
  const Program *program;
  const char *prefix; /* of the structs' names */
  Names names;
  const char **members; /* by variable id: its name in its region's struct */
  Text constants, kernels, routines;
  LIST(Function) functions;
  LIST(Buffer *) data; /* the constants that have been written */
  Entry *entries;      /* one for each routine */
  bool packs, sorts;
} Unit;

Unit *ingot_emit_unit(const Program *program, const char *prefix);

/* The function for a kernel, written if it is the first of its kind. */
const Function *ingot_emit_kernel(Unit *unit, const Kernel *kernel);
void ingot_emit_routine(Unit *unit, const Routine *routine, Entry *entry);

/* "params", "optimizer", "gradients" or "state": the parameter that takes a region, and its struct after the prefix. */
const char *ingot_region_name(Region region);

/* The bit that asks a routine for a phase. */
const char *ingot_phase_name(Phase phase);

/* The members of a region's struct, without the braces. */
void ingot_emit_members(const Unit *unit, Text *text, Region region);

/* The includes that the kernels need, the constants, the kernels and the routines. INGOT_VECTOR_END must follow. */
void ingot_emit_definitions(const Unit *unit, Text *text);

/* The expressions that a call of a routine passes. */
typedef struct {
  const char *regions[REGION_COUNT];
  const char *arena, *pool;
  const char *phases;       /* NULL for all */
  LIST(const char *) ports; /* inputs, then outputs */
} Arguments;

const char *ingot_call_text(const Unit *unit, const Entry *entry, const Arguments *arguments);

static inline const char *ingot_port_type(const Port *port) {
  return port->node->type == TYPE_FLOAT ? "float" : "int32_t";
}

/* What a kernel is for, in words that can be part of an identifier: "linear_relu". */
const char *ingot_origin_words(Context *context, const Origin *const *origins, int count);

#endif

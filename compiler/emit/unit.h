/* One translation unit: the structs of a program's regions, its kernels, and a function for each routine. */
#ifndef INGOT_EMIT_UNIT_H
#define INGOT_EMIT_UNIT_H

#include "emit/spell.h"
#include "lower/program.h"
#include "model/entry.h"

/* A kernel's function, which all kernels with the same code share. */
typedef struct {
  const char *name;
  bool takes_pool;
} Function;

/* A routine's function. */
typedef struct {
  const char *name;
  Use *regions;
  bool takes_arena, takes_pool, takes_phase;
} Callee;

typedef struct {
  Context *context;
  const Program *program;
  const char *prefix; /* of the structs' names */
  Names names;
  const char **members; /* by variable id: its name in its region's struct */
  Text constants, kernels, routines;
  Map functions; /* by their code without the name, and by their kernels' hashes */
  int function_count;
  Map data; /* the names of the constants that have been written */
  int64_t constant_bytes;
  int data_count;
  Callee *callees; /* one for each routine */
  bool packs, sorts;
} Unit;

/* The first has only the names of the structs' members. */
Unit *ingot_begin_unit(const Program *program, const char *prefix);
Unit *ingot_emit_unit(const Program *program, const char *prefix);

/* The function for a kernel, written if it is the first of its kind. */
const Function *ingot_emit_kernel(Unit *unit, const Kernel *kernel);
void ingot_emit_routine(Unit *unit, const Routine *routine, Callee *callee);

/* The parameter that takes a region, and its struct after the prefix. */
static inline const char *ingot_region_name(const Unit *unit, Region region) {
  return unit->program->graph->regions.items[region];
}

/* The members of a region's struct, without the braces. */
void ingot_emit_members(const Unit *unit, Text *text, Region region);

/* The includes that the kernels need, the constants, the kernels and the routines. INGOT_VECTOR_END must follow. */
void ingot_emit_definitions(const Unit *unit, Text *text);

/* The expressions that a call of a routine passes. */
typedef struct {
  NameList regions;
  const char *arena, *pool, *phase;
  NameList ports; /* inputs, then outputs */
} Arguments;

const char *ingot_call_text(const Unit *unit, const Callee *callee, const Arguments *arguments);

#endif

/* The names that buffers have in a routine's function, and in those of its blocks. */
#ifndef INGOT_EMIT_BUFFERS_H
#define INGOT_EMIT_BUFFERS_H

#include "emit/unit.h"

enum { BETWEEN_PHASES = -1 };

typedef LIST(const Buffer *) ConstBufferList;

/* What one function has used so far. */
typedef struct Scope {
  Unit *unit;
  const Routine *routine;
  struct Scope *outer; /* NULL for the routine's own */
  Callee *callee;
  Names *locals;
  const char **ports, **temporaries; /* the second by buffer */
  bool *uses_port;
  ConstBufferList *starting; /* by step, from BETWEEN_PHASES: the temporaries to declare there */
  ConstBufferList used;      /* in blocks: the temporaries */
} Scope;

Scope ingot_routine_scope(Unit *unit, const Routine *routine, Callee *callee);
Scope ingot_inner_scope(Scope *outer);

/* An expression for a buffer's first element. */
const char *ingot_buffer_name(Scope *scope, const Buffer *buffer, bool is_written);

/* Declares the routine's temporaries whose lives start at a step. */
void ingot_declare_from(Scope *scope, Text *text, int step);

/* Declares all that some blocks have used. Returns the list of pointers that their `context` must have. */
const char *ingot_declare_shared(Scope *scope, Text *text, const Blocks *blocks);

typedef struct {
  NameList types, names, declarations;
} Parameters;

/* The regions, the arena and the ports that have been used; or with all the ports. */
Parameters ingot_scope_parameters(const Scope *scope, bool has_all_ports);

/* constants.c: writes one out, unless a routine has had it in the same layout. */
const char *ingot_constant_name(Unit *unit, const Buffer *buffer);

#endif

/* The loop IR as C. */
#ifndef INGOT_EMIT_STATEMENTS_H
#define INGOT_EMIT_STATEMENTS_H

#include "base/text.h"
#include "schedule/ir.h"

/* Prints a statement's body. Where a vector has one lane, its loads, stores and arithmetic are plain C. */
void ingot_print_body(Text *text, const Architecture *architecture, const Statement *statement);

const char *ingot_expression_text(Context *context, const Architecture *architecture, const Expression *expression);

#endif

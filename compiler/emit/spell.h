/* How names, numbers and comments are spelled in C, whatever a script or the locale holds. */
#ifndef INGOT_EMIT_SPELL_H
#define INGOT_EMIT_SPELL_H

#include "base/map.h"
#include "base/text.h"

/* Identifiers that have been given out. Starts as `{.context = context}`. */
typedef struct {
  Context *context;
  Map taken; /* with how many have had each as their stem */
} Names;

/* The text with every character that an identifier cannot have made an underscore. */
const char *ingot_sanitize(Context *context, const char *text);

/* An identifier like `wanted` that is no keyword or likely macro, and is not yet taken. */
const char *ingot_claim_name(Names *names, const char *wanted);

const char *ingot_upper_case(Context *context, const char *text);

/* The text as it can stand inside a comment, and as a string literal with its quotes. */
const char *ingot_comment_text(Context *context, const char *text);
const char *ingot_string_literal(Context *context, const char *text);

/* The shortest literal that gives exactly this value. */
const char *ingot_float_literal(Context *context, float value);
const char *ingot_int_literal(Context *context, int32_t value);

#endif

/* Making expressions, and tidying statements. */
#include "schedule/ir.h"

#include <string.h>

const Expression *ingot_expression(Context *context, Expression fields, int count, const Expression *const *inputs) {
  fields.count = count;
  fields.inputs = count ? ingot_duplicate(context, inputs, (size_t)count, sizeof(Expression *)) : NULL;
  return ingot_duplicate(context, &fields, 1, sizeof fields);
}

const Expression *ingot_number(Context *context, int64_t number) {
  return ingot_expression(context, (Expression){.kind = EXPRESSION_SUM, .number = number}, 0, NULL);
}

const Expression *ingot_name(Context *context, const char *name) {
  return ingot_expression(context, (Expression){.kind = EXPRESSION_NAME, .name = name}, 0, NULL);
}

static int count_terms(const Expression *index) {
  return !index ? 0 : index->kind == EXPRESSION_SUM ? index->count : 1;
}

static void add_terms(Expression *sum, const Expression **terms, int64_t *factors, const Expression *more,
                      int64_t factor) {
  bool is_sum = more && more->kind == EXPRESSION_SUM;
  if (is_sum) sum->number += more->number * factor;
  for (int i = 0; factor && i < count_terms(more); i++) {
    terms[sum->count] = is_sum ? more->inputs[i] : more;
    factors[sum->count++] = is_sum ? more->factors[i] * factor : factor;
  }
}

const Expression *ingot_plus(Context *context, const Expression *sum, const Expression *term, int64_t factor) {
  if (sum && (!term || !factor)) return sum;
  const Expression **terms = NEW(context, const Expression *, count_terms(sum) + count_terms(term));
  int64_t *factors = NEW(context, int64_t, count_terms(sum) + count_terms(term));
  Expression result = {.kind = EXPRESSION_SUM, .inputs = terms, .factors = factors};
  add_terms(&result, terms, factors, sum, 1);
  add_terms(&result, terms, factors, term, factor);
  if (result.count == 1 && factors[0] == 1 && !result.number) return terms[0];
  return ingot_duplicate(context, &result, 1, sizeof result);
}

const Expression *ingot_shift(Context *context, const Expression *sum, int64_t number) {
  return sum && !number ? sum : ingot_plus(context, sum, ingot_number(context, number), 1);
}

const Expression *ingot_divide(Context *context, ExpressionKind kind, const Expression *index, int64_t divisor) {
  if (ingot_is_fixed(index))
    return ingot_number(context, kind == EXPRESSION_QUOTIENT ? index->number / divisor : index->number % divisor);
  if (divisor == 1 && kind == EXPRESSION_QUOTIENT) return index;
  return MAKE(context, ((Expression){.kind = kind, .number = divisor}), index);
}

static bool mentions(const Expression *expression, const char *name) {
  for (int i = 0; i < expression->count; i++)
    if (mentions(expression->inputs[i], name)) return true;
  return expression->kind == EXPRESSION_NAME && !strcmp(expression->name, name);
}

bool ingot_uses_name(const Statement *statement, const char *name) {
  for (int i = 0; i < statement->values.count; i++)
    if (mentions(statement->values.items[i], name)) return true;
  for (int i = 0; i < statement->body.count; i++)
    if (ingot_uses_name(statement->body.items[i], name)) return true;
  return false;
}

static bool declares(const Statement *statement, const char *name, bool or_inside) {
  for (int i = 0; or_inside && i < statement->body.count; i++)
    if (declares(statement->body.items[i], name, true)) return true;
  return statement->name && !strcmp(statement->name, name);
}

/* Without the scope, its names would last through all that comes after it. */
static bool keeps_names_apart(const Statement *parent, int index) {
  const Statement *scope = parent->body.items[index];
  for (int i = 0; i < scope->body.count; i++) {
    const Statement *inner = scope->body.items[i];
    for (int other = 0; inner->name && inner->kind != STATEMENT_LOOP && other < parent->body.count; other++)
      if (declares(parent->body.items[other], inner->name, other > index)) return true;
  }
  return false;
}

void ingot_tidy(Context *context, Statement *statement) {
  for (int i = 0; i < statement->body.count; i++)
    ingot_tidy(context, statement->body.items[i]);
  Statement kept = {0};
  for (int i = 0; i < statement->body.count; i++) {
    Statement *inner = statement->body.items[i];
    bool is_needed = inner->kind != STATEMENT_LET || inner->local != LOCAL_INDEX;
    for (int later = i + 1; !is_needed && later < statement->body.count; later++)
      is_needed = ingot_uses_name(statement->body.items[later], inner->name);
    bool dissolves = inner->kind == STATEMENT_SCOPE && !keeps_names_apart(statement, i);
    for (int j = 0; dissolves && j < inner->body.count; j++)
      PUSH(context, kept.body, inner->body.items[j]);
    if (is_needed && !dissolves) PUSH(context, kept.body, inner);
  }
  statement->body = kept.body;
}

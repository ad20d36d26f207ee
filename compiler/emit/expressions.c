/* Spelling the loop IR's expressions. */
#include "emit/spell.h"
#include "emit/statements.h"

#include <stdlib.h>

typedef struct {
  Context *context;
  int lanes;
} Speller;

/* How tightly an expression holds together, and how tightly its place asks it to. */
typedef enum { LOOSE, AS_SUM, AS_PRODUCT, AS_WHOLE } Binding;

static const char *spell(const Speller *speller, const Expression *expression, Binding needed);

static const char *bound(const Speller *speller, Binding own, Binding needed, const char *text) {
  return own < needed ? ingot_format(speller->context, "(%s)", text) : text;
}

static const char *input(const Speller *speller, const Expression *expression, int index, Binding needed) {
  return spell(speller, expression->inputs[index], needed);
}

static const char *call(const Speller *speller, const char *function, const Expression *expression) {
  Text text = {.context = speller->context};
  ingot_append(&text, "%s(", function);
  for (int i = 0; i < expression->count; i++)
    ingot_append(&text, "%s%s", i ? ", " : "", input(speller, expression, i, LOOSE));
  ingot_append(&text, ")");
  return text.bytes;
}

static const char *infix(const Speller *speller, const Expression *expression, const char *sign, Binding own,
                         Binding needed) {
  return bound(speller, own, needed,
               ingot_format(speller->context, "%s %s %s", input(speller, expression, 0, own), sign,
                            input(speller, expression, 1, own == LOOSE ? LOOSE : own + 1)));
}

static const char *spell_sum(const Speller *speller, const Expression *sum, Binding needed) {
  Text text = {.context = speller->context};
  for (int i = 0; i < sum->count + (sum->number || !sum->count); i++) {
    long long factor = i < sum->count ? sum->factors[i] : sum->number;
    ingot_append(&text, "%s", i ? factor < 0 ? " - " : " + " : factor < 0 ? "-" : "");
    if (i < sum->count) ingot_append(&text, "%s", input(speller, sum, i, AS_PRODUCT));
    if (i == sum->count || llabs(factor) != 1) ingot_append(&text, i < sum->count ? " * %lld" : "%lld", llabs(factor));
  }
  return bound(speller,
               !sum->count                       ? AS_WHOLE
               : sum->count == 1 && !sum->number ? AS_PRODUCT
                                                 : AS_SUM,
               needed, text.bytes);
}

/* Summed first, the terms cannot take the pointer out of its array on the way. */
static const char *spell_address(const Speller *speller, const Expression *address, Binding needed) {
  const Expression *offset = address->inputs[1];
  if (ingot_is_fixed(offset) && !offset->number) return input(speller, address, 0, needed);
  bool goes_back = offset->kind == EXPRESSION_SUM && offset->number < 0;
  for (int i = 0; offset->kind == EXPRESSION_SUM && i < offset->count; i++)
    goes_back |= offset->factors[i] < 0;
  return bound(speller, AS_SUM, needed,
               ingot_format(speller->context, goes_back ? "%s + (%s)" : "%s + %s", input(speller, address, 0, AS_SUM),
                            spell(speller, offset, LOOSE)));
}

static const char *splat(const Speller *speller, bool is_float, const char *scalar) {
  return speller->lanes == 1 ? scalar
                             : ingot_format(speller->context, "ingot_splat%s(%s)", is_float ? "" : "_i32", scalar);
}

static const char *spell_load(const Speller *speller, const Expression *load) {
  Context *context = speller->context;
  const Expression *address = load->inputs[0];
  const char *suffix = ingot_element_types[load->storage].suffix;
  if (load->number && load->number != 1)
    return ingot_format(context, "ingot_load_strided%s(%s, %lld, %d)", suffix, spell(speller, address, LOOSE),
                        (long long)load->number, load->lanes);
  if (load->number && load->lanes < speller->lanes)
    return ingot_format(context, "ingot_load_part%s(%s, %d)", suffix, spell(speller, address, LOOSE), load->lanes);
  if (load->number) return ingot_format(context, "ingot_load%s(%s)", suffix, spell(speller, address, LOOSE));
  const char *element =
      ingot_format(context, "%s[%s]", input(speller, address, 0, AS_WHOLE), input(speller, address, 1, LOOSE));
  if (load->storage == INGOT_I16) element = ingot_format(context, "ingot_read_i16(%s)", spell(speller, address, LOOSE));
  if (load->storage == INGOT_BF16 || load->storage == INGOT_F16)
    element = ingot_format(context, "ingot%s_to_float(%s)", suffix, element);
  return splat(speller, !ingot_is_integer(load->storage), element);
}

static const char *spell_constant(const Speller *speller, const Expression *constant) {
  bool is_float = constant->type == TYPE_FLOAT;
  return splat(speller, is_float,
               is_float ? ingot_float_literal(speller->context, (float)constant->real)
                        : ingot_int_literal(speller->context,
                                            (int32_t)(constant->type == TYPE_BOOL ? -constant->real : constant->real)));
}

static const char *spell_iota(const Speller *speller, const Expression *iota) {
  Context *context = speller->context;
  const Expression *start = iota->inputs[0];
  const char *first =
      splat(speller, false,
            ingot_format(context, ingot_is_fixed(start) ? "%s" : "(int32_t)%s", spell(speller, start, AS_WHOLE)));
  if (!iota->number) return first;
  const char *steps = iota->number == 1 ? "ingot_lane_index()"
                                        : ingot_format(context, "ingot_imul(ingot_lane_index(), ingot_splat_i32(%lld))",
                                                       (long long)iota->number);
  return ingot_is_fixed(start) && !start->number ? steps : ingot_format(context, "ingot_iadd(%s, %s)", first, steps);
}

static const char *spell_operation(const Speller *speller, const Expression *operation, Binding needed) {
  Op op = operation->op;
  bool is_float = operation->type == TYPE_FLOAT;
  if (speller->lanes == 1 && is_float && (op == OP_ADD || op == OP_SUB))
    return infix(speller, operation, op == OP_ADD ? "+" : "-", AS_SUM, needed);
  if (speller->lanes == 1 && is_float && op == OP_MUL) return infix(speller, operation, "*", AS_PRODUCT, needed);
  const char *rest = operation->kind == EXPRESSION_ACROSS_LANES ? "_lanes" : "";
  return call(speller, ingot_format(speller->context, "ingot_%c%s%s", is_float ? 'v' : 'i', ingot_ops[op].name, rest),
              operation);
}

static const char *spell(const Speller *speller, const Expression *expression, Binding needed) {
  Context *context = speller->context;
  switch (expression->kind) {
  case EXPRESSION_NAME: return expression->name;
  case EXPRESSION_ITEM:
    return ingot_format(context, "%s[%s]", input(speller, expression, 0, AS_WHOLE),
                        input(speller, expression, 1, LOOSE));
  case EXPRESSION_CALL: return call(speller, expression->name, expression);
  case EXPRESSION_SUM: return spell_sum(speller, expression, needed);
  case EXPRESSION_QUOTIENT:
  case EXPRESSION_REMAINDER:
    return bound(speller, AS_PRODUCT, needed,
                 ingot_format(context, "%s %c %lld", input(speller, expression, 0, AS_PRODUCT),
                              expression->kind == EXPRESSION_QUOTIENT ? '/' : '%', (long long)expression->number));
  case EXPRESSION_LESS: return infix(speller, expression, "<", LOOSE, needed);
  case EXPRESSION_EQUAL: return infix(speller, expression, "==", LOOSE, needed);
  case EXPRESSION_BOTH: return infix(speller, expression, "&&", LOOSE, needed);
  case EXPRESSION_ADDRESS: return spell_address(speller, expression, needed);
  case EXPRESSION_CONSTANT: return spell_constant(speller, expression);
  case EXPRESSION_IOTA: return spell_iota(speller, expression);
  case EXPRESSION_LOAD: return spell_load(speller, expression);
  case EXPRESSION_MULTIPLY_ADD:
    if (speller->lanes > 1) return call(speller, "ingot_vfma", expression);
    return bound(speller, AS_SUM, needed,
                 ingot_format(context, "%s + %s", infix(speller, expression, "*", AS_PRODUCT, AS_SUM),
                              input(speller, expression, 2, AS_PRODUCT)));
  default: return spell_operation(speller, expression, needed);
  }
}

const char *ingot_expression_text(Context *context, const Architecture *architecture, const Expression *expression) {
  return spell(&(Speller){context, architecture->lanes}, expression, LOOSE);
}

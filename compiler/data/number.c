/* Checks a number's spelling, and reduces it to digits and a power of ten, which every locale reads alike. */
#include "data/number.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { KEPT_DIGITS = 40, EXACT_DIGITS = 15, EXACT_POWER = 22 };

typedef struct {
  const char *at;
  char digits[KEPT_DIGITS + 24]; /* without leading zeros; then room for an exponent */
  int count;
  long exponent;
} Scanner;

static bool is_digit(char character) {
  return character >= '0' && character <= '9';
}

static bool accept(Scanner *scanner, const char *token) {
  size_t length = strlen(token);
  if (*scanner->at != *token || strncmp(scanner->at, token, length) != 0) return false;
  scanner->at += length;
  return true;
}

/* Returns how many there were. */
static long take_digits(Scanner *scanner) {
  const char *start = scanner->at;
  for (; is_digit(*scanner->at); scanner->at++)
    if (scanner->count == KEPT_DIGITS)
      scanner->exponent++;
    else if (scanner->count || *scanner->at != '0')
      scanner->digits[scanner->count++] = *scanner->at;
  return scanner->at - start;
}

/* Takes any groups of thousands after the first. Returns false if one has not three digits. */
static bool take_groups(Scanner *scanner, char decimal) {
  const char *const separators[] = {decimal == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2009", "\u2019"};
  for (size_t i = 0; i < sizeof separators / sizeof *separators; i++) {
    if (*scanner->at != *separators[i]) continue;
    const char *start = scanner->at;
    while (accept(scanner, separators[i]))
      if (take_digits(scanner) != 3) return false;
    if (scanner->at != start) break;
  }
  return true;
}

static bool take_minus(Scanner *scanner) {
  return !accept(scanner, "+") && (accept(scanner, "-") || accept(scanner, "\u2212"));
}

static bool take_exponent(Scanner *scanner) {
  if (!accept(scanner, "e") && !accept(scanner, "E")) return true;
  bool negative = take_minus(scanner);
  if (!is_digit(*scanner->at)) return false;
  long power = 0;
  for (; is_digit(*scanner->at); scanner->at++)
    if (power < 100000000) power = power * 10 + (*scanner->at - '0');
  scanner->exponent += negative ? -power : power;
  return true;
}

/* With few digits and a small power both operands are exact, so one rounding gives the nearest double. */
static double magnitude(Scanner *scanner) {
  if (scanner->count > EXACT_DIGITS || labs(scanner->exponent) > EXACT_POWER) {
    snprintf(scanner->digits + scanner->count, sizeof scanner->digits - (size_t)scanner->count, "e%ld",
             scanner->exponent);
    return strtod(scanner->digits, NULL);
  }
  double whole = 0, scale = 1;
  for (int i = 0; i < scanner->count; i++)
    whole = whole * 10 + (scanner->digits[i] - '0');
  for (long i = labs(scanner->exponent); i > 0; i--)
    scale *= 10;
  return scanner->exponent < 0 ? whole / scale : whole * scale;
}

bool ingot_parse_number(const char *text, char decimal, double *value) {
  Scanner scanner = {.at = text};
  bool negative = take_minus(&scanner);
  long whole = take_digits(&scanner), fraction = 0;
  bool may_be_grouped = whole >= 1 && whole <= 3 && scanner.count == whole;
  if (may_be_grouped && *scanner.at && *scanner.at != decimal && !take_groups(&scanner, decimal)) return false;
  if (*scanner.at == decimal) {
    scanner.at++;
    fraction = take_digits(&scanner);
    scanner.exponent -= fraction;
  }
  if (!whole && !fraction) {
    *value = !strcasecmp(text, "true");
    return *value != 0 || !strcasecmp(text, "false");
  }
  if (!take_exponent(&scanner) || *scanner.at) return false;
  *value = negative ? -magnitude(&scanner) : magnitude(&scanner);
  return true;
}

bool ingot_is_number(const char *text) {
  double value = 0;
  return ingot_parse_number(text, '.', &value) || ingot_parse_number(text, ',', &value);
}

char ingot_decimal_mark(const char *text) {
  double value = 0;
  bool point = ingot_parse_number(text, '.', &value), comma = ingot_parse_number(text, ',', &value);
  return (char)(point == comma ? 0 : point ? '.' : ',');
}

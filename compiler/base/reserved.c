/* The keywords of C and C++, and what compilers, the runtime and the headers that it includes define. Each list is of
 * fnmatch patterns, with a space after each. tests/guards/names.c holds them against the compilers' own macros. */
#include "base/reserved.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static const char KEYWORDS[] =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t char8_t class "
    "co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype "
    "default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int "
    "long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct switch "
    "template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using "
    "virtual void volatile wchar_t while xor xor_eq ";

/* In C++ a member cannot be named after a type that its struct uses. */
static const char TYPES[] = "int8_t int32_t size_t uint16_t ";

static const char MACROS[] =
    "complex errno i386 imaginary linux math_errhandling noreturn stderr stdin stdout unix "
    "BIG_ENDIAN BYTE_ORDER EOF EXIT_FAILURE EXIT_SUCCESS FD_SETSIZE INFINITY LITTLE_ENDIAN MAXFLOAT MB_CUR_MAX NAN "
    "NFDBITS NULL PDP_ENDIAN RAND_MAX WCONTINUED WEXITED WIN32 WIN64 WINNT WNOHANG WNOWAIT WSTOPPED WUNTRACED "
    "DBL_* FLT_* FP_* HUGE_VAL* INGOT_* LDBL_* MATH_ERR* SIMDE_* SNAN* "
    "M_1_PI* M_2_PI* M_2_SQRTPI* M_E M_E[fl]* M_LN10* M_LN2* M_LOG10E* M_LOG2E* M_PI M_PI[fl]* M_PI_[24]* M_SQRT[12]* "
    /* newlib's and MinGW's */
    "HAVE_INITFINI_ARRAY M_3PI_4 M_INVLN2 M_IVLN10 M_LOG2_E M_SQRT3 M_SQRTPI M_TWOPI signgam DOMAIN DUMMY*NAME* EDOM "
    "ERANGE HUGE MINGW_* OVERFLOW PLOSS SING TLOSS UNALIGNED UNDERFLOW USE___UUIDOF matherr ";

/* Each has macros that end in _MIN, _MAX and _WIDTH. */
static const char INTEGERS[] = "INT UINT INT[0-9]* UINT[0-9]* INT_* UINT_* INTMAX UINTMAX INTPTR UINTPTR CHAR SCHAR "
                               "UCHAR SHRT USHRT LONG ULONG LLONG ULLONG PTRDIFF SIG_ATOMIC SIZE WCHAR WINT ";

static bool is_among(const char *patterns, const char *suffix, const char *name) {
  for (const char *end; (end = strchr(patterns, ' ')); patterns = end + 1) {
    if (*patterns != *name) continue;
    char pattern[32];
    snprintf(pattern, sizeof pattern, "%.*s%s", (int)(end - patterns), patterns, suffix);
    if (!fnmatch(pattern, name, 0)) return true;
  }
  return false;
}

const char *ingot_reserved_as(const char *name) {
  if (is_among(KEYWORDS, "", name)) return "a keyword of C or C++";
  if (is_among(TYPES, "", name)) return "a type of C";
  bool is_bound =
      is_among(INTEGERS, "_MIN", name) || is_among(INTEGERS, "_MAX", name) || is_among(INTEGERS, "_WIDTH", name);
  return is_bound || is_among(MACROS, "", name) ? "a macro of C" : NULL;
}

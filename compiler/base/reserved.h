/* The words that generated code cannot use as names of its own. */
#ifndef INGOT_BASE_RESERVED_H
#define INGOT_BASE_RESERVED_H

/* Why an identifier cannot name a member or a variable in C and C++, as in "a macro of C"; NULL if it can. */
const char *ingot_reserved_as(const char *name);

#endif

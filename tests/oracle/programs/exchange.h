/* The programs here make the calls of a case in cases_entries.py. Inputs and results are raw floats, in its order. */
#ifndef INGOT_ORACLE_EXCHANGE_H
#define INGOT_ORACLE_EXCHANGE_H

#include <stdio.h>
#include <stdlib.h>

enum { SEED = 7, STEPS = 5, ROWS = 131 };

#define REQUIRE(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), exit(1)))
#define TAKE(object) REQUIRE(fread(&(object), sizeof(object), 1, stdin) == 1)
#define GIVE(object) REQUIRE(fwrite(&(object), sizeof(object), 1, stdout) == 1)

#endif

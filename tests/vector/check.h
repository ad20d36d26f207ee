/* What the vector checks share. They use no test library, because they also run cross-compiled and under tcc. */
#ifndef INGOT_TESTS_VECTOR_CHECK_H
#define INGOT_TESTS_VECTOR_CHECK_H

#include <stdint.h>

/* Counts a failure, and prints the first few. */
void report_failure(const char *check, const char *format, ...);
#define EXPECT(condition, ...) ((condition) ? (void)0 : report_failure(__func__, __VA_ARGS__))

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

uint32_t random_bits(void);

/* The same bits, or both NaN. */
int same_float(float a, float b);

/* Sweeps take every `sweep_step`-th float. */
extern uint32_t sweep_step;

void check_ops(void);
void check_math(void);
void check_halves(void);
void check_memory(void);
void check_integers(void);
void check_pack(void);

#endif

/* The calling thread's floating-point mode. Models run with denormals flushed to zero, so that they cannot slow a
 * kernel down, with rounding to nearest and with no traps. Beyond x86 with SSE and AArch64 the mode is left alone. */
#ifndef INGOT_FLOAT_MODE_H
#define INGOT_FLOAT_MODE_H

#include <stdint.h>

/* The contents of the control register: MXCSR or FPCR. */
typedef uint32_t ingot_float_mode;

#if defined(_MSC_VER) && (defined(_M_X64) || (defined(_M_IX86_FP) && _M_IX86_FP >= 2))
#include <xmmintrin.h>

#define INGOT_MODEL_FLOAT_MODE 0x9fc0u

static inline ingot_float_mode ingot_get_float_mode(void) {
  return _mm_getcsr();
}

static inline void ingot_set_float_mode(ingot_float_mode mode) {
  _mm_setcsr(mode);
}

#elif defined(__TINYC__) && defined(__x86_64__)
#define INGOT_MODEL_FLOAT_MODE 0x9fc0u

/* Not every tcc can assemble `stmxcsr (%rax)` and `ldmxcsr (%rax)`, so they are given as bytes. */
static inline ingot_float_mode ingot_get_float_mode(void) {
  ingot_float_mode mode;
  __asm__ __volatile__(".byte 0x0f, 0xae, 0x18" : : "a"(&mode) : "memory");
  return mode;
}

static inline void ingot_set_float_mode(ingot_float_mode mode) {
  __asm__ __volatile__(".byte 0x0f, 0xae, 0x10" : : "a"(&mode) : "memory");
}

#elif defined(__GNUC__) && (defined(__x86_64__) || (defined(__i386__) && defined(__SSE2__)))
/* Flush to zero (bit 15), every exception masked (bits 7 to 12), denormals are zero (bit 6). */
#define INGOT_MODEL_FLOAT_MODE 0x9fc0u

static inline ingot_float_mode ingot_get_float_mode(void) {
  ingot_float_mode mode;
  __asm__ __volatile__("stmxcsr %0" : "=m"(mode));
  return mode;
}

/* The memory clobber keeps a kernel's loads and stores, and so its arithmetic, on their side of the change. */
static inline void ingot_set_float_mode(ingot_float_mode mode) {
  __asm__ __volatile__("ldmxcsr %0" : : "m"(mode) : "memory");
}

#elif defined(__GNUC__) && defined(__aarch64__)
/* Flush to zero (bit 24), which covers inputs too. */
#define INGOT_MODEL_FLOAT_MODE 0x1000000u

static inline ingot_float_mode ingot_get_float_mode(void) {
  uint64_t mode;
  __asm__ __volatile__("mrs %0, fpcr" : "=r"(mode));
  return (ingot_float_mode)mode;
}

static inline void ingot_set_float_mode(ingot_float_mode mode) {
  __asm__ __volatile__("msr fpcr, %0" : : "r"((uint64_t)mode) : "memory");
}

#else
#define INGOT_MODEL_FLOAT_MODE 0u

static inline ingot_float_mode ingot_get_float_mode(void) {
  return 0;
}

static inline void ingot_set_float_mode(ingot_float_mode mode) {
  (void)mode;
}
#endif

/* Switches to the models' mode and returns the caller's, for ingot_leave. */
static inline ingot_float_mode ingot_enter(void) {
  ingot_float_mode callers = ingot_get_float_mode();
  ingot_set_float_mode(INGOT_MODEL_FLOAT_MODE);
  return callers;
}

static inline void ingot_leave(ingot_float_mode callers) {
  ingot_set_float_mode(callers);
}

#endif

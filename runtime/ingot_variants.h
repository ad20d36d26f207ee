/* Which variants of a model a target needs, and which of them runs. INGOT_VARIANTS lists the names that a function has
 * in those, and INGOT_BEST is the one for this CPU. A variant that the compiler's flags make needless is left out, so
 * all of a model's files must be compiled with the same flags for the CPU. */
#ifndef INGOT_VARIANTS_H
#define INGOT_VARIANTS_H

#if (defined(__x86_64__) && defined(__SSE2__) && defined(__GNUC__)) || (defined(_M_X64) && !defined(_M_ARM64EC))
#ifdef _MSC_VER
extern int __isa_available; /* NOLINT: set by Microsoft's C library */
#define INGOT_CPU_AVX2 (__isa_available >= 5)
#define INGOT_CPU_AVX512 (__isa_available >= 6)
#define INGOT_CPU_VNNI 0
#else
#define INGOT_CPU_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#define INGOT_CPU_AVX512                                                                                               \
  (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&    \
   __builtin_cpu_supports("avx512vl"))
#define INGOT_CPU_VNNI __builtin_cpu_supports("avx512vnni")
#endif

#ifdef INGOT_NEEDS_VNNI
#define INGOT_AVX512_OR(name, other) (INGOT_CPU_AVX512 && INGOT_CPU_VNNI ? name##_avx512 : (other))
#else
#define INGOT_AVX512_OR(name, other) (INGOT_CPU_AVX512 ? name##_avx512 : (other))
#endif

#define INGOT_HAS_AVX512
#if defined(__AVX512DQ__) && defined(__AVX512BW__) && defined(__AVX512VL__) &&                                         \
    (defined(__AVX512VNNI__) || !defined(INGOT_NEEDS_VNNI))
#define INGOT_VARIANTS(name) name##_avx512
#define INGOT_BEST(name) name##_avx512
#elif defined(__AVX2__) && defined(__FMA__)
#define INGOT_HAS_AVX2
#define INGOT_VARIANTS(name) name##_avx512, name##_avx2
#define INGOT_BEST(name) INGOT_AVX512_OR(name, name##_avx2)
#else
#define INGOT_HAS_AVX2
#define INGOT_HAS_SSE2
#define INGOT_VARIANTS(name) name##_avx512, name##_avx2, name##_sse2
#define INGOT_BEST(name) INGOT_AVX512_OR(name, INGOT_CPU_AVX2 ? name##_avx2 : name##_sse2)
#endif

#else
#if defined(__aarch64__) && defined(__ARM_NEON)
#define INGOT_HAS_NEON
#define INGOT_BEST(name) name##_neon
#elif defined(__wasm_simd128__)
#define INGOT_HAS_WASM
#define INGOT_BEST(name) name##_wasm
#else
#define INGOT_HAS_PORTABLE
#define INGOT_BEST(name) name##_portable
#endif
#define INGOT_VARIANTS INGOT_BEST
#endif

#endif

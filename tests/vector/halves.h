/* The 16-bit formats, scalar and vector, against their definitions. */
#include "check.h"
#include "ingot_vector.h"

typedef struct {
  const char *name;
  int fraction_bits, bias;
  uint16_t infinity;
  float (*widen)(uint16_t);
  uint16_t (*narrow)(float);
  ingot_vec (*load)(const uint16_t *);
  void (*store)(uint16_t *, ingot_vec);
  ingot_vec (*round)(ingot_vec);
} Format;

static const Format formats[] = {
    {"bf16", 7, 127, 0x7f80, ingot_bf16_to_float, ingot_float_to_bf16, ingot_load_bf16, ingot_store_bf16,
     ingot_vround_bf16},
    {"f16", 10, 15, 0x7c00, ingot_f16_to_float, ingot_float_to_f16, ingot_load_f16, ingot_store_f16, ingot_vround_f16},
};

/* The value of a pattern's magnitude, with infinity taken as the next power of two. */
static double magnitude_of(const Format *format, unsigned half) {
  int exponent = (int)(half & 0x7fff) >> format->fraction_bits, unit = 1 << format->fraction_bits;
  int significand = (int)half % unit + (exponent ? unit : 0);
  return ldexp(significand, (exponent ? exponent : 1) - format->bias - format->fraction_bits);
}

static float value_of(const Format *format, unsigned half) {
  if ((half & 0x7fff) > format->infinity) return NAN;
  float magnitude = (half & 0x7fff) == format->infinity ? INFINITY : (float)magnitude_of(format, half);
  return half & 0x8000 ? -magnitude : magnitude;
}

static int same_half(const Format *format, unsigned a, unsigned b) {
  return a == b || ((a & 0x7fff) > format->infinity && (b & 0x7fff) > format->infinity);
}

/* Checks that `bits` narrows to `half`, and that `half` widens to its value, in one lane and as a scalar. */
static void converts(const Format *format, uint32_t bits, unsigned half, int flush) {
  float x = ingot_bits_to_float(bits), value = value_of(format, half), floats[INGOT_LANES] = {0};
  uint16_t halves[INGOT_LANES] = {0}, narrowed[INGOT_LANES];
  unsigned lane = half % INGOT_LANES;
  floats[lane] = x;
  halves[lane] = (uint16_t)half;
  ingot_float_mode callers = flush ? ingot_enter() : ingot_get_float_mode();
  format->store(narrowed, ingot_load(floats));
  EXPECT(same_half(format, narrowed[lane], half) && same_half(format, format->narrow(x), half), "%08x to %s", bits,
         format->name);
  ingot_store(floats, format->round(ingot_load(floats)));
  EXPECT(same_float(floats[lane], value), "%08x rounded to %s", bits, format->name);
  ingot_store(floats, format->load(halves));
  EXPECT(same_float(floats[lane], value) && same_float(format->widen(halves[lane]), value), "%s %04x", format->name,
         half);
  ingot_leave(callers);
}

static void every_pattern_converts_and_ties_go_to_even(const Format *format, int flush) {
  for (unsigned half = 0; half <= 0xffff; half++) {
    converts(format, ingot_float_to_bits(value_of(format, half)), half, flush);
    if ((half & 0x7fff) >= format->infinity) continue;
    uint32_t tie = ingot_float_to_bits((float)((magnitude_of(format, half) + magnitude_of(format, half + 1)) / 2));
    tie |= (half & 0x8000) << 16;
    converts(format, tie - 1, half, flush);
    converts(format, tie, half + half % 2, flush);
    converts(format, tie + 1, half + 1, flush);
  }
}

static void extremes_overflow_vanish_or_stay_nan(const Format *format) {
  converts(format, 0x7f7fffff, format->infinity, 0);
  converts(format, 0xff7fffff, 0x8000u | format->infinity, 0);
  converts(format, 0x80000001, 0x8000, 0);
  converts(format, 0x7f800001, 0x7fff, 0);
  converts(format, 0x7fffffff, 0x7fff, 0);
  converts(format, 0xffffffff, 0x7fff, 0);
}

void check_halves(void) {
  for (int i = 0; i < COUNT(formats); i++) {
    every_pattern_converts_and_ties_go_to_even(&formats[i], 0);
    every_pattern_converts_and_ties_go_to_even(&formats[i], 1);
    extremes_overflow_vanish_or_stay_nan(&formats[i]);
  }
}

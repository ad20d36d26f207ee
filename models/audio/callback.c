/* An audio effect, from lstm.lua or wavenet.lua. It filters raw 32-bit floats from standard input to standard output:
 *
 *   ingot train models/audio/lstm.lua --epochs 30 --save effect.safetensors
 *   ingot build models/audio/lstm.lua --inference -o generated/effect
 *   cc -O2 models/audio/callback.c generated/effect/[a-z]*.c -I generated/effect -lm -lpthread -o effect
 *   ./effect effect.safetensors < dry.f32 > wet.f32 */
#include "effect.h"

#include <stdio.h>

static effect_params params;
static effect_workspace work; /* one for each channel of audio */

/* What an audio driver would call. It takes any number of samples, and neither allocates nor locks. */
static void process(float *samples, size_t count) {
  effect_stream(&params, &work, samples, samples, count);
}

int main(int argc, char **argv) {
  ingot_error error = {"usage: effect WEIGHTS < INPUT > OUTPUT"};
  if (argc != 2 || effect_load(&params, argv[1], &error)) return fprintf(stderr, "%s\n", error.message), 1;
  float block[64];
  for (size_t count; (count = fread(block, sizeof *block, 64, stdin)) > 0;) {
    process(block, count);
    if (fwrite(block, sizeof *block, count, stdout) != count) return 1;
  }
  return ferror(stdin) || fflush(stdout);
}

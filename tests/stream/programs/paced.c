/* Feeds paced.lua in pieces that are no whole hops, in place, and from a saved place. */
#include "paced.h"

#include "expect.h"

#include <string.h>

enum { STEPS = 84, WIDTH = PACED_PLAY_STREAM_OUTPUT_SIZE, LATENCY = PACED_PLAY_STREAM_LATENCY };

static paced_params params;
static paced_workspace work;
static float sound[91], whole[PACED_PLAY_OUTPUT_SIZE], pieces[STEPS * WIDTH], gain = 2;

static void play(size_t start, size_t steps) {
  float *both = pieces + start * WIDTH;
  memcpy(both, sound + start, steps * sizeof *both);
  EXPECT(paced_play_stream(&params, &work, &(paced_play_input){.gain = &gain, .sound = both}, both, steps) == INGOT_OK);
}

int main(void) {
  EXPECT(sizeof work == PACED_WORKSPACE_BYTES && PACED_PLAY_STREAM_HOP == 1 && LATENCY == 4);
  for (int i = 0; i < 91; i++)
    sound[i] = sinf((float)(i * i));
  paced_init(&params, 1);
  EXPECT(paced_play(&params, &work, &(paced_play_input){.gain = &gain, .sound = sound}, whole, 1) == INGOT_OK);
  play(0, 1);
  play(1, 40);
  static paced_play_state saved;
  saved = work.play_state;
  EXPECT(paced_play_warm_up(&params, &work) == INGOT_OK);
  work.play_state = saved;
  play(41, 2);
  play(43, STEPS - 43);
  EXPECT(paced_play_position(&work) == STEPS && pieces[LATENCY * WIDTH - 1] == 0);
  EXPECT(are_close(pieces + LATENCY * WIDTH, whole, (STEPS - LATENCY) * WIDTH));

  EXPECT(PACED_HALVE_STREAM_HOP == 2 && PACED_HALVE_STREAM_OUTPUT_HOP == 1 && PACED_HALVE_STREAM_LATENCY == 0);
  EXPECT(paced_halve_stream(&params, &work, sound, pieces, 3) == INGOT_ERROR_ARGUMENT);
  EXPECT(paced_halve_stream(&params, &work, sound, pieces, 90) == INGOT_OK && pieces[44] == sound[88] + sound[89]);
}

/* Feeds cached.lua in pieces, in place, and past its capacity. */
#include "cached.h"

#include "expect.h"

#include <string.h>

enum { STEPS = CACHED_STREAM_CAPACITY, WIDTH = CACHED_STREAM_OUTPUT_SIZE };

static cached_params params;
static cached_workspace work;
static cached_state saved;

int main(void) {
  EXPECT(sizeof work == CACHED_WORKSPACE_BYTES && STEPS == 70 && WIDTH == 4 && CACHED_STREAM_INPUT_SIZE == 1);
  int32_t tokens[STEPS];
  float whole[STEPS * WIDTH], pieces[STEPS * WIDTH];
  for (int i = 0; i < STEPS; i++)
    tokens[i] = i * i / 3 % 5;
  cached_init(&params, 1);
  EXPECT(cached_stream(&params, &work, tokens, pieces, 43) == INGOT_OK);
  EXPECT(cached_predict(&params, &work, tokens, whole, 1) == INGOT_OK); /* leaves the stream alone */
  EXPECT(cached_stream(&params, &work, tokens, pieces, 0) == INGOT_OK);

  saved = work.state;
  EXPECT(cached_stream(&params, &work, tokens, pieces, STEPS - 42) == INGOT_ERROR_INDEX);
  EXPECT(cached_stream(&params, &work, &(int32_t){5}, pieces + 43 * WIDTH, 1) == INGOT_ERROR_INDEX);
  EXPECT(memcmp(&saved, &work.state, sizeof saved) == 0 && cached_position(&work) == 43);
  EXPECT(cached_stream(&params, &work, tokens + 43, pieces + 43 * WIDTH, STEPS - 43) == INGOT_OK);
  EXPECT(are_close(pieces, whole, STEPS * WIDTH));

  cached_reset(&work);
  void *both = malloc(sizeof whole);
  memcpy(both, tokens, sizeof tokens);
  EXPECT(cached_stream(&params, &work, both, both, STEPS) == INGOT_OK);
  EXPECT(are_close(both, whole, STEPS * WIDTH));
  free(both);
}

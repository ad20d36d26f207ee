/* Random nets give the same output in pieces as whole. RANDOM_COUNT=1000 is the long run. */
#include "stream/whole.h"

#include <stdlib.h>

enum { NATIVE_EVERY = 20 }; /* since the C compiler takes long */

static void random_nets_stream(void **state) {
  (void)state;
  const char *count = getenv("RANDOM_COUNT");
  for (long seed = 1; seed <= (count ? strtol(count, NULL, 10) : 80); seed++) {
    Case test;
    char define[32];
    snprintf(define, sizeof define, "seed=%ld", seed);
    Engine engine = seed % NATIVE_EVERY ? engines[seed % (COUNT_OF(engines) - 1)] : ENGINE_NATIVE;
    open_case(&test, SOURCE_DIR "/tests/stream/random.lua", define, "stream", engine);
    assert_any_pieces_give_the_whole(&test);
    close_case(&test);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(random_nets_stream)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}

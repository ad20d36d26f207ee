/* Notes a signal. One that is repeated takes effect at once, but not within the first seconds, because launchers such
 * as `timeout` send theirs twice. */
#include "train/interrupt.h"

#include "base/clock.h"

#include <signal.h>
#include <stdio.h>

enum { SECONDS_OF_GRACE = 2 };

static volatile sig_atomic_t arrived, arrival_time;

static void end_by(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static void note(int number) {
  sig_atomic_t now = (sig_atomic_t)ingot_seconds();
  if (!arrived) {
    arrival_time = now;
    arrived = number;
  } else if (now - arrival_time > SECONDS_OF_GRACE) {
    end_by(number);
  }
}

void ingot_defer_interrupts(void) {
  const struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART};
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
}

bool ingot_is_interrupted(void) {
  return arrived != 0;
}

void ingot_obey_interrupt(void) {
  fflush(NULL);
  end_by(arrived ? arrived : SIGTERM);
}

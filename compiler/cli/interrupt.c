/* Notes a signal. One that is repeated takes effect at once, but not within the first seconds, because launchers such
 * as `timeout` send theirs twice. */
#include "cli/interrupt.h"

#include <signal.h>
#include <stdio.h>
#include <time.h>

enum { SECONDS_OF_GRACE = 2 };

static volatile sig_atomic_t arrived, arrival_time;

static void end_by(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static void note(int number) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  if (!arrived) {
    arrival_time = (sig_atomic_t)now.tv_sec;
    arrived = number;
  } else if (now.tv_sec - arrival_time > SECONDS_OF_GRACE) {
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

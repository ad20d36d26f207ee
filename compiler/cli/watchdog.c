/* Lua checks the time only between instructions, so a string pattern that backtracks, or any other long call into C,
 * needs stopping from outside. The clock is the wall's, less any time for which the process was suspended. */
#include "cli/watchdog.h"

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

/* In milliseconds. A longer gap between two ticks is a suspension. The grace lets the script's own check, which knows
 * the line, come first. */
enum { TICK = 20, LONGEST_GAP = 1000, GRACE = 500 };

static atomic_llong elapsed, last_tick, hard_deadline;
static bool is_ticking;
static const char *farewell;

static long long milliseconds_now(void) {
  return (long long)(1000 * ingot_seconds());
}

static void tick(int number) {
  (void)number;
  long long now = milliseconds_now(), gap = now - atomic_exchange(&last_tick, now);
  elapsed += gap < LONGEST_GAP ? gap : LONGEST_GAP;
  if (elapsed < hard_deadline) return;
  /* The script may have filled a pipe that nobody reads. */
  struct pollfd errors = {.fd = STDERR_FILENO, .events = POLLOUT};
  if (poll(&errors, 1, GRACE) == 1) (void)!write(STDERR_FILENO, farewell, strlen(farewell));
  _exit(EXIT_FAILURE);
}

static void set_ticking(bool on) {
  const struct timeval period = {.tv_usec = on ? 1000 * TICK : 0};
  last_tick = milliseconds_now();
  setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
  is_ticking = on;
}

static double seconds(void) {
  return 1e-3 * (double)elapsed;
}

static void arm(double deadline) {
  hard_deadline = deadline < 1e12 ? (long long)(1e3 * deadline) + GRACE : INT64_MAX;
  if (!is_ticking) set_ticking(true);
}

static void disarm(void) {
  hard_deadline = INT64_MAX;
  set_ticking(false);
}

const Watchdog *ingot_watchdog(Context *context, const char *path, double timeout) {
  static const Watchdog watchdog = {seconds, arm, disarm};
  Text line = {.context = context};
  ingot_append_printable(&line, ingot_file_name(path));
  ingot_append(&line, ": %s\n", ingot_script_timeout_text(context, timeout, true));
  farewell = ingot_string(&line);
  disarm();
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  pthread_sigmask(SIG_UNBLOCK, &alarm, NULL); /* a parent's mask is inherited */
  return &watchdog;
}

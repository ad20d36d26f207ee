/* What the tests of failures share. */
#include "subject.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void set_below(const char *variable, const char *top, const char *name) {
  char path[64];
  snprintf(path, sizeof path, "%s/%s", top, name);
  assert_int_equal(setenv(variable, path, 1) || mkdir(path, 0755), 0);
}

int enter_private_folder(void **state) {
  char top[] = "/tmp/ingot-failures-XXXXXX";
  if (enter_folder(state) || !mkdtemp(top) || chmod(top, 0755) || setenv("TOP", top, 1)) return -1;
  umask(022);
  set_below("HOME", top, "home");
  set_below("XDG_CACHE_HOME", top, "cache");
  set_below("TMPDIR", top, "temporary");
  set_below("PWD", top, "work");
  if (chdir(top) || chdir("work")) return -1;
  write_text("line.lua", "local nn = require 'ingot.nn'\n"
                         "local args = nn.args { gain = 1.0 }\n"
                         "return nn.model { batch = 2, input = nn.float({ 1 }, { columns = { 'x' } }),\n"
                         "  loss = nn.mse(), optimizer = nn.sgd { lr = 0.01 },\n"
                         "  net = nn.module { scale = nn.parameter({ 1 }, 2), shift = nn.parameter({ 1 }, 1),\n"
                         "    forward = function(self, x) return (self.scale * x + self.shift) * args.gain end } }\n");
  WRITE_FLOATS("x.npy", "(3, 1)", 1, 2, 3);
  WRITE_FLOATS("y.npy", "(3, 1)", 0, 1, 2);
  return 0;
}

int leave_private_folder(void **state) {
  return system("chmod -R u+rwX \"$TOP\" && rm -rf \"$TOP\"") || leave_folder(state);
}

bool predicts_the_line(ingot_model *model, float gain) {
  float x[] = {1, 2, 3}, y[3] = {0};
  return !ingot_model_predict(model, (const void *[]){x}, (void *[]){y}, 3, NULL) && y[0] == 3 * gain &&
         y[1] == 5 * gain && y[2] == 7 * gain;
}

const char *unprivileged(void) {
  if (geteuid()) return "";
  need_programs("setpriv");
  succeed("mkdir \"$TOP/bin\" && cp \"$BUILD/ingot\" \"$TOP/bin\" && chown -R 65534:65534 \"$TOP\"");
  return "setpriv --reuid 65534 --regid 65534 --clear-groups env PATH=\"$TOP/bin:/usr/bin:/bin\" ";
}

void need_mounts(void) {
  need_programs("unshare mount");
  if (!shell("unshare -rm mount -t tmpfs none \"$TMPDIR\"").status) return;
  print_message("this user cannot mount a tmpfs\n");
  skip();
}

static long count_entries(const char *path) {
  DIR *folder = opendir(path);
  assert_non_null(folder);
  long count = 0;
  for (const struct dirent *item; (item = readdir(folder));)
    count += item->d_name[0] != '.';
  closedir(folder);
  return count;
}

Holdings holdings(void) {
  Holdings held = {count_entries("/proc/self/fd"), count_entries("/proc/self/task"), 0, 0};
  FILE *maps = fopen("/proc/self/maps", "r");
  assert_non_null(maps);
  for (char line[4400], *rest; fgets(line, sizeof line, maps); held.mappings++) {
    unsigned long begin = strtoul(line, &rest, 16), end = strtoul(rest + 1, NULL, 16);
    if (!strstr(line, "[heap]") && !strstr(line, "[stack]")) held.mapped_bytes += (long)(end - begin);
  }
  fclose(maps);
  return held;
}

long setting(const char *name, long usual) {
  const char *text = getenv(name);
  return text ? strtol(text, NULL, 10) : usual;
}

long spread(long index, long points, long total) {
  return points > 1 ? 1 + index * (total - 1) / (points - 1) : 1;
}

/* The table of `ingot bench --profile`. A fused kernel counts for the layer that does most of its work, so an
 * activation or an optimizer's update is often part of the layer before it. INGOT_DUMP=kernels gives a row for each
 * kernel. */
#include "cli/profile.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *name;
  bool gradient;
  double seconds, flops;
} Share;

typedef LIST(Share) ShareList;

static Share *share_for(Job *job, ShareList *shares, const Origin *origin, bool merge) {
  bool named = *origin->layer && strcmp(origin->layer, origin->path) != 0;
  const char *name = ingot_format(job->context, "%s%s%s", *origin->path ? origin->path : "model", named ? " " : "",
                                  named ? origin->layer : "");
  for (int i = 0; merge && i < shares->count; i++)
    if (shares->items[i].gradient == origin->gradient && !strcmp(shares->items[i].name, name)) return &shares->items[i];
  PUSH(job->context, *shares, (Share){name, origin->gradient, 0, 0});
  return &shares->items[shares->count - 1];
}

void ingot_print_profile(Job *job, double microseconds) {
  const char *dump = getenv("INGOT_DUMP");
  int count = 0, width = (int)strlen("layer");
  const KernelTime *kernels = ingot_executable_profile(job->model->executable, &count);
  ShareList shares = {0};
  double total = 0;
  for (int i = 0; i < count; i++) {
    if (!kernels[i].origin_count) continue;
    Share *share = share_for(job, &shares, kernels[i].origins[0], !dump || strcmp(dump, "kernels") != 0);
    share->seconds += kernels[i].seconds;
    share->flops += kernels[i].flops;
    total += kernels[i].seconds;
    width = (int)ingot_max(width, (int64_t)strlen(share->name));
  }
  FILE *out = job->options.json ? stderr : stdout;
  fprintf(out, "%-*s  %-8s  %12s  %8s  %6s\n", width, "layer", "pass", "us", "GFLOP/s", "share");
  for (int i = 0; i < shares.count; i++) {
    const Share *share = &shares.items[i];
    double part = total > 0 ? share->seconds / total : 0, time = part * microseconds;
    const char *rate =
        share->flops > 0 && time > 0 ? ingot_format(job->context, "%.1f", share->flops / time / 1e3) : "-";
    fprintf(out, "%-*s  %-8s  %12.2f  %8s  %5.1f%%\n", width, share->name, share->gradient ? "backward" : "forward",
            time, rate, 100 * part);
  }
}

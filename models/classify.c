/* Names the garment in a 28 x 28 image, given as 784 bytes on standard input. scripts/demo builds and runs this. */
#include "mlp.h"

#include <stdio.h>

static mlp_params params;
static mlp_workspace work;
static const char *const names[] = {"T-shirt", "trousers", "pullover", "dress", "coat",
                                    "sandal",  "shirt",    "sneaker",  "bag",   "ankle boot"};

int main(int argc, char **argv) {
  float image[784], scores[10];
  ingot_error error = {"usage: classify WEIGHTS < IMAGE"};
  if (argc != 2 || mlp_load(&params, argv[1], &error)) return fprintf(stderr, "%s\n", error.message), 1;
  for (int i = 0; i < 784; i++)
    image[i] = (float)getchar();
  if (feof(stdin) || mlp_predict(&params, &work, image, scores, 1)) return fputs("not an image\n", stderr), 1;
  int best = 0;
  for (int i = 1; i < 10; i++)
    if (scores[i] > scores[best]) best = i;
  puts(names[best]);
}

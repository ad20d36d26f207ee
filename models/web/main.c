/* A model that trains in the browser, for index.html. In this folder:
 *
 *   ingot build boundary.lua --single-file -o out
 *   clang --target=wasm32-wasi -msimd128 -O2 -mexec-model=reactor -I out main.c out/boundary.c -o boundary.wasm
 *   python3 -m http.server */
#include "boundary.h"

#include <math.h>

#ifdef __wasm__
#define EXPORT(name) __attribute__((export_name(name)))
#else
#define EXPORT(name)
#endif

enum { CLASSES = BOUNDARY_OUTPUT_SIZE, SIDE = 160 };

static const float COLOURS[CLASSES][3] = {{250, 190, 150}, {160, 205, 245}, {175, 225, 170}};

static boundary_params params;
static boundary_trainer trainer;
static boundary_workspace work;
static float points[BOUNDARY_BATCH][2];
static int32_t labels[BOUNDARY_BATCH];
static uint8_t pixels[SIDE][SIDE][4];

/* Returns the points, which lie on three spirals and take the classes in turn. */
EXPORT("start") const float *start(uint32_t seed) {
  boundary_init(&params, seed);
  boundary_trainer_init(&trainer, seed);
  for (int i = 0; i < BOUNDARY_BATCH; i++) {
    labels[i] = i % CLASSES;
    float radius = 0.1f + 0.85f * (float)i / BOUNDARY_BATCH, angle = 6 * radius + 2.0944f * (float)labels[i];
    points[i][0] = radius * cosf(angle);
    points[i][1] = radius * sinf(angle);
  }
  return points[0];
}

EXPORT("count") int count(void) {
  return BOUNDARY_BATCH;
}

EXPORT("step") float step(void) {
  float loss = NAN;
  boundary_train_step(&params, &trainer, points[0], labels, &loss);
  return loss;
}

static void paint(uint8_t pixel[4], const float scores[CLASSES]) {
  float top = fmaxf(scores[0], fmaxf(scores[1], scores[2])), total = 0, mixed[3] = {0};
  for (int kind = 0; kind < CLASSES; kind++) {
    float share = expf(scores[kind] - top);
    total += share;
    for (int i = 0; i < 3; i++)
      mixed[i] += share * COLOURS[kind][i];
  }
  for (int i = 0; i < 3; i++)
    pixel[i] = (uint8_t)(mixed[i] / total);
  pixel[3] = 255;
}

/* Returns the square from -1 to 1 as RGBA, coloured by the classes' probabilities. */
EXPORT("draw") const uint8_t *draw(void) {
  for (int y = 0; y < SIDE; y++) {
    float places[SIDE][2], scores[SIDE][CLASSES];
    for (int x = 0; x < SIDE; x++) {
      places[x][0] = (float)(2 * x + 1) / SIDE - 1;
      places[x][1] = (float)(2 * y + 1) / SIDE - 1;
    }
    boundary_predict(&params, &work, places[0], scores[0], SIDE);
    for (int x = 0; x < SIDE; x++)
      paint(pixels[y][x], scores[x]);
  }
  return pixels[0][0];
}

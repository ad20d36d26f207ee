/* Trains the GAN workload, and samples from it. */
#include "gan.h"

#include "exchange.h"

static gan_params params;
static gan_workspace work;
static gan_trainer trainer;

int main(void) {
  REQUIRE(gan_load(&params, "first.safetensors", NULL) == INGOT_OK);
  gan_trainer_init(&trainer, SEED);
  for (int step = 0; step < STEPS; step++) {
    float noise[GAN_BATCH * GAN_LEARN_INPUT_NOISE_SIZE], real[GAN_BATCH * GAN_LEARN_INPUT_REAL_SIZE];
    TAKE(noise);
    TAKE(real);
    gan_learn_metrics metrics;
    REQUIRE(gan_learn(&params, &trainer, &(gan_learn_input){.noise = noise, .real = real}, &metrics) == INGOT_OK);
    GIVE(metrics.critic);
    GIVE(metrics.generator);
  }
  REQUIRE(gan_save(&params, "final.safetensors", NULL) == INGOT_OK);

  float noise[ROWS * GAN_SAMPLE_INPUT_SIZE], samples[ROWS * GAN_SAMPLE_OUTPUT_SIZE];
  TAKE(noise);
  REQUIRE(gan_sample(&params, &work, noise, samples, ROWS) == INGOT_OK);
  GIVE(samples);
}

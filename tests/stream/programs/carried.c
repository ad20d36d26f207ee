/* The weights of carried.lua stay put, so each segment in training must see what the stream gives. */
#include "carried.h"

#include "expect.h"

enum { LENGTH = CARRIED_INPUT_SIZE, STEPS = 3 * LENGTH, PARAMETERS = sizeof(carried_gradients) / sizeof(float) };

static carried_params params;
static carried_workspace work;
static carried_trainer trainer;
static carried_gradients whole, in_parts;

int main(void) {
  float input[STEPS], streamed[STEPS], output[LENGTH], loss;
  for (int i = 0; i < STEPS; i++)
    input[i] = 3 * sinf((float)i + 1);
  carried_init(&params, 1);
  carried_trainer_init(&trainer, 1);
  EXPECT(carried_stream(&params, &work, input, streamed, STEPS) == INGOT_OK);

  for (int start = 0; start < STEPS; start += LENGTH)
    EXPECT(!carried_train_step(&params, &trainer, input + start, streamed + start, &loss) && loss < 1e-10f);
  EXPECT(!carried_train_step(&params, &trainer, input, streamed, &loss) && loss > 1e-5f);

  /* Against a target of zero, the gradient of the sum of squared errors is twice the output. */
  carried_reset_carry(&trainer);
  for (int start = 0; start < STEPS; start += LENGTH)
    EXPECT(!carried_accumulate(&params, &trainer, &whole, input + start, (float[LENGTH]){0}, NULL));
  carried_reset_carry(&trainer);
  for (int start = 0; start < STEPS; start += LENGTH) {
    EXPECT(!carried_forward(&params, &trainer, input + start, output));
    EXPECT(are_close(output, streamed + start, LENGTH));
    for (int i = 0; i < LENGTH; i++)
      output[i] *= 2;
    carried_backward(&params, &trainer, &in_parts, output, NULL);
  }
  in_parts.denominator = whole.denominator;
  in_parts.share = whole.share;
  in_parts.passes = 0;
  EXPECT(are_close((float *)&in_parts, (float *)&whole, PARAMETERS));
}

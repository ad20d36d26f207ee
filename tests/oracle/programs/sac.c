/* Trains the SAC workload, and asks it for actions. */
#include "sac.h"

#include "exchange.h"

static sac_params params;
static sac_workspace work;
static sac_trainer trainer;

int main(void) {
  REQUIRE(sac_load(&params, "first.safetensors", NULL) == INGOT_OK);
  sac_trainer_init(&trainer, SEED);
  sac_seed(&work, SEED);
  for (int step = 0; step < STEPS; step++) {
    float action[SAC_BATCH * SAC_UPDATE_INPUT_ACTION_SIZE], next[SAC_BATCH * SAC_UPDATE_INPUT_NEXT_SIZE];
    float reward[SAC_BATCH], state[SAC_BATCH * SAC_UPDATE_INPUT_STATE_SIZE];
    TAKE(action);
    TAKE(next);
    TAKE(reward);
    TAKE(state);
    sac_update_input input = {.action = action, .next = next, .reward = reward, .state = state};
    sac_update_metrics metrics;
    REQUIRE(sac_update(&params, &trainer, &input, &metrics) == INGOT_OK);
    GIVE(metrics.actor);
    GIVE(metrics.critic);
  }
  REQUIRE(sac_save(&params, "final.safetensors", NULL) == INGOT_OK);

  float states[ROWS * SAC_ACT_INPUT_SIZE], actions[ROWS * SAC_ACT_OUTPUT_SIZE];
  TAKE(states);
  REQUIRE(sac_act(&params, &work, states, actions, ROWS) == INGOT_OK);
  GIVE(actions);
  TAKE(states);
  REQUIRE(sac_explore(&params, &work, states, actions, ROWS) == INGOT_OK);
  GIVE(actions);
}

/* A paddle learns to catch a falling ball. Each frame acts on one row and trains on 64, with the same weights.
 *
 *   ingot build models/game.lua -o out
 *   cc -O2 -I out models/game.c $(find out -name '*.c') -lm -lpthread -o game && ./game */
#include "game.h"

#include <stdio.h>
#include <string.h>

enum { WIDTH = 9, HEIGHT = 8, MOVES = GAME_OUTPUT_SIZE, MEMORY = 4096, ROUNDS = 5, BALLS = 200 };

typedef struct {
  float before[GAME_INPUT_SIZE], after[GAME_INPUT_SIZE];
  int32_t move;
  float reward; /* 1 for a catch, -1 for a miss, 0 while the ball falls */
} Frame;

static game_params params;
static game_workspace work;
static game_trainer trainer;
static Frame memory[MEMORY];
static int frames;

static int roll(int sides) {
  static uint32_t state = 1;
  state = state * 1664525 + 1013904223;
  return (int)(state >> 16) % sides;
}

static int best_move(const float *values) {
  int best = 0;
  for (int move = 1; move < MOVES; move++)
    if (values[move] > values[best]) best = move;
  return best;
}

/* Moves the values of remembered frames towards their reward, or the best value of the frame after. */
static void learn(void) {
  float before[GAME_BATCH][GAME_INPUT_SIZE], after[GAME_BATCH][GAME_INPUT_SIZE], next[GAME_BATCH][MOVES];
  float values[GAME_BATCH];
  int32_t moves[GAME_BATCH];
  for (int row = 0; row < GAME_BATCH; row++) {
    const Frame *frame = &memory[roll(frames < MEMORY ? frames : MEMORY)];
    memcpy(before[row], frame->before, sizeof frame->before);
    memcpy(after[row], frame->after, sizeof frame->after);
    moves[row] = frame->move;
    values[row] = frame->reward;
  }
  game_predict(&params, &work, (float *)after, (float *)next, GAME_BATCH);
  for (int row = 0; row < GAME_BATCH; row++)
    if (values[row] == 0) values[row] = 0.9f * next[row][best_move(next[row])];
  game_train_step(&params, &trainer, (float *)before, &(game_target){.move = moves, .value = values}, NULL);
}

static void observe(float *observation, int gap, int height) {
  observation[0] = (float)gap / 2;
  observation[1] = (float)height / 4;
}

/* Returns whether the ball was caught. `exploring` is the percentage of moves that are random. */
static int play_ball(int exploring) {
  int gap = roll(WIDTH) - WIDTH / 2;
  for (int height = HEIGHT; height > 0; height--) {
    Frame *frame = &memory[frames++ % MEMORY];
    float values[MOVES];
    observe(frame->before, gap, height);
    game_predict(&params, &work, frame->before, values, 1);
    frame->move = roll(100) < exploring ? roll(MOVES) : best_move(values);
    gap -= frame->move - 1;
    observe(frame->after, gap, height - 1);
    frame->reward = height > 1 ? 0.0f : gap == 0 ? 1.0f : -1.0f;
    learn();
  }
  return gap == 0;
}

int main(void) {
  game_init(&params, 0);
  game_trainer_init(&trainer, 0);
  for (int round = 1; round <= ROUNDS; round++) {
    int caught = 0, exploring = 80 * (ROUNDS - round) / ROUNDS;
    for (int ball = 0; ball < BALLS; ball++)
      caught += play_ball(exploring);
    printf("round %d, %d%% random moves: caught %d of %d\n", round, exploring, caught, BALLS);
  }
}

-- An actor and a critic with PPO's clipped loss, for continuous actions. A program that collects rollouts calls the
-- generated train step; `ingot train models/ppo.lua` learns from one rollout of a task that rewards small actions.
local nn = require "ingot.nn"
local F = require "ingot.functional"
local args =
  nn.args { observations = 8, actions = 2, hidden = 64, clip = 0.2, value_weight = 0.5, entropy_weight = 0.01 }

local LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)

local function tower(outputs)
  return nn.sequential { nn.linear(args.hidden), nn.tanh(), nn.linear(args.hidden), nn.tanh(), nn.linear(outputs) }
end

local function loss(output, target)
  local z = (target.action - output.mean) / output.log_std:exp()
  local log_ratio = (-0.5 * z * z - output.log_std - LOG_ROOT_TAU):sum(-1) - target.log_prob
  local ratio = log_ratio:exp()
  local policy = -F.minimum(ratio * target.advantage, ratio:clamp(1 - args.clip, 1 + args.clip) * target.advantage)
    :mean()
  local value = F.mse_loss(output.value, target.reward_to_go)
  local entropy = (output.log_std + 0.5 + LOG_ROOT_TAU):sum(-1):mean()
  local metrics = { policy = policy, value = value, entropy = entropy, kl = (ratio - 1 - log_ratio):mean() }
  return policy + args.value_weight * value - args.entropy_weight * entropy, metrics
end

local function normal()
  return math.sqrt(-2 * math.log(1 - math.random())) * math.cos(2 * math.pi * math.random())
end

-- Episodes of one step, with actions drawn from a standard normal policy.
local function rollout()
  local observations, targets = {}, { action = {}, log_prob = {}, advantage = {}, reward_to_go = {} }
  for row = 1, 2048 do
    local observation, action, squares = {}, {}, 0
    for index = 1, args.observations do
      observation[index] = normal()
    end
    for index = 1, args.actions do
      action[index] = normal()
      squares = squares + action[index] ^ 2
    end
    observations[row], targets.action[row] = observation, action
    targets.log_prob[row] = -0.5 * squares - args.actions * LOG_ROOT_TAU
    targets.reward_to_go[row], targets.advantage[row] = -squares, args.actions - squares
  end
  return observations, targets
end

return nn.model {
  batch = 64,
  input = nn.float { args.observations },
  target = {
    action = nn.float { args.actions },
    log_prob = nn.float {},
    advantage = nn.float {},
    reward_to_go = nn.float {},
  },
  net = nn.module {
    actor = tower(args.actions),
    critic = tower(1),
    log_std = nn.parameter({ args.actions }, 0),
    forward = function(self, observation)
      local mean = self.actor(observation)
      return { mean = mean, log_std = self.log_std:expand(mean:shape()), value = self.critic(observation):squeeze(1) }
    end,
  },
  loss = loss,
  optimizer = nn.adam { lr = 3e-4, eps = 1e-5 },
  clip_grad_norm = 0.5,
  data = rollout,
}

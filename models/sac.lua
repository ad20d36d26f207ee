-- Soft actor-critic, with actions from -1 to 1. pendulum.c acts with it and trains it.
local nn = require "ingot.nn"
local F = require "ingot.functional"
local args = nn.args { observations = 3, actions = 1, hidden = 64, discount = 0.99, lr = 3e-3 }

local LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)

---@param outputs integer
---@return Module
local function mlp(outputs)
  return nn.sequential { nn.linear(args.hidden), nn.relu(), nn.linear(args.hidden), nn.relu(), nn.linear(outputs) }
end

local actor = mlp(2 * args.actions) -- a mean and a log deviation for each action
local critics = nn.fork { mlp(1), mlp(1) }
local targets = nn.ema(critics, 0.99)
local log_alpha = nn.parameter({}, math.log(0.5)) -- what entropy is worth, against reward
local observation = nn.float { args.observations }

---@param state Tensor
---@return Tensor action a normal draw, squashed
---@return Tensor log_density
local function sample(state)
  local mean, log_std = actor(state):chunk(2, 1)
  log_std = log_std:clamp(-20, 2)
  local noise = F.randn_like(mean)
  local action = (mean + log_std:exp() * noise):tanh()
  local log_density = -0.5 * noise:square() - log_std - LOG_ROOT_TAU - (1 - action:square() + 1e-6):log()
  return action, log_density:sum(1, { keepdim = true })
end

---@param state Tensor
---@return Tensor action the squashed mean
local function act(state)
  return actor(state):narrow(1, 0, args.actions):tanh()
end

---@param pair Module the critics or their targets
---@param state Tensor
---@param action Tensor
---@return Tensor first
---@return Tensor second
local function values(pair, state, action)
  local both = pair(F.cat({ state, action }, 1))
  return both[1], both[2]
end

---No episode ends but by running out of time, so every next state has a value.
---@param batch table<string, Tensor>
---@param optimizers table<string, Optimizer>
---@return table<string, Tensor> metrics
local function update(batch, optimizers)
  local alpha = log_alpha:exp()
  local next_action, next_log_density = sample(batch.next)
  local next_value = F.minimum(values(targets, batch.next, next_action)) - alpha * next_log_density
  local goal = batch.reward + args.discount * next_value
  local first, second = values(critics, batch.state, batch.action)
  local critic_loss = F.mse_loss(first, goal) + F.mse_loss(second, goal)
  optimizers.critics:minimize(critic_loss)

  local action, log_density = sample(batch.state)
  local actor_loss = (alpha * log_density - F.minimum(values(critics, batch.state, action))):mean()
  optimizers.actor:minimize(actor_loss)
  optimizers.alpha:minimize(-alpha * (log_density - args.actions):mean())
  targets:update()
  return { critic = critic_loss, actor = actor_loss, alpha = alpha }
end

return nn.model {
  batch = 100,
  net = nn.module { actor = actor, critics = critics, targets = targets, log_alpha = log_alpha },
  optimizers = {
    actor = nn.adam { params = actor, lr = args.lr },
    critics = nn.adam { params = critics, lr = args.lr },
    alpha = nn.adam { params = log_alpha, lr = args.lr },
  },
  functions = {
    explore = { input = observation, run = sample },
    act = { input = observation, run = act },
  },
  steps = {
    update = {
      input = { state = observation, action = nn.float { args.actions }, reward = nn.float { 1 }, next = observation },
      run = update,
    },
  },
}

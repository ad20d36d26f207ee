-- A GAN that learns to draw points on a ring. It makes its own data, so it needs no file:
--
--   ingot train models/gan.lua --save gan.safetensors
--   ingot run models/gan.lua --weights gan.safetensors --output points.csv
local nn = require "ingot.nn"
local F = require "ingot.functional"
local args = nn.args { latent = 4, hidden = 64, points = 200000, samples = 2000 }

---@param outputs integer
---@return Module
local function mlp(outputs)
  local hidden = args.hidden
  return nn.sequential { nn.linear(hidden), nn.leaky_relu(), nn.linear(hidden), nn.leaky_relu(), nn.linear(outputs) }
end

local generator, critic = mlp(2), mlp(1)
local average = nn.ema(generator, 0.99) -- steadier than the generator, which chases the critic

---@param real Tensor
---@param optimizers table<string, Optimizer>
---@return table<string, Tensor> metrics
local function learn(real, optimizers)
  local fake = generator(F.randn(real:size(0), args.latent))
  local critic_loss = (F.softplus(critic(fake)) - F.logsigmoid(critic(real))):mean()
  optimizers.critic:minimize(critic_loss)
  local generator_loss = -F.logsigmoid(critic(fake)):mean() -- against the updated critic
  optimizers.generator:minimize(generator_loss)
  average:update()
  return { critic = critic_loss, generator = generator_loss, radius = fake:square():sum(1):sqrt():mean() }
end

---@return number
local function normal()
  return math.sqrt(-2 * math.log(1 - math.random())) * math.cos(2 * math.pi * math.random())
end

---@return number[] point at any angle, and at a radius of 2 with a deviation of 0.1
local function ring_point()
  local angle, radius = 2 * math.pi * math.random(), 2 + 0.1 * normal()
  return { radius * math.cos(angle), radius * math.sin(angle) }
end

---@return number[]
local function noise()
  local values = {}
  for index = 1, args.latent do
    values[index] = normal()
  end
  return values
end

---@param entry string
---@return number[][] rows points to learn from, or noise to sample with
local function data(entry)
  local rows, is_learning = {}, entry == "learn"
  for index = 1, is_learning and args.points or args.samples do
    rows[index] = is_learning and ring_point() or noise()
  end
  return rows
end

return nn.model {
  batch = 64,
  net = nn.module { generator = generator, critic = critic, average = average },
  optimizers = {
    critic = nn.adam { params = critic, lr = 4e-3, betas = { 0.5, 0.99 } },
    generator = nn.adam { params = generator, lr = 1e-3, betas = { 0.5, 0.99 } },
  },
  functions = { sample = { input = nn.float { args.latent }, run = average } },
  steps = { learn = { input = nn.float { 2 }, run = learn } },
  data = data,
}

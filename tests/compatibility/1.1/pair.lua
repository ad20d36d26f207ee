-- Several functions, steps and optimizers.
local F = require "ingot.functional"
local nn = require "ingot.nn"
local args = nn.args { slope = 0.01 }

local wards = nn.embedding(3, 2)
local head = nn.sequential { nn.linear(4), nn.leaky_relu { negative_slope = args.slope }, nn.linear(1) }
local average = nn.ema(head, 0.5)

local size = nn.float({ 2 }, { columns = { "area", "rooms" }, standardize = true })
local ward = nn.int({}, { columns = { "ward" }, classes = 3 })
local price = nn.float({ 1 }, { columns = { "price" }, standardize = true })

local function features(x)
  return F.cat({ x.size, wards(x.ward) }, 1)
end

local function learn(x, optimizers)
  local loss = F.mse_loss(head(features(x)), x.price)
  optimizers.wards:minimize(loss)
  optimizers.head:minimize(loss)
  average:update()
  return { loss = loss, after = F.l1_loss(head(features(x)), x.price) }
end

local function estimate(x)
  return F.print("estimate", average(features(x)))
end

return nn.model {
  batch = 2,
  net = nn.module { wards = wards, head = head, average = average },
  optimizers = {
    wards = nn.sparse_adam { params = wards, lr = 0.05 },
    head = nn.adamw {
      params = "^head",
      lr = 0.02,
      groups = { { params = "bias$", weight_decay = 0 } },
      schedule = nn.exponential_lr(0.9),
      clip_grad_norm = 1,
    },
  },
  steps = { learn = { input = { size = size, ward = ward, price = price }, run = learn } },
  functions = {
    estimate = { input = { size = size, ward = ward }, target = price, run = estimate, jacobian = true },
    noise = { input = nn.float { 2 }, run = F.randn_like },
  },
}

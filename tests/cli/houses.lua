-- Two nets that one step trains on a table, for the tests of steps and ranks.
local nn = require "ingot.nn"
local F = require "ingot.functional"
local args = nn.args { dropout = 0.0 }

local house = nn.float({ 2 }, { columns = { "area", "age" }, standardize = true })
local price = nn.float({ 1 }, { columns = { "price" }, standardize = true })
local kind = nn.int({}, { columns = { "kind" }, classes = 3 })

local valuer = nn.sequential { nn.linear(5), nn.tanh(), nn.dropout(args.dropout), nn.linear(1) }
local sorter, average = nn.linear(3), nn.ema(valuer, 0.5)

local function learn(x, optimizers)
  local losses = { price = F.mse_loss(valuer(x.house), x.price) }
  optimizers.price:minimize(losses.price)
  average:update()
  losses.kind = F.cross_entropy(sorter(x.house), x.kind)
  optimizers.kind:minimize(losses.kind)
  return losses
end

return nn.model {
  batch = 7,
  net = nn.module { valuer = valuer, sorter = sorter, average = average },
  optimizers = {
    price = nn.adam { params = valuer, lr = 0.05, clip_grad_norm = 0.5, schedule = nn.cosine_annealing_lr(200) },
    kind = nn.sgd { params = sorter, lr = 0.1, momentum = 0.5 },
  },
  functions = {
    price = { input = house, target = price, run = average },
    kind = { input = house, target = kind, run = sorter },
  },
  steps = { learn = { input = { house = house, price = price, kind = kind }, run = learn } },
}

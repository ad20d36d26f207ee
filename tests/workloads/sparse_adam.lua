-- A large embedding table under sparse Adam, beside layers under Adam.
local F = require "ingot.functional"
local nn = require "ingot.nn"
local args = nn.args { rows = 1000000, width = 16, picks = 8 }

local embedding = nn.embedding(args.rows, args.width)
local head = nn.sequential { nn.flatten(), nn.linear(32), nn.relu(), nn.linear(1) }
local net, picks = nn.sequential { embedding, head }, nn.int { args.picks }

local function learn(x, optimizers)
  local loss = F.mse_loss(net(x.picks), x.score)
  optimizers.embedding:minimize(loss)
  optimizers.head:minimize(loss)
  return { loss = loss }
end

return nn.model {
  batch = 256,
  input = picks,
  net = net,
  optimizers = {
    embedding = nn.sparse_adam { params = embedding, clip_grad_norm = 1 },
    head = nn.adam { params = head },
  },
  steps = { learn = { input = { picks = picks, score = nn.float { 1 } }, run = learn } },
}

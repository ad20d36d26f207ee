-- A small classifier that makes its own data, for the tests of checkpoints and ranks. Every seventh label is ignored.
local nn = require "ingot.nn"
local args = nn.args { rows = 100, hidden = 20, dropout = 0.25, norm = false, accumulate = 1, reduction = "mean" }

local function data()
  local points, labels = {}, {}
  for index = 1, args.rows do
    local class = index % 3
    points[index] = { math.sin(index) + class, math.cos(3 * index) - class, math.sin(7 * index) }
    labels[index] = index % 7 == 0 and -100 or class
  end
  return points, labels
end

return nn.model {
  batch = 8,
  input = nn.float { 3 },
  net = nn.sequential {
    nn.linear(args.hidden, { bias = not args.norm }),
    args.norm and nn.batch_norm1d() or nn.tanh(),
    nn.dropout(args.dropout),
    nn.linear(3),
  },
  loss = nn.cross_entropy { reduction = args.reduction },
  optimizer = nn.adam { lr = 0.01 },
  schedule = nn.cosine_annealing_lr(80),
  accumulate = args.accumulate,
  data = data,
}
